//! Replaces secrets, personal data and the operator's own patterns with a label.
//!
//! The usual kinds are found by plain code and not by regular expressions, which every turn would have to compile.

mod found;
mod keys;
mod numbers;
mod personal;
mod phrase;
mod secrets;

use std::sync::{Mutex, OnceLock};

use exports::copilot::policy::calls::{self, Verdict};
use exports::copilot::policy::setup;
use exports::copilot::policy::text::{self, Place};
use policy_settings::Pattern;
use serde::Deserialize;
use serde_json::Value;

use self::found::{Kind, Span};
use self::keys::OpenKey;
use self::phrase::Phrase;

wit_bindgen::generate!({
    path: "../../wit/policy",
    inline: "
        package copilot:stock;
        world redact {
            export copilot:policy/setup@1.0.0;
            export copilot:policy/calls@1.0.0;
            export copilot:policy/text@1.0.0;
        }
    ",
    world: "copilot:stock/redact",
    generate_all,
});

/// For a match of the operator's own phrases and patterns.
const OWN_LABEL: &str = "[redacted]";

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

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// A stream comes line by line, so a private key that began in one call goes on in the next.
static OPEN_IN_REPLY: Mutex<Option<OpenKey>> = Mutex::new(None);
static OPEN_IN_REASONING: Mutex<Option<OpenKey>> = Mutex::new(None);

fn settings() -> &'static Settings {
    SETTINGS.get().expect("the host calls `configure` first")
}

impl Settings {
    /// The matches in order of their start, the longest first. They may overlap.
    fn find(&self, place: Place, text: &str) -> Vec<(Span, &'static str)> {
        let mut found = numbers::find(text);
        found.extend(personal::emails(text).map(|span| (span, Kind::Email)));
        if self.kinds.contains(&Kind::Ip) {
            found.extend(personal::ip_addresses(text).map(|span| (span, Kind::Ip)));
        }
        if self.kinds.contains(&Kind::Secret) {
            let open = match place {
                Place::Reply => &OPEN_IN_REPLY,
                Place::Reasoning => &OPEN_IN_REASONING,
                _ => &Mutex::new(None),
            };
            let keys = keys::find(text, &mut open.lock().expect("a panic ends the instance"));
            found.extend(keys.into_iter().chain(secrets::find(text)).map(|span| (span, Kind::Secret)));
        }

        let usual = found.into_iter().filter(|(_, kind)| self.kinds.contains(kind));
        let patterns = self.patterns.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range());
        let phrases = self.phrases.iter().flat_map(|phrase| phrase.find(text));
        let own = patterns.chain(phrases).map(|span| (span, OWN_LABEL));
        let is_excepted = |text: &str| self.except.iter().any(|kept| kept.trim().eq_ignore_ascii_case(text));
        let mut all: Vec<_> = usual.map(|(span, kind)| (span, kind.label())).chain(own).collect();
        all.retain(|(span, _)| !span.is_empty() && !is_excepted(&text[span.clone()]));
        all.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        all
    }

    /// The labels that these settings can put in a text.
    fn labels(&self) -> impl Iterator<Item = &'static str> {
        let has_own = !self.patterns.is_empty() || !self.phrases.is_empty();
        self.kinds.iter().map(|kind| kind.label()).chain(has_own.then_some(OWN_LABEL))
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

impl calls::Guest for Redact {
    /// A tool would take a label for the value, and might store it in the value's place.
    fn check(_tool: String, arguments: String) -> Verdict {
        // Writing the JSON again undoes any escapes in a label.
        let arguments = serde_json::from_str(&arguments).map_or(arguments, |parsed: Value| parsed.to_string());
        let Some(label) = settings().labels().find(|label| arguments.contains(label)) else { return Verdict::Allow };
        Verdict::Deny(format!(
            "This call was not run: its arguments hold {label}, which stands for a value that is hidden from you, and \
             the tool would use the label in the value's place. Leave that value alone. To change a file, edit only \
             the lines that have no label. If the task needs the value, ask the user to do that step."
        ))
    }
}

impl text::Guest for Redact {
    fn rewrite(place: Place, text: String) -> Option<String> {
        let found = settings().find(place, &text);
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
