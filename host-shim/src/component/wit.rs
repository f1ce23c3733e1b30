//! The types of `wit/`, by interface. They are plain data, and every module of the shim may use them.

pub use self::bindings::copilot::harness::*;
pub use self::bindings::exports::copilot::harness::*;
pub use self::bindings::{Harness, HarnessPre};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "harness",
        imports: { default: trappable },
        additional_derives: [PartialEq],
        with: { "wasi:clocks": wasmtime_wasi::p2::bindings::sync::clocks },
    });
}
