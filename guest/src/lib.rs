//! The decisions of copilot-harness. Each module implements the interface of the same name in `wit/`.
//!
//! A variant implements [`Policy`], overrides what it wants to change, and calls [`export!`].

pub mod auth;
#[doc(hidden)]
pub mod bindings;
pub mod byok;
pub mod causes;
mod constructors;
mod content;
mod digest;
pub mod doctor;
pub mod errors;
mod exports;
pub mod failover;
pub mod headers;
pub mod limits;
pub mod options;
pub mod permissions;
mod policy;
pub mod provider;
pub mod providers;
pub mod questions;
pub mod recap;
pub mod recovery;
pub mod replies;
pub mod results;
pub mod retries;
pub mod runtime_errors;
pub mod staleness;
pub mod threads;
mod tokens;
pub mod tools;
pub mod transcript;
pub mod turn;
pub mod usage;

pub use bindings::copilot::harness::{credentials, log, types};
pub use bindings::export;
pub use policy::Policy;

/// The policy that ships inside the shim.
pub struct Stock;

impl Policy for Stock {}

#[cfg(all(feature = "stock", target_family = "wasm"))]
export!(Stock with_types_in bindings);
