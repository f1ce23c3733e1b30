//! Parses the events and requests that the runtime sends.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::quota::Snapshots;
use super::spending::{self, Progress};
use crate::rpc::Request;
use crate::wit::errors::Complaint;
use crate::wit::questions::Question;
use crate::wit::turn::{Call, Compaction, Delta, Happening, Reply, ToolRequest, ToolResult};

/// Something that the runtime sent about one thread.
pub enum Signal {
    Event {
        id: Option<String>,
        kind: String,
        /// None for a type that the WIT has no case for. Such an event still shows that the runtime is alive.
        what: Option<Happening>,
        /// The event's data, if the guest is told of its type by name.
        data: Option<String>,
        progress: Option<Progress>,
    },
    Usage(UsageEvent),
    /// The model's work is over. The idle event follows once the runtime has written the thread.
    WorkEnded {
        id: Option<String>,
        aborted: bool,
    },
    /// A model call failed. During a requested compaction, no other event has the provider's message.
    ProviderError(Complaint),
    /// The model asks the user. `request` is the JSON-RPC id to answer.
    Question {
        request: Value,
        question: Question,
    },
    Hook(Hook),
}

/// The runtime's report of what a model call used.
pub struct UsageEvent {
    pub id: Option<String>,
    pub model: String,
    pub data: String,
    /// None for a compaction's call, which other events report.
    pub progress: Option<Progress>,
}

impl UsageEvent {
    pub const TYPE: &str = "assistant.usage";
}

/// A hook of the runtime that waits for its answer.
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
            if let Some(signal) = special_signal(&kind, &id, data.map_or("{}", RawValue::get)).ok()? {
                return Some((params.session_id, signal));
            }
            let what = happening(&kind, data.map_or("{}", RawValue::get)).unwrap_or_else(|error| {
                tracing::warn!("the runtime's {kind} event cannot be read: {error}");
                None
            });
            let progress = spending::progress(&kind, data.map_or("{}", RawValue::get));
            let data = data.and_then(|data| named_data(&kind, data.get()).ok()?);
            Signal::Event { id, kind, what, data, progress }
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

