//! The paths and edits of `wit/shaping.wit`, applied to a JSON document.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result, violation};
use crate::wit::shaping::{self as wit, Step};

/// The limit on the edits in a list, and on the names in one edit.
const MAX_ITEMS: usize = 256;
const MAX_STEPS: usize = 16;
const MAX_TARGET_FIELDS: usize = 4;
/// How much the edits may add to one document.
const MAX_GROWTH_BYTES: usize = 64 << 20;
/// An estimate of the brackets and field names that an edit puts around a value.
const WRAPPER_BYTES: usize = 32;
const BYTES_PER_TOKEN: u64 = 3;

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

pub struct Path(Vec<Step>);

impl TryFrom<Vec<Step>> for Path {
    type Error = Failure;

    fn try_from(steps: Vec<Step>) -> Result<Self> {
        if steps.len() > MAX_STEPS {
            return Err(violation(format_args!("gave a path of more than {MAX_STEPS} steps")));
        }
        if steps.contains(&Step::Subschemas) {
            return Err(violation("put `subschemas` elsewhere than at the end of an edit's path"));
        }
        Ok(Self(steps))
    }
}

impl Path {
    pub fn select<'a>(&self, document: &'a mut Value) -> Vec<&'a mut Value> {
        self.0.iter().fold(vec![document], |mut selection, step| {
            match step {
                Step::Field(name) => {
                    let fields = selection.into_iter().filter_map(|object| object.get_mut(name));
                    return fields.filter(|field| !field.is_null()).collect();
                }
                Step::Each => return selection.into_iter().filter_map(Value::as_array_mut).flatten().collect(),
                Step::Having((name, wanted)) => selection.retain(|object| wanted.iter().any(|it| object[name] == *it)),
                Step::Holding(name) => selection.retain(|object| !is_blank(&object[name])),
                Step::Lacking(name) => selection.retain(|object| object.is_object() && is_blank(&object[name])),
                Step::Last => drop(selection.drain(..selection.len().saturating_sub(1))),
                Step::Subschemas => unreachable!("a path is checked when it is made"),
            }
            selection
        })
    }

    pub fn matches(&self, document: &mut Value) -> bool {
        !self.select(document).is_empty()
    }
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// A list of edits that has passed the limits.
#[derive(Default)]
pub struct Edits(Vec<Edit>);

struct Edit {
    at: Path,
    in_subschemas: bool,
    change: Change,
    /// How many bytes the change adds to a document each time that it is applied.
    growth: usize,
}

enum Change {
    Keep(Vec<String>),
    Remove(Vec<String>),
    Assign(Map<String, Value>),
    Transfer { source: Path, target: Vec<String> },
    AsList,
    AsText,
    Separate { after: Path, before: Path, item: Value },
    Fit(wit::Fit),
    NameToolResults,
}

impl TryFrom<Vec<wit::Edit>> for Edits {
    type Error = Failure;

    fn try_from(edits: Vec<wit::Edit>) -> Result<Self> {
        at_most(MAX_ITEMS, "edits", edits)?.into_iter().map(Edit::new).collect::<Result<_>>().map(Self)
    }
}

impl Edits {
    pub fn apply(&self, document: &mut Value) -> Result<()> {
        let mut room = MAX_GROWTH_BYTES;
        for edit in &self.0 {
            edit.at.select(document).into_iter().try_for_each(|value| edit.apply(value, &mut room))?;
        }
        Ok(())
    }
}

impl Edit {
    fn new(wit::Edit { mut at, change }: wit::Edit) -> Result<Self> {
        use wit::Change as Given;
        let in_subschemas = at.pop_if(|step| *step == Step::Subschemas).is_some();
        let (growth, change) = match change {
            Given::Keep(names) => (0, Change::Keep(at_most(MAX_ITEMS, "names", names)?)),
            Given::Remove(names) => (0, Change::Remove(at_most(MAX_ITEMS, "names", names)?)),
            Given::Assign(fields) => (fields.len(), Change::Assign(literal(&fields)?)),
            Given::Transfer(wit::Transfer { source, target }) => {
                let target = at_most(MAX_TARGET_FIELDS, "fields of a target", target)?;
                let growth = target.iter().map(|field| field.len() + WRAPPER_BYTES).sum();
                (growth, Change::Transfer { source: source.try_into()?, target })
            }
            Given::AsList => (WRAPPER_BYTES, Change::AsList),
            Given::AsText => (0, Change::AsText),
            Given::Separate(wit::Separator { after, before, item }) => (
                item.len(),
                Change::Separate { after: after.try_into()?, before: before.try_into()?, item: literal(&item)? },
            ),
            Given::Fit(fit) => (0, Change::Fit(fit)),
            Given::NameToolResults => (0, Change::NameToolResults),
        };
        Ok(Self { at: at.try_into()?, in_subschemas, change, growth })
    }

