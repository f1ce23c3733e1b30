//! A turn's line to the runtime: what arrives on it, and how it is left quiet.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::hooks::Hook;
use super::registry::Interrupts;
use super::tail::Tail;
use crate::component::Input;
use crate::runtime::{Attachment, Echoes, Listener, RuntimeError, Signal, Trace};
use crate::secrets::Redactor;
use crate::wit::turn::{Compaction, Event, Happening};

const SIGNALS_PER_STEP: usize = 512;
/// How long the runtime has to come to rest. After that the thread is reloaded before its next use.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(750);
/// How long an interrupted attempt still waits to hear whether its prompt was taken.
const ACK_GRACE: Duration = Duration::from_secs(2);

pub struct Line {
    listener: Listener,
    redactor: Redactor,
    /// For the guest's next step.
    pub events: Vec<Input>,
    pub hooks: Vec<Hook>,
    /// The runtime's request behind each open question.
    pub questions: HashMap<u32, Value>,
    questions_asked: u32,
    /// The tool requests that the runtime has made and that have not been run.
    pub tool_requests: HashSet<String>,
    /// The last event's type, and when it or other progress came.
    pub last_heard: (String, Instant),
    /// Whether the runtime has been idle since we last gave it work.
    at_rest: bool,
    /// The event ids of the prompt and of any steering, as the runtime puts them in the thread.
    pub user_messages: Vec<String>,
    pub tail: Tail,
    /// When the model's work ended, and whether by an abort, if the runtime has not gone idle since.
    pub work_ended: Option<(Instant, bool)>,
    compacting: bool,
    compacted: bool,
    earlier_turns: Echoes,
    this_turn: HashSet<Trace>,
}

impl Line {
    pub fn open(attachment: &mut Attachment, redactor: Redactor) -> Self {
        Self {
            listener: attachment.runtime.listen(attachment.id),
            redactor,
            events: Vec::new(),
            hooks: Vec::new(),
            questions: HashMap::new(),
            questions_asked: 0,
            tool_requests: HashSet::new(),
            last_heard: ("none".to_owned(), Instant::now()),
            at_rest: false,
            user_messages: Vec::new(),
            tail: Tail::default(),
            work_ended: None,
            compacting: false,
            compacted: false,
            earlier_turns: std::mem::take(attachment.echoes()),
            this_turn: HashSet::new(),
        }
    }

    /// Takes in what has arrived. False once the runtime's output has ended.
    pub async fn receive(&mut self) -> bool {
        let mut signals = Vec::new();
        let open = self.listener.signals.recv_many(&mut signals, SIGNALS_PER_STEP).await > 0;
        signals.into_iter().for_each(|signal| self.note(signal));
        open
    }

    /// Waits for a call's answer, which shares a pipe with the events and would be stuck behind a full queue.
    pub async fn during<T>(&mut self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        loop {
            tokio::select! {
                biased;
                answer = &mut call => return answer,
                open = self.receive() => if !open { return call.await },
            }
        }
    }

    /// Waits for the runtime to acknowledge a user's message. Unheard of, it counts as taken.
    pub async fn send(
        &mut self,
        call: impl Future<Output = Result<(), RuntimeError>>,
        interrupts: &Interrupts,
    ) -> Result<(), RuntimeError> {
        let was_at_rest = std::mem::take(&mut self.at_rest);
        let sent = tokio::select! {
            sent = self.during(call) => sent,
            _ = interrupts.overdue(ACK_GRACE) => Ok(()),
        };
        self.at_rest |= was_at_rest && sent.is_err();
        self.note_progress();
        sent
    }

    pub fn shows_a_prompt(&mut self) -> bool {
        while let Ok(signal) = self.listener.signals.try_recv() {
            self.note(signal);
        }
        !self.user_messages.is_empty()
    }

    /// A prompt that was acknowledged is about to enter the thread. An early abort must know of that, or the binding would not.
    pub async fn await_prompt(&mut self, interrupts: &Interrupts) {
        let shown = async { while self.user_messages.is_empty() && !self.at_rest && self.receive().await {} };
        tokio::select! {
            biased;
            _ = timeout(ACK_GRACE, shown) => {}
            _ = interrupts.overdue(ACK_GRACE) => {}
        }
    }

    /// Stands in for the idle event, which a runtime that could not write the thread never sends.
    pub fn assume_idle(&mut self) {
        if let Some((_, aborted)) = self.work_ended.take() {
            self.at_rest = true;
            self.push(Happening::Idle(aborted));
        }
    }

    pub fn push(&mut self, what: Happening) {
        self.events.push(what.into());
    }

