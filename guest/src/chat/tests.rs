//! Property tests of the state machine, with repeated and reordered events. Its example cases are in `tests/cases`.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::*;
use crate::content;
use crate::tools::Handle;

fn setup() -> Setup {
    let tool = |name: &str, sequential| Handle { host_name: name.into(), wire_name: name.into(), sequential };
    let model = Model {
        provider: "acme".into(),
        id: "m".into(),
        owned: false,
        api: None,
        endpoint: None,
        bearer: false,
        context_window: None,
        context_tokens: None,
        max_tokens: None,
        max_tokens_field: None,
        reasoning: None,
    };
    Setup {
        run_id: "run".into(),
        session_id: "chat".into(),
        model,
        byok: true,
        credential: "a key".into(),
        prompt: "\"hi\"".into(),
        mirror: Mirror::All,
        tools: vec![tool("together", false), tool("alone", true)],
        policy: Vec::new(),
        before: Memory::default(),
        after: Memory::default().mark,
        compaction_timeout_ms: 1,
    }
}

fn pieces() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[abé]{1,2}", 0..4)
}

/// Generates the runtime's events for a whole turn: rounds of tool calls and then an answer. Each may follow a broken
/// stream.
fn turn_events() -> impl Strategy<Value = Vec<Event>> {
    prop::collection::vec((pieces(), pieces(), prop::collection::vec(any::<bool>(), 1..4)), 1..4).prop_map(|rounds| {
        let mut all = vec![Happening::UserMessage];
        for (round, (cut, said, tools)) in rounds.iter().enumerate() {
            let message_id = format!("m{round}");
            let call = |(at, &alone): (usize, &bool)| Call {
                id: format!("c{round}.{at}"),
                name: if alone { "alone" } else { "together" }.into(),
                arguments: "{}".into(),
            };
            let calls: Vec<_> = tools.iter().enumerate().filter(|_| round + 1 < rounds.len()).map(call).collect();
            all.push(Happening::CallStarted);
            all.extend(
                cut.iter().map(|text| Happening::Text(Delta { message_id: format!("cut{round}"), text: text.clone() })),
            );
            all.extend(
                said.iter().map(|text| Happening::Text(Delta { message_id: message_id.clone(), text: text.clone() })),
            );
            all.push(Happening::Reply(Reply {
                message_id,
                text: said.concat(),
                reasoning: None,
                calls: calls.clone(),
            }));
            all.extend(
                calls
                    .into_iter()
                    .map(|call| Happening::ToolRequested(ToolRequest { request_id: call.id.clone(), call })),
            );
        }
        all.push(Happening::Idle(false));
        all.into_iter().enumerate().map(|(id, what)| Event { id: Some(id.to_string()), what }).collect()
    })
}

/// Acts as the shim, with tools that return just before the next model call. It ends with an abort, which a finished
/// turn ignores.
fn play(events: Vec<Event>) -> Vec<Action> {
    let (mut turn, mut actions, mut running) = (Turn::new(setup()), Vec::new(), VecDeque::<Call>::new());
    let mut step = |event, running: &mut VecDeque<Call>| {
        for action in turn.step(vec![event], 0) {
            if let Action::CallTool(ToolRequest { call, .. }) = &action {
                running.push_back(call.clone());
                assert!(running.len() == 1 || running.iter().all(|call| call.name != "alone"), "{running:?}");
            }
            actions.push(action);
        }
    };
    let mut seen = BTreeSet::new();
    for event in events.into_iter().chain([Event { id: None, what: Happening::Interrupted(Interruption::Abort) }]) {
        let starts_a_call = seen.insert(event.id.clone()) && event.what == Happening::CallStarted;
        while let Some(call) = running.pop_front_if(|_| starts_a_call) {
            let result = ToolResult { call_id: call.id, content: "[]".into(), details: None, failed: false };
            step(Event { id: None, what: Happening::ToolReturned(result) }, &mut running);
        }
        step(event, &mut running);
    }
    actions
}

/// Returns the text that a host displays after these actions.
fn shown(actions: &[Action]) -> String {
    let mut deltas: Vec<&Delta> = Vec::new();
    for action in actions {
        match action {
            Action::ShowText(delta) => deltas.push(delta),
            Action::Retract(id) => deltas.retain(|delta| delta.message_id != *id),
            _ => {}
        }
    }
    deltas.iter().map(|delta| delta.text.as_str()).collect()
}

/// Repeats some events at later positions. A repeated tool request gets a new event id, as it does in the runtime.
fn with_repeats(mut events: Vec<Event>, repeats: &[(Index, Index)]) -> Vec<Event> {
    for (which, when) in repeats {
        let from = which.index(events.len());
        let mut again = events[from].clone();
        if matches!(again.what, Happening::ToolRequested(_)) {
            again.id = Some(format!("again{}", events.len()));
        }
        events.insert(from + 1 + when.index(events.len() - from), again);
    }
    events
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_streamed_text_equals_the_replies(events in turn_events()) {
        let replies = events.iter().filter_map(|event| if let Happening::Reply(reply) = &event.what { Some(reply.text.as_str()) } else { None });
        prop_assert_eq!(replies.collect::<String>(), shown(&play(events)));
    }

    #[test]
    fn repeated_events_change_nothing(events in turn_events(), repeats in prop::collection::vec(any::<(Index, Index)>(), 1..20)) {
        prop_assert_eq!(play(with_repeats(events.clone(), &repeats)), play(events));
    }

    #[test]
    fn in_any_order_a_turn_ends_once_and_runs_and_stores_nothing_twice(
        events in (turn_events(), prop::collection::vec(any::<(Index, Index)>(), 0..8))
            .prop_flat_map(|(events, repeats)| Just(with_repeats(events, &repeats)).prop_shuffle()),
    ) {
        let actions = play(events);
        prop_assert_eq!(actions.iter().position(|action| matches!(action, Action::Finish(_))), Some(actions.len() - 1));

        let (mut calls, mut keys, mut kept) = (BTreeSet::new(), BTreeSet::new(), false);
        for action in &actions {
            match action {
                Action::Save(checkpoint) => {
                    prop_assert!(calls.is_empty() || checkpoint.cut_from.is_none(), "a turn that ran a tool is never cut");
                    kept = checkpoint.cut_from.is_none();
                }
                Action::CallTool(request) => prop_assert!(kept && calls.insert(&request.call.id)),
                Action::Mirror(group) => {
                    prop_assert!(group.iter().all(|entry| keys.insert(&entry.key)));
                    let messages: Vec<Value> = group.iter().map(|entry| content::parse(&entry.message)).collect();
                    let called = content::one_or_many(&messages[0]["content"]).iter().filter(|block| block["type"] == "toolCall");
                    let answered = messages[1..].iter().map(|result| &result["toolCallId"]);
                    prop_assert!(called.map(|block| &block["id"]).eq(answered), "a call is stored with its results");
                }
                _ => {}
            }
        }
    }
}
