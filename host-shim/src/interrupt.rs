//! What can end an attempt from outside: the host's abort, and its time limit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep_until};

use crate::failure::{ErrorCode, Failure, Result};
pub use crate::wit::turn::Interruption;

/// How long after an interruption an attempt's clean-up still waits for the runtime or the host.
const CLEAN_UP_GRACE: Duration = Duration::from_millis(3_500);

/// Clones share one abort.
#[derive(Clone)]
pub struct Interrupts {
    aborted_at: Arc<SetOnce<Instant>>,
    deadline: Option<Instant>,
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl Interrupts {
    /// A limit of 0 means no limit.
    pub fn new(timeout_ms: Option<u64>) -> Self {
        let timeout = timeout_ms.filter(|&ms| ms > 0).map(Duration::from_millis);
        Self { aborted_at: Arc::default(), deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)) }
    }

    pub fn abort(&self) {
        let _ = self.aborted_at.set(Instant::now());
    }

    pub fn is_interrupted(&self) -> bool {
        self.aborted_at.initialized() || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Resolves when the attempt is interrupted.
    pub async fn wait(&self) -> Interruption {
        self.first().await.0
    }

    /// Resolves once `grace` has passed since the interruption. It counts from the interruption and not from this call,
    /// so that several waits in a row do not add up.
    pub async fn wait_with_grace(&self, grace: Duration) -> Interruption {
        let (interruption, at) = self.first().await;
        sleep_until(at + grace).await;
        interruption
    }

    /// Runs `work`, and cancels it if the attempt is interrupted.
    pub async fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            interruption = self.wait() => Err(interruption),
            done = work => Ok(done?),
        }
    }

    /// Runs `work` even after an interruption, but then only briefly. Gives None if it did not finish.
    pub async fn run_clean_up<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            _ = self.wait_with_grace(CLEAN_UP_GRACE) => None,
        }
    }

    /// The interruption, and when it came.
    async fn first(&self) -> (Interruption, Instant) {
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
}
