//! What the runtime's refusals mean. It gives them no codes, so only their words tell them apart.

use super::patterns::ErrorText;
use crate::types::Failure;

const NO_THREAD: &str = "session not found";
/// A thread's files are missing or damaged.
const UNREADABLE: &[&str] = &[
    NO_THREAD,
    "cannot be recovered",
    "invalid event at line",
    "invalid yaml",
    "corrupt",
    "is a directory",
    "not a directory",
    "no such file",
];

impl Failure {
    pub fn says_thread_is_detached(&self) -> bool {
        self.message.to_lowercase().contains(NO_THREAD)
    }

    pub fn says_thread_is_unreadable(&self) -> bool {
        ErrorText::new(&self.message).contains_any(UNREADABLE)
    }

    pub fn says_event_is_unknown(&self) -> bool {
        ErrorText::new(&self.message).contains_any(&["not found in session"])
    }

    pub fn says_nothing_to_compact(&self) -> bool {
        ErrorText::new(&self.message).contains_any(&["nothing to compact"])
    }
}