/// Parses an event's data into just the named fields, each of which may be absent or null.
macro_rules! fields {
    ($data:expr => $($field:ident: $type:ty),+ $(,)?) => {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields { $($field: Option<$type>),+ }
        let fields: Fields = crate::json::parse($data)?;
        $(let $field = fields.$field.unwrap_or_default();)+
    };
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestedCall {
    tool_call_id: String,
    name: String,
    arguments: Option<Box<RawValue>>,
}

fn call(id: String, name: String, arguments: Option<Box<RawValue>>) -> Call {
    Call { id, name, arguments: arguments.as_deref().map_or("{}", RawValue::get).to_owned() }
}

/// The events that have a [`Signal`] of their own.
fn special_signal(kind: &str, id: &Option<String>, data: &str) -> Result<Option<Signal>, String> {
    Ok(match kind {
        UsageEvent::TYPE => {
            fields!(data => model: String);
            let progress = spending::progress(kind, data);
            Some(Signal::Usage(UsageEvent { id: id.clone(), model, data: data.to_owned(), progress }))
        }
        "assistant.idle" => {
            fields!(data => aborted: bool);
            Some(Signal::WorkEnded { id: id.clone(), aborted })
        }
        // The runtime's schema does not list this one.
        "model.model_call_failure" => {
            fields!(data => model_call: FailedCall);
            let FailedCall { status, error } = model_call;
            let kind = Some("query".to_owned());
            Some(Signal::ProviderError(Complaint { status, kind, message: error.unwrap_or_default() }))
        }
        _ => None,
    })
}

#[derive(Default, Deserialize)]
struct FailedCall {
    status: Option<u16>,
    error: Option<String>,
}

/// The data of an event that says more than a [`Happening`] can hold.
fn named_data(kind: &str, data: &str) -> Result<Option<String>, String> {
    Ok(match kind {
        "session.compaction_start" | "session.usage_info" | "session.warning" | "session.truncation" => {
            Some(data.to_owned())
        }
        // The other fields repeat the text, and hold the images' data.
        "user.message" => {
            fields!(data => content: String);
            Some(json!({ "content": content }).to_string())
        }
        _ => None,
    })
}

fn happening(kind: &str, data: &str) -> Result<Option<Happening>, String> {
    Ok(Some(match kind {
        "user.message" => Happening::UserMessage,
        "model.call_start" => Happening::CallStarted,
        "session.compaction_start" => Happening::CompactionStarted,
        "model.call_finished" => {
            fields!(data => outcome: String);
            return Ok((outcome == "success").then_some(Happening::CallCompleted));
        }
        "assistant.message_delta" => {
            fields!(data => message_id: String, delta_content: String);
            Happening::Text(Delta { message_id, text: delta_content })
        }
        "assistant.reasoning_delta" => {
            fields!(data => reasoning_id: String, delta_content: String);
            Happening::Reasoning(Delta { message_id: reasoning_id, text: delta_content })
        }
        "assistant.message" => {
            fields!(data => message_id: String, content: String, reasoning_text: Option<String>, tool_requests: Vec<RequestedCall>);
            let calls =
                tool_requests.into_iter().map(|asked| call(asked.tool_call_id, asked.name, asked.arguments)).collect();
            Happening::Reply(Reply { message_id, text: content, reasoning: reasoning_text, calls })
        }
        "external_tool.requested" => {
            fields!(data => request_id: String, tool_call_id: String, tool_name: String, arguments: Option<Box<RawValue>>);
            Happening::ToolRequested(ToolRequest { request_id, call: call(tool_call_id, tool_name, arguments) })
        }
        "tool.execution_complete" => {
            fields!(data => tool_call_id: String, success: bool, result: ResultText, error: ResultText);
            let content =
                json!([{ "type": "text", "text": result.content.or(error.message).unwrap_or_default() }]).to_string();
            Happening::ToolSettled(ToolResult { call_id: tool_call_id, content, details: None, failed: !success })
        }
        "permission.requested" => {
            fields!(data => request_id: String, permission_request: Value);
            Happening::PermissionRequested((
                request_id,
                permission_request["kind"].as_str().unwrap_or_default().to_owned(),
            ))
        }
        "model.call_failure" => {
            fields!(data => status_code: Option<u16>, error_message: String, interaction_type: String, failure_kind: String, quota_snapshots: Value);
            if interaction_type.contains("compaction") {
                return Ok(None);
            }
            let kind = if failure_kind == "transport" { failure_kind } else { "query".to_owned() };
            let message = with_reset_date(error_message, Snapshots::deserialize(quota_snapshots).unwrap_or_default());
            Happening::CallFailed(Complaint { status: status_code, kind: Some(kind), message })
        }
        "session.compaction_complete" => {
            fields!(data => success: bool, error: String, tokens_removed: u64, messages_removed: u64);
            Happening::CompactionEnded(Compaction {
                error: (!success).then_some(error),
                tokens_removed,
                messages_removed,
            })
        }
        "session.error" => {
            fields!(data => status_code: Option<u16>, error_type: String, message: String);
            // This does not end the turn: the runtime keeps what it could not write, and tries again later.
            if error_type == "persistence" {
                tracing::warn!("the runtime cannot write a thread: {message}");
                return Ok(None);
            }
            Happening::Error(Complaint { status: status_code, kind: Some(error_type), message })
        }
        "session.idle" => {
            fields!(data => aborted: bool);
            Happening::Idle(aborted)
        }
        _ => return Ok(None),
    }))
}

/// GitHub says in a header, and not in its error, when a quota that is used up resets.
fn with_reset_date(error: String, snapshots: Snapshots) -> String {
    let used_up = snapshots.into_limits().into_iter().filter(|quota| quota.remaining_percent <= 0.0);
    let Some(date) = used_up.filter_map(|quota| quota.reset_date).max() else { return error };
    let body: Value = serde_json::from_str(&error).unwrap_or_default();
    let message = body["message"].as_str().unwrap_or(&error);
    json!({ "message": format!("{message} (the quota resets on {date})"), "code": body["code"] }).to_string()
}

/// The text of a tool's result or of its error.
#[derive(Default, Deserialize)]
struct ResultText {
    content: Option<String>,
    message: Option<String>,
}
