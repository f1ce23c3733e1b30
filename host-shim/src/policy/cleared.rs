//! Holds the component to the policies on text. The component asks them about each line that the model says, and any
//! other line that it would show or store is put to them here.

use std::collections::HashSet;

use serde_json::Value;

use super::chain::Chain;
use super::messages;
use crate::component::policy::Place;
use crate::failure::{ErrorCode, Result};
use crate::wit::chat;

impl From<chat::Place> for Place {
    fn from(place: chat::Place) -> Self {
        match place {
            chat::Place::Reply => Self::Reply,
            chat::Place::Reasoning => Self::Reasoning,
            chat::Place::Recap => Self::Recap,
        }
    }
}

/// What the policies have returned to the component in one turn.
#[derive(Default)]
pub struct Cleared {
    lines: HashSet<String>,
    /// Of the reply and of the reasoning: what a policy left after a line's end, which the next line is joined to.
    overhangs: [String; 2],
    pub has_history: bool,
}

impl Cleared {
    /// For [`Place::Recap`], the text is a message's content as JSON.
    pub fn rewrite(&mut self, policies: &mut Chain, place: Place, text: &str) -> Result<String> {
        if let Place::Recap = place {
            let mut content = serde_json::from_str(text).map_err(|error| {
                ErrorCode::InvalidRequest.because(format_args!("a message cannot be read: {error}"))
            })?;
            policies.rewrite_content(place, &mut content)?;
            self.has_history = true;
            return Ok(content.to_string());
        }
        let rewritten = policies.rewrite(place, text)?.into_owned();
        let overhang = &mut self.overhangs[usize::from(matches!(place, Place::Reasoning))];
        let joined = std::mem::take(overhang) + &rewritten;
        if text.ends_with('\n') {
            overhang.extend(joined.rsplit('\n').next());
        }
        self.lines.extend(rewritten.lines().chain(joined.lines().next()).map(|line| line.trim().to_owned()));
        Ok(rewritten)
    }

    /// Whether the line may go out as it is.
    pub fn has(&self, line: &str) -> bool {
        line.trim().is_empty() || self.lines.contains(line.trim())
    }

    /// A line on which a policy fails is dropped, and the turn is then refused.
    pub fn text(&self, policies: &mut Chain, place: Place, text: String) -> String {
        if !policies.changes_text() {
            return text;
        }
        let clear = |line| if self.has(line) { line.into() } else { policies.rewrite(place, line).unwrap_or_default() };
        text.split_inclusive('\n').map(clear).collect()
    }

    /// As [`Self::text`], for an OpenClaw message.
    pub fn message(&self, policies: &mut Chain, json: String) -> String {
        let parsed = policies.changes_text().then(|| serde_json::from_str::<Value>(&json).ok()).flatten();
        let Some(mut message) = parsed.filter(|message| message["role"] == "assistant") else { return json };
        for block in messages::blocks(&mut message["content"]) {
            if let Some(arguments) = block.get_mut("arguments") {
                policies.reveal_arguments(arguments);
            }
            let (place, field) =
                if block["type"] == "thinking" { (Place::Reasoning, "thinking") } else { (Place::Reply, "text") };
            if let Some(Value::String(text)) = if block.is_string() { Some(block) } else { block.get_mut(field) } {
                *text = self.text(policies, place, std::mem::take(text));
            }
        }
        message.to_string()
    }
}