    fn apply(&self, value: &mut Value, room: &mut usize) -> Result<()> {
        // Inner schemas go first, so that what the change adds is not visited in turn.
        if self.in_subschemas {
            inner_schemas(value).try_for_each(|schema| self.apply(schema, room))?;
        }
        let mut grow = || -> Result<()> {
            *room = room.checked_sub(self.growth).ok_or_else(|| {
                violation(format_args!("would add more than {} MiB to a model call", MAX_GROWTH_BYTES >> 20))
            })?;
            Ok(())
        };
        grow()?;
        match (&self.change, value) {
            (Change::Keep(names), Value::Object(fields)) => fields.retain(|name, _| names.contains(name)),
            (Change::Remove(names), Value::Object(fields)) => fields.retain(|name, _| !names.contains(name)),
            (Change::Assign(more), Value::Object(fields)) => fields.extend(more.clone()),
            (Change::Transfer { source, target }, object @ Value::Object(_)) => transfer(object, source, target),
            (Change::AsList, text @ Value::String(_)) => *text = json!([{ "type": "text", "text": text.take() }]),
            (Change::AsList, object @ Value::Object(_)) => *object = Value::Array(vec![object.take()]),
            (Change::AsText, value) => {
                if let Some(text) = text_of_blocks(value) {
                    *value = text.into();
                }
            }
            (Change::Separate { after, before, item }, Value::Array(items)) => {
                for mut next in std::mem::take(items) {
                    if items.last_mut().is_some_and(|last| after.matches(last)) && before.matches(&mut next) {
                        grow()?;
                        items.push(item.clone());
                    }
                    items.push(next);
                }
            }
            (Change::Fit(wit::Fit { field, window, least }), request) => {
                if let Some(limit) = request[field].as_u64() {
                    let room = u64::from(*window).saturating_sub(request.to_string().len() as u64 / BYTES_PER_TOKEN);
                    request[field] = limit.min(room.max((*least).into())).into();
                }
            }
            (Change::NameToolResults, Value::Array(messages)) => name_tool_results(messages),
            _ => {}
        }
        Ok(())
    }
}

fn inner_schemas(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    schema.as_object_mut().into_iter().flatten().flat_map(|(keyword, value)| {
        match (SCHEMA_MAPS.contains(&keyword.as_str()), SCHEMA_HOLDERS.contains(&keyword.as_str()), value) {
            (true, _, Value::Object(schemas)) => schemas.values_mut().collect(),
            (_, true, Value::Array(schemas)) => schemas.iter_mut().collect(),
            (_, true, schema) => vec![schema],
            _ => Vec::new(),
        }
    })
}

fn transfer(object: &mut Value, source: &Path, target: &[String]) {
    let Some(taken) = source.select(object).into_iter().map(Value::take).reduce(join) else { return };
    let place = target.iter().fold(object, |place, field| {
        if !place.is_object() {
            *place = Value::Null;
        }
        &mut place[field]
    });
    *place = join(taken, place.take());
}

/// Concatenates two strings or two lists. For any other pair, returns the first value.
fn join(mut first: Value, second: Value) -> Value {
    match (&mut first, second) {
        (Value::String(text), Value::String(more)) => text.push_str(&more),
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        _ => {}
    }
    first
}

fn text_of_blocks(blocks: &Value) -> Option<String> {
    let texts = blocks.as_array()?.iter().map(|block| block["text"].as_str().filter(|_| block["type"] == "text"));
    Some(texts.collect::<Option<Vec<_>>>()?.join("\n"))
}

fn name_tool_results(messages: &mut [Value]) {
    let mut names = HashMap::new();
    for message in messages {
        for call in message.get("tool_calls").and_then(Value::as_array).into_iter().flatten() {
            names.insert(call["id"].clone(), call["function"]["name"].clone());
        }
        if let Some(name) = message.get("tool_call_id").and_then(|id| names.get(id)) {
            message["name"] = name.clone();
        }
    }
}

pub fn literal<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| violation("gave a rule whose JSON does not fit its place"))
}

pub fn at_most<T>(limit: usize, what: &str, items: Vec<T>) -> Result<Vec<T>> {
    if items.len() > limit { Err(violation(format_args!("gave more than {limit} {what}"))) } else { Ok(items) }
}
