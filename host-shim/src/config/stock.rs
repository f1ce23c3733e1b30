//! The stock policies' settings in the manifest's schema, so that OpenClaw refuses a config with a typo in them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// By a policy's name. A test compares each with what the policy itself takes.
const SCHEMAS: &str = include_str!("../../../policies/settings.schema.json");

/// What an entry of `policies` must satisfy beside its own type.
pub fn conditions() -> Value {
    let schemas: BTreeMap<String, Value> = serde_json::from_str(SCHEMAS).expect("the schemas are JSON");
    let names: Vec<_> = schemas.keys().collect();
    // OpenClaw names the setting at fault only if it is under `else`, and not under `then`.
    let of_name = json!({ "if": { "properties": { "use": spelling_of(&names) } }, "else": { "properties": { "use": { "enum": names } } } });
    let of_settings = schemas.iter().map(|(name, settings)| {
        let is_used = json!({ "required": ["use"], "properties": { "use": spelling_of(&[name]) } });
        json!({ "if": { "not": is_used }, "else": { "properties": { "settings": settings } } })
    });
    of_settings.chain([of_name]).collect()
}

/// Any of the names, in any letter case and with spaces around it.
fn spelling_of(names: &[&String]) -> Value {
    let either_case = |name: &&String| name.chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect();
    json!({ "pattern": format!(r"^\s*({})\s*$", names.iter().map(either_case).collect::<Vec<String>>().join("|")) })
}
