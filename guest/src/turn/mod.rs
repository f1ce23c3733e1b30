//! One turn as a state machine: events in, actions out.

mod calls;
mod compaction;
mod cutoff;
mod named_events;
mod replies;
mod scheduler;
mod stream;
#[cfg(test)]
mod tests;
mod transcript_queue;
mod usage;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use self::cutoff::Cutoff;
use self::scheduler::ToolScheduler;
use self::stream::Stream;
use self::transcript_queue::TranscriptQueue;
pub(crate) use self::transcript_queue::result_message;
use self::usage::TurnUsage;
pub use crate::bindings::wit::turn::{
    Action, Call, CallUsage, Checkpoint, Compaction, Delta, Ending, Event, Happening, Interruption, Mirror, Outcome,
    Reply, Setup, Tokens, ToolRequest, ToolResult,
};
use crate::errors::{self, Complaint};
use crate::questions::{self, Question};
use crate::threads::Memory;
use crate::types::{ErrorCode, Failure, Model, Notice};
use crate::{causes, permissions};

/// How long the turn waits for the runtime to start on steering that was sent just as the runtime went idle.
const STEERING_GRACE_MS: u32 = 5_000;

/// Identifies something that was already handled. The runtime can repeat an event, under the same event id or a new
/// one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    Event(String),
    Request(String),
    Reply(String),
}

enum Alarm {
    Compaction,
    Steering,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The prompt has been sent, and no event shows yet that the runtime has it.
    Sent,
    Running,
    /// The model is done, but a compaction or steering is outstanding.
    Idle,
    Finished,
}

pub struct Turn {
    setup: Setup,
    phase: Phase,
    now: u64,
    actions: Vec<Action>,
    seen: BTreeSet<Seen>,
    calls_this_round: BTreeSet<String>,
    stream: Stream,
    scheduler: ToolScheduler,
    transcript: TranscriptQueue,
    usage: TurnUsage,
    memory: Memory,
    saved: Option<Checkpoint>,
    /// The id of the event that added the prompt to the thread.
    prompt_event: Option<String>,
    /// The prompt's key in the transcript.
    prompt_key: Option<String>,
    /// Whether the turn has called a tool, replied or accepted steering, and so is no longer safe to replay.
    has_effects: bool,
    answers: Vec<String>,
    questions: BTreeMap<u32, Question>,
    steering: VecDeque<String>,
    alarms: BTreeMap<u32, Alarm>,
    alarms_set: u32,
    compacting: bool,
    /// Whether the window was so full at the last compaction that its summary may omit messages.
    summary_is_partial: bool,
    /// Why the last model call was cut off, if it was.
    cutoff: Option<Cutoff>,
    had_cut_off_call: bool,
    /// Why the last model call failed, if it did.
    call_failure: Option<Failure>,
    /// Whether the credential was refused since the last reply.
    was_unauthorized: bool,
    window_is_too_small: bool,
    truncation_notified: bool,
}

impl Turn {
    pub fn new(setup: Setup) -> Self {
        let compaction_pause = setup.before.compaction_pause.saturating_sub(1);
        Self {
            phase: Phase::Sent,
            now: 0,
            actions: Vec::new(),
            seen: BTreeSet::new(),
            calls_this_round: BTreeSet::new(),
            stream: Stream::default(),
            scheduler: ToolScheduler::default(),
            transcript: TranscriptQueue::new(&setup),
            usage: TurnUsage::new(),
            memory: Memory { compaction_pause, ..setup.before.clone() },
            saved: None,
            prompt_event: None,
            prompt_key: None,
            has_effects: false,
            answers: Vec::new(),
            questions: BTreeMap::new(),
            steering: VecDeque::new(),
            alarms: BTreeMap::new(),
            alarms_set: 0,
            compacting: false,
            summary_is_partial: false,
            cutoff: None,
            had_cut_off_call: false,
            call_failure: None,
            was_unauthorized: false,
            window_is_too_small: false,
            truncation_notified: false,
            setup,
        }
    }

    pub fn model(&self) -> &Model {
        &self.setup.model
    }

    /// `now` is in milliseconds since the Unix epoch.
    pub fn step(&mut self, events: Vec<Event>, now: u64) -> Vec<Action> {
        self.now = now;
        for Event { id, what } in events {
            if self.phase != Phase::Finished && id.as_ref().is_none_or(|id| self.seen.insert(Seen::Event(id.clone()))) {
                self.handle(id, what);
                self.write_complete_groups();
            }
        }
        std::mem::take(&mut self.actions)
    }

