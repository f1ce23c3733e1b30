//! The shim's calls to the host, on behalf of one attempt.

#[cfg(test)]
pub mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use crate::failure::ErrorCode;
use crate::interrupt::Interrupts;
use crate::protocol::method::{
    AppendTranscript, AskApproval, AskQuestion, AttemptEvent, CallHook, CallTool, FindFallback, ReadHistory,
};
use crate::protocol::{
    self, Approval, ApprovalRequest, Event, EventParams, FallbackRequest, HistoryRequest, HookCall, HookOutput,
    Message, Method, ToolCall, ToolOutput, TranscriptAppend, Unanswered,
};
use crate::rpc::{CallError, Peer, RpcError};
use crate::wit::chat::Question;

/// For reading and writing the transcript. A tool or a question has no limit here, since it may wait on a person.
const TRANSCRIPT_TIMEOUT: Duration = Duration::from_secs(20);
const FALLBACK_TIMEOUT: Duration = Duration::from_secs(10);
const HOOK_TIMEOUT: Duration = Duration::from_secs(120);
const APPROVAL_TIMEOUT: Duration = Duration::from_mins(15);

/// An attempt's connection to the host that asked for it.
#[derive(Clone)]
pub struct Caller {
    pub host: Host,
    pub interrupts: Interrupts,
}

#[derive(Clone)]
pub struct Host {
    peer: Peer,
    pub run_id: String,
    muted: Arc<AtomicBool>,
}

impl Host {
    pub fn new(peer: Peer, run_id: String) -> Self {
        Self { peer, run_id, muted: Arc::default() }
    }

    /// Drops all later events, because no event may follow an attempt's result.
    pub fn mute(&self) {
        self.muted.store(true, Ordering::Relaxed);
    }

    pub async fn emit(&self, event: Event) {
        if !self.muted.load(Ordering::Relaxed) {
            self.peer.notify(AttemptEvent::NAME, EventParams { run_id: self.run_id.clone(), event }).await;
        }
    }

    /// A call that fails gives a failed result, so that the model reads why.
    pub async fn call_tool(&self, call: ToolCall) -> ToolOutput {
        self.call::<CallTool>(call).await.unwrap_or_else(|error| {
            let text = match error {
                // The answer was unreadable or too large. A model that took that for a failure would run the tool again.
                CallError::Refused(RpcError { code: RpcError::BAD_REQUEST, .. }) => {
                    format!("The tool ran, but its result cannot be read: {error}")
                }
                _ => format!("The tool failed: {error}"),
            };
            ToolOutput::error(&text)
        })
    }

    /// Whether a person approves the call.
    pub async fn approve(&self, call: ToolCall, question: String) -> Approval {
        let name = call.name.clone();
        let answer = self.call_within::<AskApproval>(APPROVAL_TIMEOUT, ApprovalRequest { call, question }).await;
        answer.unwrap_or_else(|error| {
            tracing::warn!("a call of {name} got no answer from an approver: {error}");
            let unanswered =
                if matches!(error, CallError::TimedOut) { Unanswered::Expired } else { Unanswered::Cancelled };
            Approval { approved: false, by: None, unanswered: Some(unanswered) }
        })
    }

    /// The user's reply, if there is one.
    pub async fn ask(&self, Question { text, choices, allow_freeform }: Question) -> Option<String> {
        let question = protocol::Question { run_id: self.run_id.clone(), question: text, choices, allow_freeform };
        let answer = self.call::<AskQuestion>(question).await;
        answer.inspect_err(|error| tracing::warn!("the user could not be asked: {error}")).ok()?.text
    }

    /// The hook's output, if it has one.
    pub async fn call_hook(&self, name: String, input: Value) -> Result<Option<Value>, CallError> {
        let call = HookCall { run_id: self.run_id.clone(), name, input };
        Ok(match if_implemented(self.call_within::<CallHook>(HOOK_TIMEOUT, call).await)? {
            Some(HookOutput::Given { output }) => Some(output),
            Some(HookOutput::Nothing(_)) | None => None,
        })
    }

    /// None if the host keeps no history.
    pub async fn read_history(&self) -> Result<Option<Vec<Message>>, CallError> {
        let request = HistoryRequest { run_id: self.run_id.clone() };
        let history = if_implemented(self.call_within::<ReadHistory>(TRANSCRIPT_TIMEOUT, request).await)?;
        Ok(history.map(|history| history.messages))
    }

    /// A host that cannot say is taken to have none, since waiting loses nothing.
    pub async fn has_fallback(&self, code: ErrorCode) -> bool {
        let request = FallbackRequest { run_id: self.run_id.clone(), code: code.slug() };
        self.call_within::<FindFallback>(FALLBACK_TIMEOUT, request).await.is_ok_and(|fallback| fallback.found)
    }

    pub async fn append_transcript(&self, write: TranscriptAppend) -> Result<(), CallError> {
        self.call_within::<AppendTranscript>(TRANSCRIPT_TIMEOUT, write).await.map(drop)
    }

    async fn call<M>(&self, params: M::Params) -> Result<M::Result, CallError>
    where
        M: Method<Params: Serialize, Result: DeserializeOwned>,
    {
        self.peer.call(M::NAME, params).await
    }

    async fn call_within<M>(&self, limit: Duration, params: M::Params) -> Result<M::Result, CallError>
    where
        M: Method<Params: Serialize, Result: DeserializeOwned>,
    {
        timeout(limit, self.call::<M>(params)).await.unwrap_or(Err(CallError::TimedOut))
    }
}

/// Turns "method not found" into None, for a method that a host need not have.
fn if_implemented<T>(answer: Result<T, CallError>) -> Result<Option<T>, CallError> {
    match answer {
        Err(CallError::Refused(RpcError { code: RpcError::NO_SUCH_METHOD, .. })) => Ok(None),
        answer => answer.map(Some),
    }
}
