//! The WebAssembly component that makes the decisions: loading it, calling it and swapping it.

mod cache;
mod decisions;
mod exports;
mod images;
mod instance;
mod loader;
mod machine;
mod slot;
mod smoke;
mod watch;

pub(crate) use self::images::{Images, without_image_data};
pub use self::instance::Guest;
pub use self::loader::{Component, EMBEDDED, IMPORTS, Loader};
pub(crate) use self::machine::{Input, Machine, Step};
pub use self::slot::Slot;
pub use crate::protocol::{Identity, SlotStatus, Swapped};
pub use crate::wit;
