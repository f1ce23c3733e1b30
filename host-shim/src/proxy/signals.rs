//! What a turn and the model calls that the proxy relays for it tell each other.

use std::sync::atomic::AtomicBool;

use hyper::{Response, StatusCode};
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::response::{Body, error_response};
use crate::failure::Failure;

#[derive(Default)]
pub struct Signals {
    /// Ends the turn. Left to itself, the runtime would retry the call.
    pub failure: SetOnce<Failure>,
    /// The provider's error in the last call, where the runtime would have lost it or taken it for an answer.
    pub error: Mutex<Option<String>>,
    /// No call is forwarded before this.
    pub held_until: Mutex<Option<Instant>>,
    pub reached_output_limit: AtomicBool,
}

/// Why the proxy breaks a call off.
pub enum Stop {
    Failure(Failure),
    /// The message of an error that arrived with a success status, for the guest to classify.
    ProviderError(String),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl Signals {
    /// Tells the turn, and answers the runtime with an error that it will not retry.
    pub fn abort(&self, stop: impl Into<Stop>) -> Response<Body> {
        error_response(StatusCode::BAD_GATEWAY, &self.report(stop.into()), false)
    }

    /// Tells the turn, and gives the message for the runtime.
    pub fn report(&self, stop: Stop) -> String {
        match stop {
            Stop::Failure(failure) => {
                let message = failure.message.clone();
                let _already_stopped = self.failure.set(failure);
                message
            }
            Stop::ProviderError(message) => self.error.lock().insert(message).clone(),
        }
    }
}