    fn handle(&mut self, id: Option<String>, what: Happening) {
        use Happening as H;
        if matches!(what, H::UserMessage | H::CallStarted | H::Text(_) | H::Reply(_) | H::ToolRequested(_)) {
            self.mark_running();
        }
        match what {
            H::UserMessage => self.on_user_message(id),
            H::CallStarted => {
                (self.cutoff, self.call_failure) = (None, None);
                self.calls_this_round.clear();
                self.stream.call_started();
                self.transcript.clear_old_results();
            }
            H::CallCompleted => self.stream.call_completed(),
            H::CallFailed(_) if self.phase != Phase::Running => {}
            H::CallFailed(complaint) => self.on_call_failed(&complaint),
            H::Text(delta) if self.seen.contains(&Seen::Reply(delta.message_id.clone())) => {}
            H::Text(delta) => self.stream.push(delta, &mut self.actions),
            H::Reasoning(delta) => self.actions.push(Action::ShowReasoning(delta)),
            H::Reply(reply) => self.on_reply(reply),
            H::Usage(usage) => self.on_usage(usage),
            H::ToolRequested(request) => self.on_tool_requested(request),
            H::ToolReturned(result) => self.on_tool_returned(result),
            H::ToolSettled(result) => self.transcript.add_runtime_result(result),
            H::PermissionRequested((request_id, kind)) => {
                if self.seen.insert(Seen::Request(request_id.clone())) {
                    self.actions
                        .push(Action::AnswerPermission((request_id, permissions::allows(&self.setup.policy, &kind))));
                }
            }
            H::QuestionAsked((number, question)) => {
                self.questions.insert(number, question.clone());
                self.actions.push(Action::Ask((number, question)));
            }
            H::QuestionAnswered((number, reply)) => self.on_question_answered(number, reply.as_deref()),
            H::Steered(content) => self.steering.push_back(content),
            H::CompactionStarted => self.on_compaction_started(),
            H::CompactionEnded(compaction) => self.on_compaction_ended(compaction),
            H::Error(complaint) => self.on_error(&complaint),
            H::Idle(aborted) => self.on_idle(aborted),
            H::Alarm(number) => self.on_alarm(number),
            H::Interrupted(interruption) => self.on_interrupted(interruption),
        }
    }

    /// Records that the runtime is working. That proves that it has the prompt.
    fn mark_running(&mut self) {
        if self.phase == Phase::Sent && self.setup.mirror == Mirror::All {
            let entry = self.transcript.prompt(&self.setup, self.now);
            self.prompt_key = Some(entry.key.clone());
            self.actions.push(Action::Mirror(vec![entry]));
        }
        if self.phase == Phase::Sent {
            self.phase = Phase::Running;
        }
    }

    fn on_user_message(&mut self, id: Option<String>) {
        if self.prompt_event.is_none() {
            self.prompt_event = id;
            self.save_checkpoint(self.has_effects);
        } else if let Some(content) = self.steering.pop_front() {
            self.transcript.add_steering(&content, self.now);
            self.commit();
            self.alarms.retain(|_, alarm| !matches!(alarm, Alarm::Steering));
            self.phase = Phase::Running;
        }
    }

    /// Ends the turn where the runtime's own retry would be useless or harmful: it meets an overflow, which it takes
    /// every 413 for, by silently dropping history.
    fn on_call_failed(&mut self, complaint: &Complaint) {
        let failure = errors::classify(complaint, &self.setup.credential);
        let is_final = match failure.code {
            ErrorCode::ContextOverflow => true,
            // On a subscription the first 401 may only mean that the runtime must renew its session token.
            ErrorCode::AuthRejected => self.setup.byok || std::mem::replace(&mut self.was_unauthorized, true),
            _ => causes::name(&failure).is_some() || failure.status == Some(413),
        };
        if is_final {
            self.finish(Ending::Failed(failure));
        } else {
            self.call_failure = Some(failure);
        }
    }

    fn on_error(&mut self, complaint: &Complaint) {
        // For some HTTP statuses the runtime replaces the provider's message, so the failed call's error is preferred.
        let of_call =
            self.call_failure.take().filter(|failure| failure.status.is_some() && failure.status == complaint.status);
        let failure = self.window_failure().or(of_call);
        self.finish(Ending::Failed(failure.unwrap_or_else(|| errors::classify(complaint, &self.setup.credential))));
    }

    fn on_question_answered(&mut self, number: u32, reply: Option<&str>) {
        if let Some(question) = self.questions.remove(&number) {
            let answer = reply.and_then(|reply| questions::interpret(&question, reply));
            self.actions.push(Action::AnswerQuestion((number, answer.unwrap_or_else(|| questions::unanswered(reply)))));
        }
    }

