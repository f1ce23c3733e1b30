//! Lets a chat continue after its provider has refused the conversation, or after a crash.

mod notices;
mod refusals;
mod withheld;

pub(crate) use self::notices::PARTIAL_SUMMARY;
pub use self::notices::{explain, summary_is_partial};
pub use self::refusals::{after_compaction, after_turn};
pub use self::withheld::withhold;
pub use crate::bindings::wit::recovery::{EndedTurn, Opening, Refusals};
use crate::transcript::{Entry, KeyGenerator};
use crate::{content, turn};

pub fn interrupted_round(session_id: &str, run_id: &str, reply: &str) -> Vec<Entry> {
    let reply = content::parse(reply);
    // These entries get their own key suffix, because an earlier round of the run may have had the same content.
    let mut keys = KeyGenerator::new(session_id, &format!("{run_id}/interrupted"));
    let calls = content::one_or_many(&reply["content"]).iter().filter(|block| block["type"] == "toolCall");
    let results = calls.map(|call| {
        let text = |field: &str| call[field].as_str().unwrap_or_default();
        turn::result_message(text("id"), text("name"), None, reply["timestamp"].as_u64().unwrap_or_default())
    });
    std::iter::once(reply.clone()).chain(results).map(|message| keys.entry(&message)).collect()
}
