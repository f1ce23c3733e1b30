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

impl Signals {
    /// Ends the turn, unless an earlier failure has.
    pub fn fail(&self, failure: Failure) {
        let _already_stopped = self.failure.set(failure);
    }

    /// Ends the turn, and answers the runtime with an error that it will not retry.
    pub fn abort(&self, failure: Failure) -> Response<Body> {
        let response = error_response(StatusCode::BAD_GATEWAY, &failure.message, false);
        self.fail(failure);
        response
    }
}
