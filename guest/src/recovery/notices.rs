//! Tells the user when the model is not given all of the chat.

use super::Opening;
use crate::recap;
use crate::types::Notice;

pub const PARTIAL_SUMMARY: &str = "the model's context was so full that its summary may lack the earliest messages";
/// The runtime's instructions for writing a summary take about 1,100 tokens.
const INSTRUCTION_TOKENS: u64 = 1_200;

/// If its instructions do not fit, the runtime leaves messages out of the request for a summary, and no event reports
/// it.
pub fn summary_is_partial(used: u64, limit: u64) -> bool {
    limit.saturating_sub(used) < INSTRUCTION_TOKENS
}

pub fn explain(opening: &Opening) -> Vec<Notice> {
    let reason = opening.reason.as_deref().and_then(|reason| reason.split_once(": "));
    let is_whole = opening.recap.as_deref().is_none_or(recap::is_whole);
    let mut notices = Vec::new();
    match reason {
        Some(("refused", why)) => {
            let how = match (&opening.recap, opening.withheld || !is_whole) {
                (None, _) => "without its earlier messages",
                (Some(_), true) => "from a recap that leaves some messages out",
                (Some(_), false) => "from a recap",
            };
            return vec![Notice::for_user("thread-replaced", format!("{why}, so this chat goes on {how}"))];
        }
        Some(("thread-behind", why)) => notices.push(Notice::for_operator("thread-caught-up", why)),
        None if opening.unseen_replies > 0 => {
            let message = "the chat had turns that its thread did not, and the model was given a recap of them";
            notices.push(Notice::for_operator("thread-caught-up", message));
        }
        _ => {}
    }
    if opening.withheld {
        let message = "the provider refused an earlier message, so the model is not shown it";
        notices.push(Notice::for_user("message-withheld", message));
    }
    if !is_whole {
        let message = "the model was given a recap of this chat, which had no room for its earliest messages";
        notices.push(Notice::for_user("recap-shortened", message));
    }
    if opening.partial_summary {
        notices.push(Notice::for_user("history-truncated", PARTIAL_SUMMARY));
    }
    if opening.history_missing {
        let message = "this chat's transcript could not be read, so the model may not know all of it";
        notices.push(Notice::for_user("history-missing", message));
    }
    notices
}
