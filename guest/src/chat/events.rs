//! Reads the runtime's events, and the shim's other inputs, into what they mean for a turn.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::bindings::wit::chat::{
    self as wit, Compaction, Delta, Input, Interruption, Question, Tokens, ToolCall, ToolResult,
};
use crate::types::{Failure, RawError};
use crate::{content, errors, log};

/// The types of event that [`EventReader`] reads.
pub const KINDS: [&str; 18] = [
    "assistant.message",
    "assistant.message_delta",
    "assistant.reasoning_delta",
    "assistant.usage",
    "external_tool.requested",
    "model.call_failure",
    "model.call_finished",
    "model.call_start",
    "permission.requested",
    "session.compaction_complete",
    "session.compaction_start",
    "session.error",
    "session.idle",
    "session.truncation",
    "session.usage_info",
    "session.warning",
    "tool.execution_complete",
    "user.message",
];

#[derive(Clone, Debug)]
pub enum Event {
    /// The runtime put the prompt or steering in the thread.
    UserMessage {
        id: Option<String>,
        text: String,
    },
    /// The runtime's count of the request that it is about to make.
    Window(Window),
    CallStarted,
    /// A model call ran to its end. If no reply follows, it hit the output limit and the next call continues it.
    CallCompleted,
    /// The runtime may still retry the call. If the failure `is_from_proxy`, the runtime has not seen its words.
    CallFailed {
        failure: Failure,
        is_from_proxy: bool,
    },
    Text(Delta),
    Reasoning(Delta),
    /// All of the message's text so far has turned out to be reasoning.
    TextWasReasoning,
    Usage(Usage),
    Reply(Reply),
    ToolRequested(ToolCall),
    ToolReturned(ToolResult),
    /// The runtime recorded a call as finished. The call may never have reached the host.
    ToolSettled {
        id: Option<String>,
        call_id: String,
        text: String,
        failed: bool,
    },
    PermissionRequested {
        request_id: String,
        kind: String,
    },
    Question(u32, Question),
    QuestionAnswered(u32, Option<String>),
    Steered {
        content: String,
        sent: String,
    },
    CompactionStarted {
        tokens: Option<u64>,
        limit: Option<u64>,
    },
    CompactionEnded(Compaction),
    /// The runtime dropped the thread's earliest messages.
    Truncated {
        tokens: u64,
        messages: u64,
    },
    Warning {
        kind: String,
        message: String,
    },
    /// The runtime has given the turn up. `reset` is its wording of a `Retry-After`.
    Error {
        failure: Failure,
        reset: Option<String>,
    },
    Idle {
        aborted: bool,
    },
    Alarm(u32),
    Interrupted(Interruption),
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub limit: Option<u64>,
    pub tokens: u64,
    /// The part of `tokens` that is neither the system prompt nor the tools.
    pub conversation: u64,
    pub messages: u64,
}

#[derive(Clone, Debug)]
pub struct Usage {
    pub model: String,
    pub tokens: Tokens,
    pub reasoning_tokens: u64,
    pub is_compaction: bool,
    pub finish_reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub event_id: Option<String>,
    /// The id that its deltas carried.
    pub message_id: String,
    pub text: String,
    pub reasoning: Option<String>,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// Joins each event with the inputs that the shim sends ahead of it.
#[derive(Default)]
pub struct EventReader<'a> {
    /// The account's label, for error messages.
    credential: &'a str,
    tokens: Option<Tokens>,
    provider_error: Option<RawError>,
    quota_resets_on: Option<String>,
}

