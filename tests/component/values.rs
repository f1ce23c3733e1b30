//! Component values as JSON, spelled as jco spells them, so that one set of tables serves both hosts.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

pub fn camel_case(name: &str) -> String {
    let mut words = name.split('-');
    let first = words.next().unwrap().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

pub fn lower(json: &Value, ty: &Type) -> Val {
    let text = |json: &Value| json.as_str().unwrap_or_else(|| panic!("expected a string, found {json}")).to_owned();
    let payload = |ty: Option<Type>| ty.map(|ty| Box::new(lower(&json["val"], &ty)));
    match ty {
        Type::Bool => Val::Bool(json.as_bool().unwrap()),
        Type::U16 => Val::U16(json.as_u64().unwrap() as u16),
        Type::U32 => Val::U32(json.as_u64().unwrap() as u32),
        Type::U64 => Val::U64(json.as_u64().unwrap()),
        Type::Float64 => Val::Float64(json.as_f64().unwrap()),
        Type::String => Val::String(text(json)),
        Type::Enum(_) => Val::Enum(text(json)),
        Type::List(list) => Val::List(json.as_array().unwrap().iter().map(|item| lower(item, &list.ty())).collect()),
        Type::Tuple(tuple) => Val::Tuple(tuple.types().enumerate().map(|(at, ty)| lower(&json[at], &ty)).collect()),
        Type::Record(record) => Val::Record(
            record.fields().map(|field| (field.name.into(), lower(&json[camel_case(field.name)], &field.ty))).collect(),
        ),
        Type::Option(option) => Val::Option((!json.is_null()).then(|| Box::new(lower(json, &option.ty())))),
        Type::Variant(variant) => {
            Val::Variant(text(&json["tag"]), payload(variant.cases().find(|case| json["tag"] == case.name).unwrap().ty))
        }
        Type::Result(result) if json["tag"] == "ok" => Val::Result(Ok(payload(result.ok()))),
        Type::Result(result) => Val::Result(Err(payload(result.err()))),
        other => panic!("the contract has no {other:?}"),
    }
}

pub fn lift(val: &Val) -> Value {
    let tagged = |tag: &str, val: &Option<Box<Val>>| json!({ "tag": tag, "val": val.as_deref().map(lift) });
    match val {
        Val::Bool(flag) => json!(flag),
        Val::U16(number) => json!(number),
        Val::U32(number) => json!(number),
        Val::U64(number) => json!(number),
        Val::Float64(number) => json!(number),
        Val::String(text) | Val::Enum(text) => json!(text),
        Val::List(items) | Val::Tuple(items) => items.iter().map(lift).collect(),
        Val::Record(fields) => Value::Object(fields.iter().map(|(name, val)| (camel_case(name), lift(val))).collect()),
        Val::Option(val) => json!(val.as_deref().map(lift)),
        Val::Variant(tag, val) => tagged(tag, val),
        Val::Result(Ok(val)) => tagged("ok", val),
        Val::Result(Err(val)) => tagged("err", val),
        other => panic!("the contract has no {other:?}"),
    }
}

/// An expected object names only the fields that matter, `{$has, $lacks}` stands for a string, and `{$json}`
/// for a string of JSON.
pub fn fits(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::String(text), _) if let Some(expected) = expected.get("$json") => {
            serde_json::from_str(text).is_ok_and(|actual| fits(&actual, expected))
        }
        (Value::String(text), Value::Object(_)) => {
            let parts = |key| expected[key].as_array().into_iter().flatten().map(|part| part.as_str().unwrap());
            expected["$has"].is_array()
                && parts("$has").all(|part| text.contains(part))
                && !parts("$lacks").any(|part| text.contains(part))
        }
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, expected)| fits(&actual[name], expected))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| fits(a, e))
        }
        (Value::Number(actual), Value::Number(expected)) => actual.as_f64() == expected.as_f64(),
        _ => actual == expected,
    }
}
