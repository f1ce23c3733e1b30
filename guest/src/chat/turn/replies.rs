//! Converts the model's replies and usage into OpenClaw's assistant messages.

use serde_json::{Value, json};

use super::cutoff::Cutoff;
use super::stream::Stream;
use super::usage::TurnUsage;
use crate::bindings::wit::chat::{Notice, Output};
use crate::chat::events::{Call, Reply, Usage};
use crate::chat::thread::Thread;
use crate::content;
use crate::types::Failure;

/// The start of the text that the runtime substitutes for a reply that a content filter left empty.
const RUNTIME_PLACEHOLDER: &str = "The model returned no content because";

pub struct Replies<'a> {
    thread: &'a Thread<'a>,
    pub stream: Stream,
    pub usage: TurnUsage,
    /// Why the last model call was cut off, if it was.
    pub cutoff: Option<Cutoff>,
    /// That of the last assistant message.
    pub stop_reason: &'static str,
    had_cut_off_call: bool,
    answers: Vec<String>,
}

impl<'a> Replies<'a> {
    pub fn new(thread: &'a Thread<'a>) -> Self {
        let (stream, usage, answers) = Default::default();
        Self { thread, stream, usage, cutoff: None, stop_reason: "stop", had_cut_off_call: false, answers }
    }

    pub fn record_usage(&mut self, usage: Usage) {
        let Thread { shim, setup, .. } = self.thread;
        let asked = &setup.model.id;
        // The runtime may report the requested model with its release date appended, which is not a replacement.
        let undated = usage.model.split_once("-20").map_or(usage.model.as_str(), |(name, _)| name);
        let as_asked = ["auto", &usage.model, undated].iter().any(|name| name.eq_ignore_ascii_case(asked));
        if setup.admitted.route.is_none() && !as_asked && self.usage.model.is_none() {
            let message = format!("{asked:?} is not available to this account, so Copilot chose {:?}", usage.model);
            shim.notify(Notice::for_user("model-replaced", message));
        }
        if !usage.is_compaction {
            self.cutoff = Cutoff::of(&usage.finish_reason);
        }
        self.usage.add(usage);
    }

    /// Shows the host the message, and gives it with its calls under the host's names. An empty reply gives none.
    pub fn complete(&mut self, reply: Reply) -> Result<Option<(Value, Vec<Call>)>, Failure> {
        let Thread { shim, setup, tools, .. } = self.thread;
        self.check_usable(&reply)?;
        let Reply { message_id, text, reasoning, mut calls, .. } = reply;
        let (shown_id, text) = self.stream.complete(message_id, &text, shim);
        for call in &mut calls {
            if let Some(tool) = tools.handles.get(&call.name) {
                call.name.clone_from(&tool.host_name);
            }
        }
        let thinking =
            reasoning.filter(|text| !text.is_empty()).map(|text| json!({ "type": "thinking", "thinking": text }));
        let said = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
        let called = calls.iter().map(|Call { id, name, arguments }| {
            json!({ "type": "toolCall", "id": id, "name": name, "arguments": content::parse(arguments) })
        });
        let blocks: Vec<_> = thinking.into_iter().chain(said).chain(called).collect();
        if blocks.is_empty() {
            return Ok(None);
        }
        self.stop_reason = match self.cutoff {
            // A cut-off tool call is refused and the turn continues, so the user is told only about a cut-off answer.
            _ if !calls.is_empty() => "toolUse",
            Some(cutoff) => {
                shim.notify(Notice::for_user("reply-cut", cutoff.describe("this reply")));
                cutoff.stop_reason()
            }
            None => "stop",
        };
        let message = json!({
            "role": "assistant",
            "content": blocks,
            "api": setup.model.api.as_deref().unwrap_or("openai-responses"),
            "provider": setup.model.provider,
            "model": setup.model.id,
            "usage": self.usage.take_for_message(),
            "stopReason": self.stop_reason,
            "timestamp": shim.timestamp(),
        });
        shim.show(Output::Message((shown_id, message.to_string())));
        if calls.is_empty() && !text.is_empty() {
            self.answers.push(text);
        }
        Ok(Some((message, calls)))
    }

    /// What the model has said without calling a tool, an unfinished message included.
    pub fn text(&self) -> String {
        let partial = Some(self.stream.partial()).filter(|partial| !partial.is_empty());
        self.answers.iter().map(String::as_str).chain(partial).collect::<Vec<_>>().join("\n\n")
    }

    /// Fails if the turn cannot continue from a reply that was cut off.
    fn check_usable(&mut self, Reply { text, calls, .. }: &Reply) -> Result<(), Failure> {
        let Some(cutoff) = self.cutoff else { return Ok(()) };
        let is_blank = self.stream.partial().is_empty() && (text.is_empty() || text.starts_with(RUNTIME_PLACEHOLDER));
        match calls.is_empty() {
            // The model may retry a cut-off call only once, because each try can cost a whole output limit.
            false if std::mem::replace(&mut self.had_cut_off_call, true) => {
                Err(cutoff.failure("a tool call, made twice,"))
            }
            true if is_blank => Err(cutoff.failure("the whole answer")),
            _ => Ok(()),
        }
    }
}
