//! The native half of copilot-harness. It acts on the component's decisions and owns everything that the component
//! may not touch: processes, files, the network and secrets.

mod attempt;
pub mod cli;
pub mod component;
pub mod config;
pub mod environment;
pub mod failure;
mod harness;
mod host;
mod housekeeping;
pub mod json;
mod ledger;
mod platform;
mod protocol;
pub mod proxy;
pub mod rpc;
mod runtime;
pub mod secrets;
pub mod server;
mod store;
// The file is in `component/`, which alone names wasmtime. The module is here because it imports nothing.
#[path = "component/wit.rs"]
pub mod wit;
