//! Finds known values in a text. Values are added between searches, so an automaton would be rebuilt again and again.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::placeholder;

/// A shorter value would be found by chance.
const SHORTEST: usize = 6;
/// A shorter value of letters alone may be an everyday word, as `postgres` is. Hiding each mention of one would blind the
/// model, and give the value away.
const SHORTEST_WITHOUT_DIGITS: usize = 20;

#[derive(Default)]
pub struct Known {
    indexes: HashMap<String, usize>,
    /// By their first bytes, the lengths that the values have.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Known {
    pub fn insert(&mut self, value: &str, index: usize) {
        self.indexes.insert(value.to_owned(), index);
        let is_word =
            value.len() < SHORTEST_WITHOUT_DIGITS && value.chars().all(|c| c.is_alphabetic() || "-_".contains(c));
        if let Some(start) = value.as_bytes().first_chunk().filter(|_| !is_word) {
            self.lengths.entry(*start).or_default().insert(value.len());
        }
    }

    pub fn get(&self, value: &str) -> Option<usize> {
        self.indexes.get(value).copied()
    }

    /// The longest value at each place, if it is no part of a longer word or of a placeholder.
    pub fn all_in(&self, text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
        let text = if self.lengths.is_empty() { "" } else { text };
        let (bytes, mut placeholders, mut done) = (text.as_bytes(), placeholder::all_in(text).peekable(), 0);
        (0..bytes.len()).filter_map(move |start| {
            if let Some(found) = placeholders.next_if(|found| found.span.start <= start) {
                done = done.max(found.span.end);
            }
            // An escape in JSON or in a URL ends in a letter or a digit too.
            let follows_escape = matches!(bytes[..start], [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _]);
            if start < done || !(follows_escape || is_boundary(bytes, start)) {
                return None;
            }
            let ends = self.lengths.get(bytes[start..].first_chunk()?)?.iter().rev().map(|length| start + length);
            let value = |end| Some((start..end, self.get(text.get(start..end)?)?));
            let (span, index) = ends.filter(|&end| is_boundary(bytes, end)).find_map(value)?;
            done = span.end;
            Some((span, index))
        })
    }
}

fn is_boundary(text: &[u8], at: usize) -> bool {
    let is_in_word = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    at == 0 || !is_in_word(at - 1) || !is_in_word(at)
}
