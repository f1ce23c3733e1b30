//! Sends the runtime a message that the user wrote during the turn.

use std::borrow::Cow;

use serde_json::json;
use tokio::sync::oneshot;

use super::{Driver, Fault};
use crate::component::Input;
use crate::policy::Place;
use crate::protocol::SteerParams;
use crate::runtime;
use crate::wit::turn::Happening;

impl Driver<'_, '_> {
    pub(super) async fn steer(
        &mut self,
        SteerParams { text, images, .. }: SteerParams,
        accepted: oneshot::Sender<bool>,
    ) {
        // The message would start another model call. Unanswered, it goes back to the host.
        if self.turn.policies.refusal().is_some() || self.fault.as_ref().is_some_and(Fault::forbids_steering) {
            return;
        }
        let rewritten = match self.turn.policies.rewrite(Place::Prompt, &text) {
            Ok(rewritten) => rewritten,
            Err(failure) => return self.fail(failure),
        };
        let images = images.unwrap_or_default();
        let mut message = runtime::user_message(&rewritten, &images);
        message["mode"] = "immediate".into();
        if let Cow::Owned(rewritten) = rewritten {
            let as_event = |text: &str| json!({ "content": text }).to_string();
            self.rewritten_steering.push((as_event(&rewritten), as_event(&text)));
        }
        let sent = self.events.send(&self.thread.attachment, message, &self.turn.caller.interrupts).await;
        if sent.is_ok() {
            // This goes ahead of the events that arrived meanwhile, so that an idle event among them does not end the turn.
            self.events.inputs.insert(0, Happening::Steered(self.images.user_content(&text, &images)).into());
        }
        let _ = accepted.send(sent.is_ok());
    }

    /// The guest knows a steering message by the user's own words, and the runtime reports the rewritten ones.
    pub(super) fn restore_steering(&mut self, inputs: &mut [Input]) {
        for input in inputs {
            if let Input::Named { data, .. } = input
                && let Some(index) = self.rewritten_steering.iter().position(|(sent, _)| sent == data)
            {
                (_, *data) = self.rewritten_steering.remove(index);
            }
        }
    }
}
