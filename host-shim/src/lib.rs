//! The native half of copilot-harness. It acts on the component's decisions and owns everything that the component
//! may not touch: processes, files, the network and secrets.
//!
//! A module imports only from those declared above it, which `tests/layout.rs` checks.

// The file is in `component/`, which alone names wasmtime. The module comes first because it imports nothing.
#[path = "component/wit.rs"]
mod wit;

mod environment;
pub mod json;
mod platform;

mod disk;
pub mod failure;
pub mod secrets;

mod interrupt;

pub mod rpc;

pub mod config;

mod protocol;

pub mod component;

mod policy;

mod store;

pub mod proxy;

mod runtime;

mod host;

mod chat;

mod turn;

mod server;

pub mod cli;
