//! What the policies do to a turn or a compaction before its thread is opened, and to its result.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::admit::{Admission, is_github};
use super::services::Services;
use super::{ledger, pricing};
use crate::failure::{ErrorCode, Result};
use crate::policy::{Chain, Facts, Place};
use crate::protocol::{
    Agent, AttemptError, Failover, FailoverTarget, Model, Route, RunResult, RunStatus, ThreadOptions,
};

const MAX_TOOLS: usize = 512;

pub fn chain(
    services: &Services,
    route: &Route,
    thread: &ThreadOptions,
    run: Option<&str>,
    is_incognito: bool,
) -> Chain {
    let model = &route.choice.model;
    let is_priced = is_github(model) || pricing::is_priced(model);
    let facts = facts(&route.agent, model, is_priced, &thread.session_id, run, thread.facts.as_ref());
    services.policies.chain(is_incognito, facts)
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

/// Asks the policies for admission, takes out the tools that they withhold, and rewrites the system prompt. Gives the
/// prompt as they leave it.
pub fn admit(policies: &mut Chain, admission: &Admission, prompt: &str, options: &mut ThreadOptions) -> Result<String> {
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
    if let Some(count) = options.tools.as_ref().map(Vec::len).filter(|&count| count > MAX_TOOLS) {
        let why = format!("{count} tools are over the limit of {MAX_TOOLS}; turn on tool search or deny some");
        return Err(ErrorCode::LimitExceeded.because(why));
    }
    Ok(policies.rewrite(Place::Prompt, prompt)?.into_owned())
}

/// Makes a refusal the turn's error, whatever the guest made of it, and keeps a failed turn where its policies hold.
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
