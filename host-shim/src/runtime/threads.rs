//! The threads that stay attached to one runtime between turns. Loading a thread costs far more than a turn's other local work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::to_raw_value;
use tokio::sync::OwnedMutexGuard;
use uuid::Uuid;

use super::attached::{Entry, Slot, State};
use super::error::RuntimeError;
use super::process::Runtime;
use super::seen::SeenEvents;
use super::session::Session;
use crate::protocol::ThreadOrigin;
use crate::wit::chat::ThreadState;

const MAX_EVENTS_IN_A_PAGE: u32 = 1_000;

/// Exclusive use of one thread in one runtime.
pub struct Attachment {
    pub id: Uuid,
    pub runtime: Arc<Runtime>,
    entry: OwnedMutexGuard<Entry>,
}

impl Runtime {
    pub async fn lock_thread(self: &Arc<Self>, id: Uuid) -> Attachment {
        let new = || Slot { entry: Arc::default(), last_used: Instant::now() };
        let entry = self.threads.0.lock().entry(id).or_insert_with(new).entry.clone();
        Attachment { id, runtime: self.clone(), entry: entry.lock_owned().await }
    }

    /// Detaches, in the background, the threads that have been idle for `idle_ttl` and the oldest ones over `limit`.
    /// The `spared` newest ones may be idle for any time.
    pub fn detach_idle_threads(self: &Arc<Self>, limit: usize, idle_ttl: Duration, spared: usize) {
        let threads = self.threads.0.lock();
        let mut newest_first: Vec<_> = threads.iter().collect();
        newest_first.sort_unstable_by_key(|(_, slot)| std::cmp::Reverse(slot.last_used));
        for (rank, (&id, slot)) in newest_first.into_iter().enumerate() {
            if (rank >= limit || rank >= spared && slot.last_used.elapsed() >= idle_ttl)
                && let Ok(entry) = slot.entry.clone().try_lock_owned()
            {
                let mut attachment = Attachment { id, runtime: self.clone(), entry };
                tokio::spawn(async move { attachment.detach().await });
            }
        }
    }
}

impl Attachment {
    pub async fn create(&mut self, session: &Session<'_>) -> Result<ThreadOrigin, RuntimeError> {
        self.entry.reconciled = true;
        self.open("session.create", session).await.map(|()| ThreadOrigin::Created)
    }

    /// Asks nothing of the runtime if it has the thread attached with exactly these settings.
    pub async fn resume(&mut self, session: &Session<'_>) -> Result<ThreadOrigin, RuntimeError> {
        let wanted = session.digest();
        match self.entry.state {
            State::Attached(digest) if digest == wanted => return Ok(ThreadOrigin::Attached),
            // Resuming an attached thread replaces its tools and system prompt. Any other change needs a detach first.
            State::Attached(digest) if digest.settings == wanted.settings => {}
            _ => {
                self.entry.reconciled = false;
                self.detach().await?;
            }
        }
        self.open("session.resume", session).await.map(|()| ThreadOrigin::Resumed)
    }

    pub fn is_attached(&self) -> bool {
        matches!(self.entry.state, State::Attached(_))
    }

    pub fn state(&self) -> ThreadState {
        match self.entry.state {
            State::Dirty => ThreadState::Dirty,
            State::Stale => ThreadState::Stale,
            State::Attached(_) if self.entry.reconciled => ThreadState::Checked,
            State::Attached(_) | State::Detached => ThreadState::Unchecked,
        }
    }

    /// A thread that is to be loaded from disk again stays so.
    pub fn set_state(&mut self, state: ThreadState) {
        match state {
            ThreadState::Checked | ThreadState::Unchecked => self.entry.reconciled = state == ThreadState::Checked,
            ThreadState::Dirty if self.is_attached() => self.entry.state = State::Dirty,
            ThreadState::Stale if self.is_attached() => self.entry.state = State::Stale,
            ThreadState::Dirty | ThreadState::Stale => {}
        }
    }

    pub fn set_dirty(&mut self) {
        self.set_state(ThreadState::Dirty);
    }

    /// Removes this event and all later ones from the thread.
    pub async fn truncate(&mut self, event: &str, session: &Session<'_>) -> Result<(), RuntimeError> {
        self.call("session.history.truncate", json!({ "eventId": event })).await?;
        // The runtime has gone back to the system prompt of the last turn that is left.
        self.open("session.resume", session).await
    }

