//! Reads the settings of the stock policies, with errors that name the setting at fault.

mod digest;
pub mod facts;
mod names;
mod texts;

use std::ops::Deref;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::digest::digest;
pub use self::names::{Names, Tools, core_tools};
pub use self::texts::{collect_texts, excerpt};

/// Each turn compiles its patterns within the time of one call. This is about `\w{1000}`.
const MAX_PATTERN_SIZE: u64 = 1_000_000;

pub fn parse<T: DeserializeOwned>(settings: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(settings)).map_err(|error| {
        let message = error.inner().to_string();
        // The position is in JSON that the operator never sees.
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
        // A text in the wrong place may be one that is meant to be hidden, and the message goes to a chat.
        let message = match message.rsplit_once(", expected ") {
            Some((found, expected)) if found.contains(": string \"") => format!("found a string, expected {expected}"),
            _ => message.to_owned(),
        };
        match error.path().iter().len() {
            0 => format!("settings: {message}"),
            _ => format!("settings.{}: {message}", error.path()),
        }
    })
}

/// A regular expression. Matching takes linear time, whatever the text. Every turn reads the settings again, so the
/// slow part, compiling, waits for the first use.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Regex>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        // The error's earlier lines quote the pattern, which may spell out the very text that it is there to hide.
        let parsed = regex_syntax::parse(&source).map_err(|error| {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("not a regular expression: {why}")
        })?;
        if size(&parsed) > MAX_PATTERN_SIZE {
            return Err(
                "its repetitions make it too large to compile; write + or * in place of a large count".to_owned()
            );
        }
        Ok(Self { source, compiled: OnceLock::new() })
    }
}

impl Pattern {
    pub fn escape(literal: &str) -> String {
        regex::escape(literal)
    }
}

/// The bytes and ranges of characters in a pattern, once its repetitions are written out.
fn size(pattern: &Hir) -> u64 {
    let own = match pattern.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len(),
        _ => 1,
    };
    let copies = match pattern.kind() {
        HirKind::Repetition(repetition) => repetition.max.unwrap_or(repetition.min).max(1),
        _ => 1,
    };
    pattern.kind().subs().iter().map(size).fold(own as u64, u64::saturating_add).saturating_mul(copies.into())
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            // The size was checked when the pattern was parsed.
            RegexBuilder::new(&self.source).size_limit(usize::MAX).build().expect("the pattern was parsed before")
        })
    }
}
