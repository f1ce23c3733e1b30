//! Joins text deltas that are already waiting, because each one costs the runtime a third of a millisecond.
//!
//! Nothing is held back and no state is kept: only events that lie whole inside one batch of bytes are touched.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use memchr::memmem;
use serde_json::Value;

/// Fields that differ from delta to delta and that the runtime does not read.
const IGNORED_FIELDS: [&str; 3] = ["sequence_number", "obfuscation", "created"];

/// A run of deltas that differ in nothing but their text.
struct Run<'a> {
    /// The first event's bytes, which are passed on unchanged if no other delta joins it.
    event: &'a [u8],
    /// The first event's lines before `data:`.
    fields: &'a [u8],
    /// The first event's data, with the text taken out.
    shape: Value,
    pointer: &'static str,
    /// The first event's bytes before and after the text, if the text can be located in them.
    frame: Option<(&'a [u8], &'a [u8])>,
    text: String,
    joined: bool,
}

pub fn join_deltas(batch: &[u8]) -> Cow<'_, [u8]> {
    // The first event is left alone, so that a batch of one or two costs nothing here.
    let mut ends = event_ends(batch);
    let (Some(first), Some(_third)) = (ends.next(), ends.nth(1)) else { return batch.into() };
    let (mut out, mut rest) = (batch[..first].to_vec(), &batch[first..]);
    let mut run: Option<Run> = None;
    while let Some(end) = event_ends(rest).next() {
        let event;
        (event, rest) = rest.split_at(end);
        match (&mut run, Run::parse(event)) {
            (Some(run), Some(next)) if (run.fields, &run.shape) == (next.fields, &next.shape) => run.join(&next.text),
            (_, next) => {
                let is_delta = next.is_some();
                Run::write(std::mem::replace(&mut run, next), &mut out);
                if !is_delta {
                    out.extend_from_slice(event);
                }
            }
        }
        rest = run.as_mut().map_or(rest, |run| run.join_repeats(rest));
    }
    Run::write(run, &mut out);
    out.extend_from_slice(rest);
    out.into()
}

/// The offsets just after each blank line.
pub fn event_ends(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'\n', bytes)
        .filter(|&at| matches!(bytes[..at], [.., b'\n'] | [.., b'\n', b'\r']))
        .map(|at| at + 1)
}

impl<'a> Run<'a> {
    fn parse(event: &'a [u8]) -> Option<Self> {
        let named = if event.starts_with(b"event:") { memchr::memchr(b'\n', event)? + 1 } else { 0 };
        let (fields, data) = event.split_at(named);
        let mut shape: Value = serde_json::from_slice(data.strip_prefix(b"data:")?).ok()?;
        let pointer = text_pointer(&shape)?;
        let Value::String(text) = shape.pointer_mut(pointer)?.take() else { return None };
        for field in IGNORED_FIELDS {
            if let Some(value) = shape.get_mut(field) {
                *value = if value.is_string() { "".into() } else { 0.into() };
            }
        }
        Some(Self { event, fields, shape, pointer, frame: frame(event, pointer), text, joined: false })
    }

    /// Most servers repeat an event byte for byte around its text, and then only the text needs parsing. Returns what
    /// follows the last such event.
    fn join_repeats<'b>(&mut self, mut rest: &'b [u8]) -> &'b [u8] {
        let Some((before, after)) = self.frame else { return rest };
        while let Some((text, tail)) = strip_prefix(rest, before).and_then(split_string)
            && let Some(next) = strip_prefix(tail, after)
        {
            self.join(&text);
            rest = next;
        }
        rest
    }

    fn join(&mut self, text: &str) {
        self.text.push_str(text);
        self.joined = true;
    }

    fn write(run: Option<Self>, out: &mut Vec<u8>) {
        let Some(Self { event, fields, mut shape, pointer, text, joined, .. }) = run else { return };
        match shape.pointer_mut(pointer) {
            Some(slot) if joined => {
                *slot = text.into();
                out.extend_from_slice(fields);
                out.extend_from_slice(format!("data: {shape}\n\n").as_bytes());
            }
            _ => out.extend_from_slice(event),
        }
    }
}

/// The bytes around the string at `pointer`. Returns None if its key appears twice, because that is ambiguous.
fn frame<'a>(event: &'a [u8], pointer: &str) -> Option<(&'a [u8], &'a [u8])> {
    let key = format!("\"{}\":", pointer.rsplit('/').next()?);
    let [at] = memmem::find_iter(event, &key).collect::<Vec<_>>()[..] else { return None };
    let (before, rest) = event.split_at(at + key.len());
    Some((before, split_string(rest)?.1))
}

/// The JSON string that starts these bytes, and what follows it. One without escapes is not copied.
fn split_string(bytes: &[u8]) -> Option<(Cow<'_, str>, &[u8])> {
    if let [b'"', inner @ ..] = bytes
        && let Some(end) = inner.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
        && inner[end] == b'"'
    {
        return Some((str::from_utf8(&inner[..end]).ok()?.into(), &inner[end + 1..]));
    }
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    Some((values.next()?.ok()?, &bytes[values.byte_offset()..]))
}

/// Compares eight bytes at a time, where WebAssembly's `memcmp` compares one.
fn strip_prefix<'a>(bytes: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    let ((words, tail), (wanted, wanted_tail)) = (start.as_chunks::<8>(), prefix.as_chunks::<8>());
    (words.iter().zip(wanted).all(|(&a, &b)| u64::from_ne_bytes(a) == u64::from_ne_bytes(b)) && tail == wanted_tail)
        .then_some(rest)
}

/// Returns the JSON pointer to the event's text, unless the event has other content that joining would lose.
fn text_pointer(data: &Value) -> Option<&'static str> {
    let blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    match data["type"].as_str() {
        Some("response.output_text.delta") => blank(&data["logprobs"]).then_some("/delta"),
        Some("content_block_delta") => (data["delta"]["type"] == "text_delta").then_some("/delta/text"),
        Some(_) => None,
        None => {
            let [choice] = data["choices"].as_array()?.as_slice() else { return None };
            let mut delta = choice["delta"].as_object()?.iter();
            let only_text = delta.all(|(field, value)| field == "content" || field == "role" || blank(value));
            let plain = [&choice["finish_reason"], &choice["logprobs"], &data["usage"]].into_iter().all(blank);
            (only_text && plain).then_some("/choices/0/delta/content")
        }
    }
}
