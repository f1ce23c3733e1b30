//! Property tests of a turn. Its example cases are in `tests/cases`.

use std::collections::{BTreeSet, VecDeque};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::admission::{Account, SignIn};
use crate::content;

fn setup() -> Setup {
    let tool =
        |name: &str, sequential| Tool { name: name.into(), description: String::new(), parameters: None, sequential };
    let model = Model {
        provider: "github-copilot".into(),
        id: "auto".into(),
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
    let options = ModelOptions {
        compat: None,
        params: None,
        thinking_level_map: None,
        request_fields: None,
        timeout_ms: None,
        has_local_service: false,
        think_level: None,
        reasoning_effort: None,
        session_id: "chat".into(),
        stops_at_output_limit: false,
    };
    let (label, hidden, profile_id, profile_version, home, pool_key) = Default::default();
    let account = Account { sign_in: SignIn::LoggedIn, label, hidden, profile_id, profile_version, home, pool_key };
    let prompt = Prompt {
        run_id: "run".into(),
        content: r#""hi""#.into(),
        bytes: 2,
        standing_context: None,
        history: History::Absent,
        unsent: Vec::new(),
        gaps: Vec::new(),
        projection: None,
        recap_share: None,
        mirror: Mirror::All,
        permissions: Vec::new(),
        max_retries: None,
        silent_replies: Vec::new(),
        forget_if_silent: false,
    };
    Setup {
        session_id: "chat".into(),
        model,
        options,
        admitted: Admitted { account, route: None, accepts_images: true },
        workspace: String::new(),
        stored: Stored::Nothing,
        tools: vec![tool("together", false), tool("alone", true)],
        can_ask: false,
        system_prompt_bytes: 0,
        text_policies: TextPolicies::Absent,
        auto_compaction: None,
        telemetry: None,
        compaction_timeout_ms: 1,
        prompt: Some(prompt),
    }
}

fn pieces() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[abé]{1,2}", 0..4)
}

/// Generates the runtime's events for a whole turn: rounds of tool calls and then an answer. Each may follow a broken
/// stream.
fn turn_events() -> impl Strategy<Value = Vec<Event>> {
    prop::collection::vec((pieces(), pieces(), prop::collection::vec(any::<bool>(), 1..4)), 1..4).prop_map(|rounds| {
        let mut all = vec![("user.message", json!({}))];
        for (round, (cut, said, tools)) in rounds.iter().enumerate() {
            let call = |(at, &alone): (usize, &bool)| {
                let (id, name) = (format!("c{round}.{at}"), if alone { "alone" } else { "together" });
                json!({ "requestId": id, "toolCallId": id, "name": name, "toolName": name })
            };
            let calls: Vec<_> = tools.iter().enumerate().filter(|_| round + 1 < rounds.len()).map(call).collect();
            all.push(("model.call_start", json!({})));
            let id = format!("m{round}");
            for (id, pieces) in [(&format!("cut{round}"), cut), (&id, said)] {
                let delta = |text| ("assistant.message_delta", json!({ "messageId": id, "deltaContent": text }));
                all.extend(pieces.iter().map(delta));
            }
            all.push((
                "assistant.message",
                json!({ "messageId": id, "content": said.concat(), "toolRequests": calls }),
            ));
            all.extend(calls.into_iter().map(|call| ("external_tool.requested", call)));
        }
        all.push(("session.idle", json!({})));
        let event = |(id, (kind, data)): (usize, (&str, Value))| Event {
            id: Some(id.to_string()),
            kind: kind.into(),
            data: data.to_string(),
        };
        all.into_iter().enumerate().map(event).collect()
    })
}

/// Acts as the shim.
struct Player {
    turn: Turn,
    actions: Vec<Action>,
    running: VecDeque<ToolCall>,
}

impl Player {
    fn step(&mut self, input: Option<Input>) {
        for action in self.turn.step_at(0, Clock { elapsed_ms: 0, left_ms: None }, Vec::from_iter(input)) {
            self.actions.push(action.clone());
            let answer = match action {
                Action::Query(Query::Connect(_)) => Answer::PromptLimit(None),
                Action::Query(Query::Attach(_)) => Answer::Attached(ThreadState::Checked),
                Action::Query(Query::Stop) => Answer::Flag(false),
                Action::Query(_) => Answer::Done,
                Action::CallTool(call) => {
                    self.running.push_back(call);
                    assert!(self.running.len() == 1 || self.running.iter().all(|call| call.name != "alone"));
                    continue;
                }
                _ => continue,
            };
            self.step(Some(Input::Answer(Ok(answer))));
        }
    }

    fn return_tools(&mut self) {
        while let Some(ToolCall { request_id, call_id, .. }) = self.running.pop_front() {
            let (content, (original, details, failed, terminate)) = ("[]".into(), Default::default());
            let result = ToolResult { request_id, call_id, content, original, details, failed, ran: true, terminate };
            self.step(Some(Input::ToolReturned(result)));
        }
    }
}

/// Tools return just before the next model call. The last input is an abort, which a finished turn ignores.
fn play(events: Vec<Event>) -> Vec<Action> {
    let mut player = Player { turn: Turn::new(setup()), actions: Vec::new(), running: VecDeque::new() };
    player.step(None);
    for event in events {
        if event.kind == "model.call_start" {
            player.return_tools();
        }
        player.step(Some(Input::Event(event)));
    }
    player.step(Some(Input::Interrupted(Interruption::Abort)));
    player.actions
}

/// Returns the text that a host displays after these actions.
fn shown(actions: &[Action]) -> String {
    let mut deltas: Vec<&Delta> = Vec::new();
    for action in actions {
        match action {
            Action::Show(Output::Text(delta)) => deltas.push(delta),
            Action::Show(Output::Retract(id)) => deltas.retain(|delta| delta.message_id != *id),
            _ => {}
        }
    }
    deltas.iter().map(|delta| delta.text.as_str()).collect()
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_streamed_text_equals_the_replies(events in turn_events()) {
        let replies = events.iter().filter(|event| event.kind == "assistant.message");
        let texts = replies.map(|reply| content::text(&content::parse(&reply.data)["content"]));
        prop_assert_eq!(texts.collect::<String>(), shown(&play(events)));
    }

    #[test]
    fn in_any_order_a_turn_ends_once_and_runs_and_stores_nothing_twice(events in turn_events().prop_shuffle()) {
        let actions = play(events);
        prop_assert_eq!(actions.iter().position(|action| matches!(action, Action::Finish(_))), Some(actions.len() - 1));

        let (mut calls, mut keys, mut kept) = (BTreeSet::new(), BTreeSet::new(), false);
        for action in &actions {
            match action {
                Action::Save(binding) => {
                    kept = content::parse(binding)["cutFrom"].is_null();
                    prop_assert!(calls.is_empty() || kept, "a turn that ran a tool is never cut");
                }
                Action::CallTool(call) => prop_assert!(kept && calls.insert(&call.call_id)),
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