/// Parses an event's data into just the named fields, each of which may be absent or null.
macro_rules! fields {
    ($data:expr => $($field:ident: $type:ty),+ $(,)?) => {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields { $($field: Option<$type>),+ }
        let fields: Fields = serde_json::from_str($data)?;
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

impl<'a> EventReader<'a> {
    pub fn new(credential: &'a str) -> Self {
        Self { credential, ..Self::default() }
    }

    pub fn read(&mut self, input: Input) -> Option<Event> {
        match input {
            Input::Event(wit::Event { id, kind, data }) => {
                let event = self.parse(id, &kind, &data);
                // Only the position is logged, because the error may quote the chat.
                let warn = |error: &serde_json::Error| {
                    let line = format!("the runtime's {kind} event cannot be read at column {}", error.column());
                    log::write(log::Level::Warn, &line);
                };
                return event.inspect_err(warn).ok()?;
            }
            Input::ToolReturned(result) => return Some(Event::ToolReturned(result)),
            Input::Question((number, question)) => return Some(Event::Question(number, question)),
            Input::Reply((number, reply)) => return Some(Event::QuestionAnswered(number, reply)),
            Input::Steered((content, sent)) => return Some(Event::Steered { content, sent }),
            Input::Alarm(number) => return Some(Event::Alarm(number)),
            Input::Interrupted(interruption) => return Some(Event::Interrupted(interruption)),
            Input::Usage(tokens) => self.tokens = Some(tokens),
            Input::ProviderError(error) => self.provider_error = Some(error),
            Input::QuotaSpent(date) => self.quota_resets_on = Some(date),
            Input::Answer(_) | Input::Compacted(_) => {}
        }
        None
    }

    fn parse(&mut self, id: Option<String>, kind: &str, data: &str) -> serde_json::Result<Option<Event>> {
        let arguments_of = |json: Option<Box<RawValue>>| json.as_deref().map_or("{}", RawValue::get).to_owned();
        Ok(Some(match kind {
            "assistant.message_delta" => {
                fields!(data => message_id: String, delta_content: String);
                Event::Text(Delta { message_id, text: delta_content })
            }
            "assistant.reasoning_delta" => {
                fields!(data => reasoning_id: String, delta_content: String);
                Event::Reasoning(Delta { message_id: reasoning_id, text: delta_content })
            }
            "user.message" => {
                fields!(data => content: String);
                Event::UserMessage { id, text: content }
            }
            "session.usage_info" => {
                fields!(data => token_limit: Option<u64>, current_tokens: u64, conversation_tokens: u64, messages_length: u64);
                let (limit, conversation) = (token_limit, conversation_tokens);
                Event::Window(Window { limit, tokens: current_tokens, conversation, messages: messages_length })
            }
            "model.call_start" => Event::CallStarted,
            "model.call_finished" => {
                fields!(data => outcome: String);
                return Ok((outcome == "success").then_some(Event::CallCompleted));
            }
            "model.call_failure" => {
                fields!(data => status_code: Option<u16>, error_message: String, interaction_type: String, failure_kind: String);
                let (from_proxy, resets_on) = (self.provider_error.take(), self.quota_resets_on.take());
                if interaction_type.contains("compaction") {
                    return Ok(None);
                }
                let kind = Some(if failure_kind == "transport" { failure_kind } else { "query".to_owned() });
                let error = RawError { status: status_code, kind, message: with_reset_date(error_message, resets_on) };
                let failure = errors::classify(from_proxy.as_ref().unwrap_or(&error), self.credential);
                Event::CallFailed { failure, is_from_proxy: from_proxy.is_some() }
            }
            "assistant.usage" => {
                fields!(data => model: String, reasoning_tokens: u64, interaction_type: String, finish_reason: String, content_filter_triggered: bool);
                let finish_reason = if content_filter_triggered { "content_filter".to_owned() } else { finish_reason };
                let is_compaction = interaction_type.contains("compaction");
                let usage = |tokens| Usage { model, tokens, reasoning_tokens, is_compaction, finish_reason };
                return Ok(self.tokens.take().map(usage).map(Event::Usage));
            }
            "assistant.message" => {
                fields!(data => message_id: String, content: String, reasoning_text: Option<String>, tool_requests: Vec<RequestedCall>);
                let call = |RequestedCall { tool_call_id: id, name, arguments }| Call {
                    id,
                    name,
                    arguments: arguments_of(arguments),
                };
                let calls = tool_requests.into_iter().map(call).collect();
                Event::Reply(Reply { event_id: id, message_id, text: content, reasoning: reasoning_text, calls })
            }
            "external_tool.requested" => {
                fields!(data => request_id: String, tool_call_id: String, tool_name: String, arguments: Option<Box<RawValue>>);
                let arguments = arguments_of(arguments);
                Event::ToolRequested(ToolCall { request_id, call_id: tool_call_id, name: tool_name, arguments })
            }
            "tool.execution_complete" => {
                fields!(data => tool_call_id: String, success: bool, result: Value, error: Value);
                let text = result["content"].as_str().or(error["message"].as_str()).unwrap_or_default().to_owned();
                Event::ToolSettled { id, call_id: tool_call_id, text, failed: !success }
            }
            "permission.requested" => {
                fields!(data => request_id: String, permission_request: Value);
                let kind = permission_request["kind"].as_str().unwrap_or_default().to_owned();
                Event::PermissionRequested { request_id, kind }
            }
            "session.compaction_start" => {
                fields!(data => current_tokens: Option<u64>, token_limit: Option<u64>);
                Event::CompactionStarted { tokens: current_tokens, limit: token_limit }
            }
            "session.compaction_complete" => {
                fields!(data => success: bool, error: String, tokens_removed: i64, messages_removed: i64);
                // A summary can be longer than what it replaces.
                let [tokens_removed, messages_removed] = [tokens_removed, messages_removed].map(|it| it.max(0) as u64);
                Event::CompactionEnded(Compaction {
                    error: (!success).then_some(error),
                    tokens_removed,
                    messages_removed,
                })
            }
            "session.truncation" => {
                fields!(data => tokens_removed_during_truncation: u64, messages_removed_during_truncation: u64);
                Event::Truncated {
                    tokens: tokens_removed_during_truncation,
                    messages: messages_removed_during_truncation,
                }
            }
            "session.warning" => {
                fields!(data => warning_type: String, message: String);
                Event::Warning { kind: warning_type, message }
            }
            "session.error" => {
                fields!(data => status_code: Option<u16>, error_type: String, message: String);
                // This does not end the turn: the runtime keeps what it could not write, and tries again later.
                if error_type == "persistence" {
                    log::write(log::Level::Warn, &format!("the runtime cannot write a thread: {message}"));
                    return Ok(None);
                }
                let reset = reset_time(&message).map(str::to_owned);
                let error = RawError { status: status_code, kind: Some(error_type), message };
                Event::Error { failure: errors::classify(&error, self.credential), reset }
            }
            "session.idle" => {
                fields!(data => aborted: bool);
                Event::Idle { aborted }
            }
            _ => return Ok(None),
        }))
    }
}

/// GitHub says in a header, and not in its error, when a quota that is used up resets.
fn with_reset_date(error: String, date: Option<String>) -> String {
    let Some(date) = date else { return error };
    let body = content::parse(&error);
    let message = body["message"].as_str().unwrap_or(&error);
    json!({ "message": format!("{message} (the quota resets on {date})"), "code": body["code"] }).to_string()
}

/// Finds a clause such as "limit to reset in 10 minutes".
fn reset_time(error: &str) -> Option<&str> {
    let clause = &error[error.find("limit to reset")?..];
    clause.split('.').next()?.split(" or ").next()
}
