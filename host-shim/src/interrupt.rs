//! What can end an attempt from outside: the host's abort, and its time limit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{SetOnce, watch};
use tokio::time::{Instant, sleep_until};

use crate::failure::{ErrorCode, Failure};
use crate::wit::chat::Ending;
pub use crate::wit::chat::Interruption;

/// How long after an interruption an attempt's clean-up still waits for the runtime or the host.
const CLEAN_UP_GRACE: Duration = Duration::from_millis(3_500);

/// Clones share one abort and one clock.
#[derive(Clone)]
pub struct Interrupts {
    aborted_at: Arc<SetOnce<Instant>>,
    clock: watch::Sender<Clock>,
}

#[derive(Clone, Copy)]
struct Clock {
    deadline: Option<Instant>,
    pauses: usize,
    /// When the first of the open pauses began.
    paused_at: Instant,
}

impl Clock {
    /// None while the clock stands still with time left.
    fn runs_out_at(&self) -> Option<Instant> {
        self.deadline.filter(|&deadline| self.pauses == 0 || deadline <= self.paused_at)
    }
}

/// Stops an attempt's clock until it is dropped.
pub struct Pause(watch::Sender<Clock>);

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.send_modify(|clock| {
            let had_time_left = clock.runs_out_at().is_none();
            clock.pauses -= 1;
            if clock.pauses == 0 && had_time_left {
                clock.deadline = clock.deadline.and_then(|deadline| deadline.checked_add(clock.paused_at.elapsed()));
            }
        });
    }
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<Interruption> for Ending {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Abort => Self::Aborted,
            Interruption::Failure(failure) => Self::Failed(failure),
        }
    }
}

impl Interrupts {
    /// A limit of 0 means no limit.
    pub fn new(timeout_ms: Option<u64>) -> Self {
        let timeout = timeout_ms.filter(|&ms| ms > 0).map(Duration::from_millis);
        let now = Instant::now();
        let clock = Clock { deadline: timeout.and_then(|timeout| now.checked_add(timeout)), pauses: 0, paused_at: now };
        Self { aborted_at: Arc::default(), clock: watch::Sender::new(clock) }
    }

    /// For a wait on a person, which does not use up the time limit.
    pub fn pause(&self) -> Pause {
        self.clock.send_modify(|clock| {
            if clock.pauses == 0 {
                clock.paused_at = Instant::now();
            }
            clock.pauses += 1;
        });
        Pause(self.clock.clone())
    }

    /// None if there is no limit, or the clock stands still.
    pub fn time_left(&self) -> Option<Duration> {
        self.clock.borrow().runs_out_at().map(|deadline| deadline - Instant::now())
    }

    pub fn abort(&self) {
        let _ = self.aborted_at.set(Instant::now());
    }

    pub fn is_interrupted(&self) -> bool {
        self.aborted_at.initialized() || self.time_left() == Some(Duration::ZERO)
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
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            interruption = self.wait() => Err(interruption),
            done = work => Ok(done),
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
        let mut clock = self.clock.subscribe();
        loop {
            let deadline = clock.borrow_and_update().runs_out_at();
            tokio::select! {
                biased;
                &at = self.aborted_at.wait() => return (Interruption::Abort, at),
                _ = clock.changed() => {}
                Some(at) = sleep_until_some(deadline) => {
                    let failure = ErrorCode::TimedOut.because("the turn timed out: it ran past the host's timeoutMs");
                    return (failure.into(), at);
                }
            }
        }
    }
}

/// Resolves at once to None if there is no time to wait for, which disables a branch of `select!`.
pub async fn sleep_until_some(time: Option<Instant>) -> Option<Instant> {
    sleep_until(time?).await;
    time
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn overlapping_pauses_stop_the_clock_once_and_cannot_undo_a_timeout() {
        let (interrupts, start, second) = (Interrupts::new(Some(10_000)), Instant::now(), Duration::from_secs(1));
        sleep(4 * second).await;
        let first = interrupts.pause();
        sleep(20 * second).await;
        let overlapping = interrupts.pause();
        drop(first);
        assert!(timeout(30 * second, interrupts.wait()).await.is_err());
        drop(overlapping);
        interrupts.wait().await;
        assert_eq!(start.elapsed(), 60 * second);

        let _late = interrupts.pause();
        assert!(interrupts.is_interrupted());
    }
}
