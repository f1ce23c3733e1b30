//! Finds keys, tokens and passwords: by their own form, or by the name that they are given.

mod named;
mod names;
pub mod pem;
mod tokens;
mod values;

use crate::found::Span;

pub fn find(text: &str) -> Vec<Span> {
    let mut found = tokens::aws_keys(text);
    // What has been read as a value is not read again from each name in it.
    let (mut word_start, mut token_end, mut value_end) = (0, 0, 0);
    for (at, byte) in text.bytes().chain([b' ']).enumerate() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | 0x80..) {
            continue;
        }
        let word = std::mem::replace(&mut word_start, at + 1)..at;
        if word.is_empty() {
            continue;
        }
        if word.start >= token_end
            && let Some(token) = tokens::at(text, word.clone())
        {
            token_end = token.end;
            found.push(token);
        }
        if word.start >= value_end
            && let Some((value, is_secret)) = named::after(text, word)
        {
            value_end = if is_secret || value.len() > named::LONGEST_REREAD { value.end } else { value_end };
            found.extend(is_secret.then_some(value));
        }
    }
    found
}
