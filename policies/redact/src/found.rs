//! What the finders share: the kinds of match, and where one may begin.

use std::ops::Range;

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Secret,
    Email,
    Phone,
    Card,
    Iban,
    Ssn,
    Ip,
}

impl Kind {
    /// An agent that looks after machines cannot work without their addresses, so `ip` must be asked for.
    pub fn usual() -> Vec<Self> {
        vec![Self::Secret, Self::Email, Self::Phone, Self::Card, Self::Iban, Self::Ssn]
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Secret => "[redacted secret]",
            Self::Email => "[redacted email]",
            Self::Phone => "[redacted phone]",
            Self::Card => "[redacted card]",
            Self::Iban => "[redacted iban]",
            Self::Ssn => "[redacted ssn]",
            Self::Ip => "[redacted ip]",
        }
    }
}

pub type Span = Range<usize>;

/// Whether a word may begin at `at`. In a tool's output it often follows an escape that ends in a letter or a digit: a
/// line break in JSON, a terminal's colour, or a space in a URL.
pub fn starts_word(text: &str, at: usize) -> bool {
    match &text.as_bytes()[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2', b'0'] => true,
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', b'0'..=b'9', b'0'..=b'9', b'm'] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}
