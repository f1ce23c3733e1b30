//! The host's calls to a running turn, each with a channel for its answer.

use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::protocol::{SteerParams, ToolCall};

const QUEUED_CALLS: usize = 64;

/// The arguments if they were rewritten, or why the call may not run.
type Checked = Result<Option<Box<RawValue>>, String>;
pub type CheckAnswer = oneshot::Sender<Checked>;

/// Who gives a message to the model once the policies have admitted it.
#[derive(PartialEq)]
pub enum Delivery {
    ByShim,
    /// As with the answer to a question of the host's own tool.
    ByHost,
}

type Steering = (SteerParams, Delivery, oneshot::Sender<bool>);
/// A call of the host's own, with its result's content once it has run.
type Check = (ToolCall, Option<Value>, CheckAnswer);

pub struct Inbox {
    pub steering: mpsc::Receiver<Steering>,
    pub checks: mpsc::Receiver<Check>,
}

#[derive(Clone)]
pub struct Mailbox {
    steering: mpsc::Sender<Steering>,
    checks: mpsc::Sender<Check>,
}

impl Inbox {
    pub fn new() -> (Mailbox, Self) {
        let (steering, checks) = (mpsc::channel(QUEUED_CALLS), mpsc::channel(QUEUED_CALLS));
        (Mailbox { steering: steering.0, checks: checks.0 }, Self { steering: steering.1, checks: checks.1 })
    }
}

impl Mailbox {
    /// Queues the message at once, and resolves to whether the turn took it.
    pub fn steer(&self, message: SteerParams, delivery: Delivery) -> impl Future<Output = bool> + use<> {
        let (accepted, answer) = oneshot::channel();
        // The channel is dropped unanswered if the queue is full, or the turn ends first.
        let _ = self.steering.try_send((message, delivery, accepted));
        async { answer.await.unwrap_or(false) }
    }

    /// None if the turn ends before it has answered.
    pub async fn check(&self, call: ToolCall, result: Option<Value>) -> Option<Checked> {
        let (checked, answer) = oneshot::channel();
        self.checks.send((call, result, checked)).await.ok()?;
        answer.await.ok()
    }
}
