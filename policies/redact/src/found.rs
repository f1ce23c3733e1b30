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
    /// A match of the operator's own phrases and patterns.
    #[serde(skip)]
    Own,
}

impl Kind {
    /// An agent that looks after machines cannot work without their addresses, so `ip` must be asked for.
    pub fn usual() -> Vec<Self> {
        vec![Self::Secret, Self::Email, Self::Phone, Self::Card, Self::Iban, Self::Ssn]
    }

    /// The kind of two matches that overlap. A secret must not be restored as freely as the address that it looks like.
    pub fn with(self, other: Self) -> Self {
        let is_guarded = |kind| matches!(kind, Self::Secret | Self::Card | Self::Ssn | Self::Own);
        if is_guarded(other) && !is_guarded(self) && (self, other) != (Self::Iban, Self::Card) { other } else { self }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Card => "card",
            Self::Iban => "iban",
            Self::Ssn => "ssn",
            Self::Ip => "ip",
            Self::Own => "text",
        }
    }

    pub fn label(self) -> String {
        if self == Self::Own { "[redacted]".to_owned() } else { format!("[redacted {}]", self.name()) }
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

pub fn ends_word(text: &[u8], at: usize) -> bool {
    !text.get(at).is_some_and(u8::is_ascii_alphanumeric)
}

/// Up to `reach` bytes of the line before `at`. Looking no further back keeps the search linear.
pub fn line_before(text: &str, at: usize, reach: usize) -> &str {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(reach))..at];
    let line = before.rsplit('\n').next().unwrap_or_default();
    line.rsplit("\\n").next().unwrap_or_default()
}

/// Whether a list of words in lower case, separated by spaces, has this one in any letter case.
pub fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
