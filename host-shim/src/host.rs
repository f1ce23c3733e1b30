//! The shim's calls to the host, on behalf of one attempt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::protocol::{Event, History, Message, ToolOutput};
use crate::rpc::{CallError, Peer, RpcError};
use crate::wit::questions::Question;

/// For calls that wait on no person and no tool.
const PROMPT_ANSWER: Duration = Duration::from_secs(20);
const HOOK_ANSWER: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Host {
    peer: Peer,
    pub run_id: String,
    muted: Arc<AtomicBool>,
}

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error(transparent)]
    Failed(#[from] CallError),
    #[error("the host did not answer in time")]
    Silent,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OfRun<'a, T> {
    run_id: &'a str,
    #[serde(flatten)]
    params: T,
}

impl Host {
    pub fn new(peer: Peer, run_id: String) -> Self {
        Self { peer, run_id, muted: Arc::default() }
    }

    /// No event may follow an attempt's result.
    pub fn mute(&self) {
        self.muted.store(true, Ordering::Relaxed);
    }

    pub async fn emit(&self, event: Event) {
        if !self.muted.load(Ordering::Relaxed) {
            self.peer.notify("attempt/event", self.of_run(event)).await;
        }
    }

    /// A failed call is a failed result, which the model gets to read.
    pub async fn call_tool(&self, call_id: &str, name: &str, args: &RawValue) -> ToolOutput {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            call_id: &'a str,
            name: &'a str,
            args: &'a RawValue,
        }
        self.peer.call("tool/call", self.of_run(Params { call_id, name, args })).await.unwrap_or_else(|error| {
            let text = match error {
                // A model that took this for a failure would run the tool again.
                CallError::Refused(RpcError { code: RpcError::BAD_REQUEST, .. }) => {
                    format!("The tool ran, but its result cannot be read: {error}")
                }
                _ => format!("The tool failed: {error}"),
            };
            ToolOutput {
                content: json!([{ "type": "text", "text": text }]),
                is_error: Some(true),
                ..ToolOutput::default()
            }
        })
    }

    pub async fn ask(&self, question: Question) -> Option<String> {
        #[derive(Deserialize)]
        struct Reply {
            text: Option<String>,
        }
        let params =
            json!({ "question": question.text, "choices": question.choices, "allowFreeform": question.allow_freeform });
        let reply = self.peer.call::<Reply>("question/ask", self.of_run(params)).await;
        reply.inspect_err(|error| tracing::warn!("the user could not be asked: {error}")).ok()?.text
    }

    /// The hook's output, if it has one.
    pub async fn call_hook(&self, name: &str, input: Value) -> Result<Option<Value>, HostError> {
        let call = self.peer.call::<Value>("hook/call", self.of_run(json!({ "name": name, "input": input })));
        let answer = if_served(within(HOOK_ANSWER, call).await)?;
        Ok(answer.and_then(|mut answer| answer.get_mut("output").map(Value::take)))
    }

    /// None if the host keeps no history.
    pub async fn read_history(&self) -> Result<Option<Vec<Message>>, HostError> {
        let call = self.peer.call::<History>("history/read", self.of_run(json!({})));
        Ok(if_served(within(PROMPT_ANSWER, call).await)?.map(|history| history.messages))
    }

    pub async fn append_transcript(&self, write: impl Serialize) -> Result<(), HostError> {
        within(PROMPT_ANSWER, self.peer.call::<serde::de::IgnoredAny>("transcript/append", write)).await.map(drop)
    }

    fn of_run<T>(&self, params: T) -> OfRun<'_, T> {
        OfRun { run_id: &self.run_id, params }
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, CallError>>) -> Result<T, HostError> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| HostError::Silent)??)
}

/// For a method that a host need not have.
fn if_served<T>(answer: Result<T, HostError>) -> Result<Option<T>, HostError> {
    match answer {
        Err(HostError::Failed(CallError::Refused(RpcError { code: RpcError::NO_SUCH_METHOD, .. }))) => Ok(None),
        answer => answer.map(Some),
    }
}
