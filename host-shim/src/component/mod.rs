//! The WebAssembly component that makes the decisions: loading it, calling it and swapping it.

mod cache;
mod decisions;
mod exports;
mod instance;
mod loader;
mod slot;
mod watch;

pub use self::decisions::{Input, Turn};
pub use self::instance::Guest;
pub use self::loader::{Component, EMBEDDED, IMPORTS, Identity, Loader};
pub use self::slot::{Slot, SlotStatus, Swapped};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "harness",
        imports: { default: trappable },
        additional_derives: [PartialEq],
        with: { "wasi:clocks": wasmtime_wasi::p2::bindings::sync::clocks },
    });
}

/// The types of `wit/`, by interface.
pub mod wit {
    pub use super::bindings::copilot::harness::*;
    pub use super::bindings::exports::copilot::harness::*;
}
