//! Reads a provider's answer before the guest does, for the two things that are not left to it: secrets and the bill.
//!
//! Providers quote a rejected key, so all that may be an error is redacted. A reply is not, because a model's text may
//! happen to contain a header's value.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::{Deserializer, Value};

use super::tally::Tally;
use crate::json;
use crate::secrets::Redactor;

const USAGE: &str = r#""usage""#;
const FAILED: &str = r#""response.failed""#;
/// A reply that is not streamed has one of these fields, in any dialect.
const REPLY_FIELDS: [&str; 3] = [r#""choices""#, r#""content""#, r#""output""#];

pub struct Screen {
    redactor: Redactor,
    tally: Tally,
    has_replied: bool,
}

/// The offsets just after each blank line of a stream.
pub fn event_ends(bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    memchr::memchr_iter(b'\n', bytes)
        .filter(|&at| matches!(bytes[..at], [.., b'\n'] | [.., b'\n', b'\r']))
        .map(|at| at + 1)
}

impl Screen {
    pub fn new(redactor: Redactor, tally: Tally) -> Self {
        Self { redactor, tally, has_replied: false }
    }

    pub fn events<'a>(&mut self, batch: &'a str) -> Cow<'a, str> {
        let may_fail = ["error", FAILED, "\n{"].iter().any(|sign| batch.contains(sign)) || batch.starts_with('{');
        if !may_fail && !has_value(batch, USAGE) {
            self.note_reply(batch);
            return batch.into();
        }
        let (mut screened, mut start) = (String::with_capacity(batch.len()), 0);
        for end in event_ends(batch.as_bytes()).chain([batch.len()]) {
            let event = &batch[std::mem::replace(&mut start, end)..end];
            if has_value(event, USAGE) {
                self.count(&field(event, "data:").collect::<String>());
            }
            if may_fail && is_error_event(event) {
                // An error in place of an answer is a refusal, whatever its status.
                if !self.has_replied {
                    self.tally.take();
                }
                screened.push_str(&self.redact(event));
            } else {
                self.note_reply(event);
                screened.push_str(event);
            }
        }
        screened.into()
    }

    /// Screens an answer that has a success status and is not a stream.
    pub fn whole(&self, body: String) -> String {
        if body.trim_start().starts_with('{') && REPLY_FIELDS.iter().any(|it| body.contains(it)) && !holds_error(&body)
        {
            self.count(&body);
            return body;
        }
        self.tally.take();
        self.redact(&body)
    }

    /// The strings of any JSON are redacted as the guest will read them, since they may hold escaped JSON in turn.
    pub fn redact(&self, text: &str) -> String {
        let (before, rest) = text.split_at(text.find(['{', '[']).unwrap_or_default());
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        if let Some(Ok(given)) = values.next() {
            let mut redacted = given.clone();
            json::for_each_string(&mut redacted, &mut |string| *string = self.redactor.redact(string));
            if redacted != given {
                return self.redactor.redact(&format!("{before}{redacted}{}", &rest[values.byte_offset()..]));
            }
        }
        self.redactor.redact(text)
    }

    fn note_reply(&mut self, events: &str) {
        if !self.has_replied && field(events, "data:").any(|data| data.starts_with('{')) {
            self.has_replied = true;
            self.tally.confirm();
        }
    }

    fn count(&self, json: &str) {
        self.tally.record(&serde_json::from_str(json).unwrap_or_default());
    }
}

fn field<'a>(event: &'a str, name: &'static str) -> impl Iterator<Item = &'a str> {
    event.lines().filter_map(move |line| line.strip_prefix(name)).map(str::trim)
}

/// Some servers write an error as a field of its own, or as bare JSON.
fn is_error_event(event: &str) -> bool {
    holds_error(event)
        || event.trim_start().starts_with('{')
        || field(event, "error:").next().is_some()
        || field(event, "event:").any(|name| name == "error")
}

fn holds_error(json: &str) -> bool {
    has_value(json, r#""error""#) || json.contains(FAILED)
}

/// Whether this quoted word is a value, or the name of a field that is not null. A model's text cannot look like
/// either unless it is that one word, because its quotes are escaped.
fn has_value(json: &str, word: &str) -> bool {
    let is_null = |at: usize| json[at + word.len()..].trim_start_matches([':', ' ']).starts_with("null");
    json.contains(word) && !memmem::find_iter(json.as_bytes(), word).all(is_null)
}
