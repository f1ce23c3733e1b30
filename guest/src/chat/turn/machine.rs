//! A running turn: what each event changes, and which ends it.

use std::collections::BTreeMap;

use super::calls::Calls;
use super::checkpoints::Checkpoints;
use super::compaction::Compactions;
use super::failures::Failures;
use super::questions;
use super::replies::Replies;
use super::transcript_queue::{StoredResult, TranscriptQueue};
use crate::bindings::wit::chat::{Action, Ending, Interruption, Notice, Output, Prompt, Question};
use crate::chat::events::Event;
use crate::chat::open::Opened;
use crate::chat::recap::summary_is_partial;
use crate::chat::thread::Thread;
use crate::types::{ErrorCode, Failure};

/// How long the turn waits for the runtime to start on steering that was sent just as the runtime went idle.
const STEERING_GRACE_MS: u64 = 5_000;
const TRUNCATED: &str = "the model's context is full, so it no longer sees the earliest messages of this chat";
/// The kinds of the runtime's own permission requests. Any other is rejected.
const PERMISSION_KINDS: [&str; 7] = ["shell", "write", "read", "url", "mcp", "memory", "hook"];

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The prompt has been sent, and no event shows yet that the runtime has it.
    Sent,
    Running,
    /// The model is done, but a compaction or steering may be outstanding.
    Idle,
}

pub struct Machine<'a> {
    thread: &'a Thread<'a>,
    prompt: &'a Prompt,
    pub phase: Phase,
    /// Whether the turn has called a tool, replied or accepted steering, and so is no longer safe to replay.
    pub has_effects: bool,
    pub replies: Replies<'a>,
    pub calls: Calls<'a>,
    pub transcript: TranscriptQueue<'a>,
    pub checkpoints: Checkpoints<'a>,
    compactions: Compactions<'a>,
    failures: Failures,
    questions: BTreeMap<u32, Question>,
    /// The steering that is not in the thread yet: each message's content, and its text as the runtime has it.
    steering: Vec<(String, String)>,
    steering_deadline: Option<u32>,
}

impl<'a> Machine<'a> {
    pub fn new(thread: &'a Thread<'a>, prompt: &'a Prompt, opened: &'a Opened) -> Self {
        Self {
            thread,
            prompt,
            phase: Phase::Sent,
            has_effects: false,
            replies: Replies::new(thread),
            calls: Calls::new(thread, opened.sent_bytes),
            transcript: TranscriptQueue::new(thread.shim, &thread.setup.session_id, prompt, opened),
            checkpoints: Checkpoints::new(thread, opened),
            compactions: Compactions::new(thread.shim),
            failures: Failures::default(),
            questions: BTreeMap::new(),
            steering: Vec::new(),
            steering_deadline: None,
        }
    }

    /// Gives the ending, if this event ends the turn.
    pub fn handle(&mut self, event: Event) -> Option<Ending> {
        use Event::{CallStarted, Reply, Text, ToolRequested, UserMessage};
        if self.phase == Phase::Sent
            && matches!(event, UserMessage { .. } | CallStarted | Text(_) | Reply(_) | ToolRequested(_))
        {
            self.phase = Phase::Running;
            self.transcript.write_prompt(self.checkpoints.memory.unanswered.as_ref());
        }
        let is_done =
            |this: &Self| this.phase == Phase::Idle && this.compactions.deadline.is_none() && this.steering.is_empty();
        let ending = self.apply(event).or_else(|| is_done(self).then(|| self.answered()));
        if ending.is_some() {
            self.compactions.cancel();
        }
        self.transcript.flush(ending.is_some());
        if ending.is_some() && !self.steering.is_empty() {
            let message = "the turn ended before the model saw a message sent during it";
            self.thread.shim.notify(Notice::for_user("steering-dropped", message));
        }
        if matches!(ending, Some(Ending::Answered(_))) && !self.has_effects {
            self.thread.shim.notify(Notice::for_operator("empty-reply", "the model ended its turn without a word"));
        }
        ending
    }