    pub fn note_progress(&mut self) {
        self.last_heard.1 = Instant::now();
    }

    /// Stops whatever the runtime is still doing, so that nothing runs after the host has its result. Gives the event
    /// that the thread must hold to agree with the transcript, if there is one.
    pub async fn settle(mut self, attachment: &mut Attachment, interrupts: &Interrupts) -> Option<String> {
        let (tail, user_messages, was_busy) = (self.tail.clone(), self.user_messages.len(), !self.at_rest);
        let stop = async {
            if !self.at_rest {
                self.during(attachment.call("session.abort", json!({}))).await.ok()?;
            }
            for (_, request) in self.questions.drain() {
                attachment.runtime.peer.respond(request, Ok(json!({ "answer": "", "wasFreeform": true }))).await;
            }
            loop {
                for hook in self.hooks.drain(..) {
                    attachment.runtime.peer.respond(hook.request, Ok(json!({}))).await;
                }
                if self.at_rest {
                    return Some(());
                }
                self.receive().await.then_some(())?;
            }
        };
        let came_to_rest = timeout(SETTLE_TIMEOUT, stop).await == Ok(Some(()));
        // An abort can take steering or a new reply out of the runtime's memory, though it stays in the thread's file.
        let may_have_forgotten = was_busy && (user_messages > 1 || tail.reply_is_new());
        if !came_to_rest || may_have_forgotten || self.compacting || self.user_messages.len() > user_messages {
            attachment.doubt();
        }
        if self.compacted {
            match interrupts.wind_down(self.during(attachment.save())).await {
                // Until it loads the thread again, the runtime will not compact in the same round of a later turn, so
                // a chat without tool calls would lose its early messages instead.
                Some(Ok(())) => attachment.expire(),
                Some(Err(error)) => tracing::warn!("a compaction could not be saved: {error}"),
                None => {}
            }
        }
        self.earlier_turns.add_turn(self.this_turn);
        *attachment.echoes() = self.earlier_turns;
        tail.agreed_end(&self.tail)
    }

    fn is_first(&mut self, trace: Trace) -> bool {
        !self.earlier_turns.contains(trace) && self.this_turn.insert(trace)
    }

    fn note(&mut self, signal: Signal) {
        self.note_progress();
        match signal {
            Signal::Hook { request, name, input } => self.hooks.push(Hook { request, name, input }),
            Signal::Question { request, question } => {
                self.questions_asked += 1;
                self.questions.insert(self.questions_asked, request);
                self.push(Happening::QuestionAsked((self.questions_asked, question)));
            }
            Signal::ProviderSaid(_) => {}
            Signal::WorkEnded { id, aborted } => {
                if id.as_deref().map(Trace::of_named).is_none_or(|trace| self.is_first(trace)) {
                    self.work_ended = Some((Instant::now(), aborted));
                }
            }
            Signal::Event { id, kind, what, data } => {
                if let Some(data) = data
                    && id.as_deref().map(Trace::of_named).is_none_or(|trace| self.is_first(trace))
                {
                    self.events.push(Input::Named(kind.clone(), self.redactor.redact(&data)));
                }
                self.last_heard.0 = kind;
                if let Some(what) = what {
                    self.note_event(Event { id, what });
                }
            }
        }
    }

    fn note_event(&mut self, Event { id, mut what }: Event) {
        // The deltas of one message share a trace, so the guest tells those apart.
        let is_delta = matches!(what, Happening::Text(_) | Happening::Reasoning(_));
        if let Some(trace) = id.as_ref().map(|id| Trace::of(id, &what))
            && (self.earlier_turns.contains(trace) || !self.this_turn.insert(trace) && !is_delta)
        {
            return;
        }
        self.tail.note(id.as_ref(), &what);
        match &mut what {
            Happening::Idle(_) => (self.at_rest, self.work_ended) = (true, None),
            Happening::UserMessage => {
                self.user_messages.extend(id.clone());
                (self.at_rest, self.work_ended) = (false, None);
            }
            Happening::CallStarted => self.work_ended = None,
            Happening::ToolRequested(request) => _ = self.tool_requests.insert(request.request_id.clone()),
            Happening::Error(complaint) | Happening::CallFailed(complaint) => {
                complaint.message = self.redactor.redact(&complaint.message)
            }
            Happening::CompactionStarted => self.compacting = true,
            Happening::CompactionEnded(Compaction { error, .. }) => {
                self.compacting = false;
                self.compacted |= error.is_none();
                *error = error.as_ref().map(|error| self.redactor.redact(error));
            }
            _ => {}
        }
        self.events.push(Input::Event(Event { id, what }));
    }
}
