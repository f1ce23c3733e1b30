//! The stream of one attempt's events. It drops repeats, bills model calls, and tracks whether the runtime is working.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::error::RuntimeError;
use super::events::{self, Fields, Hook, Signal};
use super::router::Listener;
use super::seen::SeenEvents;
use super::spending::{self, Billing, OpenCalls, Progress, Window};
use super::threads::Attachment;
use crate::interrupt::Interrupts;
use crate::secrets::Redactor;
use crate::wit::chat::{Event, Input};

const SIGNALS_PER_STEP: usize = 512;
/// How long the runtime has to go idle at the end of a turn. If it takes longer, the thread is dirty.
const IDLE_TIMEOUT: Duration = Duration::from_millis(750);
/// How long an interrupted attempt still waits to learn whether the runtime took its prompt.
const ACK_GRACE: Duration = Duration::from_secs(2);
/// The events that come after all of a model call's output, and after its usage.
const CALL_ENDS: [&str; 3] = ["model.call_finished", "model.call_failure", "assistant.message"];
/// The other events that the shim follows whether or not the guest wants them.
const TRACKED: [&str; 5] =
    ["assistant.message_delta", "assistant.reasoning_delta", "user.message", "assistant.idle", "session.usage_info"];
/// The events at which a policy's refusal ends a turn, so the guest gets them even unasked.
pub const STOPPING_POINTS: [&str; 5] =
    ["assistant.message", "model.call_start", "external_tool.requested", "session.error", "session.idle"];

pub struct TurnEvents {
    /// None until the attempt sets the runtime to work.
    listener: Option<Listener>,
    redactor: Redactor,
    seen: SeenEvents,
    /// The types of event that the guest wants.
    pub wanted: Vec<String>,
    /// For the guest's next step.
    pub inputs: Vec<Input>,
    /// For the meter, each with the number of inputs that came before it.
    pub billing: Vec<(usize, Billing)>,
    pub calls: OpenCalls,
    /// A call's usage can overtake its output and even its start, so it waits here for the call's end.
    early_usage: Option<(Event, Progress)>,
    /// The hooks that have not been answered.
    pub hooks: Vec<Hook>,
    /// The JSON-RPC id of each open question, by the number that the guest knows it by.
    pub questions: HashMap<u32, Value>,
    questions_asked: u32,
    /// The ids of the runtime's tool requests that have not been run.
    pub tool_requests: HashSet<String>,
    /// How many user messages have reached the thread, and how many the runtime has accepted.
    pub user_messages: usize,
    messages_sent: usize,
    /// None until the first model call.
    pub window: Option<Window>,
    pub last_event_type: String,
    /// When the runtime or the host last showed a sign of life.
    pub last_progress: Instant,
    /// When the model's work ended and whether it was aborted, until the idle event follows.
    pub work_ended: Option<(Instant, bool)>,
    /// Whether the runtime has gone idle since it was last sent a message.
    pub is_idle: bool,
}

impl TurnEvents {
    pub fn new(redactor: Redactor) -> Self {
        Self {
            listener: None,
            redactor,
            seen: SeenEvents::default(),
            wanted: Vec::new(),
            inputs: Vec::new(),
            billing: Vec::new(),
            calls: OpenCalls::default(),
            early_usage: None,
            hooks: Vec::new(),
            questions: HashMap::new(),
            questions_asked: 0,
            tool_requests: HashSet::new(),
            user_messages: 0,
            messages_sent: 0,
            window: None,
            last_event_type: "none".to_owned(),
            last_progress: Instant::now(),
            work_ended: None,
            is_idle: true,
        }
    }

    pub fn listen(&mut self, attachment: &mut Attachment) {
        if self.listener.is_none() {
            self.listener = Some(attachment.runtime.listen(attachment.id));
            self.seen = std::mem::take(attachment.seen_events());
        }
    }

    /// Hands what was seen back to the thread, for its next turn.
    pub fn close(&mut self, attachment: &mut Attachment) {
        self.release_usage();
        if self.listener.take().is_some() {
            self.seen.end_turn();
            *attachment.seen_events() = std::mem::take(&mut self.seen);
        }
    }

    /// Waits for signals and records them. Gives false once the runtime's output has ended.
    pub async fn receive(&mut self) -> bool {
        let Some(listener) = &mut self.listener else { return std::future::pending().await };
        let mut signals = Vec::new();
        let is_open = listener.signals.recv_many(&mut signals, SIGNALS_PER_STEP).await > 0;
        signals.into_iter().for_each(|signal| self.record(signal));
        is_open
    }

    /// Records the signals that have arrived so far.
    pub fn catch_up(&mut self) {
        while let Some(signal) = self.listener.as_mut().and_then(|listener| listener.signals.try_recv().ok()) {
            self.record(signal);
        }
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
        if sent.is_err() {
            self.catch_up();
            self.is_idle |= was_idle && self.user_messages <= self.messages_sent;
        }
        self.messages_sent += usize::from(sent.is_ok());
        self.last_progress = Instant::now();
        sent
    }

