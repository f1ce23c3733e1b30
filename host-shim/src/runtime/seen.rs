//! The events that a thread has already sent. After a burst, the runtime goes on repeating events for several turns.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::wit::turn::Happening;

/// Once this many recent keys are known, the older ones are forgotten. A turn without tools adds about eight.
const GENERATION: usize = 2048;

/// Identifies an event, or all the deltas of one message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64);

impl Key {
    fn of(identity: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(identity))
    }
}

#[derive(Default)]
pub struct SeenEvents {
    this_turn: HashSet<Key>,
    recent: HashSet<Key>,
    older: HashSet<Key>,
}

impl SeenEvents {
    /// Records the event, and says whether it is new. An event without an id always is.
    pub fn is_new(&mut self, id: Option<&str>, what: &Happening) -> bool {
        match (id, what) {
            (None, _) => true,
            // The deltas of one message share a key, so within a turn the guest has to tell their repeats apart.
            (Some(_), Happening::Text(delta) | Happening::Reasoning(delta)) => {
                let key = Key::of(delta.message_id.as_str());
                self.insert(key) || self.this_turn.contains(&key)
            }
            (Some(id), _) => self.insert(Key::of(id)),
        }
    }

    /// As [`Self::is_new`], for an event's other uses. One event can be both a [`Happening`] and a named event, and
    /// neither must hide the other.
    pub fn is_new_by_name(&mut self, id: Option<&str>) -> bool {
        id.is_none_or(|id| self.insert(Key::of(("named", id))))
    }

    pub fn end_turn(&mut self) {
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.extend(std::mem::take(&mut self.this_turn));
    }

    fn insert(&mut self, key: Key) -> bool {
        !self.recent.contains(&key) && !self.older.contains(&key) && self.this_turn.insert(key)
    }
}
