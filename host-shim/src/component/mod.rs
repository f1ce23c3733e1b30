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
pub use self::loader::{Component, EMBEDDED, IMPORTS, Loader};
pub use self::slot::Slot;
pub use crate::protocol::{Identity, SlotStatus, Swapped};
pub use crate::wit;
