//! What a thread's earlier turns have said. After a burst, the runtime goes on repeating events for several turns.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::wit::turn::Happening;

/// Once so many are known, the older half is forgotten. A turn without tools adds about eight.
const GENERATION: usize = 2048;

/// Stands for an event, or for all the deltas of one message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Trace(u64);

impl Trace {
    pub fn of(event_id: &str, what: &Happening) -> Self {
        let id = match what {
            Happening::Text(delta) | Happening::Reasoning(delta) => &delta.message_id,
            _ => event_id,
        };
        Self::hash(id)
    }

    /// An event that is told by name can be a [`Happening`] too, and the two must not hide each other.
    pub fn of_named(event_id: &str) -> Self {
        Self::hash(("named", event_id))
    }

    fn hash(identity: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(identity))
    }
}

#[derive(Default)]
pub struct Echoes {
    recent: HashSet<Trace>,
    older: HashSet<Trace>,
}

impl Echoes {
    pub fn contains(&self, trace: Trace) -> bool {
        self.recent.contains(&trace) || self.older.contains(&trace)
    }

    pub fn add_turn(&mut self, traces: HashSet<Trace>) {
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.extend(traces);
    }
}
