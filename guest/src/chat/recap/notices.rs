//! Tells the user when the model is not given all of the chat.

use crate::bindings::wit::chat::Notice;

pub const PARTIAL_SUMMARY: &str = "the model's context was so full that its summary may lack the earliest messages";
/// The runtime's instructions for writing a summary take about 1,100 tokens.
const INSTRUCTION_TOKENS: u64 = 1_200;

/// If its instructions do not fit, the runtime leaves messages out of the request for a summary, and no event reports
/// it.
pub fn summary_is_partial(used: u64, limit: u64) -> bool {
    limit.saturating_sub(used) < INSTRUCTION_TOKENS
}

/// How much of the chat's history the model gets before a prompt.
pub struct Recapped<'a> {
    /// Why the thread is fresh or was caught up.
    pub reason: Option<&'a str>,
    /// Whether the thread had not seen some of the chat's replies.
    pub missed_replies: bool,
    /// Whether the recap has a line for every message. None if there is no recap.
    pub is_whole: Option<bool>,
    /// Whether refused messages were taken out of it.
    pub withheld: bool,
    /// Whether the transcript was needed but could not be read.
    pub history_missing: bool,
    /// Whether a compaction since the last turn left the thread with a partial summary.
    pub partial_summary: bool,
}

pub fn explain(recap: &Recapped) -> Vec<Notice> {
    let reason = recap.reason.and_then(|reason| reason.split_once(": "));
    let mut notices = Vec::new();
    match reason {
        Some(("refused", why)) => {
            let how = match recap.is_whole {
                None => "without its earlier messages",
                Some(true) if !recap.withheld => "from a recap",
                Some(_) => "from a recap that leaves some messages out",
            };
            return vec![Notice::for_user("thread-replaced", format!("{why}, so this chat goes on {how}"))];
        }
        Some(("thread-behind", why)) => notices.push(Notice::for_operator("thread-caught-up", why)),
        None if recap.missed_replies => {
            let message = "the chat had turns that its thread did not, and the model was given a recap of them";
            notices.push(Notice::for_operator("thread-caught-up", message));
        }
        _ => {}
    }
    if recap.withheld {
        let message = "the provider refused an earlier message, so the model is not shown it";
        notices.push(Notice::for_user("message-withheld", message));
    }
    if recap.is_whole == Some(false) {
        let message = "the model was given a recap of this chat, which had no room for its earliest messages";
        notices.push(Notice::for_user("recap-shortened", message));
    }
    if recap.partial_summary {
        notices.push(Notice::for_user("history-truncated", PARTIAL_SUMMARY));
    }
    if recap.history_missing {
        let message = "this chat's transcript could not be read, so the model may not know all of it";
        notices.push(Notice::for_user("history-missing", message));
    }
    notices
}
