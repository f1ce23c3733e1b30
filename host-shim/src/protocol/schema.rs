//! The protocol's JSON Schema.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::method::{CALLS_FROM_HOST, CALLS_FROM_SHIM, NOTIFICATIONS, Signature};
use super::{MAX_LINE_BYTES, VERSION};

/// The types are under `definitions`. `properties` gives the params and the result of each method.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(remove_format));
    // A type's schema depends on its direction: a field that the shim always writes may be one that it does not require.
    let mut incoming = settings.clone().for_deserialize().into_generator();
    let mut outgoing =
        settings.for_serialize().with_transform(RecursiveTransform(omit_rather_than_null)).into_generator();
    let properties = [
        ("version", json!({ "const": VERSION })),
        ("maxLineBytes", json!({ "const": MAX_LINE_BYTES })),
        ("callsFromHost", describe(CALLS_FROM_HOST, &mut [&mut incoming, &mut outgoing])),
        ("callsFromShim", describe(CALLS_FROM_SHIM, &mut [&mut outgoing, &mut incoming])),
        ("notifications", describe(NOTIFICATIONS, &mut [&mut outgoing])),
    ];
    let mut schema = object(properties);
    let definitions = [incoming, outgoing].map(|mut generator| generator.take_definitions(true));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Protocol".into();
    schema["definitions"] = definitions.into_iter().flatten().collect();
    schema
}

/// The first generator is for the params, and the second for the result, if there is one.
fn describe(methods: &[Signature], generators: &mut [&mut SchemaGenerator]) -> Value {
    object(methods.iter().map(|(name, makers)| {
        let schemas = makers.iter().zip(&mut *generators).map(|(make, generator)| make(generator).into());
        (*name, object(["params", "result"].into_iter().zip(schemas)))
    }))
}

fn object(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let properties: Map<_, _> = properties.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties })
}

/// Validators know none of Rust's number formats.
fn remove_format(schema: &mut Schema) {
    schema.remove("format");
}

/// A field that the shim may leave out is never written as null, though schemars allows null for any `Option`.
fn omit_rather_than_null(schema: &mut Schema) {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, optional) in properties.filter(|(name, _)| !required.iter().any(|required| required == *name)) {
        if let Ok(optional) = <&mut Schema>::try_from(optional) {
            crate::config::remove_null(optional);
        }
    }
}
