//! Replaces secrets, personal data and the operator's own patterns with placeholders, which the shim puts back.
//!
//! The usual kinds are found by plain code and not by regular expressions, which every turn would have to compile.

mod addresses;
mod bindings;
mod found;
mod numbers;
mod phones;
mod phrase;
mod plain;
mod regions;
mod secrets;

use std::sync::{Mutex, OnceLock};

use policy_settings::Pattern;
use serde::Deserialize;
use serde_json::Value;

use self::bindings::copilot::policy::{host, vault};
use self::bindings::exports::copilot::policy::calls::{self, Verdict};
use self::bindings::exports::copilot::policy::setup;
use self::bindings::exports::copilot::policy::text::{self, Place};
use self::found::{Kind, Span};
use self::phrase::Phrase;
use self::plain::Plain;
use self::regions::Region;
use self::secrets::pem::{self, OpenKey};

/// How a label and a placeholder begin, and the most bytes that either has.
const OPENING: &str = "[redacted";
const LONGEST_PLACEHOLDER: usize = 40;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default = "Kind::usual")]
    kinds: Vec<Kind>,
    regions: Option<Vec<Region>>,
    #[serde(default)]
    patterns: Vec<Pattern>,
    #[serde(default)]
    phrases: Vec<Phrase>,
    /// Matches that stay, such as a public address.
    #[serde(default)]
    except: Vec<String>,
    reversible: Option<bool>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// A stream comes line by line, so a private key that began in one call goes on in the next.
static OPEN_IN_REPLY: Mutex<Option<OpenKey>> = Mutex::new(None);
static OPEN_IN_REASONING: Mutex<Option<OpenKey>> = Mutex::new(None);

fn settings() -> &'static Settings {
    SETTINGS.get().expect("the host calls `configure` first")
}

impl Settings {
    /// The matches in order, none of which overlaps another.
    fn find(&self, place: Place, text: &str) -> Vec<(Span, Kind)> {
        let plain = Plain::new(text);
        let usual = self.find_usual(place, &plain.text).into_iter().map(|(span, kind)| (plain.in_original(span), kind));
        let patterns = self.patterns.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range());
        let phrases = self.phrases.iter().flat_map(|phrase| phrase.find(text));
        let mut all: Vec<_> = usual.chain(patterns.chain(phrases).map(|span| (span, Kind::Own))).collect();

        let is_excepted = |text: &str| self.except.iter().any(|kept| kept.trim().eq_ignore_ascii_case(text));
        all.retain(|(span, _)| !span.is_empty() && !is_excepted(&text[span.clone()]));
        if !all.is_empty() {
            all = outside_placeholders(all, text);
        }
        all.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        all.dedup_by(|(span, kind), (earlier, merged)| {
            let overlaps = span.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(span.end);
                *merged = merged.with(*kind);
            }
            overlaps
        });
        all
    }

    fn find_usual(&self, place: Place, text: &str) -> Vec<(Span, Kind)> {
        let mut found = numbers::find(text);
        found.retain(|(_, kind)| self.kinds.contains(kind));
        for &kind in &self.kinds {
            let spans = match kind {
                Kind::Email => addresses::emails(text).collect(),
                Kind::Ip => addresses::ip_addresses(text).collect(),
                Kind::Phone => phones::find(text, self.regions.as_deref().unwrap_or_default()),
                Kind::Secret => {
                    let open = match place {
                        Place::Reply => &OPEN_IN_REPLY,
                        Place::Reasoning => &OPEN_IN_REASONING,
                        _ => &Mutex::new(None),
                    };
                    [pem::find(text, &mut open.lock().expect("a panic ends the instance")), secrets::find(text)]
                        .concat()
                }
                Kind::Card | Kind::Iban | Kind::Ssn | Kind::Own => continue,
            };
            found.extend(spans.into_iter().map(|span| (span, kind)));
        }
        found
    }

    /// The kinds that these settings can find.
    fn all_kinds(&self) -> impl Iterator<Item = Kind> {
        let has_own = !self.patterns.is_empty() || !self.phrases.is_empty();
        self.kinds.iter().copied().chain(has_own.then_some(Kind::Own))
    }
}

/// Cuts each match around the placeholders that it overlaps, since half of one could not be restored.
fn outside_placeholders(found: Vec<(Span, Kind)>, text: &str) -> Vec<(Span, Kind)> {
    let whole = |(start, _): (usize, &str)| {
        let length = text.as_bytes()[start..].iter().take(LONGEST_PLACEHOLDER).position(|&byte| byte == b']')?;
        let words = text[start + OPENING.len()..start + length].strip_prefix(' ')?;
        words.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-').then_some(start..start + length + 1)
    };
    let placeholders: Vec<_> = text.match_indices(OPENING).filter_map(whole).collect();
    let mut pieces = Vec::new();
    for (Span { mut start, end }, kind) in found {
        let later = &placeholders[placeholders.partition_point(|placeholder| placeholder.end <= start)..];
        for placeholder in later.iter().take_while(|placeholder| placeholder.start < end) {
            pieces.push((start..placeholder.start, kind));
            start = placeholder.end;
        }
        pieces.push((start..end, kind));
    }
    pieces.retain(|(span, _)| !span.is_empty());
    pieces
}

struct Redact;

impl setup::Guest for Redact {
    fn configure(settings: String) -> Result<(), String> {
        let mut settings: Settings = policy_settings::parse(&settings)?;
        settings.regions = settings.regions.or_else(|| Some(vec![Region::of_time_zone(&host::fact("time-zone")?)?]));
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl calls::Guest for Redact {
    /// The shim has restored each placeholder. A tool would take a label, or a placeholder that the model has altered,
    /// for the value, and might store it in the value's place.
    fn check(_tool: String, arguments: String) -> Verdict {
        // Writing the JSON again undoes any escapes in a label.
        let arguments = serde_json::from_str(&arguments).map_or(arguments, |parsed: Value| parsed.to_string());
        let is_left = |kind: &Kind| {
            let altered = [" ", "%20", "+"].map(|space| format!("redacted{space}{}-", kind.name()));
            altered.iter().chain([&kind.label()]).any(|text| arguments.contains(text))
        };
        let Some(label) = settings().all_kinds().find(is_left).map(Kind::label) else { return Verdict::Allow };
        Verdict::Deny(format!(
            "This call was not run: its arguments hold {label}, which stands for a value that is hidden from you, and \
             the tool would use the label in the value's place. Leave that value alone. To change a file, edit only \
             the lines that have no label. If the task needs the value, ask the user to do that step."
        ))
    }
}

impl text::Guest for Redact {
    fn rewrite(place: Place, text: String) -> Option<String> {
        // What the model has made up or decoded was never hidden from it, so there is nothing to put back.
        let seals = settings().reversible != Some(false) && !matches!(place, Place::Reply | Place::Reasoning);
        let (mut redacted, mut done) = (String::new(), 0);
        for (span, kind) in settings().find(place, &text) {
            redacted.push_str(&text[std::mem::replace(&mut done, span.end)..span.start]);
            redacted.push_str(&if seals { vault::seal(kind.name(), &text[span]) } else { kind.label() });
        }
        (done > 0).then(|| redacted + &text[done..])
    }
}

bindings::export!(Redact with_types_in bindings);
