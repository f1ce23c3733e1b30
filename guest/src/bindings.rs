//! The types and traits that are generated from `wit/`.

wit_bindgen::generate!({
    path: "../wit",
    world: "harness",
    generate_all,
    additional_derives: [PartialEq],
    pub_export_macro: true,
    default_bindings_module: "copilot_guest::bindings",
});

pub(crate) use exports::copilot::harness as wit;

/// Implements every export as the shim's embedded component does.
pub struct Stock;
