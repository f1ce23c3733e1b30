//! Policies as components: loading one, and asking an instance of it for a decision.

mod decision;
mod instance;
mod loader;
mod sandbox;

pub use self::decision::{Export, Input, Outcome, Place};
pub use self::instance::{Imports, Instance, Trace};
pub use self::loader::{Loader, Program, STOCK, read_file, stock};

mod bindings {
    wasmtime::component::bindgen!({ path: "../wit/policy", world: "policy", imports: { default: trappable } });
}
