//! The names that a condition can use, and their values.

use std::collections::HashMap;

use policy_recipients::names_recipients;
use policy_settings::collect_texts;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::bindings::copilot::policy::host;

#[derive(Clone, Copy, PartialEq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum On {
    Turn,
    Call,
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Turn { prompt: &'a str },
    Call { tool: &'a str, args: &'a Map<String, Value> },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variable {
    /// A fact as text, which is empty if it is not known.
    Text(&'static str),
    /// A fact as a boolean, which is false if it is not known.
    Flag(&'static str),
    Date,
    Hour,
    Minute,
    Prompt,
    Tool,
    Args,
    Recipients,
    Typed,
}

pub const VARIABLES: [(&str, Variable); 21] = [
    ("agent", Variable::Text("agent")),
    ("chat", Variable::Text("chat")),
    ("job", Variable::Text("job")),
    ("provider", Variable::Text("provider")),
    ("model", Variable::Text("model")),
    ("trigger", Variable::Text("trigger")),
    ("channel", Variable::Text("channel")),
    ("chatType", Variable::Text("chat-type")),
    ("sender", Variable::Text("sender")),
    ("senderIsOwner", Variable::Flag("sender-is-owner")),
    ("priced", Variable::Flag("priced")),
    ("tainted", Variable::Flag("tainted")),
    ("date", Variable::Date),
    ("weekday", Variable::Text("weekday")),
    ("hour", Variable::Hour),
    ("minute", Variable::Minute),
    ("prompt", Variable::Prompt),
    ("tool", Variable::Tool),
    ("args", Variable::Args),
    ("recipients", Variable::Recipients),
    ("typed", Variable::Typed),
];

impl Event<'_> {
    pub fn kind(self) -> On {
        if matches!(self, Self::Turn { .. }) { On::Turn } else { On::Call }
    }
}

impl Variable {
    pub fn named(name: &str) -> Option<Self> {
        VARIABLES.iter().find(|&&(known, _)| known == name).map(|&(_, variable)| variable)
    }

    pub fn exists_on(self, on: On) -> bool {
        match self {
            Self::Prompt => on == On::Turn,
            Self::Tool | Self::Args | Self::Recipients | Self::Typed => on == On::Call,
            _ => true,
        }
    }

    /// None if the local time is not known.
    pub fn value(self, event: Event) -> Option<cel::Value> {
        let clock = |part| host::fact("local-time")?.rsplit(['T', ' ']).next()?.split(':').nth(part)?.parse().ok();
        Some(match (self, event) {
            (Self::Text(fact), _) => host::fact(fact).unwrap_or_default().into(),
            (Self::Flag(fact), _) => host::fact(fact).is_some_and(|value| value == "true").into(),
            (Self::Date, _) => host::fact("local-time")?.split_once(['T', ' '])?.0.into(),
            (Self::Hour, _) => cel::Value::Int(clock(0)?),
            (Self::Minute, _) => cel::Value::Int(clock(1)?),
            (Self::Prompt, Event::Turn { prompt }) => prompt.into(),
            (Self::Tool, Event::Call { tool, .. }) => tool.into(),
            (Self::Args, Event::Call { args, .. }) => object(args),
            (Self::Recipients, Event::Call { args, .. }) => recipients(args).into(),
            (Self::Typed, _) => HashMap::from([("emails", typed_emails())]).into(),
            _ => return None,
        })
    }
}

/// A model may write `null` for an argument that it leaves out, and `has` should not find that one.
fn object(fields: &Map<String, Value>) -> cel::Value {
    let given = fields.iter().filter(|(_, field)| !field.is_null());
    given.map(|(name, field)| (name.clone(), convert(field))).collect::<HashMap<_, _>>().into()
}

fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
        Value::Object(fields) => object(fields),
    }
}

/// Each address in a recipient's field, in lower case. Whatever else is there stays too, so that no check passes it over.
pub fn recipients(args: &Map<String, Value>) -> Vec<String> {
    let mut texts = Vec::new();
    args.iter().for_each(|(name, field)| collect_recipients(name, field, &mut texts));
    let address = |written: &str| match written.trim().strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        Some((name, address)) if !name.contains('@') => address.trim().to_lowercase(),
        _ => written.trim().to_lowercase(),
    };
    texts.iter().flat_map(|text| text.split([',', ';'])).map(address).filter(|address| !address.is_empty()).collect()
}

fn collect_recipients(name: &str, field: &Value, texts: &mut Vec<String>) {
    match field {
        _ if names_recipients(name) => collect_texts(field, false, texts),
        Value::Array(items) => items.iter().for_each(|item| collect_recipients(name, item, texts)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| collect_recipients(name, field, texts)),
        _ => {}
    }
}

/// Each as it was typed, and in lower case.
fn typed_emails() -> Vec<String> {
    let typed = host::fact("typed-emails").unwrap_or_default();
    typed.split_whitespace().flat_map(|address| [address.to_owned(), address.to_lowercase()]).collect()
}
