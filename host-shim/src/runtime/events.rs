//! What the runtime says unasked, typed and routed to the attempt that holds the thread.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::rpc::{Peer, Request, RpcError};
use crate::wit::errors::Complaint;
use crate::wit::questions::Question;
use crate::wit::turn::{Call, CallUsage, Compaction, Delta, Happening, Reply, Tokens, ToolRequest, ToolResult};

const QUEUED_SIGNALS: usize = 4096;

pub enum Signal {
    /// `what` is None for a type that only shows that the runtime is alive.
    Event {
        id: Option<String>,
        kind: String,
        what: Option<Happening>,
        /// For a type that the guest is told of by name.
        data: Option<String>,
    },
    /// The model's work is over. The idle event follows once the runtime has written the thread.
    WorkEnded {
        id: Option<String>,
        aborted: bool,
    },
    /// A model call failed. For a requested compaction, only this has the provider's words.
    ProviderSaid(Complaint),
    Question {
        request: Value,
        question: Question,
    },
    Hook {
        request: Value,
        name: String,
        input: Value,
    },
}

/// Every turn echoes the whole history in one event, which nothing here reads.
pub fn is_history_snapshot(head: &[u8]) -> bool {
    memmem::find(head, b"\"event\":")
        .is_some_and(|at| head[at..].starts_with(br#""event":{"type":"model.messages_snapshot""#))
}

/// The listeners of one process, by thread. None once the process's output has ended.
pub struct Router(Mutex<Option<HashMap<Uuid, mpsc::Sender<Signal>>>>);

/// Gets a thread's signals until it is dropped. Its channel closes when the runtime ends.
pub struct Listener {
    pub signals: mpsc::Receiver<Signal>,
    router: Arc<Router>,
    thread: Uuid,
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.router.0.lock().as_mut().and_then(|listeners| listeners.remove(&self.thread));
    }
}

impl Router {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(HashMap::new()))))
    }

    pub fn listen(self: &Arc<Self>, thread: Uuid) -> Listener {
        let (sender, signals) = mpsc::channel(QUEUED_SIGNALS);
        self.0.lock().as_mut().and_then(|listeners| listeners.insert(thread, sender));
        Listener { signals, router: self.clone(), thread }
    }

    pub fn close(&self) {
        self.0.lock().take();
    }

    pub async fn route(&self, request: Request, runtime: &Peer) {
        let heard = match read(&request) {
            Some((thread, signal)) => {
                let listener = self.0.lock().as_ref().and_then(|listeners| listeners.get(&thread).cloned());
                async { listener?.send(signal).await.ok() }.await.is_some()
            }
            None => false,
        };
        if let (false, Some(id)) = (heard, request.id) {
            let answer = match request.method.as_str() {
                "hooks.invoke" => Ok(json!({})),
                _ => Err(RpcError::new(RpcError::NO_SUCH_METHOD, "no turn is there to answer")),
            };
            // From a task, because the runtime may not read until we have.
            let runtime = runtime.clone();
            tokio::spawn(async move { runtime.respond(id, answer).await });
        }
    }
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

fn read(request: &Request) -> Option<(Uuid, Signal)> {
    let params: Params = serde_json::from_str(request.raw_params()).ok()?;
    let signal = match request.method.as_str() {
        "session.event" => {
            let Envelope { id, kind, data } = params.event?;
            if let Some(signal) = aside(&kind, &id, data.map_or("{}", RawValue::get)).ok()? {
                return Some((params.session_id, signal));
            }
            let what = happening(&kind, data.map_or("{}", RawValue::get)).unwrap_or_else(|error| {
                tracing::warn!("the runtime's {kind} event cannot be read: {error}");
                None
            });
            let data = data.and_then(|data| told_by_name(&kind, data.get()).ok()?);
            Signal::Event { id, kind, what, data }
        }
        "userInput.request" => Signal::Question {
            request: request.id.clone()?,
            question: Question {
                text: params.question?,
                choices: params.choices.unwrap_or_default(),
                allow_freeform: params.allow_freeform.unwrap_or(true),
            },
        },
        "hooks.invoke" => Signal::Hook {
            request: request.id.clone()?,
            name: params.hook_type?,
            input: params.input.unwrap_or_default(),
        },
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

/// The events that concern the shim and not the guest.
fn aside(kind: &str, id: &Option<String>, data: &str) -> Result<Option<Signal>, String> {
    Ok(match kind {
        "assistant.idle" => {
            fields!(data => aborted: bool);
            Some(Signal::WorkEnded { id: id.clone(), aborted })
        }
        // The runtime's schema does not list this one.
        "model.model_call_failure" => {
            fields!(data => model_call: FailedCall);
            let FailedCall { status, error } = model_call;
            let kind = Some("query".to_owned());
            Some(Signal::ProviderSaid(Complaint { status, kind, message: error.unwrap_or_default() }))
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
fn told_by_name(kind: &str, data: &str) -> Result<Option<String>, String> {
    Ok(match kind {
        "assistant.usage"
        | "session.compaction_start"
        | "session.usage_info"
        | "session.warning"
        | "session.truncation" => Some(data.to_owned()),
        // The rest repeats the text, and has the images' bytes.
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
        "assistant.usage" => {
            fields!(data => model: String, initiator: String, cost: f64, input_tokens: u64, output_tokens: u64,
                cache_read_tokens: u64, cache_write_tokens: u64, reasoning_tokens: u64);
            let tokens = Tokens {
                input: input_tokens.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens),
                output: output_tokens,
                cache_read: cache_read_tokens,
                cache_write: cache_write_tokens,
                reasoning: reasoning_tokens,
            };
            // GitHub counts the call that a user's message starts, not the tool rounds after it.
            let premium_requests = if matches!(initiator.as_str(), "user" | "") { cost } else { 0.0 };
            Happening::Usage(CallUsage { model, tokens, premium_requests })
        }
        "external_tool.requested" => {
            fields!(data => request_id: String, tool_call_id: String, tool_name: String, arguments: Option<Box<RawValue>>);
            Happening::ToolRequested(ToolRequest { request_id, call: call(tool_call_id, tool_name, arguments) })
        }
        "tool.execution_complete" => {
            fields!(data => tool_call_id: String, success: bool, result: Words, error: Words);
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
            fields!(data => status_code: Option<u16>, error_message: String, interaction_type: String);
            if interaction_type.contains("compaction") {
                return Ok(None);
            }
            Happening::CallFailed(Complaint {
                status: status_code,
                kind: Some("query".to_owned()),
                message: error_message,
            })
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
            // The turn goes on, and the runtime keeps what it could not write until it can.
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

/// The text of a tool's result or of its error.
#[derive(Default, Deserialize)]
struct Words {
    content: Option<String>,
    message: Option<String>,
}
