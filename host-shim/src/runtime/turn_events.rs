//! The stream of one turn's events. It drops repeats, redacts errors, and tracks what the runtime is doing.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::events::{Hook, Signal, UsageEvent};
use super::process::RuntimeError;
use super::router::Listener;
use super::seen::SeenEvents;
use super::spending::{Billing, OpenCalls, Progress, Window};
use super::tail::Tail;
use super::threads::Attachment;
use crate::component::Input;
use crate::interrupt::Interrupts;
use crate::secrets::Redactor;
use crate::wit::turn::{Compaction, Event, Happening};

const SIGNALS_PER_STEP: usize = 512;
/// How long the runtime has to go idle at the end of a turn. If it takes longer, the thread is marked dirty.
const IDLE_TIMEOUT: Duration = Duration::from_millis(750);
/// How long an interrupted attempt still waits to learn whether the runtime took its prompt.
const ACK_GRACE: Duration = Duration::from_secs(2);
/// The events that come after all of a model call's output, and after its usage.
const CALL_ENDS: [&str; 3] = ["model.call_finished", "model.call_failure", "assistant.message"];

pub struct TurnEvents {
    listener: Listener,
    redactor: Redactor,
    seen: SeenEvents,
    /// For the guest's next step.
    pub inputs: Vec<Input>,
    /// For the meter, each with the number of inputs that came before it.
    pub billing: Vec<(usize, Billing)>,
    calls: OpenCalls,
    /// A call's usage can overtake its output and even its start, so it waits here for the call's end.
    early_usage: Option<UsageEvent>,
    /// The hooks that have not been answered.
    pub hooks: Vec<Hook>,
    /// The JSON-RPC id of each open question, by the number that the guest knows it by.
    pub questions: HashMap<u32, Value>,
    questions_asked: u32,
    /// The ids of the runtime's tool requests that have not been run.
    pub tool_requests: HashSet<String>,
    /// The event ids of the prompt and of any steering, in the thread's order.
    pub user_messages: Vec<String>,
    /// How many user messages the runtime has accepted, whether or not they have reached the thread.
    messages_sent: usize,
    pub tail: Tail,
    /// None until the first model call.
    pub window: Option<Window>,
    /// Whether the runtime has begun to compact or truncate the thread in this turn.
    pub has_shortened: bool,
    pub last_event_type: String,
    /// When the runtime or the host last showed a sign of life.
    pub last_progress: Instant,
    /// Set between the end of the model's work and the idle event.
    work_ended: Option<WorkEnded>,
    /// Whether the runtime has gone idle since it was last sent a message.
    is_idle: bool,
    is_compacting: bool,
    has_compacted: bool,
}

/// How a turn has left its thread.
pub struct ThreadEnd {
    /// The event that the thread must end with to match the transcript, or None if the two cannot match.
    pub last_event: Option<String>,
    /// Whether the runtime shortened the thread too late for the guest to tell the user.
    pub shortened_late: bool,
    /// Whether the runtime began to shorten the thread at any time in the turn.
    pub shortened: bool,
    /// What the meter has not heard yet, which ends every call that was still open.
    pub billing: Vec<Billing>,
}

struct WorkEnded {
    at: Instant,
    aborted: bool,
}

impl TurnEvents {
    pub fn listen(attachment: &mut Attachment, redactor: Redactor) -> Self {
        Self {
            listener: attachment.runtime.listen(attachment.id),
            redactor,
            seen: std::mem::take(attachment.seen_events()),
            inputs: Vec::new(),
            billing: Vec::new(),
            calls: OpenCalls::default(),
            early_usage: None,
            hooks: Vec::new(),
            questions: HashMap::new(),
            questions_asked: 0,
            tool_requests: HashSet::new(),
            user_messages: Vec::new(),
            messages_sent: 0,
            tail: Tail::default(),
            window: None,
            has_shortened: false,
            last_event_type: "none".to_owned(),
            last_progress: Instant::now(),
            work_ended: None,
            is_idle: false,
            is_compacting: false,
            has_compacted: false,
        }
    }

    /// Waits for signals and records them. Gives false once the runtime's output has ended.
    pub async fn receive(&mut self) -> bool {
        let mut signals = Vec::new();
        let is_open = self.listener.signals.recv_many(&mut signals, SIGNALS_PER_STEP).await > 0;
        signals.into_iter().for_each(|signal| self.record(signal));
        is_open
    }

    /// Keeps receiving while `call` runs. Its answer shares a pipe with the events, so a full queue would block it.
    pub async fn receive_during<T>(&mut self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        loop {
            tokio::select! {
                biased;
                answer = &mut call => return answer,
                is_open = self.receive() => if !is_open { return call.await },
            }
        }
    }

