//! The smoke call: a component plays a short scripted turn before it may serve a real one.

use anyhow::anyhow;

use super::instance::Guest;
use super::loader::Component;
use super::machine::Input;
use crate::failure::{ErrorCode, Result};
use crate::secrets::fingerprint;
use crate::wit::auth::{Account, Agent, Request, SignIn};
use crate::wit::credentials::Source;
use crate::wit::threads::{Chat, Plan, Stored, Wishes};
use crate::wit::tools::{Handle, Tool};
use crate::wit::turn::{Action, Delta, Event, Happening, Interruption, Mirror, Reply, Setup};
use crate::wit::types::{Endpoint, Model, ModelOptions};

const PROMPT: &str = "ping";
const ANSWER: &str = "pong";
/// Stands for every id, key and name in the script.
const NAME: &str = "smoke-call";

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
    let mut guest = Guest::new(component, vec![(Source::ResolvedKey, fingerprint(NAME))])?;
    let Ok(account) = guest.call(|wit, store| wit.auth.call_resolve(store, &request(&model)))? else { return Ok(()) };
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
    if matches!(account.sign_in, SignIn::Byok(_)) {
        guest.select_headers(&[])?;
        let Ok(route) = guest.call(|wit, store| wit.byok.call_locate(store, &model))? else { return Ok(()) };
        guest.try_model_call(&model, route, &options)?;
    }

    let tool = Tool { name: "read".to_owned(), description: NAME.to_owned(), parameters: None, sequential: false };
    let tools = guest.declare_tools(&model, &[tool], false)?.declarations.into_iter().map(|tool| tool.handle).collect();
    let key = guest.thread_key(&model, &account, "/workspace")?;
    let chat = Chat { stored: Stored::Nothing, key, prompt: PROMPT.to_owned(), history: None, history_lags: false };
    let plan = guest.choose_thread(&chat)?;
    let wishes = Wishes { reasoning_effort: None, think_level: None, auto_compaction: None, telemetry: None };
    guest.configure_thread(&model, &wishes, &plan.before)?;
    guest.recap(&model, &[])?;

    let machine = guest.start_turn(&setup(model, account, tools, plan), &options, PROMPT.len())?;
    let actions = guest.step(&machine, script(), None)?.actions;
    let finished = actions.iter().any(|action| matches!(action, Action::Finish(_)));
    finished.then_some(()).ok_or_else(|| ErrorCode::ComponentFault.because("it did not finish a scripted turn"))
}

/// The abort at the end obliges a component that would wait for something else to finish.
fn script() -> Vec<Input> {
    let (message_id, text) = (NAME.to_owned(), ANSWER.to_owned());
    vec![
        Input::Event(Event { id: Some(NAME.to_owned()), what: Happening::UserMessage }),
        Happening::CallStarted.into(),
        Happening::Text(Delta { message_id: message_id.clone(), text: text.clone() }).into(),
        Input::Usage { id: None, model: NAME.to_owned(), data: r#"{"inputTokens":1,"outputTokens":1}"#.to_owned() },
        Happening::CallCompleted.into(),
        Happening::Reply(Reply { message_id, text, reasoning: None, calls: Vec::new() }).into(),
        Happening::Idle(false).into(),
        Happening::Interrupted(Interruption::Abort).into(),
    ]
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
        use_logged_in_user: false,
        profile_id: None,
        profile_version: None,
        resolved_profile_id: None,
        github_host: None,
    }
}

fn setup(model: Model, account: Account, tools: Vec<Handle>, plan: Plan) -> Setup {
    Setup {
        run_id: NAME.to_owned(),
        session_id: NAME.to_owned(),
        model,
        byok: matches!(account.sign_in, SignIn::Byok(_)),
        credential: account.label,
        prompt: format!("\"{PROMPT}\""),
        mirror: Mirror::All,
        tools,
        policy: Vec::new(),
        before: plan.before,
        after: plan.after,
        compaction_timeout_ms: 1_000,
    }
}
