//! `attempt/run`, and the calls that act on a running attempt.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tracing::Instrument;

use super::registry::{Attempt, Registration};
use super::state::Server;
use super::status;
use crate::chat::ChatId;
use crate::failure::Result;
use crate::host::{Caller, Host};
use crate::interrupt::{Interruption, Interrupts};
use crate::protocol::{AbortParams, AbortResult, PauseParams, RunParams, RunResult, SteerParams, SteerResult};
use crate::rpc::Reply;
use crate::turn::{self, Delivery, Inbox, Report};

/// How long after an interruption the host has a result, whatever the attempt is doing.
const RESULT_DEADLINE: Duration = Duration::from_millis(4_500);

pub fn start(server: Arc<Server>, params: RunParams) -> impl Future<Output = Reply<RunResult>> {
    let (run_id, interrupts) = (params.turn.run_id.clone(), Interrupts::new(params.turn.timeout_ms));
    let (mailbox, inbox) = Inbox::new();
    let chat = ChatId::new(&params.route.agent.id, &params.thread.session_id);
    let registered = server.attempts.register(Attempt::turn(chat, &params.turn, interrupts.clone(), mailbox));
    let span = tracing::error_span!("attempt", runId = run_id);
    let caller = Caller { host: Host::new(server.peer.clone(), run_id), interrupts };
    let answer = async move {
        // The turn has a task of its own, so that it gets a result even if it is stuck in the disk or the component.
        let turn = tokio::spawn(run(server.clone(), params, caller.clone(), inbox, registered?).in_current_span());
        Ok(tokio::select! {
            result = turn => result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())),
            interruption = caller.interrupts.wait_with_grace(RESULT_DEADLINE) => {
                tracing::warn!("the turn did not stop in time, and is left to end by itself");
                caller.host.mute();
                cut_short(&server, Report::overdue(), interruption)
            }
        })
    };
    answer.instrument(span)
}

async fn run(
    server: Arc<Server>,
    params: RunParams,
    caller: Caller,
    inbox: Inbox,
    registration: Result<Registration>,
) -> RunResult {
    let (agent_id, run_id) = (params.route.agent.id.clone(), params.turn.run_id.clone());
    let result = match async { registration?.ready().await }.await {
        Ok(_registration) => turn::run(&server.services, params, caller, inbox).await,
        Err(interruption) => cut_short(&server, Report::default(), interruption),
    };
    if let Some(error) = &result.error {
        match &error.policy {
            // Its words may quote an incognito chat. The audit has them for any other.
            Some(policy) => tracing::warn!("policy {policy} ended the turn"),
            None => tracing::warn!("the turn failed with {}: {}", error.code, error.message),
        }
        status::remember_error(&server, agent_id, run_id, error);
    }
    result
}

/// The result of a turn that never started, or that will not end in time.
fn cut_short(server: &Server, report: Report, interruption: Interruption) -> RunResult {
    report.into_result(Err(interruption), &server.services, &server.services.components.current())
}

pub fn abort(server: Arc<Server>, AbortParams { run_id }: AbortParams) -> Ready<Reply<AbortResult>> {
    ready(Ok(AbortResult { found: server.attempts.find(&run_id).inspect(|it| it.interrupts.abort()).is_some() }))
}

pub fn pause(server: Arc<Server>, PauseParams { run_id, paused }: PauseParams) -> Ready<Reply<AbortResult>> {
    ready(Ok(AbortResult { found: server.attempts.find(&run_id).inspect(|it| it.set_paused(paused)).is_some() }))
}

pub fn steer(server: Arc<Server>, message: SteerParams) -> impl Future<Output = Reply<SteerResult>> {
    queue(&server, message, Delivery::ByShim)
}

pub fn admit(server: Arc<Server>, message: SteerParams) -> impl Future<Output = Reply<SteerResult>> {
    queue(&server, message, Delivery::ByHost)
}

fn queue(server: &Server, message: SteerParams, by: Delivery) -> impl Future<Output = Reply<SteerResult>> + use<> {
    let queued = server.attempts.mailbox(&message.run_id).map(|turn| turn.steer(message, by));
    OptionFuture::from(queued).map(|accepted| Ok(SteerResult { accepted: accepted == Some(true) }))
}
