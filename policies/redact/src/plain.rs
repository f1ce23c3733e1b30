//! Pasted text has spaces, dashes and digits that only look like ASCII's. The finders read a copy that has ASCII's own.

use std::borrow::Cow;

use crate::found::Span;

/// The spellings of a space that does not break, in JSON and in HTML.
const ESCAPED_SPACES: [&str; 6] = ["\\u00a0", "\\u00A0", "\\u202f", "\\u202F", "&nbsp;", "&#160;"];

pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// For each replacement: where it ends in the copy, and where in the original.
    ends: Vec<(usize, usize)>,
}

impl<'a> Plain<'a> {
    pub fn new(original: &'a str) -> Self {
        let (mut copy, mut ends, mut done) = (String::new(), Vec::new(), 0);
        // A byte from 0xC0 up begins a character outside ASCII.
        let starts = original.bytes().enumerate().filter(|&(_, byte)| matches!(byte, b'\\' | b'&' | 0xC0..));
        for (at, (length, plain)) in starts.filter_map(|(at, _)| Some((at, lookalike(&original[at..])?))) {
            copy.push_str(&original[done..at]);
            copy.extend(plain);
            done = at + length;
            ends.push((copy.len(), done));
        }
        let text = if ends.is_empty() { original.into() } else { (copy + &original[done..]).into() };
        Self { text, ends }
    }

    pub fn in_original(&self, span: Span) -> Span {
        let locate = |at: usize| {
            let earlier = &self.ends[..self.ends.partition_point(|&(end, _)| end <= at)];
            earlier.last().map_or(at, |&(end, original_end)| original_end + (at - end))
        };
        locate(span.start)..locate(span.end)
    }
}

/// The length of what the text begins with, and the character that it stands for if it is visible.
fn lookalike(text: &str) -> Option<(usize, Option<char>)> {
    let first = text.chars().next()?;
    let plain = match first {
        '\\' | '&' => return ESCAPED_SPACES.iter().find(|it| text.starts_with(*it)).map(|it| (it.len(), Some(' '))),
        '\u{2010}'..='\u{2013}' | '\u{2212}' => Some('-'),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' => None,
        // The full-width forms are in ASCII's order.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(first) - 0xfee0),
        _ if first.is_whitespace() => Some(' '),
        _ => return None,
    };
    Some((first.len_utf8(), plain))
}
