//! Finds the bodies of PEM private keys, which may come quoted, with line numbers, cut short or a line at a time.

use crate::found::{Span, starts_word};

const BEGIN: &str = "-----BEGIN ";
const DASHES: &str = "-----";
/// A body's lines are longer than this, apart from its last, and a word of prose or code is rarely as long.
const SHORTEST_LINE: usize = 32;
/// The headers of an encrypted key fit in this. After more text without a line of a body, the key is over.
const LONGEST_GAP: usize = 160;

/// A key whose BEGIN line has been read.
#[derive(Clone, Copy, Default)]
pub struct OpenKey {
    has_body: bool,
    /// The bytes since the BEGIN line or the body's latest line.
    gap: usize,
}

/// `open` is the key in which the text begins, and becomes the one in which it ends.
pub fn find(text: &str, open: &mut Option<OpenKey>) -> Vec<Span> {
    let (mut found, mut at) = (Vec::new(), 0);
    loop {
        if let Some(key) = open {
            let Some(end) = key.read(text, at, &mut found) else { return found };
            at = end;
        }
        *open = None;
        let Some(body) = after_begin_line(&text[at..]) else { return found };
        (at, *open) = (at + body, Some(OpenKey::default()));
    }
}

fn after_begin_line(text: &str) -> Option<usize> {
    text.match_indices(BEGIN).find_map(|(at, _)| {
        let (label, rest) = text[at + BEGIN.len()..].split_once(DASHES)?;
        label.contains("PRIVATE KEY").then_some(text.len() - rest.len())
    })
}

impl OpenKey {
    /// Gives where the key ends, or None if it goes on past the text.
    fn read(&mut self, text: &str, mut at: usize, found: &mut Vec<Span>) -> Option<usize> {
        while let Some(next) = text[at..].chars().next() {
            if self.gap > LONGEST_GAP || text[at..].starts_with(DASHES) {
                return Some(at);
            }
            let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
            let is_escape = next.is_ascii_alphabetic() && starts_word(text, at + 1);
            let length = if is_escape { 0 } else { text[at..].bytes().take_while(is_base64).count() };
            let run = &text[at..at + length];
            let is_last_line = self.has_body && length.is_multiple_of(4) && run.contains(char::is_alphabetic);
            if length < SHORTEST_LINE && !is_last_line {
                let skipped = length.max(next.len_utf8());
                (at, self.gap) = (at + skipped, self.gap + skipped);
                continue;
            }
            let earlier = found.pop_if(|earlier| text[earlier.end..at].trim().is_empty());
            found.push(earlier.map_or(at, |earlier| earlier.start)..at + length);
            (at, *self) = (at + length, Self { has_body: true, gap: 0 });
            if length < SHORTEST_LINE {
                return Some(at);
            }
        }
        None
    }
}
