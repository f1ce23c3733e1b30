//! Estimates how many tokens a text has.
//!
//! A fixed number of bytes per token would either waste a third of the window on prose, or overflow it with numbers,
//! hashes or Chinese. So the text is split roughly where a tokenizer splits it, and each run of characters is priced by
//! its kind.

/// No text is estimated at fewer tokens than this gives. A word of eight letters with its space comes closest.
pub const MAX_CHARS_PER_TOKEN: usize = 10;
pub const PER_IMAGE: usize = 1_600;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Lower,
    Upper,
    Digit,
    Space,
    Symbol,
    /// A letter of two bytes, as in Cyrillic, Greek or Arabic.
    Alphabetic,
    /// A character of three or four bytes, as in Chinese or an emoji.
    Wide,
}

impl Kind {
    fn of(character: char) -> Self {
        match character {
            'a'..='z' => Self::Lower,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Digit,
            ' ' => Self::Space,
            '\0'..='\u{7f}' => Self::Symbol,
            '\u{80}'..='\u{7ff}' => Self::Alphabetic,
            _ => Self::Wide,
        }
    }

    /// The tokens in a run of this many bytes.
    fn tokens(self, bytes: usize) -> usize {
        match self {
            // A common word is one token. A longer run is seldom a word, and splits into short pieces.
            Self::Lower => 1 + bytes.saturating_sub(8).div_ceil(3),
            // A single space belongs to the next word.
            Self::Space => (bytes - 1).div_ceil(8),
            Self::Alphabetic => bytes.div_ceil(5),
            Self::Upper => bytes.div_ceil(2),
            Self::Digit | Self::Symbol | Self::Wide => bytes.div_ceil(3),
        }
    }
}

/// A high estimate from the size alone, for where too low a one would have a request refused.
pub fn at_most(bytes: u64) -> u64 {
    bytes / 3
}

/// The tokens that prose of this size usually has.
pub fn usual(bytes: u64) -> u64 {
    bytes.div_ceil(4)
}

pub fn estimate(text: &str) -> usize {
    let (mut tokens, mut run, mut bytes) = (0, Kind::Symbol, 0);
    for character in text.chars() {
        let kind = Kind::of(character);
        let continues_capital = (run, bytes, kind) == (Kind::Upper, 1, Kind::Lower);
        if kind != run && !continues_capital {
            // A space does not join a number as it joins a word.
            tokens += run.tokens(bytes) + usize::from((run, kind) == (Kind::Space, Kind::Digit));
            bytes = 0;
        }
        run = kind;
        bytes += character.len_utf8();
    }
    tokens + run.tokens(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_text_is_cheaper_than_the_stated_bound(text in "([a-z]{1,30}|[A-Z]{1,4}| {1,30}|[0-9.я世😀]{1,4}){1,20}") {
            prop_assert!((estimate(&text) + 1) * MAX_CHARS_PER_TOKEN > text.chars().count());
        }
    }
}
