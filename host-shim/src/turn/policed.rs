//! What the policies do to a turn or a compaction before its thread is opened, and to its result.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use tokio::task::block_in_place;

use super::admit::is_github;
use super::{Admission, Services, ledger, pricing};
use crate::failure::{ErrorCode, Failure, Result};
use crate::policy::{Chain, Facts, Place, Refusal};
use crate::protocol::{
    Agent, AttemptError, Failover, FailoverTarget, Model, Route, RunResult, RunStatus, ThreadOptions,
};
use crate::wit::types::Message;

/// No message takes fewer tokens in a recap, and no token stands for more characters.
const MIN_MESSAGE_TOKENS: usize = 4;
const MAX_CHARS_PER_TOKEN: usize = 10;
/// A recap that leaves messages out still quotes this many characters of each long one, if it has the room.
const MIN_QUOTED_CHARS: usize = 600;

pub fn chain(
    services: &Services,
    route: &Route,
    thread: &ThreadOptions,
    run: Option<&str>,
    is_incognito: bool,
) -> Chain {
    let model = &route.choice.model;
    let is_priced = is_github(model) || pricing::is_priced(model);
    services
        .policies
        .chain(is_incognito, facts(&route.agent, model, is_priced, &thread.session_id, run, thread.facts.as_ref()))
}

pub fn facts(
    agent: &Agent,
    model: &Model,
    is_priced: bool,
    chat: &str,
    run: Option<&str>,
    given: Option<&BTreeMap<String, String>>,
) -> Facts {
    let priced = if is_priced { "true" } else { "false" };
    let known = [
        ("agent", &*agent.id),
        ("chat", chat),
        ("provider", &model.provider),
        ("model", &model.id),
        ("priced", priced),
    ];
    Facts::new(known.into_iter().chain(run.map(|run| ("run", run))), given)
}

/// Asks the policies for admission, takes out the tools that they withhold, and rewrites the system prompt.
pub fn admit(policies: &mut Chain, admission: &Admission, prompt: &str, options: &mut ThreadOptions) -> Result<()> {
    ledger::charge_abandoned_calls(admission.services, &admission.home);
    policies.redactor = admission.redactor.clone();
    policies.admit(prompt, || {
        let direct = options.tools.iter().flatten().filter(|tool| !tool.dispatches()).map(|tool| &tool.name);
        direct.chain(options.nested_tools.iter().flatten()).cloned().collect()
    })?;
    if let Some(tools) = &mut options.tools {
        tools.retain(|tool| tool.dispatches() || !policies.withholds(&tool.name));
    }
    if policies.withholds("ask_user") {
        options.ask_user = Some(false);
    }
    if let Some(system_prompt) = &mut options.system_prompt
        && let Cow::Owned(rewritten) = policies.rewrite(Place::System, system_prompt)?
    {
        *system_prompt = rewritten;
    }
    Ok(())
}

/// The messages as a recap of `room` tokens may quote them. Those that are too old to fit are not worth a policy's time,
/// so they lose their text.
pub fn rewrite_history<'m>(policies: &mut Chain, messages: &'m [Message], room: u32) -> Result<Cow<'m, [Message]>> {
    if messages.is_empty() || !policies.reads_text() {
        return Ok(messages.into());
    }
    let (changes_text, mut tokens) = (policies.changes_text(), 0);
    let rewrite = |message: &Message| {
        let content = if tokens <= room as usize {
            let mut content = serde_json::from_str(&message.content).map_err(|error| {
                ErrorCode::InvalidRequest.because(format_args!("a message cannot be read: {error}"))
            })?;
            policies.rewrite_content(Place::Recap, &mut content)?;
            tokens += fewest_tokens(&message.role, &content, room);
            content.to_string()
        } else if changes_text {
            r#""…""#.to_owned()
        } else {
            message.content.clone()
        };
        Ok(Message { role: message.role.clone(), content, key: message.key.clone() })
    };
    let mut rewritten = block_in_place(|| messages.iter().rev().map(rewrite).collect::<Result<Vec<_>>>())?;
    rewritten.reverse();
    Ok(rewritten.into())
}

/// A lower bound on what a message takes in a recap, however much of it is cut.
fn fewest_tokens(role: &str, content: &Value, room: u32) -> usize {
    let blocks = if let Value::Array(blocks) = content { blocks.as_slice() } else { std::slice::from_ref(content) };
    let texts = blocks.iter().filter_map(|block| block.as_str().or(block["text"].as_str()));
    let limit = room as usize / 2;
    let limit = if role == "toolResult" { limit.min(MIN_QUOTED_CHARS) } else { limit };
    match texts.flat_map(|text| text.trim().chars()).take(limit).count() {
        0 => 0,
        chars => MIN_MESSAGE_TOKENS + chars / MAX_CHARS_PER_TOKEN,
    }
}

/// Makes a refusal the turn's error, whatever the engine made of it, and keeps a failed turn where its policies hold.
pub fn conclude(services: &Services, policies: &Chain, result: &mut RunResult) {
    // The usage of an aborted call can use a budget up, and the next turn then says so.
    if let Some(refusal) = policies.refusal().filter(|_| !matches!(result.status, RunStatus::Aborted)) {
        let (prompt_accepted, replay_safe) = match &result.error {
            Some(error) => (error.prompt_accepted, error.replay_safe),
            None => (result.thread.is_some(), false),
        };
        let failover = Some(Failover::default());
        result.error = Some(AttemptError { prompt_accepted, replay_safe, failover, ..refusal.into() });
        (result.status, result.stop_reason) = (RunStatus::Error, "error".to_owned());
    }
    let must_stay = if services.polices_other_runtimes { policies.changes_text() } else { policies.is_enforced() };
    if must_stay
        && let Some(AttemptError { failover: Some(Failover { target: target @ FailoverTarget::Runtime, .. }), .. }) =
            &mut result.error
    {
        *target = FailoverTarget::None;
    }
}

impl From<&Refusal> for AttemptError {
    fn from(refusal: &Refusal) -> Self {
        Self { code: "POLICY_REFUSED", policy: Some(refusal.policy.clone()), ..Failure::from(refusal).into() }
    }
}
