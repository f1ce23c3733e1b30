//! Rewrites the server-sent events of an answer, as they arrive, into the form that the runtime reads.

use std::fmt::Write;

use serde_json::{Value, json};

use super::output_limit::OutputLimitFilter;
use super::{coalesce, completions, errors, messages, responses};
use crate::admission::Dialect;
use crate::bindings::wit::provider::{Output, Setup};
use crate::options::Options;

const DONE: &str = "data: [DONE]\n\n";
/// These are not parsed. The deltas are many, and the other two repeat the whole request.
const UNCHANGED_EVENTS: [&str; 5] = [
    "content_block_delta",
    "response.output_text.delta",
    "response.function_call_arguments.delta",
    "response.created",
    "response.in_progress",
];

/// The state of one answer.
pub struct Stream {
    reply: Reply,
    /// None if the runtime may have the model continue a reply.
    output_limit: Option<OutputLimitFilter>,
    output: Output,
}

/// What each dialect remembers from event to event.
enum Reply {
    Completions(completions::Reply),
    Responses { items: Vec<Value> },
    Messages,
}

impl Stream {
    pub fn new(setup: &Setup, options: &Options) -> Self {
        let reply = match setup.route.dialect {
            Dialect::Completions => Reply::Completions(completions::Reply::new(&setup.nonce, options)),
            Dialect::Responses => Reply::Responses { items: Vec::new() },
            Dialect::Messages => Reply::Messages,
        };
        let output_limit = (options.stops_at_output_limit && !setup.is_compaction).then(OutputLimitFilter::default);
        Self {
            reply,
            output_limit,
            output: Output { body: String::new(), is_complete: false, reached_output_limit: false },
        }
    }

    /// Has calls of these tools run even if the model writes them as text.
    pub fn accept_written_calls(&mut self, tools: &[String]) {
        if let Reply::Completions(reply) = &mut self.reply {
            reply.accept_written_calls(tools);
        }
    }

    pub fn translate(&mut self, batch: &str) -> Result<Output, String> {
        let (batch, mut start) = (coalesce::join_deltas(batch.as_bytes()), 0);
        for end in coalesce::event_ends(&batch).chain([batch.len()]) {
            self.read(&String::from_utf8_lossy(&batch[std::mem::replace(&mut start, end)..end]))?;
        }
        Ok(self.take_output())
    }

    /// Turns a plain JSON answer into a stream. Returns None if it is not a complete reply.
    pub fn translate_whole(&mut self, data: Value) -> Option<Output> {
        self.pass_on(None, data);
        self.output.body.push_str(DONE);
        Some(self.take_output()).filter(|output| output.is_complete)
    }

    fn take_output(&mut self) -> Output {
        Output { body: std::mem::take(&mut self.output.body), ..self.output }
    }

    fn read(&mut self, event: &str) -> Result<(), String> {
        let field = |name| event.lines().filter_map(move |line| line.strip_prefix(name)).map(str::trim);
        let (name, text) = (field("event:").next_back(), field("data:").collect::<Vec<_>>().join("\n"));
        // Some servers write an error as a field of its own, or as bare JSON.
        let bare = Some(event.trim()).filter(|event| event.starts_with('{') && text.is_empty());
        if let Some(error) = field("error:").next().or(bare).or((name == Some("error")).then_some(&text)) {
            return self.fail(error, &serde_json::from_str(error).unwrap_or_default());
        }
        if let Some(name) = name.filter(|name| UNCHANGED_EVENTS.contains(name) && !text.contains('\n')) {
            self.output.body.extend(["event: ", name, "\ndata: ", &text, "\n\n"]);
            return Ok(());
        }
        match serde_json::from_str(&text) {
            Ok(data) if errors::is_error(&data) => self.fail(&text, &data)?,
            Ok(data) => self.pass_on(name, data),
            Err(_) if text == "[DONE]" => self.close(),
            Err(_) => self.output.body.push_str(event),
        }
        Ok(())
    }

    fn pass_on(&mut self, name: Option<&str>, mut data: Value) {
        self.output.is_complete |= match &mut self.reply {
            Reply::Completions(reply) => reply.repair(&mut data),
            Reply::Responses { items } => responses::repair(&mut data, items),
            Reply::Messages => messages::repair(&mut data),
        };
        if let (Reply::Completions(reply), true) = (&mut self.reply, self.output.is_complete) {
            reply.written_calls().iter().for_each(|chunk| self.write(None, chunk));
        }
        self.output.reached_output_limit |= self.output_limit.as_mut().is_some_and(|limit| limit.hide(&mut data));
        self.write(name, &data);
    }

    fn close(&mut self) {
        if matches!(self.reply, Reply::Completions(_)) && !self.output.is_complete {
            self.pass_on(None, json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "stop" }] }));
        }
        if self.output.is_complete {
            self.output.body.push_str(DONE);
        }
    }

    fn fail(&mut self, text: &str, data: &Value) -> Result<(), String> {
        let message = errors::message(text, data);
        // In this dialect the runtime would take an error event for success.
        if matches!(self.reply, Reply::Responses { .. }) {
            return Err(message);
        }
        // The runtime decides by the error's type whether to try again.
        let kind = data["error"]["type"].as_str().unwrap_or("api_error");
        self.write(None, &json!({ "type": "error", "error": { "type": kind, "message": message } }));
        self.output.is_complete = true;
        Ok(())
    }

    /// The runtime tells Anthropic's events apart by their `event:` line alone, which some servers leave out.
    fn write(&mut self, name: Option<&str>, data: &Value) {
        let name = data["type"].as_str().or(name).filter(|name| !name.contains(char::is_control));
        self.output.body.extend(name.into_iter().flat_map(|name| ["event: ", name, "\n"]));
        let _infallible = write!(self.output.body, "data: {data}\n\n");
    }
}
