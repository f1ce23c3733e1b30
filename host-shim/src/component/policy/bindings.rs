//! The types of `wit/policy`.

wasmtime::component::bindgen!({ path: "../wit/policy", world: "policy", imports: { default: trappable } });
