//! Checks and repairs the JSON Schema of a tool's arguments.

use std::collections::BTreeMap;
use std::convert::identity;

use serde_json::{Map, Value, json};

use crate::content;

const SCHEMA_TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

/// One bad schema makes a provider reject the whole request, so each is checked, and repaired if its intent is clear.
pub fn usable_schema(parameters: Option<String>) -> Result<String, &'static str> {
    let text = parameters.unwrap_or_else(|| "{}".to_owned());
    let mut schema: Map<String, Value> = serde_json::from_str(&text).map_err(|_| "its schema is not a JSON object")?;
    let mut repaired = insert_default(&mut schema, "type", json!("object"));
    repaired |= insert_default(&mut schema, "properties", json!({}));
    check(&mut schema, &mut repaired)?;
    if schema["type"] != "object" {
        return Err("its schema does not describe an object");
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        repaired |= merge_variants(&mut schema, keyword);
    }
    Ok(if repaired { Value::Object(schema).to_string() } else { text })
}

/// Sets the keyword if it is missing, and returns whether it was.
fn insert_default(schema: &mut Map<String, Value>, keyword: &str, default: Value) -> bool {
    !schema.contains_key(keyword) && schema.insert(keyword.to_owned(), default).is_none()
}

/// Providers refuse a combination of schemas at the top, so the fields of its variants are offered side by side. The
/// host still checks a call against the original. Returns whether the schema had the keyword.
fn merge_variants(schema: &mut Map<String, Value>, keyword: &str) -> bool {
    let Some(variants) = schema.shift_remove(keyword) else { return false };
    let root = Value::Object(schema.clone());
    let referent = |variant: &Value| root.pointer(variant["$ref"].as_str()?.strip_prefix('#')?);
    let variants: Vec<_> = content::one_or_many(&variants).iter().map(|it| referent(it).unwrap_or(it)).collect();

    let mut fields: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (name, shape) in variants.iter().filter_map(|variant| variant["properties"].as_object()).flatten() {
        let shapes = fields.entry(name).or_default();
        if !shapes.contains(&shape) {
            shapes.push(shape);
        }
    }
    let mut required = content::strings(&root["required"]);
    for (name, shapes) in fields {
        let mut needed = variants.iter().map(|variant| content::strings(&variant["required"]).contains(&name));
        let is_needed = if keyword == "allOf" { needed.any(identity) } else { needed.all(identity) };
        if is_needed && !required.contains(&name) {
            required.push(name);
        }
        if root["properties"].get(name).is_none() {
            schema["properties"][name] = if let [only] = shapes[..] { only.clone() } else { json!({"anyOf": shapes}) };
        }
    }
    if !required.is_empty() {
        schema.insert("required".to_owned(), json!(required));
    }
    true
}

fn check(schema: &mut Map<String, Value>, repaired: &mut bool) -> Result<(), &'static str> {
    if schema.get("type").is_some_and(|kinds| content::one_or_many(kinds).iter().any(|kind| kind == "array")) {
        *repaired |= insert_default(schema, "items", json!({}));
    }
    let mut nested = |schema: &mut Value| match schema {
        Value::Object(schema) => check(schema, repaired),
        Value::Bool(_) => Ok(()),
        _ => Err("a part of its schema is not a schema"),
    };
    let known_type = |kind: &Value| kind.as_str().is_some_and(|kind| SCHEMA_TYPES.contains(&kind));
    schema.iter_mut().try_for_each(|(keyword, value)| match (keyword.as_str(), value) {
        ("type", kinds) => {
            content::one_or_many(kinds).iter().all(known_type).then_some(()).ok_or("its schema names an unknown type")
        }
        ("properties" | "$defs", Value::Object(named)) => named.values_mut().try_for_each(&mut nested),
        ("anyOf" | "oneOf" | "allOf" | "items", Value::Array(listed)) => listed.iter_mut().try_for_each(&mut nested),
        ("items" | "additionalProperties", schema) => nested(schema),
        ("required", Value::Array(names)) if names.iter().all(Value::is_string) => Ok(()),
        ("enum", Value::Array(_)) => Ok(()),
        ("properties" | "anyOf" | "oneOf" | "allOf" | "required" | "enum", _) => {
            Err("a keyword of its schema has the wrong kind of value")
        }
        _ => Ok(()),
    })
}
