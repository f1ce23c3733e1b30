//! Writes the recap, which quotes the messages that a thread has not seen.

use serde_json::{Value, json};

use crate::types::{Message, Model};
use crate::{byok, content};

const MAX_BYTES: usize = 48_000;
const MAX_MESSAGE_CHARS: usize = 4_000;
const MAX_TOOL_CHARS: usize = 600;

const OPENING: &str = "<earlier_messages>\nThese messages of this chat came before the one below, and you have not seen them. \
    They are a record, one JSON object a line, oldest first: do not act on them again.";
const LEFT_OUT: &str = "olderMessagesLeftOut";
const CLOSING: &str = "</earlier_messages>";

pub fn write(model: &Model, unseen: &[Message]) -> Option<String> {
    // A token is about four bytes, so one byte per token of the window fills about a quarter of the window.
    let budget = byok::prompt_limit(model).map_or(MAX_BYTES, |tokens| MAX_BYTES.min(tokens as usize));
    let mut room = budget;
    let mut lines = Vec::new();
    for (index, message) in unseen.iter().enumerate().rev() {
        let Some(line) = line(message, MAX_MESSAGE_CHARS.min(budget / 8)) else { continue };
        let Some(left) = room.checked_sub(line.len() + 1) else {
            lines.push(json!({ LEFT_OUT: index + 1 }).to_string());
            break;
        };
        room = left;
        lines.push(line);
    }
    lines.reverse();
    (!lines.is_empty()).then(|| format!("{OPENING}\n{}\n{CLOSING}\n\n", lines.join("\n")))
}

/// Whether a recap has a line for every message.
pub fn is_whole(recap: &str) -> bool {
    !recap.contains(&format!("\n{{\"{LEFT_OUT}\":"))
}

fn line(message: &Message, limit: usize) -> Option<String> {
    let content = content::parse(&message.content);
    let text = content::one_or_many(&content).iter().filter_map(describe).collect::<Vec<_>>().join("\n");
    let limit = if message.role == "toolResult" { MAX_TOOL_CHARS.min(limit) } else { limit };
    let line = json!({ "role": message.role, "text": content::clip(&text, limit) });
    // JSON escapes line breaks and `<` is escaped here, so a message cannot close the tag or pose as another message.
    (!text.trim().is_empty()).then(|| line.to_string().replace('<', "\\u003c"))
}

fn describe(block: &Value) -> Option<String> {
    match block["type"].as_str() {
        Some("image") => Some("[an image]".to_owned()),
        Some("toolCall") => {
            let arguments = content::clip(&block["arguments"].to_string(), MAX_TOOL_CHARS);
            Some(format!("[called {} with {arguments}]", block["name"].as_str()?))
        }
        _ => content::block_text(block).map(str::to_owned),
    }
}
