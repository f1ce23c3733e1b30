//! `.env` files, in the dialect of npm's `dotenv`, which OpenClaw uses. Rust's crates follow the shell instead: they
//! expand `$name`, and take an apostrophe inside a value for an opening quote.

use std::collections::BTreeMap;

const QUOTES: [char; 3] = ['\'', '"', '`'];

/// A line that is no assignment is ignored, and the last assignment to a name wins.
pub fn parse(text: &str) -> BTreeMap<String, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = BTreeMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let exported = rest.strip_prefix("export").and_then(|after| after.strip_prefix(char::is_whitespace));
        if let Some((name, after)) = exported.and_then(assignment).or_else(|| assignment(rest)) {
            let length = quoted_length(after).or_else(|| after.find(['#', '\n'])).unwrap_or(after.len());
            variables.insert(name.to_owned(), unquote(after[..length].trim()));
            rest = &after[length..];
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    variables
}

/// Splits `NAME=` or `NAME: ` from what follows it.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let (name, after) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))?);
    let value =
        after.trim_start().strip_prefix('=').or_else(|| after.strip_prefix(':')?.strip_prefix(char::is_whitespace));
    value.filter(|_| !name.is_empty()).map(|value| (name, value))
}

/// The length of the quoted value that `text` starts with. It may span lines, and only a comment may follow it.
fn quoted_length(text: &str) -> Option<usize> {
    let start = text.find(|c: char| !c.is_whitespace())?;
    let quote = text[start..].chars().next().filter(|c| QUOTES.contains(c))?;
    let mut length = None;
    for (at, _) in text.match_indices(quote).skip(1) {
        let after = text[at + 1..].lines().next().unwrap_or_default().trim_start();
        if after.is_empty() || after.starts_with('#') {
            length = Some(at + 1);
        }
        if !text[..at].ends_with('\\') {
            break;
        }
    }
    length
}

fn unquote(value: &str) -> String {
    let inner = QUOTES.iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value);
    if value.starts_with('"') { inner.replace("\\n", "\n").replace("\\r", "\r") } else { inner.to_owned() }
}
