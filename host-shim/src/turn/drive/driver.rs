//! The parts of a running attempt.

use std::future::pending;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::dropped_prompt::Finding;
use super::hooks::HookOutput;
use super::outlet::Outlet;
use super::thread::Thread;
use super::tools::ToolCalls;
use crate::chat::Chat;
use crate::component::Images;
use crate::failure::{Failure, Result};
use crate::host::Caller;
use crate::interrupt::Interruption;
use crate::policy::Chain;
use crate::protocol::{Cause, Event, ThreadOptions, TurnInput};
use crate::runtime::{RuntimeError, TurnEvents};
use crate::turn::admit::Admission;
use crate::turn::inbox::Inbox;
use crate::turn::meter::Meter;
use crate::wit::chat::Input;

/// A turn that has waited this long for room under a budget says so.
const LONG_WAIT: Duration = Duration::from_secs(15);

/// What the host has asked for.
pub struct Job<'a> {
    pub options: &'a ThreadOptions,
    /// None for a compaction.
    pub turn: Option<&'a TurnInput>,
    /// The prompt or the compaction's instructions, as the policies left them.
    pub text: String,
    pub images: Images,
    pub inbox: Inbox,
    pub cause: Cause,
}

pub struct Driver<'a> {
    pub(super) caller: Caller,
    pub(super) admission: Admission<'a>,
    pub(super) policies: &'a mut Chain,
    pub(super) turn: Option<&'a TurnInput>,
    pub(super) text: String,
    pub(super) inbox: Inbox,
    pub(super) thread: Thread<'a>,
    pub(super) chat: Chat,
    pub(super) events: TurnEvents,
    pub(super) tools: ToolCalls,
    pub(super) outlet: Outlet,
    pub(super) meter: Meter,
    /// While one of these or a tool is open, the runtime's silence is not a stall.
    pub(super) awaited: JoinSet<Awaited>,
    pub(super) background: JoinSet<Background>,
    /// Until then, the runtime's silence is not a stall either.
    pub(super) silent_until: Instant,
    pub(super) takes_steering: bool,
    /// When to ask after a prompt that has not appeared in the thread. None while the question is out.
    pub(super) prompt_due_at: Option<Instant>,
    /// Whether a compaction was asked for and has not succeeded.
    pub(super) is_compacting: bool,
}

pub enum Awaited {
    Reply(u32, Option<String>),
    Hook(Option<HookOutput>),
    Compacted(Result<Box<RawValue>, RuntimeError>),
}

pub enum Background {
    Alarm(u32),
    RuntimeCall(Result<(), RuntimeError>),
    PromptCheck(Finding),
}

impl<'a> Driver<'a> {
    pub fn new(caller: Caller, admission: Admission<'a>, policies: &'a mut Chain, chat: Chat, job: Job<'a>) -> Self {
        let Job { options, turn, text, images, inbox, cause } = job;
        Self {
            thread: Thread::new(options),
            events: TurnEvents::new(admission.redactor.clone()),
            tools: ToolCalls::new(caller.clone()),
            outlet: Outlet::new(caller.host.clone(), images),
            meter: Meter::new(&admission, cause),
            awaited: JoinSet::new(),
            background: JoinSet::new(),
            silent_until: Instant::now(),
            takes_steering: true,
            prompt_due_at: None,
            is_compacting: false,
            caller,
            admission,
            policies,
            turn,
            text,
            inbox,
            chat,
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.events.inputs.push(Input::Interrupted(failure.into()));
    }

    pub(super) fn fail_with(&mut self, error: RuntimeError) {
        let failure = self.admission.explain(error);
        self.fail(failure);
    }

    pub(super) fn end_if_refused(&mut self) {
        if let Some(failure) = self.policies.refusal().map(Failure::from) {
            self.fail(failure);
        }
    }

    /// Waits until the budgets have room for the model call that the next action starts. The error is their refusal.
    pub(super) async fn reserve(&mut self) -> Result<Result<()>, Interruption> {
        if !self.policies.has_allowances() {
            return Ok(Ok(()));
        }
        let worst = self.meter.worst_case(&self.admission.route.choice.model);
        let room = self.policies.reserve(&self.admission.services.policies.holds, worst);
        // Once the prompt is accepted, the host shows that the turn is at work.
        let (host, is_unseen) = (&self.caller.host, self.turn.is_some() && !self.outlet.report.prompt_accepted);
        let announce = async {
            sleep(LONG_WAIT).await;
            if is_unseen {
                host.emit(Event::Waiting {
                    message: "Waiting for another call under the same budget to end.".to_owned(),
                })
                .await;
            }
            pending().await
        };
        let room = async {
            tokio::select! {
                room = room => room,
                never = announce => never,
            }
        };
        let reserved = self.events.receive_during(self.caller.interrupts.run(room)).await;
        self.events.last_progress = Instant::now();
        reserved
    }

    /// Passes on what the meter and the policies have to say.
    pub(super) async fn report_spending(&mut self) {
        for event in self.meter.events.drain(..).filter(|_| self.thread.options.report_calls == Some(true)) {
            self.caller.host.emit(event).await;
        }
        let notices = self.meter.notices.drain(..).chain(self.policies.take_notices());
        self.outlet.report.tell(&self.caller.host, notices).await;
    }

    /// Calls the runtime in the background. If the call fails, so does the turn.
    pub(super) fn call_runtime(&mut self, method: &'static str, params: Value) -> Result<()> {
        let call = self.thread.attachment()?.call(method, params);
        self.background.spawn(async move { Background::RuntimeCall(call.await) });
        Ok(())
    }

    /// Whoever waits for an answer from the turn learns that none will come.
    pub(super) fn cancel_waits(&mut self) {
        (self.inbox, self.awaited, self.background) = (Inbox::new().1, JoinSet::new(), JoinSet::new());
        self.tools.running = JoinSet::new();
    }
}
