//! Understands what a model writes in its text: reasoning inside tags, and tool calls.

pub mod reasoning;
#[cfg(test)]
mod tests;
pub mod written_calls;

use serde_json::Value;

use self::reasoning::ReasoningSplitter;

/// Returns the name and arguments of each tool call that a reply wrote as text. The list is empty unless every name is
/// in `tools`.
pub fn written_calls(text: &str, tools: &[String]) -> Vec<(String, String)> {
    if !written_calls::MARKERS.iter().any(|marker| text.contains(marker)) {
        return Vec::new();
    }
    let (_, answer) = ReasoningSplitter::default().finish(text);
    let calls = written_calls::parse(&answer).map(|written| written.calls).unwrap_or_default();
    if !calls.iter().all(|(name, _)| tools.iter().any(|tool| tool == name)) {
        return Vec::new();
    }
    calls.into_iter().map(|(name, arguments)| (name.to_owned(), Value::Object(arguments).to_string())).collect()
}
