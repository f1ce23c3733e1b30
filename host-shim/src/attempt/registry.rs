//! The attempts in flight: their limit, their order within a chat, and the way to abort or steer each.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::failure::{ErrorCode, Result};
use crate::protocol::{Attempt, Steer};
use crate::wit::turn::Interruption;

const QUEUED_STEERING: usize = 64;
/// How long after an interruption an attempt still waits for the runtime or the host.
const WIND_DOWN: Duration = Duration::from_millis(3_500);
/// How long after it the host has a result, whatever the attempt is doing.
const LAST_MOMENT: Duration = Duration::from_millis(4_500);

/// A message, and the way to say whether the turn took it.
pub type Steering = (Steer, oneshot::Sender<bool>);

pub struct Registry {
    limit: usize,
    entries: Mutex<Vec<Arc<Entry>>>,
}

struct Entry {
    run_id: String,
    /// The agent and the session.
    chat: (String, String),
    /// A one-off completion neither waits nor is waited for.
    one_off: bool,
    interrupts: Interrupts,
    done: CancellationToken,
    steering: mpsc::Sender<Steering>,
}

/// An attempt's place among those in flight, given up when dropped.
pub struct Ticket {
    registry: Arc<Registry>,
    entry: Arc<Entry>,
    earlier: Vec<CancellationToken>,
    pub interrupts: Interrupts,
    pub steering: mpsc::Receiver<Steering>,
}

/// What can end an attempt from outside.
#[derive(Clone)]
pub struct Interrupts {
    aborted_at: Arc<SetOnce<Instant>>,
    deadline: Option<Instant>,
}

impl Registry {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, entries: Mutex::default() })
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    /// The outer error is the host's mistake. The inner one is the attempt's result.
    pub fn enter(self: &Arc<Self>, params: &Attempt) -> Result<Result<Ticket>, String> {
        if self.find(&params.run_id).is_some() {
            return Err(format!("runId: {:?} is already running", params.run_id));
        }
        if self.len() >= self.limit {
            let why = format!(
                "{} attempts are running or waiting, which is the limit; try later or raise pool.maxAttempts",
                self.limit
            );
            return Ok(Err(ErrorCode::LimitExceeded.because(why)));
        }
        Ok(Ok(self.issue(params)))
    }

    /// For a reset, which is never refused.
    pub fn enter_after_aborting(self: &Arc<Self>, params: &Attempt) -> Ticket {
        let chat = chat_of(params);
        self.entries.lock().iter().filter(|entry| entry.chat == chat).for_each(|entry| entry.interrupts.abort());
        self.issue(params)
    }

    pub fn abort(&self, run_id: &str) -> bool {
        self.find(run_id).inspect(|entry| entry.interrupts.abort()).is_some()
    }

    pub fn abort_all(&self) {
        self.entries.lock().iter().for_each(|entry| entry.interrupts.abort());
    }

    /// The answer is dropped, which means no, if the attempt is gone or ends first.
    pub fn steer(&self, steer: Steer) -> oneshot::Receiver<bool> {
        let (taken, answer) = oneshot::channel();
        if let Some(entry) = self.find(&steer.run_id) {
            let _ = entry.steering.try_send((steer, taken));
        }
        answer
    }

    fn find(&self, run_id: &str) -> Option<Arc<Entry>> {
        self.entries.lock().iter().find(|entry| !run_id.is_empty() && entry.run_id == run_id).cloned()
    }

    fn issue(self: &Arc<Self>, params: &Attempt) -> Ticket {
        let (sender, steering) = mpsc::channel(QUEUED_STEERING);
        let deadline =
            params.timeout_ms.filter(|&ms| ms > 0).and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
        let entry = Arc::new(Entry {
            run_id: params.run_id.clone(),
            chat: chat_of(params),
            one_off: params.is_one_off(),
            interrupts: Interrupts { aborted_at: Arc::default(), deadline },
            done: CancellationToken::new(),
            steering: sender,
        });
        let mut entries = self.entries.lock();
        let ahead = entries.iter().filter(|other| other.chat == entry.chat && !other.one_off && !entry.one_off);
        let earlier = ahead.map(|other| other.done.clone()).collect();
        entries.push(entry.clone());
        Ticket { registry: self.clone(), interrupts: entry.interrupts.clone(), entry, earlier, steering }
    }
}

pub fn chat_of(params: &Attempt) -> (String, String) {
    (params.agent_id.trim().to_ascii_lowercase(), params.session_id.clone())
}

impl Ticket {
    /// Resolves when the chat's earlier attempts have ended.
    pub async fn turn_comes(&self) {
        for done in &self.earlier {
            done.cancelled().await;
        }
    }

    pub async fn turn_comes_uninterrupted(&self) -> Result<(), Interruption> {
        self.interrupts.allow(self.turn_comes().map(Ok)).await
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.registry.entries.lock().retain(|entry| !Arc::ptr_eq(entry, &self.entry));
        self.entry.done.cancel();
    }
}

impl Interrupts {
    fn abort(&self) {
        let _ = self.aborted_at.set(Instant::now());
    }

    pub async fn arrive(&self) -> Interruption {
        self.arrival().await.0
    }

    pub fn have_arrived(&self) -> bool {
        self.aborted_at.initialized() || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Resolves so long after the interruption came. Waits that end on this do not add up.
    pub async fn overdue(&self, by: Duration) -> Interruption {
        let (interruption, at) = self.arrival().await;
        sleep_until(at + by).await;
        interruption
    }

    /// Runs `work` that tidies up. None if an interruption has left no more time for it.
    pub async fn wind_down<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            _ = self.overdue(WIND_DOWN) => None,
        }
    }

    pub async fn last_moment(&self) -> Interruption {
        self.overdue(LAST_MOMENT).await
    }

    async fn arrival(&self) -> (Interruption, Instant) {
        let timed_out = async {
            sleep_until(self.deadline?).await;
            self.deadline
        };
        tokio::select! {
            biased;
            &at = self.aborted_at.wait() => (Interruption::Abort, at),
            Some(at) = timed_out => {
                (ErrorCode::TimedOut.because("the turn timed out: it ran past the host's timeoutMs").into(), at)
            }
        }
    }

    /// Runs `work` unless an interruption comes first.
    pub async fn allow<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            interruption = self.arrive() => Err(interruption),
            done = work => done.map_err(Interruption::Failure),
        }
    }
}
