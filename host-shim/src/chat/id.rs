//! The name of a chat.

use std::fmt::{self, Display};

/// Identifies a chat within one shim.
#[derive(Clone, PartialEq)]
pub struct ChatId {
    pub(super) agent: String,
    pub(super) session: String,
}

impl ChatId {
    pub fn new(agent_id: &str, session_id: &str) -> Self {
        Self { agent: agent_id.trim().to_ascii_lowercase(), session: session_id.to_owned() }
    }
}

impl Display for ChatId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.agent, self.session)
    }
}
