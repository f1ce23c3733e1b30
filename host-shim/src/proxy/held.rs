//! Keeps a request's long strings, such as images, out of the guest, whose memory is no larger than a request may be.

use uuid::Uuid;

use crate::failure::{Result, violation};
use crate::json;

const MAX_STRING_BYTES: usize = 64 << 10;

/// The strings that were taken out of a request, still escaped as JSON.
pub struct HeldStrings<'a> {
    /// Each stand-in is this, the string's index, and this again. It is random, so that no prompt can contain it.
    delimiter: String,
    strings: Vec<&'a str>,
}

impl<'a> HeldStrings<'a> {
    /// Returns the body with a stand-in for each long string.
    pub fn take_from(body: &'a str) -> (String, Self) {
        let (delimiter, mut strings) = (format!("held-{}", Uuid::new_v4().simple()), Vec::new());
        let (mut short, mut copied, mut at) = (String::new(), 0, 0);
        while body.len() - at > MAX_STRING_BYTES
            && let Some(quote) = memchr::memchr(b'"', &body.as_bytes()[at..])
        {
            let start = at + quote + 1;
            at = body.len() - json::after_string(&body.as_bytes()[start..]).len();
            if at - start > MAX_STRING_BYTES + 1 && at < body.len() {
                short.extend([&body[copied..start], &delimiter, &strings.len().to_string(), &delimiter]);
                copied = at - 1;
                strings.push(&body[start..copied]);
            }
        }
        (short + &body[copied..], Self { delimiter, strings })
    }

    pub fn bytes(&self) -> u64 {
        self.strings.iter().map(|string| string.len() as u64).sum()
    }

    /// Puts the strings back. The result may have at most `limit` bytes, however often the guest repeats a stand-in.
    pub fn restore(&self, body: String, limit: usize) -> Result<String> {
        if self.strings.is_empty() {
            return Ok(body);
        }
        let parts = body.split(&self.delimiter).enumerate().map(|(at, part)| match at % 2 {
            0 => Some(part),
            _ => self.strings.get(part.parse::<usize>().ok()?).copied(),
        });
        let parts: Vec<_> =
            parts.collect::<Option<_>>().ok_or_else(|| violation("damaged a long string's stand-in"))?;
        if parts.iter().map(|part| part.len()).sum::<usize>() > limit {
            return Err(violation(format_args!("made a model call of more than {} MiB", limit >> 20)));
        }
        Ok(parts.concat())
    }
}
