//! Rewrites the events of a streamed answer, each as it arrives, into the form that the runtime reads.

use std::fmt::Write;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use serde_json::{Value, json};

use super::answer::Call;
use super::calls::{self, Calls};
use super::edits::is_blank;
use super::output_limit::OutputLimitFilter;
use super::rules::Recollection;
use super::{Stop, coalesce};
use crate::wit::errors::Complaint;

const MAX_WRITTEN_CALLS_BYTES: usize = 1 << 20;

/// The state of one answer.
pub struct Rewriter {
    pub call: Call,
    tool_calls: Calls,
    /// The reply's text so far. It is kept only while it may turn out to contain tool calls that are written as text.
    reply_text: Option<String>,
    /// The items that a later event must repeat as a list.
    collected_items: Vec<Value>,
    /// None if the runtime may have the model continue a reply.
    output_limit: Option<OutputLimitFilter>,
    has_data: bool,
    is_complete: bool,
}

impl Rewriter {
    pub fn new(call: Call) -> Self {
        let is_complete = call.rules.events.complete.is_none();
        let reply_text = (call.has_tools && !call.rules.events.call_marks.is_empty()).then(String::new);
        Self {
            output_limit: call.signals.stops_at_output_limit.load(Ordering::Relaxed).then(OutputLimitFilter::default),
            call,
            tool_calls: Calls::default(),
            reply_text,
            collected_items: Vec::new(),
            has_data: false,
            is_complete,
        }
    }

    /// Whether the reply has come to its end, or to an error that the runtime was told of.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Rewrites a batch of complete events. The last event of a stream may lack its blank line.
    pub fn rewrite(&mut self, batch: Bytes) -> Result<String, Stop> {
        let batch = coalesce::join_deltas(batch);
        let (mut out, mut start) = (String::with_capacity(batch.len()), 0);
        for end in coalesce::event_ends(&batch).chain([batch.len()]) {
            let event = String::from_utf8_lossy(&batch[std::mem::replace(&mut start, end)..end]);
            let field = |name| event.lines().filter_map(move |line| line.strip_prefix(name)).map(str::trim);
            let text = field("data:").collect::<Vec<_>>().join("\n");
            // Some servers write an error as a field of its own, or as bare JSON.
            let bare = Some(event.trim()).filter(|event| event.starts_with('{') && text.is_empty());
            if let Some(error) = field("error:").next().or(bare) {
                self.fail(error, serde_json::from_str(error).unwrap_or_default(), &mut out)?;
                continue;
            }
            match serde_json::from_str(&text) {
                Ok(data) => self.write(field("event:").next_back(), &text, data, &mut out)?,
                Err(_) if text == "[DONE]" => self.close(&mut out)?,
                Err(_) if field("event:").any(|name| name == "error") => self.fail(&text, Value::Null, &mut out)?,
                Err(_) => out.push_str(&event),
            }
        }
        Ok(out)
    }

    /// Turns a plain JSON answer into the stream that the runtime asked for.
    pub fn rewrite_whole(&mut self, text: &str, data: Value) -> Result<String, Stop> {
        let mut out = String::new();
        self.write(None, text, data, &mut out)?;
        out.push_str("data: [DONE]\n\n");
        Ok(out)
    }

    fn write(&mut self, name: Option<&str>, text: &str, mut data: Value, out: &mut String) -> Result<(), Stop> {
        // Only errors are redacted, because a model's text may happen to contain a header's value.
        if name == Some("error") || self.call.rules.errors.is_error(&mut data) {
            return self.fail(text, data, out);
        }
        self.has_data = true;
        self.call.tally.record(&data);
        let rules = &self.call.rules.events;
        rules.edits.apply(&mut data).map_err(Stop::Failure)?;
        if let Some(calls) = &rules.calls {
            let pieces = calls.select(&mut data).into_iter().filter_map(Value::as_object_mut);
            pieces.for_each(|piece| self.tool_calls.repair(piece));
        }
        if let Some(Recollection { item, holder, field }) = &rules.recollect {
            self.collected_items.extend(item.select(&mut data).into_iter().map(|item| item.clone()));
            for holder in holder.select(&mut data).into_iter().filter_map(Value::as_object_mut) {
                if holder.get(field).is_none_or(is_blank) {
                    holder.insert(field.clone(), std::mem::take(&mut self.collected_items).into());
                }
            }
        }
        if let Some(reply_text) = &mut self.reply_text {
            reply_text.push_str(data["choices"][0]["delta"]["content"].as_str().unwrap_or_default());
        }
        self.reply_text.take_if(|text| text.len() > MAX_WRITTEN_CALLS_BYTES || !self.tool_calls.is_empty());
        if rules.complete.as_ref().is_some_and(|complete| complete.matches(&mut data)) {
            self.is_complete = true;
            self.add_written_calls(out)?;
        }
        if self.output_limit.as_mut().is_some_and(|limit| limit.hide(&mut data)) {
            self.call.signals.reached_output_limit.store(true, Ordering::Relaxed);
        }
        write_event(name, &data, out);
        Ok(())
    }

    /// Adds the tool calls that the reply wrote as text. That text has been streamed already, and the guest retracts it
    /// when the calls arrive.
    fn add_written_calls(&mut self, out: &mut String) -> Result<(), Stop> {
        let rules = &self.call.rules.events;
        let text = self.reply_text.take().filter(|text| rules.call_marks.iter().any(|mark| text.contains(mark)));
        let Some((text, find)) = text.zip(rules.call_finder.as_ref()) else { return Ok(()) };
        for (index, (name, arguments)) in find(&text).map_err(Stop::Failure)?.into_iter().enumerate() {
            let function = json!({ "name": name, "arguments": arguments });
            let call = json!({ "index": index, "id": calls::new_id(), "type": "function", "function": function });
            write_event(None, &json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [call] } }] }), out);
        }
        Ok(())
    }

    fn close(&mut self, out: &mut String) -> Result<(), Stop> {
        if let Some(closing) = self.call.rules.events.closing.as_ref().filter(|_| !self.is_complete).cloned() {
            self.write(None, "", closing, out)?;
        }
        if self.is_complete {
            out.push_str("data: [DONE]\n\n");
        }
        Ok(())
    }

    fn fail(&mut self, text: &str, mut data: Value, out: &mut String) -> Result<(), Stop> {
        let Call { rules, redactor, tally, .. } = &self.call;
        // An error in place of an answer is a refusal, whatever its status.
        if !self.has_data {
            tally.take();
        }
        let message = rules.errors.message(text, &mut data, redactor);
        if rules.errors.end_turn {
            return Err(Stop::Complaint(Complaint::of_provider(message)));
        }
        // The runtime decides by the error's type whether to try again.
        let kind = redactor.redact(data["error"]["type"].as_str().unwrap_or("api_error"));
        write_event(None, &json!({ "type": "error", "error": { "type": kind, "message": message } }), out);
        self.is_complete = true;
        Ok(())
    }
}

/// The runtime tells Anthropic's events apart by their `event:` line alone, which some servers leave out.
fn write_event(name: Option<&str>, data: &Value, out: &mut String) {
    let name = data["type"].as_str().or(name).filter(|name| !name.contains(char::is_control));
    out.extend(name.into_iter().flat_map(|name| ["event: ", name, "\n"]));
    let _infallible = write!(out, "data: {data}\n\n");
}
