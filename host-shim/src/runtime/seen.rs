//! The one filter of repeats. After a burst, the runtime goes on repeating events for several turns, and it may give a
//! repeated reply or request a new event id. The filter is the shim's, since a repeat must not be billed or run twice.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::events::Fields;
use crate::wit::chat::Event;

/// Once this many recent keys are known, the older ones are forgotten. A turn without tools adds about eight.
const GENERATION: usize = 2048;

fn key(identity: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(identity)
}

#[derive(Default)]
pub struct SeenEvents {
    /// Forgotten at the end of the turn, since there is one for each delta.
    only_this_turn: HashSet<u64>,
    this_turn: HashSet<u64>,
    recent: HashSet<u64>,
    older: HashSet<u64>,
}

impl SeenEvents {
    /// Records the event, and says whether it is new.
    pub fn is_new(&mut self, Event { id, kind, .. }: &Event, fields: &Fields) -> bool {
        let Some(id) = id else { return true };
        match (kind.as_str(), &fields.message_id, &fields.request_id) {
            ("assistant.message_delta" | "assistant.reasoning_delta", Some(message), _) => {
                let is_complete = kind == "assistant.message_delta" && self.only_this_turn.contains(&key(message));
                let is_of_this_turn = self.insert(key(message)) || self.this_turn.contains(&key(message));
                is_of_this_turn && !is_complete && self.only_this_turn.insert(key(id))
            }
            ("assistant.message", Some(subject), _)
            | ("external_tool.requested" | "permission.requested", _, Some(subject)) => {
                self.insert(key(id)) && self.only_this_turn.insert(key(subject))
            }
            _ => self.insert(key(id)),
        }
    }

    pub fn end_turn(&mut self) {
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.extend(std::mem::take(&mut self.this_turn));
        self.only_this_turn = HashSet::new();
    }

    fn insert(&mut self, key: u64) -> bool {
        !self.recent.contains(&key) && !self.older.contains(&key) && self.this_turn.insert(key)
    }
}