    /// Sends a user message. If the attempt is interrupted and the runtime does not answer soon, the message counts as
    /// accepted, so that it is never sent twice.
    pub async fn send(
        &mut self,
        attachment: &Attachment,
        message: Value,
        interrupts: &Interrupts,
    ) -> Result<(), RuntimeError> {
        let was_idle = std::mem::take(&mut self.is_idle);
        let sent = tokio::select! {
            sent = self.receive_during(attachment.call("session.send", message)) => sent,
            _ = interrupts.wait_with_grace(ACK_GRACE) => Ok(()),
        };
        self.is_idle |= was_idle && sent.is_err();
        self.messages_sent += usize::from(sent.is_ok());
        self.last_progress = Instant::now();
        sent
    }

    /// Has an idle runtime call the model on the thread as it is. This waits briefly for that call, because the runtime
    /// cannot be aborted before it has begun.
    pub async fn continue_work(
        &mut self,
        attachment: &Attachment,
        interrupts: &Interrupts,
    ) -> Result<(), RuntimeError> {
        self.is_idle = false;
        let has_begun = |input: &Input| matches!(input.happening(), Some(Happening::CallStarted));
        let begin = async {
            self.receive_during(attachment.call("session.sendMessages", json!({ "messages": [] }))).await?;
            let begun = async { while !self.inputs.iter().any(has_begun) && !self.is_idle && self.receive().await {} };
            let _ = timeout(ACK_GRACE, begun).await;
            Ok(())
        };
        tokio::select! {
            sent = begin => sent,
            _ = interrupts.wait_with_grace(ACK_GRACE) => Ok(()),
        }
    }

    /// Whether the signals that have arrived so far show the prompt in the thread.
    pub fn has_prompt(&mut self) -> bool {
        while let Ok(signal) = self.listener.signals.try_recv() {
            self.record(signal);
        }
        !self.user_messages.is_empty()
    }

    /// Waits briefly for an accepted prompt to appear in the thread. A turn that ended before then would leave a prompt
    /// in the thread that its binding does not know of.
    pub async fn wait_for_prompt(&mut self, interrupts: &Interrupts) {
        let appeared = async { while self.user_messages.is_empty() && !self.is_idle && self.receive().await {} };
        tokio::select! {
            biased;
            _ = timeout(ACK_GRACE, appeared) => {}
            _ = interrupts.wait_with_grace(ACK_GRACE) => {}
        }
    }

    /// When the model's work ended, if the idle event has not followed yet.
    pub fn work_ended_at(&self) -> Option<Instant> {
        self.work_ended.as_ref().map(|ended| ended.at)
    }

    /// Supplies the idle event, which a runtime that could not write the thread never sends.
    pub fn assume_idle(&mut self) {
        if let Some(WorkEnded { aborted, .. }) = self.work_ended.take() {
            self.is_idle = true;
            self.push(Happening::Idle(aborted));
        }
    }

    pub fn push(&mut self, what: Happening) {
        self.inputs.push(what.into());
    }

    /// Stops whatever the runtime is still doing, so that nothing runs after the host has its result.
    pub async fn close(mut self, attachment: &mut Attachment, interrupts: &Interrupts) -> ThreadEnd {
        let (tail, user_messages, was_busy) = (self.tail.clone(), self.user_messages.len(), !self.is_idle);
        let went_idle = timeout(IDLE_TIMEOUT, self.stop_runtime(attachment)).await == Ok(Some(()));
        // An abort can take steering or a new reply out of the runtime's memory, though it stays in the thread's file.
        // It can also miss steering that is still queued, which the next turn would then take for its own prompt.
        let abort_is_unclean = was_busy && (self.messages_sent > 1 || tail.reply_is_new());
        if !went_idle || abort_is_unclean || self.is_compacting || self.user_messages.len() > user_messages {
            attachment.mark_dirty();
        }
        if self.has_compacted {
            match interrupts.run_clean_up(self.receive_during(attachment.save())).await {
                // Until it loads the thread again, the runtime will not compact in the same round of a later turn, so
                // a chat without tool calls would lose its early messages instead.
                Some(Ok(())) => attachment.mark_stale(),
                Some(Err(error)) => tracing::warn!("a compaction could not be saved: {error}"),
                None => {}
            }
        }
        self.release_usage();
        self.seen.end_turn();
        *attachment.seen_events() = self.seen;
        ThreadEnd {
            last_event: tail.matching_end(&self.tail),
            shortened_late: self.inputs.iter().any(shortens_thread),
            shortened: self.has_shortened,
            billing: self.billing.into_iter().map(|(_, billing)| billing).chain(self.calls.cut()).collect(),
        }
    }

