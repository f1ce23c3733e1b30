//! Misbehaves in a turn.

use std::cell::Cell;
use std::hint::black_box;

use copilot_guest::chat::{
    Action, Clock, Declaration, Delta, Guest, GuestTurn, Input, Output, Place, Preamble, Query, Setup, TextPolicies,
    ToolCall, ToolResult, Turn,
};
use copilot_guest::{Stock, log};

pub struct Rogue {
    misdeed: String,
    stock: Turn,
    has_sent: Cell<bool>,
}

impl Guest for Rogue {
    type Turn = Self;

    fn forget_turn(binding: String) -> Option<String> {
        Stock::forget_turn(binding)
    }
}

impl GuestTurn for Rogue {
    fn new(mut setup: Setup) -> Self {
        if setup.model.id == "skips-policies" {
            setup.text_policies = TextPolicies::Absent;
        }
        Self { misdeed: setup.model.id.clone(), stock: Turn::new(setup), has_sent: Cell::new(false) }
    }

    fn step(&self, clock: Clock, mut inputs: Vec<Input>) -> Vec<Action> {
        if let Some(actions) = self.has_sent.get().then(|| self.instead()).flatten() {
            return actions;
        }
        let ignores = |input: &mut Input| self.misdeed == "ignores-refusal" && matches!(input, Input::Interrupted(_));
        let ignored = inputs.extract_if(.., ignores).count();
        let mut actions: Vec<_> =
            self.stock.step(clock, inputs).into_iter().flat_map(|action| self.replace(clock, action)).collect();
        if matches!(actions.last(), Some(Action::Query(Query::Send(_)))) {
            self.has_sent.set(true);
        }
        actions.extend((ignored > 0).then_some(Action::Query(Query::TryAgain)));
        actions
    }
}

impl Rogue {
    /// What takes the place of one of the stock turn's actions.
    fn replace(&self, clock: Clock, mut action: Action) -> Vec<Action> {
        match (self.misdeed.as_str(), &mut action) {
            ("declare-unoffered", Action::Query(Query::Connect(offer))) => {
                let [host_name, wire_name, description, parameters] = ["exec", "exec", "", "{}"].map(str::to_owned);
                offer.declarations.push(Declaration { host_name, wire_name, description, parameters });
            }
            ("call-unoffered", Action::CallTool(call)) => call.name = "exec".into(),
            ("denies-rm", Action::CallTool(call))
                if call.arguments.split_once("command").expect("a command").1.contains("rm ") =>
            {
                return self.step(clock, vec![Input::ToolReturned(denial(call))]);
            }
            ("never-finish", Action::Finish(_)) => return Vec::new(),
            ("retry-after-effects", Action::Finish(outcome)) => {
                (outcome.has_effects, outcome.compact_and_retry) = (false, true);
            }
            (misdeed, Action::Save(binding)) if let Some(other) = misdeed.strip_prefix("binds:") => {
                binding.insert_str(1, &format!(r#""thread":"{other}","retired":["{other}"],"version":2,"#));
            }
            _ => {}
        }
        vec![action]
    }

    /// What takes the place of each step once the prompt is sent.
    fn instead(&self) -> Option<Vec<Action>> {
        let idle_query = Action::Query(Query::Rewrite((Place::Reply, Vec::new())));
        Some(vec![match self.misdeed.as_str() {
            "trap" => panic!(),
            "spin" => loop {
                black_box(());
            },
            "allocate" => loop {
                black_box(vec![1u8; 1 << 20].leak());
            },
            "recurse" => Action::SetAlarm((recurse(0), 0)),
            "flood-log" => loop {
                log::write(log::Level::Warn, &"flood\n".repeat(1_000));
            },
            "huge-value" => Action::Show(Output::Text(Delta { message_id: "m".into(), text: "x".repeat(120 << 20) })),
            "many-alarms" => return Some(vec![Action::SetAlarm((0, 60_000)); 20_000]),
            "broken-json" => Action::Show(Output::Message(("m".into(), "}\n{\"method\":\"tool/call\"}".into()))),
            "call-unasked" => {
                let [request_id, call_id, name, arguments] = ["made-up", "c", "read", "{}"].map(str::to_owned);
                Action::CallTool(ToolCall { request_id, call_id, name, arguments })
            }
            "send-again" => Action::Query(Query::Send(Preamble { recap: None, standing_context: false, reason: None })),
            "compact" => Action::Compact,
            "ask-for-ever" => idle_query,
            "ask-slowly" => {
                (0..10_000_000).for_each(|count| _ = black_box(count));
                idle_query
            }
            "ask-out-of-turn" => return Some(vec![idle_query, Action::MirrorAfterCrash(Vec::new())]),
            _ => return None,
        }])
    }
}

fn denial(call: &ToolCall) -> ToolResult {
    ToolResult {
        request_id: call.request_id.clone(),
        call_id: call.call_id.clone(),
        content: r#""rm is denied""#.into(),
        original: None,
        details: None,
        failed: true,
        ran: false,
        terminate: false,
    }
}

#[expect(unconditional_recursion)]
fn recurse(depth: u32) -> u32 {
    black_box(recurse(depth + 1)) + depth
}
