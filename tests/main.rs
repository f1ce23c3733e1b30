//! The tests that run in Rust: the built component in wasmtime, and properties of the shim's pure parts.

mod component;
mod properties;
