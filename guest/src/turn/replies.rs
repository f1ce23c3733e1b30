//! Converts the model's replies and usage into OpenClaw's assistant messages.

use serde_json::json;

use super::{Action, CallUsage, Reply, Seen, Turn};
use crate::content;
use crate::types::Notice;

impl Turn {
    pub(super) fn on_reply(&mut self, Reply { message_id, text, reasoning, mut calls }: Reply) {
        if !self.seen.insert(Seen::Reply(message_id.clone())) {
            return;
        }
        self.was_unauthorized = false;
        if self.cutoff.is_some_and(|cutoff| self.fail_if_unusable(cutoff, &text, !calls.is_empty())) {
            return;
        }
        // A cut-off tool call is refused and the turn continues, so the user is told only about a cut-off answer.
        let cutoff = self.cutoff.filter(|_| calls.is_empty());
        let (shown_id, text) = self.stream.complete(message_id, &text, &mut self.actions);
        for call in &mut calls {
            if let Some(tool) = self.tool(&call.name) {
                call.name.clone_from(&tool.host_name);
            }
        }
        let thinking =
            reasoning.filter(|text| !text.is_empty()).map(|text| json!({ "type": "thinking", "thinking": text }));
        let said = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
        let called = calls
            .iter()
            .map(|call| json!({ "type": "toolCall", "id": call.id, "name": call.name, "arguments": content::parse(&call.arguments) }));
        let blocks: Vec<_> = thinking.into_iter().chain(said).chain(called).collect();
        if blocks.is_empty() {
            return;
        }
        let model = &self.setup.model;
        let mut message = json!({
            "role": "assistant",
            "content": blocks,
            "api": model.api.as_deref().unwrap_or("openai-responses"),
            "provider": model.provider,
            "model": model.id,
            "usage": self.usage.take_for_message(),
            "stopReason": if calls.is_empty() { "stop" } else { "toolUse" },
            "timestamp": self.now,
        });
        if let Some(cutoff) = cutoff {
            message["stopReason"] = cutoff.stop_reason().into();
            self.notify(cutoff.notice());
        }
        self.actions.push(Action::ShowMessage((shown_id, message.to_string())));
        if calls.is_empty() && !text.is_empty() {
            self.answers.push(text);
        }
        self.transcript.add_reply(message, calls);
        // Committing now lets the shim write the binding while the runtime is still finishing the turn.
        self.commit();
    }

    pub(super) fn on_usage(&mut self, usage: CallUsage) {
        let asked = &self.setup.model.id;
        // The runtime may report the requested model with its release date appended, which is not a replacement.
        let undated = usage.model.split_once("-20").map_or(usage.model.as_str(), |(name, _)| name);
        let as_asked = ["auto", &usage.model, undated].iter().any(|name| name.eq_ignore_ascii_case(asked));
        if !self.setup.byok && !as_asked && self.usage.model.is_none() {
            let message = format!("{asked:?} is not available to this account, so Copilot chose {:?}", usage.model);
            self.notify(Notice::for_user("model-replaced", message));
        }
        self.usage.add(usage);
    }
}
