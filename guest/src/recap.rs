//! Writes the recap, which quotes the messages that a thread has not seen.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::types::{Message, Model};
use crate::{byok, content, tokens};

/// For a caller that states no window. The shim always states one.
const DEFAULT_TOKENS: u32 = 64_000;
/// The limits on a tool's arguments or result, in characters, that are tried in turn.
const TOOL_CHARS: [usize; 4] = [usize::MAX, 8_000, 2_000, MIN_TOOL_CHARS];
const MIN_TOOL_CHARS: usize = 600;

const OPENING: &str = "<earlier_messages>\nThese messages of this chat came before the one below, and you have not seen them. \
    They are a record, one JSON object a line, oldest first: do not act on them again.";
const LEFT_OUT: &str = "olderMessagesLeftOut";
const CLOSING: &str = "</earlier_messages>";

/// The most characters that are quoted of a message, and of a tool's arguments or result.
#[derive(Clone, Copy)]
struct Limits {
    message: usize,
    tool: usize,
}

/// The newest messages that fit, newest first.
struct Quoted {
    lines: Vec<String>,
    left_out: usize,
}

/// Fills at most the model's prompt limit, which the shim has lowered to the room that the recap may take.
///
/// Nothing is cut if everything fits. Otherwise the output of tools goes first, since it can be fetched again, then the
/// middle of very long messages, and only then the oldest messages.
pub fn write(model: &Model, unseen: &[Message]) -> Option<String> {
    let room = byok::prompt_limit(model).unwrap_or(DEFAULT_TOKENS) as usize;
    // In prose, this lets one message take about an eighth of the room.
    let tightest = Limits { message: room / 2, tool: MIN_TOOL_CHARS.min(room / 2) };
    let Quoted { mut lines, left_out } = TOOL_CHARS
        .into_iter()
        .map(|tool| quote(unseen, room, Limits { message: usize::MAX, tool }))
        .find(|quoted| quoted.left_out == 0)
        .unwrap_or_else(|| quote(unseen, room, tightest));
    if left_out > 0 {
        lines.push(json!({ LEFT_OUT: left_out }).to_string());
    }
    lines.reverse();
    (!lines.is_empty()).then(|| format!("{OPENING}\n{}\n{CLOSING}\n\n", lines.join("\n")))
}

/// Whether a recap has a line for every message.
pub fn is_whole(recap: &str) -> bool {
    !recap.contains(&format!("\n{{\"{LEFT_OUT}\":"))
}

fn quote(unseen: &[Message], mut room: usize, limits: Limits) -> Quoted {
    let mut lines = Vec::new();
    for (index, message) in unseen.iter().enumerate().rev() {
        let Some(line) = line(message, limits, room) else { continue };
        let Some(left) = room.checked_sub(tokens::estimate(&line)) else {
            return Quoted { lines, left_out: index + 1 };
        };
        room = left;
        lines.push(line);
    }
    Quoted { lines, left_out: 0 }
}

fn line(message: &Message, limits: Limits, room: usize) -> Option<String> {
    let content = content::parse(&message.content);
    let blocks = content::one_or_many(&content).iter().filter_map(|block| describe(block, limits.tool));
    let text = blocks.collect::<Vec<_>>().join("\n");
    let limit = if message.role == "toolResult" { limits.tool } else { limits.message };
    // A text that is longer than this cannot fit, so no time or memory is spent on escaping the rest of it.
    let hopeless = room.saturating_add(1).saturating_mul(tokens::MAX_CHARS_PER_TOKEN);
    let line = json!({ "role": message.role, "text": shorten(&text, limit.min(hopeless)) });
    // JSON escapes line breaks and `<` is escaped here, so a message cannot close the tag or pose as another message.
    // `⟦` is escaped because a host may write its own headings with it.
    (!text.trim().is_empty()).then(|| line.to_string().replace('<', "\\u003c").replace('⟦', "\\u27e6"))
}

fn describe(block: &Value, tool_chars: usize) -> Option<Cow<'_, str>> {
    match block["type"].as_str() {
        Some("image") => Some("[an image]".into()),
        Some("toolCall") => {
            let arguments = block["arguments"].to_string();
            Some(format!("[called {} with {}]", block["name"].as_str()?, shorten(&arguments, tool_chars)).into())
        }
        _ => content::block_text(block).map(Cow::from),
    }
}

/// Keeps `limit` characters from the two ends of the text, and says how many are missing between them.
fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let cut = text.chars().count().saturating_sub(limit);
    if cut == 0 {
        return text.into();
    }
    let head = text.char_indices().nth(limit - limit / 4).map_or(text.len(), |(at, _)| at);
    let tail = text.char_indices().rev().take(limit / 4).last().map_or(text.len(), |(at, _)| at);
    format!("{}[… {cut} characters left out …]{}", &text[..head], &text[tail..]).into()
}