    fn apply(&mut self, event: Event) -> Option<Ending> {
        let Thread { shim, setup, .. } = self.thread;
        match event {
            Event::Text(delta) => self.replies.stream.push(delta, shim),
            Event::Reasoning(delta) => shim.show(Output::Reasoning(delta)),
            Event::TextWasReasoning => self.replies.stream.drop_carried(),
            Event::UserMessage { text, .. } => self.on_user_message(&text),
            Event::Steered { content, sent } => self.steering.push((content, sent)),
            Event::Window(window) => self.calls.window.record(window),
            Event::CallStarted => {
                (self.replies.cutoff, self.failures.of_call) = (None, None);
                self.calls.ids.clear();
                self.replies.stream.call_started();
                self.transcript.clear_old_results();
                return self.calls.loops.end_round().map(Ending::Failed);
            }
            Event::CallCompleted => self.replies.stream.call_completed(),
            Event::CallFailed { failure, .. } if self.phase == Phase::Running => {
                return self.failures.on_call_failed(failure, setup.admitted.route.is_some()).map(Ending::Failed);
            }
            Event::Usage(usage) => self.replies.record_usage(usage),
            Event::Reply(reply) => {
                self.failures.was_unauthorized = false;
                self.calls.start_round(&reply);
                match self.replies.complete(reply) {
                    Ok(Some((message, calls))) => self.transcript.add_reply(message, calls),
                    unusable => return unusable.err().map(Ending::Failed),
                }
                // Committing now lets the shim write the binding while the runtime is still finishing the turn.
                self.commit();
            }
            Event::ToolRequested(call) => {
                let call_id = call.call_id.clone();
                if let Some(refusal) = self.calls.request(call, self.replies.cutoff) {
                    self.transcript.add_host_result(call_id, refusal);
                }
                self.start_tools();
            }
            Event::ToolReturned(result) => {
                self.transcript.add_host_result(result.call_id.clone(), self.calls.finish(result));
                self.start_tools();
            }
            Event::ToolSettled { call_id, text, failed, .. } => {
                self.transcript.add_runtime_result(call_id, StoredResult::of_text(&text, failed));
            }
            Event::PermissionRequested { request_id, kind } => {
                shim.act(Action::AnswerPermission((request_id, self.grants(&kind))));
            }
            Event::Question(number, question) => {
                self.questions.insert(number, question.clone());
                shim.act(Action::Ask((number, question)));
            }
            Event::QuestionAnswered(number, reply) => {
                let (text, is_freeform) = questions::answer(&self.questions.remove(&number)?, reply.as_deref());
                shim.act(Action::AnswerQuestion((number, text, is_freeform)));
                if reply.is_some() {
                    self.calls.loops.record_call_ran();
                }
            }
            Event::CompactionStarted { tokens, limit } => {
                let is_partial = tokens.zip(limit).is_some_and(|(used, limit)| summary_is_partial(used, limit));
                self.compactions.start(is_partial, setup.compaction_timeout_ms);
            }
            Event::CompactionEnded(compaction) => {
                if compaction.error.is_none() {
                    self.calls.window.record_compaction(compaction.tokens_removed);
                }
                self.compactions.end(compaction, &mut self.checkpoints.memory);
            }
            Event::Truncated { tokens, messages } => match self.calls.window.record_truncation(tokens, messages) {
                None if messages > 0 => self.compactions.notify_truncation(TRUNCATED),
                failure => return failure.map(Ending::Failed),
            },
            Event::Warning { kind, message } => match kind.as_str() {
                "compaction_static_context_blocked" => self.failures.window_is_too_small = true,
                // The runtime sends this for every model that it has no tokenizer for, so it is not worth a notice.
                "unknown_token_count_multiplier" => {}
                _ => shim.notify(Notice::for_operator("runtime-warning", message)),
            },
            Event::Error { failure, .. } => return Some(Ending::Failed(self.failures.explain(failure))),
            Event::Idle { aborted } if self.phase != Phase::Sent => return self.on_idle(aborted),
            Event::Alarm(number) if self.compactions.deadline == Some(number) => {
                self.compactions.fail("it did not end within compactionTimeoutMs", &mut self.checkpoints.memory);
            }
            Event::Alarm(number) if self.steering_deadline == Some(number) => return Some(self.answered()),
            Event::Interrupted(interruption) => return Some(self.on_interrupted(interruption)),
            // These are left over from an earlier turn, or from a wait that is over.
            Event::CallFailed { .. } | Event::Idle { .. } | Event::Alarm(_) => {}
        }
        None
    }

    fn on_user_message(&mut self, text: &str) {
        if self.checkpoints.tail.user_messages.len() <= 1 {
            self.checkpoints.save(&self.transcript, self.has_effects);
        } else if !self.steering.is_empty() {
            // The runtime may defer one message and insert a later one into the running turn.
            let at = self.steering.iter().position(|(_, sent)| sent == text).unwrap_or_default();
            self.transcript.add_steering(&self.steering.remove(at).0);
            self.commit();
            (self.steering_deadline, self.phase) = (None, Phase::Running);
        }
    }

    fn on_idle(&mut self, aborted: bool) -> Option<Ending> {
        self.phase = Phase::Idle;
        if !aborted && !self.steering.is_empty() && self.steering_deadline.is_none() {
            self.steering_deadline = Some(self.thread.shim.set_alarm(STEERING_GRACE_MS));
        }
        aborted.then(|| Ending::Failed(Failure::new(ErrorCode::RuntimeError, "the Copilot runtime aborted the turn")))
    }

    fn on_interrupted(&mut self, interruption: Interruption) -> Ending {
        if let Interruption::Failure(Failure { code: ErrorCode::Stalled, .. }) = interruption {
            self.compactions.fail("the runtime fell silent", &mut self.checkpoints.memory);
        }
        match interruption {
            // The answer is complete, so a failure while waiting for a compaction or steering does not fail the turn.
            Interruption::Failure(_) if self.phase == Phase::Idle => self.answered(),
            interruption => interruption.into(),
        }
    }

    fn answered(&self) -> Ending {
        Ending::Answered(self.replies.stop_reason.to_owned())
    }

    fn grants(&self, kind: &str) -> bool {
        let rule = |name: &str| self.prompt.permissions.iter().find(|(kind, _)| kind == name);
        PERMISSION_KINDS.contains(&kind) && rule(kind).or_else(|| rule("*")).is_some_and(|&(_, allow)| allow)
    }

    fn start_tools(&mut self) {
        while let Some(call) = self.calls.scheduler.start_next() {
            self.commit();
            self.thread.shim.act(Action::CallTool(call));
        }
    }

    /// Records that the turn has effects, so that it stays in the thread even after a crash.
    fn commit(&mut self) {
        self.has_effects = true;
        self.transcript.flush(false);
        self.checkpoints.save(&self.transcript, true);
    }
}