    fn on_idle(&mut self, aborted: bool) {
        match self.phase {
            // An idle event at this point does not belong to this turn.
            Phase::Sent | Phase::Finished => {}
            _ if aborted => self
                .finish(Ending::Failed(Failure::new(ErrorCode::RuntimeError, "the Copilot runtime aborted the turn"))),
            Phase::Running | Phase::Idle => {
                self.phase = Phase::Idle;
                if !self.steering.is_empty() {
                    self.set_alarm(Alarm::Steering, STEERING_GRACE_MS);
                }
                self.finish_if_done();
            }
        }
    }

    fn on_alarm(&mut self, number: u32) {
        match self.alarms.remove(&number) {
            Some(Alarm::Compaction) => self.fail_compaction("it did not end within compactionTimeoutMs"),
            Some(Alarm::Steering) => self.finish(Ending::Answered),
            None => {}
        }
    }

    fn on_interrupted(&mut self, interruption: Interruption) {
        if let Interruption::Failure(Failure { code: ErrorCode::Stalled, .. }) = interruption {
            self.fail_compaction("the runtime fell silent");
        }
        self.finish(match interruption {
            Interruption::Abort => Ending::Aborted,
            // The answer is complete, so a failure while waiting for a compaction or steering does not fail the turn.
            Interruption::Failure(_) if self.phase == Phase::Idle => Ending::Answered,
            Interruption::Failure(failure) => Ending::Failed(failure),
        });
    }

    fn finish_if_done(&mut self) {
        if self.phase == Phase::Idle && !self.compacting && self.steering.is_empty() {
            self.finish(Ending::Answered);
        }
    }

    fn finish(&mut self, ending: Ending) {
        let started = std::mem::replace(&mut self.phase, Phase::Finished) != Phase::Sent;
        self.cancel_compaction();
        self.write_complete_groups();
        if !self.steering.is_empty() {
            let message = "the turn ended before the model saw a message sent during it";
            self.notify(Notice::for_user("steering-dropped", message));
        }
        let has_effects = self.has_effects;
        if ending == Ending::Answered && !has_effects {
            self.notify(Notice::for_operator("empty-reply", "the model ended its turn without a word"));
        }
        if started {
            self.save_checkpoint(has_effects || !matches!(ending, Ending::Failed(_)));
        }
        let overflowed = matches!(ending, Ending::Failed(Failure { code: ErrorCode::ContextOverflow, .. }));
        let mut parts = std::mem::take(&mut self.answers);
        parts.extend(Some(self.stream.partial().to_owned()).filter(|partial| !partial.is_empty()));
        let TurnUsage { tokens, context_tokens, premium_requests, .. } = self.usage;
        let (text, model) = (parts.join("\n\n"), self.usage.model.take());
        self.actions.push(Action::Finish(Outcome {
            ending,
            has_effects,
            compact_and_retry: overflowed && !has_effects,
            text,
            model,
            tokens,
            context_tokens,
            premium_requests,
        }));
    }

    /// Records that the turn has effects, so that it stays in the thread even after a crash.
    fn commit(&mut self) {
        self.has_effects = true;
        self.write_complete_groups();
        self.save_checkpoint(true);
    }

    /// Updates the binding. An uncommitted turn is removed from the thread before the thread's next use, so that a
    /// retry does not show the model the prompt twice.
    fn save_checkpoint(&mut self, committed: bool) {
        let (mark, cut_from, unanswered) = if committed {
            (self.transcript.mark.clone(), None, None)
        } else {
            (self.setup.before.mark.clone(), self.prompt_event.clone(), self.prompt_key.clone())
        };
        let checkpoint = Checkpoint { memory: Memory { mark, unanswered, ..self.memory }, cut_from };
        if self.saved.replace(checkpoint.clone()).as_ref() != Some(&checkpoint) {
            self.actions.push(Action::Save(checkpoint));
        }
    }

    fn write_complete_groups(&mut self) {
        while let Some(group) = self.transcript.next_group(self.phase == Phase::Finished, self.now) {
            self.actions.push(Action::Mirror(group));
        }
    }

    fn set_alarm(&mut self, alarm: Alarm, after_ms: u32) {
        self.alarms_set += 1;
        self.alarms.insert(self.alarms_set, alarm);
        self.actions.push(Action::SetAlarm((self.alarms_set, after_ms)));
    }

    fn notify(&mut self, notice: Notice) {
        self.actions.push(Action::Notify(notice));
    }
}
