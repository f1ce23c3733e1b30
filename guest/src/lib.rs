//! The decisions of copilot-harness. Each public module implements the interface of the same name in `wit/`.

pub mod admission;
#[doc(hidden)]
pub mod bindings;
pub mod chat;
mod constructors;
mod content;
mod digest;
pub mod doctor;
mod errors;
mod options;
pub mod provider;
mod replies;
mod tokens;
mod variant;
mod window;

pub use bindings::Stock;
pub use bindings::copilot::harness::{credentials, log, types};
#[doc(hidden)]
pub use variant::Variant;

#[cfg(all(feature = "stock", target_family = "wasm"))]
bindings::export!(Stock with_types_in bindings);
