//! The facts that a rule can name, and the values that each can have.

use crate::names::{Names, glob_matches};

const FLAG: &[&str] = &["true", "false"];

/// Each fact, with all of its values if they are few.
const FACTS: [(&str, &[&str]); 19] = [
    ("agent", &[]),
    ("chat", &[]),
    ("conversation", &[]),
    ("run", &[]),
    ("job", &[]),
    ("provider", &[]),
    ("model", &[]),
    ("priced", FLAG),
    ("free", FLAG),
    ("date", &[]),
    ("weekday", &["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]),
    ("trigger", &[]),
    ("background", FLAG),
    ("channel", &[]),
    ("chat-type", &["direct", "group", "channel"]),
    ("sender", &[]),
    ("on-behalf-of", &[]),
    ("sender-is-owner", FLAG),
    ("tainted", FLAG),
];

/// Refuses a fact that does not exist, or a value that it never has.
pub fn check(name: &str, values: &Names) -> Result<(), String> {
    let Some((_, possible)) = FACTS.iter().find(|&&(fact, _)| fact == name) else {
        return Err(format!("unknown fact `{name}`, expected one of {}", FACTS.map(|(fact, _)| fact).join(", ")));
    };
    if name == "sender" {
        values.check_senders()?;
    }
    check_values(name, values, possible)
}

/// With no `possible` values, any will do.
pub fn check_values(name: &str, Names(values): &Names, possible: &[&str]) -> Result<(), String> {
    let never_occurs = |glob: &&String| !possible.iter().any(|value| glob_matches(glob, value));
    match values.iter().find(never_occurs).filter(|_| !possible.is_empty()) {
        Some(value) => Err(format!("`{name}` is never `{value}`, expected one of {}", possible.join(", "))),
        None => Ok(()),
    }
}

/// Whether the fact is known, and has one of the values. `fact` is the host's function.
pub fn is_among(name: &str, values: &Names, fact: fn(&str) -> Option<String>) -> bool {
    match (name, fact(name)) {
        ("sender", Some(id)) => values.include_sender(&fact("channel").unwrap_or_default(), &id),
        ("model", Some(id)) if values.include(&format!("{}/{id}", fact("provider").unwrap_or_default())) => true,
        (_, Some(value)) => values.include(&value),
        // A sender who is not known to be the owner is not the owner.
        (_, None) => name == "sender-is-owner" && values.include("false"),
    }
}
