//! What a turn and the model calls that the proxy relays for it tell each other.

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::failure::Failure;
use crate::wit::errors::Complaint;

#[derive(Default)]
pub struct Signals {
    /// Ends the turn. Left to itself, the runtime would retry the call.
    pub failure: SetOnce<Failure>,
    /// The provider's error in the last call, where the runtime would have lost it or taken it for an answer.
    pub error: Mutex<Option<Complaint>>,
    /// No call is forwarded before this.
    pub held_until: Mutex<Option<Instant>>,
    pub stops_at_output_limit: AtomicBool,
    pub reached_output_limit: AtomicBool,
}

/// Why the proxy breaks a call off.
pub enum Stop {
    Failure(Failure),
    /// The provider's own error, for the guest to classify.
    Complaint(Complaint),
}

impl Signals {
    /// Tells the turn, and gives the message for the runtime.
    pub fn report(&self, stop: Stop) -> String {
        match stop {
            Stop::Failure(failure) => {
                let message = failure.message.clone();
                let _already_stopped = self.failure.set(failure);
                message
            }
            Stop::Complaint(error) => self.error.lock().insert(error).message.clone(),
        }
    }
}
