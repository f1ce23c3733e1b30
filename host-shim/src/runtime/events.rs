//! Unwraps the events and requests that the runtime sends. What an event means is for the guest to say.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::json::for_each_string;
use crate::rpc::Request;
use crate::secrets::Redactor;
use crate::wit::chat::{Event, Question};

/// Something that the runtime sent about one thread.
pub enum Signal {
    /// It needs no answer.
    Event(Event),
    /// The model asks the user. `request` is the JSON-RPC id to answer.
    Question { request: Value, question: Question },
    /// The runtime waits for a hook.
    Hook(Hook),
}

pub struct Hook {
    /// The JSON-RPC id to answer.
    pub request: Value,
    pub name: String,
    pub input: Value,
}

/// The events in which the runtime repeats the history, the system prompt, a request or a reply.
const ECHOES: [&[u8]; 5] =
    [b"model.messages_snapshot", b"system.message", b"model.model_call_success", b"model.message", b"model.response"];

/// Echoes are most of the runtime's output. Nothing needs them, so they are dropped unparsed.
pub fn is_echo(head: &[u8]) -> bool {
    static EVENT: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""event":"#));
    let rest = EVENT.find(head).and_then(|at| head[at..].strip_prefix(br#""event":{"type":""#));
    rest.and_then(|rest| rest.split(|&byte| byte == b'"').next()).is_some_and(|kind| ECHOES.contains(&kind))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    session_id: Uuid,
    #[serde(borrow)]
    event: Option<Envelope<'a>>,
    question: Option<String>,
    choices: Option<Vec<String>>,
    allow_freeform: Option<bool>,
    hook_type: Option<String>,
    input: Option<Value>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

/// The signal, and the thread that it is about.
pub fn parse(request: &Request) -> Option<(Uuid, Signal)> {
    let params: Params = serde_json::from_str(request.raw_params()).ok()?;
    let signal = match request.method.as_str() {
        "session.event" => {
            let Envelope { id, kind, data } = params.event?;
            Signal::Event(Event { id, kind, data: data.map_or("{}", RawValue::get).to_owned() })
        }
        "userInput.request" => Signal::Question {
            request: request.id.clone()?,
            question: Question {
                text: params.question?,
                choices: params.choices.unwrap_or_default(),
                allow_freeform: params.allow_freeform.unwrap_or(true),
            },
        },
        "hooks.invoke" => Signal::Hook(Hook {
            request: request.id.clone()?,
            name: params.hook_type?,
            input: params.input.unwrap_or_default(),
        }),
        _ => return None,
    };
    Some((params.session_id, signal))
}

/// The fields of an event that the shim's own guarantees need.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    #[serde(alias = "reasoningId")]
    pub message_id: Option<String>,
    pub request_id: Option<String>,
    pub delta_content: Option<String>,
    pub aborted: Option<bool>,
}

/// The fields of a user's message and of a tool's result that hold no image and no second copy of the text.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct WithoutAttachments<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    tool_call_id: Option<&'a RawValue>,
    success: Option<bool>,
    result: Option<Box<Self>>,
    error: Option<&'a RawValue>,
}

/// The event as the guest may see it. What the model says is left alone, since a weak key may equal one of its words.
pub fn for_guest(mut event: Event, redactor: &Redactor) -> Event {
    if matches!(event.kind.as_str(), "user.message" | "tool.execution_complete") {
        let kept = serde_json::from_str::<WithoutAttachments>(&event.data).and_then(|it| serde_json::to_string(&it));
        event.data = kept.unwrap_or_else(|_| "{}".to_owned());
    } else if !event.kind.starts_with("assistant.") && !event.kind.starts_with("external_tool.") {
        let mut data = serde_json::from_str(&event.data).unwrap_or_default();
        for_each_string(&mut data, &mut |text| *text = redactor.redact(text));
        event.data = data.to_string();
    }
    event
}
