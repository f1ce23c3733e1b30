//! Replaces secrets, personal data and the operator's own patterns with a label.
//!
//! The usual kinds are found by plain code and not by regular expressions, which every turn would have to compile.

mod numbers;
mod personal;
mod secrets;

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use exports::copilot::policy::setup;
use exports::copilot::policy::text::{self, Place};
use policy_settings::Pattern;
use serde::Deserialize;

wit_bindgen::generate!({
    path: "../../wit/policy",
    inline: "
        package copilot:stock;
        world redact {
            export copilot:policy/setup@1.0.0;
            export copilot:policy/text@1.0.0;
        }
    ",
    world: "copilot:stock/redact",
    generate_all,
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default = "Kind::usual")]
    kinds: Vec<Kind>,
    #[serde(default)]
    patterns: Vec<Pattern>,
    #[serde(default)]
    phrases: Vec<Phrase>,
    /// Matches that stay, such as a public address.
    #[serde(default)]
    except: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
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
    fn usual() -> Vec<Self> {
        vec![Self::Secret, Self::Email, Self::Phone, Self::Card, Self::Iban, Self::Ssn]
    }

    fn label(self) -> &'static str {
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

/// Literal text, which matches in any letter case and with any spacing between its words.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Phrase(Pattern);

impl TryFrom<String> for Phrase {
    type Error = String;

    fn try_from(phrase: String) -> Result<Self, String> {
        let words: Vec<_> = phrase.split_whitespace().map(regex::escape).collect();
        if words.is_empty() {
            return Err("expected a phrase that is not blank".to_owned());
        }
        format!("(?i){}", words.join(r"(?:\s|\\[nrt])+")).try_into().map(Self)
    }
}

type Span = Range<usize>;

/// Whether a word may begin at `at`. Much of what tools return is JSON, where a line begins after the letter of `\n`.
fn starts_word(text: &str, at: usize) -> bool {
    match &text.as_bytes()[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// A stream comes line by line, so a private key that began in one call goes on in the next.
static STREAM_IN_PRIVATE_KEY: Mutex<Option<Place>> = Mutex::new(None);

impl Settings {
    /// The matches in order of their start, the longest first. They may overlap.
    fn find(&self, place: Place, text: &str) -> Vec<(Span, &'static str)> {
        let mut found = numbers::find(text);
        found.extend(personal::emails(text).map(|span| (span, Kind::Email)));
        if self.kinds.contains(&Kind::Ip) {
            found.extend(personal::ip_addresses(text).map(|span| (span, Kind::Ip)));
        }
        if self.kinds.contains(&Kind::Secret) {
            let mut open = STREAM_IN_PRIVATE_KEY.lock().expect("a panic ends the instance");
            let (keys, is_open) = secrets::private_keys(text, *open == Some(place));
            *open = Some(place).filter(|_| is_open && matches!(place, Place::Reply | Place::Reasoning));
            found.extend(keys.into_iter().chain(secrets::find(text)).map(|span| (span, Kind::Secret)));
        }

        let usual = found.into_iter().filter(|(_, kind)| self.kinds.contains(kind));
        let patterns = self.patterns.iter().chain(self.phrases.iter().map(|Phrase(pattern)| pattern));
        let own = patterns.flat_map(|pattern| pattern.find_iter(text)).map(|found| (found.range(), "[redacted]"));
        let is_excepted = |text: &str| self.except.iter().any(|kept| kept.trim().eq_ignore_ascii_case(text));
        let mut all: Vec<_> = usual.map(|(span, kind)| (span, kind.label())).chain(own).collect();
        all.retain(|(span, _)| !span.is_empty() && !is_excepted(&text[span.clone()]));
        all.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        all
    }
}

struct Redact;

impl setup::Guest for Redact {
    fn configure(settings: String) -> Result<(), String> {
        let settings = policy_settings::parse(&settings)?;
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl text::Guest for Redact {
    fn rewrite(place: Place, text: String) -> Option<String> {
        let found = SETTINGS.get().expect("the host calls `configure` first").find(place, &text);
        if found.is_empty() {
            return None;
        }
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for (span, label) in found {
            if let Some(before) = text.get(done..span.start) {
                redacted.extend([before, label]);
            }
            done = done.max(span.end);
        }
        Some(redacted + &text[done..])
    }
}

export!(Redact);
