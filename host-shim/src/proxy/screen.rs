//! Reads a provider's answer before the guest does, for the two things that are not left to it: secrets and the bill.
//!
//! Providers quote a rejected key, so all that may be an error is redacted. A reply is not, because a model's text may
//! happen to contain a header's value.

use serde_json::{Deserializer, Value};

use super::tally::Tally;
use crate::json;
use crate::secrets::Redactor;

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

    pub fn events(&mut self, batch: &str) -> String {
        let (mut screened, mut start) = (String::with_capacity(batch.len()), 0);
        for end in event_ends(batch.as_bytes()).chain([batch.len()]) {
            let event = &batch[std::mem::replace(&mut start, end)..end];
            let field = |name| event.lines().filter_map(move |line| line.strip_prefix(name)).map(str::trim);
            if has_value(event, r#""usage""#) {
                self.count(&field("data:").collect::<String>());
            }
            let is_error = event.trim_start().starts_with('{')
                || holds_error(event)
                || event.contains("error")
                    && (field("error:").next().is_some() || field("event:").any(|it| it == "error"));
            if !is_error && field("data:").next().is_some_and(|data| data.starts_with('{')) {
                if !std::mem::replace(&mut self.has_replied, true) {
                    self.tally.confirm();
                }
                screened.push_str(event);
            } else {
                // An error in place of an answer is a refusal, whatever its status.
                if is_error && !self.has_replied {
                    self.tally.take();
                }
                screened.push_str(&self.redact(event));
            }
        }
        screened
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

    fn count(&self, json: &str) {
        self.tally.record(&serde_json::from_str(json).unwrap_or_default());
    }
}

fn holds_error(json: &str) -> bool {
    has_value(json, r#""error""#) || json.contains(r#""response.failed""#)
}

/// Whether this quoted word is a value, or the name of a field that is not null. A model's text cannot look like
/// either unless it is that one word, because its quotes are escaped.
fn has_value(json: &str, word: &str) -> bool {
    json.contains(word) && json.split(word).skip(1).any(|rest| !rest.trim_start_matches([':', ' ']).starts_with("null"))
}
