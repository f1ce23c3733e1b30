//! What is known of each thread that a runtime holds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::error::RuntimeError;
use super::seen::SeenEvents;
use super::session::Digest;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Detached,
    Attached(Digest),
    /// The runtime may hold the thread in a state that differs from its file.
    Dirty,
    /// Nothing is wrong with the thread, but it must be loaded again before its next use.
    Stale,
}

#[derive(Default)]
pub struct Entry {
    pub state: State,
    /// Whether the thread, as it was last loaded, is known to agree with its binding.
    pub reconciled: bool,
    pub seen_events: SeenEvents,
    /// The call that creates or resumes the thread. It runs on even if its caller is interrupted.
    pub opening: Option<JoinHandle<Result<(), RuntimeError>>>,
}

#[derive(Default)]
pub struct Threads(pub(super) Mutex<HashMap<Uuid, Slot>>);

pub struct Slot {
    pub entry: Arc<tokio::sync::Mutex<Entry>>,
    pub last_used: Instant,
}

impl Threads {
    pub fn ids(&self) -> Vec<Uuid> {
        self.0.lock().keys().copied().collect()
    }

    pub fn holds(&self, thread: Uuid) -> bool {
        self.0.lock().contains_key(&thread)
    }
}
