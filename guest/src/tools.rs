//! What the model is offered.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

pub use crate::bindings::wit::tools::{Declaration, Handle, Offer, Tool};
use crate::types::Notice;
use crate::{content, digest};

/// OpenAI's limit, the lowest among the providers.
const MAX_NAME: usize = 64;
const NAME_DIGITS: usize = 8;
/// The runtime answers a tool of such a name itself, hides it, refuses it, or switches one of its own on for it.
/// `tests/runtime/tool-names.test.mjs` finds them.
const RESERVED_NAMES: [&str; 19] = [
    "catalog_search",
    "catalog_select",
    "extensions_manage",
    "extensions_reload",
    "get_context_remaining",
    "grep",
    "invoke_canvas_action",
    "list_canvas_capabilities",
    "new_context",
    "open_canvas",
    "report_dreaming_artifact",
    "report_progress",
    "rg",
    "session_artifacts",
    "session_history",
    "store_memory",
    "task_complete",
    "tool_search_tool",
    "vote_memory",
];
const SCHEMA_TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

pub fn declare(tools: Vec<Tool>, can_ask: bool) -> Offer {
    let mut offer = Offer { declarations: Vec::new(), ask_user: can_ask, notices: Vec::new() };
    let mut taken = BTreeSet::new();
    for Tool { name, description, parameters, sequential } in tools {
        let wire_name = wire_name(&name);
        let usable = usable_schema(parameters)
            .and_then(|schema| taken.insert(wire_name.clone()).then_some(schema).ok_or("another tool has its name"));
        match usable {
            Ok(parameters) => {
                offer.ask_user &= wire_name != "ask_user";
                let handle = Handle { host_name: name, wire_name, sequential };
                offer.declarations.push(Declaration { handle, description, parameters });
            }
            Err(why) => offer
                .notices
                .push(Notice::for_operator("tool-set-aside", format!("tool {name:?} was set aside: {why}"))),
        }
    }
    offer
}

/// Depends on the name alone, so a thread's earlier calls stay valid when the tool list changes.
fn wire_name(name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(allowed) && !RESERVED_NAMES.contains(&name) {
        return name.to_owned();
    }
    let stem = name.chars().map(|c| if allowed(c) { c } else { '_' }).take(MAX_NAME - NAME_DIGITS - 1);
    format!("{}_{}", stem.collect::<String>(), digest::hex(name, NAME_DIGITS))
}

/// One bad schema makes a provider reject the whole request, so each is checked, and mended where its meaning is plain.
fn usable_schema(parameters: Option<String>) -> Result<String, &'static str> {
    let text = parameters.unwrap_or_else(|| "{}".to_owned());
    let mut schema: Map<String, Value> = serde_json::from_str(&text).map_err(|_| "its schema is not a JSON object")?;
    let mut repaired = insert_default(&mut schema, "type", json!("object"));
    repaired |= insert_default(&mut schema, "properties", json!({}));
    check(&mut schema, &mut repaired)?;
    if schema["type"] != "object" {
        return Err("its schema does not describe an object");
    }
    Ok(if repaired { Value::Object(schema).to_string() } else { text })
}

/// Whether the keyword was missing.
fn insert_default(schema: &mut Map<String, Value>, keyword: &str, default: Value) -> bool {
    !schema.contains_key(keyword) && schema.insert(keyword.to_owned(), default).is_none()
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
