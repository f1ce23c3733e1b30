//! Policies as components: loading one, and asking an instance of it for a decision.

mod answers;
mod bindings;
mod decision;
mod instance;
mod loader;
mod sandbox;

pub use self::decision::{Allowance, Call, Export, Input, Outcome, Place};
pub use self::instance::{Imports, Instance, Program, Trace};
pub use self::loader::{Loader, STOCK, read_file, stock};
