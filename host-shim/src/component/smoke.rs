//! The smoke call: a component plays a short scripted turn before it may serve a real one.

use anyhow::anyhow;

use super::instance::{Component, Guest};
use crate::failure::{ErrorCode, Result};
use crate::secrets::fingerprint;
use crate::wit::admission::{Admitted, Agent, Request};
use crate::wit::chat::{
    Action, Answer, Clock, Event, History, Input, Interruption, Mirror, Prompt, Query, Setup, Stored, TextPolicies,
    ThreadState, Tool,
};
use crate::wit::credentials::Source;
use crate::wit::types::{Endpoint, Model, ModelOptions};

/// Stands for every id, key and name in the script.
const NAME: &str = "smoke-call";
const EVENTS: [(&str, &str); 6] = [
    ("user.message", r#"{"content":"ping"}"#),
    ("model.call_start", "{}"),
    ("assistant.message_delta", r#"{"messageId":"m","deltaContent":"pong"}"#),
    ("model.call_finished", r#"{"outcome":"success"}"#),
    ("assistant.message", r#"{"messageId":"m","content":"pong"}"#),
    ("session.idle", "{}"),
];
const MAX_STEPS: u64 = 100;

/// A component may be written for subscriptions alone or for custom providers alone, so one of the two is enough.
pub fn check(component: &Component) -> anyhow::Result<()> {
    let endpoint = Endpoint {
        origin: "https://provider.invalid".to_owned(),
        path: "/v1".to_owned(),
        api_version: None,
        extras_fingerprint: fingerprint(NAME),
    };
    play(component, model("github-copilot", "auto", None))
        .or_else(|error| play(component, model(NAME, NAME, Some(endpoint))).map_err(|_| error))
        .map_err(|fault| anyhow!(fault.message))
}

/// A component that refuses the scripted turn passes, since refusing is a decision and not a fault.
fn play(component: &Component, model: Model) -> Result<()> {
    let mut guest = Guest::new(component)?;
    guest.set_fingerprints(vec![(Source::ResolvedKey, fingerprint(NAME))]);
    let admitted = match guest.admit(&request(&model)) {
        Err(refusal) if refusal.code != ErrorCode::ComponentFault => return Ok(()),
        admitted => admitted?,
    };
    let setup = setup(model, admitted);
    if let Some(route) = &setup.admitted.route {
        guest.select_headers(&[])?;
        guest.try_model_call(&setup.model, route.clone(), &setup.options)?;
    }
    let (turn, mut inputs) = (guest.start_turn(&setup)?, Vec::new());
    for elapsed_ms in 0..MAX_STEPS {
        inputs = match guest.step(turn, Clock { elapsed_ms, left_ms: None }, &inputs)?.pop() {
            Some(Action::Finish(_)) => return Ok(()),
            Some(Action::Query(query)) => answer(&query),
            // This obliges a component that would wait for something else to finish.
            _ => vec![Input::Interrupted(Interruption::Abort)],
        };
    }
    Err(ErrorCode::ComponentFault.because("it did not finish a scripted turn"))
}

fn answer(query: &Query) -> Vec<Input> {
    let answer = Input::Answer(Ok(match query {
        Query::Connect(_) => Answer::PromptLimit(None),
        Query::Attach(_) => Answer::Attached(ThreadState::Checked),
        Query::ReadHistory => Answer::Messages(None),
        Query::MessageAfter(_) => Answer::EventId(None),
        Query::EndsWith(_) | Query::FindFallback(_) | Query::Stop => Answer::Flag(false),
        Query::Rewrite((_, texts)) => Answer::Texts(texts.clone()),
        Query::Cut(_) | Query::ListModels | Query::Send(_) | Query::TryAgain | Query::SaveThread => Answer::Done,
    }));
    let events = EVENTS.iter().filter(|_| matches!(query, Query::Send(_)));
    let event = |&(kind, data): &(&str, &str)| Event { id: Some(kind.into()), kind: kind.into(), data: data.into() };
    [answer].into_iter().chain(events.map(event).map(Input::Event)).collect()
}

fn model(provider: &str, id: &str, endpoint: Option<Endpoint>) -> Model {
    Model {
        provider: provider.to_owned(),
        id: id.to_owned(),
        owned: false,
        api: None,
        endpoint,
        bearer: false,
        context_window: None,
        context_tokens: None,
        max_tokens: None,
        max_tokens_field: None,
        reasoning: None,
    }
}

fn request(model: &Model) -> Request {
    Request {
        agent: Agent { id: "main".to_owned(), dir: None, explicit_home: None, state_dir: "/state".to_owned() },
        model: model.clone(),
        input_kinds: None,
        use_logged_in_user: false,
        profile_id: None,
        profile_version: None,
        resolved_profile_id: None,
        github_host: None,
    }
}

fn setup(model: Model, admitted: Admitted) -> Setup {
    let options = ModelOptions {
        compat: None,
        params: None,
        thinking_level_map: None,
        request_fields: None,
        timeout_ms: None,
        has_local_service: false,
        think_level: None,
        reasoning_effort: None,
        session_id: NAME.to_owned(),
        stops_at_output_limit: false,
    };
    let prompt = Prompt {
        run_id: NAME.to_owned(),
        content: r#""ping""#.to_owned(),
        bytes: 4,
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
        session_id: NAME.to_owned(),
        model,
        options,
        admitted,
        workspace: "/workspace".to_owned(),
        stored: Stored::Nothing,
        tools: vec![Tool {
            name: "read".to_owned(),
            description: NAME.to_owned(),
            parameters: None,
            sequential: false,
        }],
        can_ask: false,
        system_prompt_bytes: 0,
        text_policies: TextPolicies::Absent,
        auto_compaction: None,
        telemetry: None,
        compaction_timeout_ms: 1_000,
        prompt: Some(prompt),
    }
}
