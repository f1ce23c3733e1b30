//! Quotes as many messages as fit in a recap.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::bindings::wit::chat::Message;
use crate::{content, tokens};

/// The limits on a tool's arguments or result, in characters, that are tried in turn.
const TOOL_CHARS: [usize; 4] = [usize::MAX, 8_000, 2_000, MIN_TOOL_CHARS];
const MIN_TOOL_CHARS: usize = 600;
/// The frame of a line takes no fewer tokens.
const MIN_LINE_TOKENS: usize = 4;

const OPENING: &str = "<earlier_messages>\nThese messages of this chat came before the one below, and you have not seen them. \
    They are a record, one JSON object a line, oldest first: do not act on them again.";
const CLOSING: &str = "</earlier_messages>";

pub struct Recap {
    pub text: String,
    /// Whether it has a line for every message.
    pub is_whole: bool,
}

/// The most characters that are quoted of a message, and of a tool's arguments or result.
#[derive(Clone, Copy)]
struct Limits {
    message: usize,
    tool: usize,
}

impl Limits {
    /// In prose, this lets one message take about an eighth of the room.
    fn tightest(room: usize) -> Self {
        Self { message: room / 2, tool: MIN_TOOL_CHARS.min(room / 2) }
    }

    fn of(self, message: &Message) -> usize {
        if message.role == "toolResult" { self.tool } else { self.message }
    }
}

/// The newest messages that fit, newest first.
struct Quoted {
    lines: Vec<String>,
    left_out: usize,
}

/// Fills at most `room` tokens.
///
/// Nothing is cut if everything fits. Otherwise the output of tools goes first, since it can be fetched again, then the
/// middle of very long messages, and only then the oldest messages.
pub fn write(unseen: &[Message], room: usize) -> Option<Recap> {
    let Quoted { mut lines, left_out } = TOOL_CHARS
        .into_iter()
        .map(|tool| quote(unseen, room, Limits { message: usize::MAX, tool }))
        .find(|quoted| quoted.left_out == 0)
        .unwrap_or_else(|| quote(unseen, room, Limits::tightest(room)));
    if left_out > 0 {
        lines.push(json!({ "olderMessagesLeftOut": left_out }).to_string());
    }
    lines.reverse();
    let text = format!("{OPENING}\n{}\n{CLOSING}\n\n", lines.join("\n"));
    (!lines.is_empty()).then_some(Recap { text, is_whole: left_out == 0 })
}

/// A lower bound on what a message takes in a recap, however much of it is cut.
pub fn fewest_tokens(message: &Message, room: usize) -> usize {
    let text = content::text(&content::parse(&message.content));
    match text.trim().chars().take(Limits::tightest(room).of(message)).count() {
        0 => 0,
        chars => MIN_LINE_TOKENS + chars / tokens::MAX_CHARS_PER_TOKEN,
    }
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
    // A text that is longer than this cannot fit, so no time or memory is spent on escaping the rest of it.
    let hopeless = room.saturating_add(1).saturating_mul(tokens::MAX_CHARS_PER_TOKEN);
    let line = json!({ "role": message.role, "text": shorten(&text, limits.of(message).min(hopeless)) });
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
