//! Finds the operator's literal text, in any letter case and with any spacing between its words.

use serde::Deserialize;

use crate::found::Span;

/// Its words, in lower case.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Phrase(Vec<String>);

impl TryFrom<String> for Phrase {
    type Error = &'static str;

    fn try_from(phrase: String) -> Result<Self, Self::Error> {
        let words: Vec<String> = phrase.split_whitespace().map(|word| word.chars().map(fold).collect()).collect();
        if words.is_empty() { Err("expected a phrase that is not blank") } else { Ok(Self(words)) }
    }
}

impl Phrase {
    pub fn find(&self, text: &str) -> impl Iterator<Item = Span> {
        let first = self.0[0].chars().next();
        let starts = text.char_indices().filter(move |&(_, c)| Some(fold(c)) == first);
        starts.filter_map(|(start, _)| Some(start..text.len() - self.strip_from(&text[start..])?.len()))
    }

    fn strip_from<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.0.iter().try_fold(text, |rest, word| {
            word.chars().try_fold(skip_spacing(rest), |rest, wanted| rest.strip_prefix(|c| fold(c) == wanted))
        })
    }
}

/// A sigma has two lower cases, and only one upper case.
fn fold(c: char) -> char {
    match c {
        _ if c.is_ascii() => c.to_ascii_lowercase(),
        'ς' => 'σ',
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

/// Skips white space, and its escapes in JSON.
fn skip_spacing(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        match text.strip_prefix('\\').and_then(|rest| rest.strip_prefix(['n', 'r', 't'])) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}