    /// The event id of the first user message after the `known` ones, or of the thread's first if none is known.
    pub async fn user_message_after(&self, known: &[String]) -> Result<Option<String>, RuntimeError> {
        #[derive(Deserialize)]
        struct Points {
            points: Vec<Point>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Point {
            event_id: String,
        }
        let points = match self.runtime.call("session.history.listRewindPoints", json!({ "sessionId": self.id })).await
        {
            Ok(Points { points }) => points,
            // If the runtime cannot answer this, the thread is taken to be in order.
            Err(RuntimeError::Refused(_) | RuntimeError::Malformed(..)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let last_known = points.iter().rposition(|point| known.contains(&point.event_id));
        let next = if known.is_empty() { Some(0) } else { last_known.map(|at| at + 1) };
        Ok(next.and_then(|at| points.into_iter().nth(at)).map(|point| point.event_id))
    }

    /// Whether this event is among those of the thread's last messages.
    pub async fn ends_with(&self, event: &str) -> Result<bool, RuntimeError> {
        #[derive(Deserialize)]
        struct Page {
            events: Vec<Logged>,
        }
        #[derive(Deserialize)]
        struct Logged {
            id: String,
        }
        // The event is usually the very last. It is further back only if the runtime closed open tool calls after it.
        for max in [1, MAX_EVENTS_IN_A_PAGE] {
            let types = ["user.message", "assistant.message", "tool.execution_complete"];
            let params = json!({ "sessionId": self.id, "direction": "backward", "types": types, "max": max });
            match self.runtime.call("session.eventLog.read", params).await {
                Ok(Page { events }) if !events.iter().any(|logged| logged.id == event) => {}
                // If the runtime cannot answer this, the thread is taken to be in order.
                Ok(_) | Err(RuntimeError::Refused(_) | RuntimeError::Malformed(..)) => return Ok(true),
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// Writes the thread to disk. The runtime does that only at the end of a turn, so a later compaction needs this.
    pub fn save(&self) -> impl Future<Output = Result<(), RuntimeError>> + use<> {
        self.call("sessions.save", json!({}))
    }

    /// Whether the runtime says that it is not working on any message of this thread.
    pub fn is_idle(&self) -> impl Future<Output = bool> + use<> {
        #[derive(Deserialize)]
        struct Activity {
            processing: bool,
        }
        let (runtime, params) = (self.runtime.clone(), json!({ "sessionId": self.id }));
        async move {
            matches!(runtime.call("session.metadata.isProcessing", params).await, Ok(Activity { processing: false }))
        }
    }

    /// Makes the runtime let go of the thread and remove its files.
    pub async fn delete(&mut self) {
        let _ = self.finish_opening().await;
        self.entry.state = State::Detached;
        if let Err(error) = self.call("session.delete", json!({})).await {
            tracing::debug!("the runtime did not delete thread {}: {error}", self.id);
        }
    }

    pub fn seen_events(&mut self) -> &mut SeenEvents {
        &mut self.entry.seen_events
    }

    /// A call about this thread whose answer does not matter.
    pub fn call(
        &self,
        method: &'static str,
        mut params: serde_json::Value,
    ) -> impl Future<Output = Result<(), RuntimeError>> + use<> {
        params["sessionId"] = json!(self.id);
        let runtime = self.runtime.clone();
        async move { runtime.call::<IgnoredAny>(method, params).await.map(drop) }
    }

    async fn open(&mut self, method: &'static str, session: &Session<'_>) -> Result<(), RuntimeError> {
        // The state stays dirty if this future is cancelled part way.
        self.entry.state = State::Dirty;
        let resumes = method == "session.resume";
        let params = to_raw_value(&session.params(self.id, resumes)).expect("our messages are valid JSON");
        let runtime = self.runtime.clone();
        let opening = async move { runtime.call::<IgnoredAny>(method, params).await.map(drop) };
        self.entry.opening = Some(tokio::spawn(opening));
        self.finish_opening().await?;
        if let Some(reset) = session.effort_reset().filter(|_| resumes) {
            self.call("session.model.switchTo", reset).await?;
        }
        self.call("session.options.update", session.options()).await?;
        self.entry.state = State::Attached(session.digest());
        Ok(())
    }

    /// The runtime serves calls concurrently, so a thread that was closed while it was opening would end up open.
    async fn finish_opening(&mut self) -> Result<(), RuntimeError> {
        let Some(opening) = &mut self.entry.opening else { return Ok(()) };
        let opened = opening.await;
        self.entry.opening = None;
        opened.unwrap_or(Ok(()))
    }

    async fn detach(&mut self) -> Result<(), RuntimeError> {
        let _ = self.finish_opening().await;
        if self.entry.state != State::Detached {
            self.entry.state = State::Dirty;
            match self.call("session.detach", json!({})).await {
                // The runtime refuses to detach a thread that it does not have.
                Ok(()) | Err(RuntimeError::Refused(_)) => self.entry.state = State::Detached,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let mut threads = self.runtime.threads.0.lock();
        // Only the map and this guard hold the entry, unless another attempt waits for the thread.
        let awaited = Arc::strong_count(OwnedMutexGuard::mutex(&self.entry)) > 2;
        if self.entry.state == State::Detached && !awaited {
            threads.remove(&self.id);
        } else if let Some(slot) = threads.get_mut(&self.id) {
            slot.last_used = Instant::now();
        }
    }
}
