//! Keeps a chat's binding in step with its running turn, so that the next turn can recover from a crash at any point.

use serde_json::json;

use super::tail::Tail;
use super::transcript_queue::TranscriptQueue;
use crate::bindings::wit::chat::Action;
use crate::chat::open::Opened;
use crate::chat::thread::{Binding, Memory, Refusals, Rollback, Thread};

pub struct Checkpoints<'a> {
    thread: &'a Thread<'a>,
    opened: &'a Opened,
    pub memory: Memory,
    pub tail: Tail,
    saved: Option<Binding>,
}

/// How a turn has left its thread, once the runtime has stopped.
pub struct End<'a> {
    /// The tail with the events that came too late for the turn.
    pub later: &'a Tail,
    /// Whether the turn stays in the thread.
    pub is_kept: bool,
    /// Whether the thread gains nothing from the turn. It is then cut before the thread's next use, and counts as seen.
    pub is_disposable: bool,
    pub refusals: Refusals,
}

impl<'a> Checkpoints<'a> {
    pub fn new(thread: &'a Thread<'a>, opened: &'a Opened) -> Self {
        let before = opened.before.memory.clone();
        let memory = Memory { compaction_pause: before.compaction_pause.saturating_sub(1), ..before };
        Self { thread, opened, memory, tail: Tail::default(), saved: None }
    }

    /// A turn that is not kept is removed from the thread before the thread's next use, so that a retry does not show
    /// the model the prompt twice.
    pub fn save(&mut self, transcript: &TranscriptQueue, is_kept: bool) {
        if !self.thread.is_ephemeral() {
            self.write(self.binding(transcript, is_kept));
        }
    }

    pub fn save_end(&mut self, transcript: &TranscriptQueue, End { later, is_kept, is_disposable, refusals }: End) {
        if self.thread.is_ephemeral() {
            if refusals != self.thread.refusals {
                self.thread.shim.act(Action::Save(json!(refusals).to_string()));
            }
            return;
        }
        let mut binding = self.binding(transcript, is_kept);
        if is_kept && let Some(prompt) = self.tail.user_messages.first() {
            binding.last_event = self.tail.matching_end(later);
            binding.unsettled = binding.last_event.is_none();
            // The user could not be told of a shortening that came after the turn.
            binding.partial_summary |= later.shortenings > self.tail.shortenings;
            if is_disposable && !later.may_be_shortened && !binding.unsettled {
                let Binding { memory, tokens, .. } = binding;
                binding = Binding { memory, tokens, cut_from: Some(prompt.clone()), ..self.opened.before.clone() };
            }
        }
        binding.standing_context.take_if(|_| later.may_be_shortened);
        self.write(Binding { refusals, ..binding });
    }

    fn binding(&self, transcript: &TranscriptQueue, is_kept: bool) -> Binding {
        let (before, prompt) = (&self.opened.before, self.tail.user_messages.first().cloned());
        let mut binding = Binding { memory: self.memory.clone(), cut_from: None, ..before.clone() };
        if is_kept {
            (binding.memory.position, binding.memory.unanswered) = (transcript.position.clone(), None);
            binding.tokens = self.tail.tokens.or(before.tokens);
        } else {
            (binding.cut_from, binding.memory.unanswered) = (prompt.clone(), transcript.prompt_key.clone());
        }
        if is_kept && let Some(cut_from) = prompt {
            let Binding { memory, last_kept, last_event, .. } = before.clone();
            binding.rollback = Some(Rollback { cut_from, position: memory.position, last_kept, last_event });
            binding.standing_context = self.opened.standing_context.clone().or(binding.standing_context);
            (binding.last_kept, binding.last_event) = (self.tail.user_messages.clone(), self.tail.answer());
            binding.unsettled = binding.last_event.is_none();
        }
        // A thread that was shortened may have lost its standing context.
        binding.standing_context.take_if(|_| self.tail.may_be_shortened);
        binding
    }

    fn write(&mut self, binding: Binding) {
        if self.saved.as_ref() != Some(&binding) {
            self.thread.shim.act(Action::Save(self.saved.insert(binding).to_json()));
        }
    }
}