    /// Aborts the runtime's work, and answers its open requests so that it can go idle. None if it did not.
    async fn stop_runtime(&mut self, attachment: &Attachment) -> Option<()> {
        let runtime = &attachment.runtime.peer;
        // Steering that came just as the runtime went idle starts a new run, which cannot be aborted before it begins.
        while self.is_idle && self.messages_sent > self.user_messages.len().max(1) {
            self.receive().await.then_some(())?;
        }
        if !self.is_idle {
            self.receive_during(attachment.call("session.abort", json!({}))).await.ok()?;
        }
        for (_, request) in self.questions.drain() {
            runtime.respond(request, Ok(json!({ "answer": "", "wasFreeform": true }))).await;
        }
        loop {
            for hook in self.hooks.drain(..) {
                runtime.respond(hook.request, Ok(json!({}))).await;
            }
            if self.is_idle {
                return Some(());
            }
            self.receive().await.then_some(())?;
        }
    }

    fn record(&mut self, signal: Signal) {
        self.last_progress = Instant::now();
        match signal {
            Signal::Hook(hook) => self.hooks.push(hook),
            Signal::Question { request, question } => {
                self.questions_asked += 1;
                self.questions.insert(self.questions_asked, request);
                self.push(Happening::QuestionAsked((self.questions_asked, question)));
            }
            Signal::ProviderError(_) => {}
            Signal::WorkEnded { id, aborted } => {
                if self.seen.is_new_by_name(id.as_deref()) {
                    self.work_ended = Some(WorkEnded { at: Instant::now(), aborted });
                }
            }
            Signal::Usage(usage) => {
                UsageEvent::TYPE.clone_into(&mut self.last_event_type);
                if !self.seen.is_new_by_name(usage.id.as_deref()) {
                    return;
                }
                if usage.progress.is_none() {
                    self.record_usage(usage);
                } else if let Some(earlier) = self.early_usage.replace(usage) {
                    self.record_usage(earlier);
                }
            }
            Signal::Event { id, kind, what, data, progress } => {
                if CALL_ENDS.contains(&kind.as_str()) {
                    self.release_usage();
                }
                let is_new = (progress.is_some() || data.is_some()) && self.seen.is_new_by_name(id.as_deref());
                self.bill(progress.filter(|_| is_new));
                if let Some(data) = data.filter(|_| is_new) {
                    match kind.as_str() {
                        "session.usage_info" => self.window = crate::json::parse(&data).ok(),
                        "session.compaction_start" | "session.truncation" => self.has_shortened = true,
                        _ => {}
                    }
                    self.inputs.push(Input::Named { name: kind.clone(), data: self.redactor.redact(&data) });
                }
                if let Some(what) = what.filter(|what| self.seen.is_new(id.as_deref(), what)) {
                    self.record_event(Event { id, what });
                }
                self.last_event_type = kind;
            }
        }
    }

    fn release_usage(&mut self) {
        if let Some(usage) = self.early_usage.take() {
            self.record_usage(usage);
        }
    }

    fn record_usage(&mut self, UsageEvent { id, model, mut data, progress }: UsageEvent) {
        let billed = self.billing.len();
        self.bill(progress);
        if let [(_, Billing::Ended(call))] = &self.billing[billed..] {
            data = call.with_estimate(data);
        }
        let data = self.redactor.redact(&data);
        self.inputs.push(Input::Named { name: UsageEvent::TYPE.to_owned(), data: data.clone() });
        self.inputs.push(Input::Usage { id, model, data });
    }

    fn bill(&mut self, progress: Option<Progress>) {
        let billing = progress.into_iter().flat_map(|progress| self.calls.record(progress, self.window));
        self.billing.extend(billing.map(|billing| (self.inputs.len(), billing)));
    }

    fn record_event(&mut self, Event { id, mut what }: Event) {
        self.tail.record(id.as_ref(), &what);
        match &mut what {
            Happening::Idle(_) => (self.is_idle, self.work_ended) = (true, None),
            Happening::UserMessage => {
                self.user_messages.extend(id.clone());
                (self.is_idle, self.work_ended) = (false, None);
            }
            Happening::Text(delta) | Happening::Reasoning(delta) => self.bill(Some(Progress::Wrote(delta.text.len()))),
            Happening::CallStarted => self.work_ended = None,
            Happening::ToolRequested(request) => _ = self.tool_requests.insert(request.request_id.clone()),
            Happening::Error(error) | Happening::CallFailed(error) => {
                error.message = self.redactor.redact(&error.message)
            }
            Happening::CompactionStarted => self.is_compacting = true,
            Happening::CompactionEnded(Compaction { error, .. }) => {
                self.is_compacting = false;
                self.has_compacted |= error.is_none();
                *error = error.as_ref().map(|error| self.redactor.redact(error));
            }
            _ => {}
        }
        self.inputs.push(Input::Event(Event { id, what }));
    }
}

fn shortens_thread(input: &Input) -> bool {
    match input {
        Input::Event(Event { what: Happening::CompactionEnded(compaction), .. }) => compaction.error.is_none(),
        Input::Named { name, .. } => name == "session.truncation",
        _ => false,
    }
}
