//! Which version of a chat's earlier messages a turn wants its thread to hold.

use super::history;
use crate::protocol::TurnInput;
use crate::wit::types::Message;

pub enum Projection {
    /// The host said nothing of the earlier messages, so the thread keeps what it has.
    Unstated,
    /// The transcript as it is.
    Transcript,
    /// The host's own version.
    Given { id: String, continues: Vec<String>, messages: Vec<Message> },
}

impl Projection {
    /// Moves the projection out of `input`.
    pub(super) fn take(input: &mut TurnInput) -> Self {
        match input.projection.take() {
            Some(given) => {
                Self::Given { id: given.id, continues: given.continues, messages: history::for_guest(given.messages) }
            }
            None if input.history.is_some() || input.history_cursor.is_some() => Self::Transcript,
            None => Self::Unstated,
        }
    }

    /// Whether a thread may go on that holds the projection `held`, or the transcript if that is None.
    pub fn allows(&self, held: Option<&String>) -> bool {
        match self {
            Self::Unstated => true,
            Self::Transcript => held.is_none(),
            Self::Given { id, continues, .. } => held.is_some_and(|held| held == id || continues.contains(held)),
        }
    }

    /// The id to store with a thread that held `held` before this turn.
    pub(super) fn id_after(&self, held: Option<&String>) -> Option<String> {
        match self {
            Self::Unstated => held.cloned(),
            Self::Transcript => None,
            Self::Given { id, .. } => Some(id.clone()),
        }
    }

    /// None unless the host gave its own version.
    pub fn messages(&self) -> Option<&[Message]> {
        if let Self::Given { messages, .. } = self { Some(messages) } else { None }
    }
}
