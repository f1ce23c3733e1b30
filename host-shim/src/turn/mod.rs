//! A turn or a compaction, from the host's params to its result: admit, open, drive, report.

mod admit;
mod alerts;
mod analysis;
mod drive;
mod external;
mod hidden_cause;
mod inbox;
mod ledger;
mod meter;
mod policed;
mod pricing;
mod report;
mod services;
mod setup;

use std::sync::Arc;

pub use self::admit::{Admission, home, model_options, prompt_limit};
use self::drive::{Driver, Job};
pub use self::external::ExternalTurn;
pub use self::inbox::{Delivery, Inbox, Mailbox};
pub use self::ledger::charge_abandoned_calls;
use self::policed::Subject;
pub use self::policed::choose_model;
pub use self::report::Report;
pub use self::services::Services;
use crate::chat::ChatId;
use crate::component::{Component, Images};
use crate::failure::Result;
use crate::host::Caller;
use crate::interrupt::Interruption;
use crate::policy::Chain;
use crate::protocol::{Cause, CompactParams, CompactResult, RunParams, RunResult, SkipReason};
use crate::wit::chat::{Outcome, Setup};

type Ended = (Report, Result<Outcome, Interruption>);

/// Runs a turn on the component and the policies that are current now. However the turn ends, the result says how.
pub async fn run(services: &Services, mut params: RunParams, caller: Caller, inbox: Inbox) -> RunResult {
    let component = services.components.current();
    let RunParams { route, thread, turn, circumstances } = &params;
    let (session, run, is_incognito) = (&thread.session_id, Some(&*turn.run_id), turn.is_ephemeral());
    let subject = Subject { agent: &route.agent, model: &route.choice.model, session, run, is_incognito };
    let (mut policies, cause, host) =
        (subject.chain(services, circumstances), subject.cause(circumstances), caller.host.clone());
    let interrupts = caller.interrupts.clone();
    let ended = try_run(services, &component, &mut policies, &mut params, cause, caller, inbox).await;
    let (mut report, mut ended) = ended.unwrap_or_else(|refusal| (Report::default(), Err(refusal)));
    hidden_cause::reveal(services, &component, &params.route, &interrupts, &mut ended).await;
    report.tell(&host, policies.take_notices()).await;
    let mut result = report.into_result(ended, services, &component);
    policed::conclude(services, &policies, &mut result);
    result
}

async fn try_run(
    services: &Services,
    component: &Arc<Component>,
    policies: &mut Chain,
    RunParams { route, thread: options, turn, circumstances }: &mut RunParams,
    cause: Cause,
    caller: Caller,
    inbox: Inbox,
) -> Result<Ended, Interruption> {
    let admission = Admission::new(services, component, route)?;
    policed::admit(policies, &admission, &turn.prompt, options)?;

    let id = ChatId::new(&route.agent.id, &options.session_id);
    let (chat, mut past) =
        caller.interrupts.run(services.chats.open(id, &admission.home, Some(turn), &caller.host)).await??;
    let text = match policed::rewrite(policies, &chat, &turn.prompt, options) {
        Ok(text) => text,
        Err(failure) => {
            chat.close(&caller.interrupts).await;
            return Err(failure.into());
        }
    };
    policed::hear(policies, circumstances.typed.as_deref(), turn.transcript_prompt());
    let mut images = Images::default();
    let prompt = setup::prompt(&services.config, turn, &text, &mut past, &mut images);
    let setup = Setup { prompt: Some(prompt), ..setup::new(&admission, options, policies, past.stored) };

    let job = Job { options, turn: Some(turn), text, images, inbox, cause };
    Ok(Driver::new(caller, admission, policies, chat, job).run(setup).await)
}

/// A compaction that the host asks for is admitted and driven as a turn is, but has no prompt.
pub async fn compact(services: &Services, mut params: CompactParams, caller: Caller) -> CompactResult {
    let CompactParams { route, thread, request, circumstances } = &params;
    let (session, run) = (&thread.session_id, request.run_id.as_deref());
    let subject = Subject { agent: &route.agent, model: &route.choice.model, session, run, is_incognito: false };
    let (mut policies, cause, host) =
        (subject.chain(services, circumstances), subject.cause(circumstances), caller.host.clone());
    let ended = try_compact(services, &mut policies, &mut params, cause, caller).await;
    Report::default().tell(&host, policies.take_notices()).await;
    match ended {
        Ok(Some((report, ended))) => report.into_compact_result(ended, &mut policies),
        Ok(None) => CompactResult { reason: Some(SkipReason::MissingThreadBinding), ..CompactResult::default() },
        Err(refusal) => Report::default().into_compact_result(Err(refusal), &mut policies),
    }
}

/// Gives None, without troubling the policies, for a chat that has no thread.
async fn try_compact(
    services: &Services,
    policies: &mut Chain,
    CompactParams { route, thread: options, request, .. }: &mut CompactParams,
    cause: Cause,
    caller: Caller,
) -> Result<Option<Ended>, Interruption> {
    let admission = Admission::new(services, &services.components.current(), route)?;
    let id = ChatId::new(&route.agent.id, &options.session_id);
    let (chat, past) = caller.interrupts.run(services.chats.open(id, &admission.home, None, &caller.host)).await??;
    if chat.bound_thread().is_none() {
        return Ok(None);
    }
    let instructions = request.instructions.as_deref().unwrap_or_default();
    policed::admit(policies, &admission, instructions, options)?;
    let text = policed::rewrite(policies, &chat, instructions, options)?;

    let setup = setup::new(&admission, options, policies, past.stored);
    let job = Job { options, turn: None, text, images: Images::default(), inbox: Inbox::new().1, cause };
    Ok(Some(Driver::new(caller, admission, policies, chat, job).run(setup).await))
}
