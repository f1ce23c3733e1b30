//! The Rust tests that need only the shim's public API: the built component in wasmtime, properties of the shim's pure
//! parts, and its layout. Tests of a module's own limits are in a `tests.rs` beside it.

mod component;
mod layout;
mod properties;
