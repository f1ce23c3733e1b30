//! A request's body, in any dialect. Tools are most of a usual request, so their parts are copied unparsed.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::json::Object;

/// The keywords of JSON Schema that hold a schema or a list of them.
const SCHEMA_HOLDERS: [&str; 14] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];
/// The keywords that hold schemas by name. Those names are not keywords, even if they look like one.
const SCHEMA_MAPS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

#[derive(Serialize)]
pub struct Body {
    /// An object with every field but `tools`.
    #[serde(flatten)]
    pub fields: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
}

/// The fields of a tool that some dialect has. Any other is dropped.
#[derive(Deserialize, Serialize)]
pub struct Tool {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<Box<RawValue>>,
    /// Chat completions nest the declaration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<Box<Tool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strict: Option<bool>,
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    pub eager_input_streaming: bool,
    #[serde(skip_deserializing, skip_serializing_if = "Value::is_null")]
    pub cache_control: Value,
}

/// A derived `Deserialize` would copy the whole conversation once more, for the sake of `flatten`.
struct BodyVisitor;

impl<'de> Visitor<'de> for BodyVisitor {
    type Value = Body;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Body, A::Error> {
        let mut body = Body { fields: json!({}), tools: Vec::new() };
        while let Some(name) = map.next_key::<String>()? {
            match name.as_str() {
                "tools" => body.tools = map.next_value::<Option<_>>()?.unwrap_or_default(),
                name => body.fields.set(name, map.next_value::<Value>()?),
            }
        }
        Ok(body)
    }
}

impl Body {
    /// Takes the text, so that its memory is free again before the body is written.
    pub fn parse(json: String) -> serde_json::Result<Self> {
        serde_json::Deserializer::from_str(&json).deserialize_map(BodyVisitor)
    }

    pub fn allows_tool_calls(&self) -> bool {
        (!self.tools.is_empty() || self.fields.has("tools")) && self.fields["tool_choice"] != "none"
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("JSON values can be written")
    }
}

impl Tool {
    /// Removes these keywords from the tool's schema, at every depth.
    pub fn remove_keywords(&mut self, keywords: &[&str]) {
        self.function.iter_mut().for_each(|function| function.remove_keywords(keywords));
        for raw in self.parameters.iter_mut().chain(&mut self.input_schema) {
            let Ok(mut schema) = serde_json::from_str(raw.get()) else { continue };
            remove_keywords(&mut schema, keywords);
            *raw = to_raw_value(&schema).expect("JSON values can be written");
        }
    }
}

fn remove_keywords(schema: &mut Value, keywords: &[&str]) {
    let Value::Object(fields) = schema else { return };
    fields.retain(|name, _| !keywords.contains(&name.as_str()));
    for (name, value) in fields {
        let inner = match (SCHEMA_MAPS.contains(&name.as_str()), SCHEMA_HOLDERS.contains(&name.as_str()), value) {
            (true, _, Value::Object(schemas)) => schemas.values_mut().collect(),
            (_, true, Value::Array(schemas)) => schemas.iter_mut().collect(),
            (_, true, schema) => vec![schema],
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|schema| remove_keywords(schema, keywords));
    }
}
