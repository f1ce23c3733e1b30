//! A turn's line to the runtime: what arrives on it, and how it is left quiet.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::registry::Interrupts;
use crate::component::Input;
use crate::component::wit::turn::{Compaction, Event, Happening};
use crate::runtime::{Attachment, Echoes, Listener, RuntimeError, Signal, Trace};
use crate::secrets::Redactor;

const SIGNALS_PER_STEP: usize = 512;
/// How long the runtime has to come to rest. After that the thread is reloaded before its next use.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(750);
/// How long an interrupted attempt still waits to hear whether its prompt was taken.
const ACK_GRACE: Duration = Duration::from_secs(2);

/// A runtime hook that waits for its answer.
pub struct Hook {
    pub request: Value,
    pub name: String,
    pub input: Value,
}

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
        let patience = async {
            interrupts.arrive().await;
            sleep(ACK_GRACE).await;
        };
        let sent = tokio::select! {
            sent = self.during(call) => sent,
            () = patience => Ok(()),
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
    pub async fn await_prompt(&mut self) {
        let _ = timeout(ACK_GRACE, async {
            while self.user_messages.is_empty() && !self.at_rest && self.receive().await {}
        })
        .await;
    }

    pub fn push(&mut self, what: Happening) {
        self.events.push(what.into());
    }

    pub fn note_progress(&mut self) {
        self.last_heard.1 = Instant::now();
    }

    /// Stops whatever the runtime is still doing, so that nothing runs after the host has its result.
    pub async fn settle(mut self, attachment: &mut Attachment) {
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
        if timeout(SETTLE_TIMEOUT, stop).await != Ok(Some(())) {
            attachment.doubt();
        }
        if self.compacted
            && let Err(error) = self.during(attachment.save()).await
        {
            tracing::warn!("a compaction could not be saved: {error}");
        }
        self.earlier_turns.add_turn(self.this_turn);
        *attachment.echoes() = self.earlier_turns;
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
            Signal::Event { id, kind, what, data } => {
                if let Some(data) = data
                    && id.as_deref().map(Trace::of_named).is_none_or(|trace| self.is_first(trace))
                {
                    self.events.push(Input::Named(kind.clone(), self.redactor.redact(&data)));
                }
                self.last_heard.0 = kind;
                let Some(mut what) = what else { return };
                let trace = id.as_ref().map(|id| Trace::of(id, &what));
                if trace.is_some_and(|trace| self.earlier_turns.contains(trace)) {
                    return;
                }
                let is_new = trace.is_none_or(|trace| self.this_turn.insert(trace));
                match &mut what {
                    Happening::Idle(_) if is_new => self.at_rest = true,
                    Happening::UserMessage if is_new => {
                        self.user_messages.extend(id.clone());
                        self.at_rest = false;
                    }
                    Happening::ToolRequested(request) if is_new => {
                        self.tool_requests.insert(request.request_id.clone());
                    }
                    Happening::Error(complaint) | Happening::CallFailed(complaint) => {
                        complaint.message = self.redactor.redact(&complaint.message)
                    }
                    Happening::CompactionEnded(Compaction { error: Some(error), .. }) => {
                        *error = self.redactor.redact(error)
                    }
                    Happening::CompactionEnded(_) => self.compacted = true,
                    _ => {}
                }
                self.events.push(Input::Event(Event { id, what }));
            }
        }
    }
}
