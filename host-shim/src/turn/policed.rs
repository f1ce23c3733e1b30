//! What the policies do to a turn or a compaction before its thread is opened, and to its result.

use std::borrow::Cow;

use tokio::task::block_in_place;

use super::Admission;
use crate::failure::{ErrorCode, Failure, Result};
use crate::policy::{Chain, Place, Refusal};
use crate::protocol::{AttemptError, Failover, FailoverTarget, RunResult, RunStatus, ThreadOptions};
use crate::wit::types::Message;

/// Asks the policies for admission, takes out the tools that they withhold, and rewrites the system prompt.
pub fn admit(policies: &mut Chain, admission: &Admission, prompt: &str, options: &mut ThreadOptions) -> Result<()> {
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

/// The messages as a recap may quote them.
pub fn rewrite_history<'m>(policies: &mut Chain, messages: &'m [Message]) -> Result<Cow<'m, [Message]>> {
    if messages.is_empty() || !policies.reads_text() {
        return Ok(messages.into());
    }
    let rewrite = |message: &Message| {
        let mut content = serde_json::from_str(&message.content)
            .map_err(|error| ErrorCode::InvalidRequest.because(format_args!("a message cannot be read: {error}")))?;
        policies.rewrite_content(Place::Recap, &mut content)?;
        Ok(Message { role: message.role.clone(), content: content.to_string(), key: message.key.clone() })
    };
    block_in_place(|| messages.iter().map(rewrite).collect())
}

/// Makes a refusal the turn's error, whatever the engine made of it, and keeps a failed turn on this harness.
pub fn conclude(policies: &Chain, result: &mut RunResult) {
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
    if policies.is_enforced()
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
