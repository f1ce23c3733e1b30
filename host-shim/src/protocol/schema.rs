//! The protocol's JSON Schema.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{MAX_LINE_BYTES, Method, VERSION, method};

/// The types are under `definitions`. `properties` gives the params and the result of each method.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(remove_format));
    let mut builder = Builder {
        incoming: settings.clone().for_deserialize().into_generator(),
        outgoing: settings.for_serialize().with_transform(RecursiveTransform(omit_rather_than_null)).into_generator(),
        methods: Map::new(),
    };
    let properties = [
        ("version", json!({ "const": VERSION })),
        ("maxLineBytes", json!({ "const": MAX_LINE_BYTES })),
        ("callsFromHost", builder.group(method::describe_calls_from_host)),
        ("callsFromShim", builder.group(method::describe_calls_from_shim)),
        ("notifications", builder.group(method::describe_notifications)),
    ];
    let mut schema = object(properties.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect());
    let definitions = [builder.incoming, builder.outgoing].map(|mut generator| generator.take_definitions(true));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Protocol".into();
    schema["definitions"] = definitions.into_iter().flatten().collect();
    schema
}

/// A type's schema depends on its direction: a field that the shim always writes may be one that it does not require.
pub(super) struct Builder {
    incoming: SchemaGenerator,
    outgoing: SchemaGenerator,
    methods: Map<String, Value>,
}

impl Builder {
    pub fn call_from_host<M: Method<Params: JsonSchema, Result: JsonSchema>>(&mut self) {
        let parts = [self.incoming.subschema_for::<M::Params>(), self.outgoing.subschema_for::<M::Result>()];
        self.add(M::NAME, parts);
    }

    pub fn call_from_shim<M: Method<Params: JsonSchema, Result: JsonSchema>>(&mut self) {
        let parts = [self.outgoing.subschema_for::<M::Params>(), self.incoming.subschema_for::<M::Result>()];
        self.add(M::NAME, parts);
    }

    pub fn notification<M: Method<Params: JsonSchema>>(&mut self) {
        let parts = [self.outgoing.subschema_for::<M::Params>()];
        self.add(M::NAME, parts);
    }

    fn add(&mut self, method: &str, parts: impl IntoIterator<Item = Schema>) {
        let parts = ["params", "result"].into_iter().zip(parts).map(|(name, part)| (name.to_owned(), part.into()));
        self.methods.insert(method.to_owned(), object(parts.collect()));
    }

    fn group(&mut self, describe: fn(&mut Self)) -> Value {
        describe(self);
        object(std::mem::take(&mut self.methods))
    }
}

fn object(properties: Map<String, Value>) -> Value {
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