    /// Has an idle runtime call the model on the thread as it is. This waits briefly for that call, because the runtime
    /// cannot be aborted before it has begun.
    pub async fn try_again(&mut self, attachment: &Attachment, interrupts: &Interrupts) -> Result<(), RuntimeError> {
        self.is_idle = false;
        let has_begun = |input: &Input| kind_of(input) == "model.call_start";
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

    /// Waits briefly for an accepted prompt to appear in the thread. A turn that ended before then would leave a prompt
    /// in the thread that its binding does not know of.
    pub async fn wait_for_prompt(&mut self, interrupts: &Interrupts) {
        let appeared = async { while self.user_messages == 0 && !self.is_idle && self.receive().await {} };
        tokio::select! {
            biased;
            _ = timeout(ACK_GRACE, appeared) => {}
            _ = interrupts.wait_with_grace(ACK_GRACE) => {}
        }
    }

    /// Supplies the idle event, which a runtime that could not write the thread never sends.
    pub fn assume_idle(&mut self) {
        if let Some((_, aborted)) = self.work_ended {
            let data = json!({ "aborted": aborted }).to_string();
            self.record_event(Event { id: None, kind: "session.idle".to_owned(), data });
        }
    }

    /// Stops whatever the runtime is still doing, so that nothing runs after the host has its result.
    pub async fn stop(&mut self, attachment: &mut Attachment) {
        if timeout(IDLE_TIMEOUT, self.abort(attachment)).await != Ok(Some(())) {
            attachment.set_dirty();
            self.is_idle = true;
            self.messages_sent = 0;
        }
    }

    /// Aborts the runtime's work, and answers its open requests so that it can go idle. None if it did not.
    async fn abort(&mut self, attachment: &Attachment) -> Option<()> {
        let runtime = &attachment.runtime.peer;
        // Steering that came just as the runtime went idle starts a new run, which cannot be aborted before it begins.
        while self.is_idle && self.messages_sent > self.user_messages.max(1) {
            self.receive().await.then_some(())?;
        }
        self.messages_sent = 0;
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
                self.inputs.push(Input::Question((self.questions_asked, question)));
            }
            Signal::Event(event) => self.record_event(event),
        }
    }

    fn record_event(&mut self, event: Event) {
        let kind = event.kind.as_str();
        kind.clone_into(&mut self.last_event_type);
        let progress = spending::progress(kind, &event.data);
        if progress.is_none() && !TRACKED.contains(&kind) && !CALL_ENDS.contains(&kind) && !self.is_wanted(kind) {
            return;
        }
        let fields: Fields = serde_json::from_str(&event.data).unwrap_or_default();
        if !self.seen.is_new(&event, &fields) {
            return;
        }
        if CALL_ENDS.contains(&kind) {
            self.release_usage();
        }
        match kind {
            "user.message" => {
                (self.user_messages, self.is_idle, self.work_ended) = (self.user_messages + 1, false, None)
            }
            "model.call_start" => self.work_ended = None,
            "assistant.idle" => self.work_ended = Some((Instant::now(), fields.aborted == Some(true))),
            "session.idle" => (self.is_idle, self.work_ended) = (true, None),
            "session.usage_info" => self.window = serde_json::from_str(&event.data).ok(),
            "external_tool.requested" => self.tool_requests.extend(fields.request_id),
            "model.call_failure" => self.inputs.extend(spending::quota_reset(&event.data).map(Input::QuotaSpent)),
            _ => {}
        }
        match progress.or(fields.delta_content.map(|text| Progress::Wrote(text.len()))) {
            Some(progress) if kind == "assistant.usage" => {
                self.release_usage();
                self.early_usage = Some((event, progress));
            }
            progress => self.pass(event, progress),
        }
    }

    fn release_usage(&mut self) {
        if let Some((event, progress)) = self.early_usage.take() {
            self.pass(event, Some(progress));
        }
    }

    /// Gives the meter and the guest what each is to hear of an event.
    fn pass(&mut self, event: Event, progress: Option<Progress>) {
        let billing = progress.map_or_else(Vec::new, |progress| self.calls.record(progress, self.window));
        let usage = (event.kind == "assistant.usage").then(|| match &billing[..] {
            [Billing::Ended(call)] => call.used,
            // A compaction is billed from events of its own.
            _ => spending::used(&event.data),
        });
        self.billing.extend(billing.into_iter().map(|billing| (self.inputs.len(), billing)));
        if self.is_wanted(&event.kind) {
            self.inputs.extend(usage.map(|used| Input::Usage(used.into())));
            self.inputs.push(Input::Event(events::for_guest(event, &self.redactor)));
        }
    }

    fn is_wanted(&self, kind: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == kind) || STOPPING_POINTS.contains(&kind)
    }
}

/// The type of the runtime's event, or "" for any other input.
pub fn kind_of(input: &Input) -> &str {
    if let Input::Event(event) = input { &event.kind } else { "" }
}
