//! What the policies do to a turn or a compaction before its thread is opened, and to its result.

use std::borrow::Cow;

use super::admit::{Admission, is_github};
use super::services::Services;
use super::{ledger, pricing};
use crate::chat::{Chat, ChatId};
use crate::environment::absolute;
use crate::failure::{ErrorCode, Result};
use crate::policy::{Chain, Facts, Place};
use crate::protocol::{
    Agent, AttemptError, Cause, ChooseParams, Chosen, Circumstances, Failover, FailoverTarget, Lineage, Model, Names,
    PolicyRefusal, RunResult, RunStatus, ThreadOptions,
};

const MAX_TOOLS: usize = 512;
/// The stored usage repeats ids and names with every call.
const MAX_ID_BYTES: usize = 256;
const MAX_NAME_BYTES: usize = 128;

/// The turn that policies are asked about.
pub struct Subject<'a> {
    pub agent: &'a Agent,
    pub model: &'a Model,
    pub session: &'a str,
    pub run: Option<&'a str>,
    pub is_incognito: bool,
}

impl Subject<'_> {
    pub fn chain(&self, services: &Services, circumstances: &Circumstances) -> Chain {
        self.chain_if_priced(services, circumstances, is_github(self.model) || pricing::is_priced(self.model))
    }

    pub fn chain_if_priced(&self, services: &Services, circumstances: &Circumstances, is_priced: bool) -> Chain {
        let Self { agent, model, session, run, is_incognito } = *self;
        let flag = |holds| if holds { "true" } else { "false" };
        let known = [
            ("agent", &*agent.id),
            ("chat", session),
            ("provider", &model.provider),
            ("model", &model.id),
            ("priced", flag(is_priced)),
            ("free", flag(!is_github(model) && pricing::is_free(model))),
        ];
        let facts = Facts::new(known.into_iter().chain(run.map(|run| ("run", run))), circumstances.facts.as_ref());
        let alone = || Lineage { chat: ChatId::new(&agent.id, session).to_string(), ..Lineage::default() };
        let taint = services.policies.taint(session, circumstances.lineage.clone().unwrap_or_else(alone), is_incognito);
        let facts = if let Some(taint) = taint { facts.with_taint(taint) } else { facts };
        services.policies.chain(is_incognito, facts).caused_by(self.cause(circumstances))
    }

    pub fn cause(&self, Circumstances { facts, names, .. }: &Circumstances) -> Cause {
        if self.is_incognito && names.is_none() {
            return Cause::default();
        }
        let clip = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
        let fact = |name| Some(clip(facts.as_ref()?.get(name)?, MAX_ID_BYTES));
        let Names { chat_name, sender_name, job_name } = names.clone().unwrap_or_default();
        let [chat_name, sender_name, job_name] =
            [chat_name, sender_name, job_name].map(|name| Some(clip(&name?, MAX_NAME_BYTES)));
        Cause {
            trigger: match fact("background").as_deref() {
                Some("true") => Some("heartbeat".to_owned()),
                Some("false") => Some("user".to_owned()),
                _ => fact("trigger"),
            },
            chat: fact("conversation"),
            sender: fact("sender")
                .map(|id| format!("{}:{id}", fact("channel").unwrap_or_default()))
                .or_else(|| fact("on-behalf-of")),
            job: fact("job"),
            names: Names { chat_name, sender_name, job_name },
        }
    }
}

/// A refusal is left to the turn, which asks again.
pub fn choose_model(services: &Services, ChooseParams { agent, turn, circumstances }: ChooseParams) -> Chosen {
    let (session, run, is_incognito) = (&turn.session_id, Some(&*turn.run_id), turn.ephemeral == Some(true));
    let subject = Subject { agent: &agent, model: &turn.model, session, run, is_incognito };
    let mut policies = subject.chain(services, &circumstances);
    let Ok(choice) = policies.choose(&turn.prompt) else { return Chosen { refused: true, ..Chosen::default() } };
    let refused = turn.is_saving == Some(true) && policies.would_refuse(&turn.prompt).is_some();
    Chosen { model: choice.required.map(|(model, _)| model), saving: choice.saving, refused }
}

/// Notes the owner's own words. Without the host's account of them, an owner's whole message counts.
pub fn hear(policies: &Chain, typed: Option<&str>, message: &str) {
    let is_owners = || policies.facts.get("sender-is-owner").is_some_and(|fact| fact == "true");
    if let Some(words) = typed.or_else(|| is_owners().then_some(message)).filter(|_| policies.needs_vault()) {
        policies.vault.lock().hear(words);
    }
}

/// Why a message may not join its sender's running turn, as when the hour has changed.
pub fn bars_steering(policies: &Chain, message: &str, time_zone: Option<String>) -> Option<PolicyRefusal> {
    if time_zone.is_some() {
        policies.facts.set("time-zone", time_zone);
    }
    policies.would_refuse(message)
}

/// Asks the policies for admission, and takes out the tools that they withhold.
pub fn admit(policies: &mut Chain, admission: &Admission, prompt: &str, options: &mut ThreadOptions) -> Result<()> {
    ledger::charge_abandoned_calls(admission.services, &admission.home, |_| true);
    (policies.redactor, policies.workspace) = (admission.redactor.clone(), absolute(&options.workspace_dir));
    if options.chosen != Some(true) {
        policies.require_model(prompt, "Start the turn with that model.")?;
    }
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
    if let Some(count) = options.tools.as_ref().map(Vec::len).filter(|&count| count > MAX_TOOLS) {
        let why = format!("{count} tools are over the limit of {MAX_TOOLS}; turn on tool search or deny some");
        return Err(ErrorCode::LimitExceeded.because(why));
    }
    Ok(())
}

/// Rewrites the system prompt with the chat's vault, and gives the prompt as the policies leave it.
pub fn rewrite(policies: &mut Chain, chat: &Chat, prompt: &str, options: &mut ThreadOptions) -> Result<String> {
    chat.open_vault(policies)?;
    if let Some(system_prompt) = &mut options.system_prompt
        && let Cow::Owned(rewritten) = policies.rewrite(Place::System, system_prompt)?
    {
        *system_prompt = rewritten;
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
