//! The one filter of repeats. After a burst, the runtime goes on repeating events for several turns, and it may give a
//! repeated reply or request a new event id. The filter is the shim's, since a repeat must not be billed or run twice.

use std::collections::HashSet;

use super::events::Fields;
use crate::secrets::quick_hash as key;
use crate::wit::chat::Event;

/// Once this many recent keys are known, the older ones are forgotten. A turn without tools adds about eight.
const GENERATION: usize = 2048;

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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    /// Rounds of streamed text, a reply and tool requests.
    fn turn_events() -> impl Strategy<Value = Vec<Event>> {
        prop::collection::vec((0..4usize, 0..4usize), 1..4).prop_map(|rounds| {
            let mut all = vec![("user.message", json!({}))];
            for (round, (deltas, calls)) in rounds.into_iter().enumerate() {
                let message = json!({ "messageId": format!("m{round}") });
                all.push(("model.call_start", json!({})));
                all.extend(vec![("assistant.message_delta", message.clone()); deltas]);
                all.push(("assistant.message", message));
                all.extend(
                    (0..calls).map(|at| ("external_tool.requested", json!({ "requestId": format!("r{round}.{at}") }))),
                );
            }
            all.push(("session.idle", json!({})));
            let event = |(id, (kind, data)): (usize, (&str, serde_json::Value))| Event {
                id: Some(id.to_string()),
                kind: kind.into(),
                data: data.to_string(),
            };
            all.into_iter().enumerate().map(event).collect()
        })
    }

    fn has_subject(event: &Event) -> bool {
        matches!(event.kind.as_str(), "assistant.message" | "external_tool.requested")
    }

    /// Repeats some events at later positions. A repeated reply or request gets a new id, as it may in the runtime.
    fn with_repeats(mut events: Vec<Event>, repeats: &[(Index, Index)]) -> Vec<Event> {
        for (which, when) in repeats {
            let from = which.index(events.len());
            let mut again = events[from].clone();
            if has_subject(&again) {
                again.id = Some(format!("again{}", events.len()));
            }
            events.insert(from + 1 + when.index(events.len() - from), again);
        }
        events
    }

    fn filter(seen: &mut SeenEvents, mut events: Vec<Event>) -> Vec<Event> {
        events.retain(|event| seen.is_new(event, &serde_json::from_str(&event.data).unwrap()));
        events
    }

    fn ids(events: &[Event]) -> Vec<&Option<String>> {
        events.iter().map(|event| &event.id).collect()
    }

    proptest! {
        #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

        #[test]
        fn repeated_events_change_nothing(events in turn_events(), repeats in prop::collection::vec(any::<(Index, Index)>(), 1..20)) {
            let mut seen = SeenEvents::default();
            let passed = filter(&mut seen, with_repeats(events.clone(), &repeats));
            prop_assert_eq!(ids(&passed), ids(&events));
            seen.end_turn();
            prop_assert!(filter(&mut seen, events).is_empty(), "nor in the next turn");
        }

        #[test]
        fn in_any_order_nothing_passes_twice(
            events in (turn_events(), prop::collection::vec(any::<(Index, Index)>(), 0..8))
                .prop_flat_map(|(events, repeats)| Just(with_repeats(events, &repeats)).prop_shuffle()),
        ) {
            let mut passed = HashSet::new();
            for event in filter(&mut SeenEvents::default(), events) {
                let identity = if has_subject(&event) { event.data } else { event.id.unwrap() };
                prop_assert!(passed.insert(identity));
            }
        }
    }
}
