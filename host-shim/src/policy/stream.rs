//! Rewrites what the model says, a line at a time, before the engine's turn sees it. The stream, the transcript and the
//! result therefore all have the rewritten text.

use std::collections::HashSet;

use super::{Chain, Place};
use crate::failure::Result;
use crate::wit::turn::{Delta, Event, Happening, Reply};

#[derive(Default)]
pub struct ReplyFilter {
    answer: Lines,
    reasoning: Lines,
    /// The runtime can repeat a complete message.
    completed: HashSet<String>,
    last_call_completed: bool,
    has_failed: bool,
}

impl ReplyFilter {
    /// If a policy fails, an interruption takes the place of the remaining events.
    pub fn apply(&mut self, policies: &mut Chain, events: Vec<Event>) -> Vec<Event> {
        // Policies that only monitor are shown the lines, and nothing is held back for them.
        let untouched = (!policies.changes_text()).then(|| events.clone());
        let rewritten = self.apply_with(&mut |place, line| policies.rewrite(place, line).map(String::from), events);
        untouched.unwrap_or(rewritten)
    }

    pub(super) fn apply_with(&mut self, rewrite: &mut Rewrite, events: Vec<Event>) -> Vec<Event> {
        let mut passed = Vec::with_capacity(events.len());
        for event in events {
            if !self.has_failed
                && let Err(failure) = self.pass(rewrite, event, &mut passed)
            {
                self.has_failed = true;
                passed.push(Event { id: None, what: Happening::Interrupted(failure.into()) });
            }
        }
        passed
    }

    fn pass(&mut self, rewrite: &mut Rewrite, Event { id, mut what }: Event, passed: &mut Vec<Event>) -> Result<()> {
        match &mut what {
            // An empty delta is the reader's sign that the text so far was reasoning.
            Happening::Text(delta) if delta.text.is_empty() => self.answer = Lines::default(),
            Happening::Text(delta) => {
                delta.text = self.answer.push(delta, |line| rewrite(Place::Reply, line))?;
                if delta.text.is_empty() {
                    return Ok(());
                }
            }
            Happening::Reasoning(delta) => {
                // Reasoning may go on under another id after a piece of the answer, even within a line.
                self.reasoning.message_id.clone_from(&delta.message_id);
                delta.text = self.reasoning.push(delta, |line| rewrite(Place::Reasoning, line))?;
                if delta.text.is_empty() {
                    return Ok(());
                }
            }
            Happening::Reply(reply) if !self.completed.insert(reply.message_id.clone()) => return Ok(()),
            Happening::Reply(Reply { text, reasoning, .. }) => {
                passed.extend(self.reasoning.end(Happening::Reasoning, |line| rewrite(Place::Reasoning, line))?);
                let (answer, thoughts) = (std::mem::take(&mut self.answer), std::mem::take(&mut self.reasoning));
                if let Some(reasoning) = reasoning {
                    // Reasoning in tags comes whole, with that of the calls before.
                    let is_whole = !thoughts.carried.is_empty() && reasoning.contains(&thoughts.carried);
                    let thoughts = if is_whole { Lines::default() } else { thoughts };
                    *reasoning = thoughts.complete(reasoning, |line| rewrite(Place::Reasoning, line))?;
                }
                *text = answer.complete(text, |line| rewrite(Place::Reply, line))?;
                self.last_call_completed = false;
            }
            Happening::CallCompleted => self.last_call_completed = true,
            Happening::CallStarted if std::mem::take(&mut self.last_call_completed) => {
                self.answer.continue_in_next_call();
                self.reasoning.continue_in_next_call();
            }
            Happening::CallStarted => self.reasoning.restart(),
            // No more text will come, so the lines that were held back are as whole as they will be.
            Happening::Interrupted(_) | Happening::Error(_) | Happening::Idle(_) => {
                passed.extend(self.reasoning.end(Happening::Reasoning, |line| rewrite(Place::Reasoning, line))?);
                passed.extend(self.answer.end(Happening::Text, |line| rewrite(Place::Reply, line))?);
            }
            Happening::QuestionAsked((_, question)) => {
                for text in question.choices.iter_mut().chain([&mut question.text]) {
                    *text = rewrite(Place::Reply, text)?;
                }
            }
            _ => {}
        }
        passed.push(Event { id, what });
        Ok(())
    }
}

pub(super) type Rewrite<'a> = dyn FnMut(Place, &str) -> Result<String> + 'a;

/// One streamed text. Its last line is held back until it ends, since a delta may stop in the middle of an address.
#[derive(Default)]
struct Lines {
    message_id: String,
    /// The unfinished line of a model call that hit the output limit, which the present call continues.
    carried: String,
    original: String,
    /// How many bytes of `original` have become `rewritten`.
    released: usize,
    rewritten: String,
}

impl Lines {
    /// Gives the lines that this delta completes.
    fn push(&mut self, delta: &Delta, rewrite: impl FnMut(&str) -> Result<String>) -> Result<String> {
        // Another id within one model call means that the runtime is retrying a broken stream.
        if delta.message_id != self.message_id {
            self.restart();
            self.message_id.clone_from(&delta.message_id);
        }
        let end = delta.text.rfind('\n').map_or(self.released, |at| self.original.len() + at + 1);
        self.original.push_str(&delta.text);
        self.release(end, rewrite)
    }

    fn release(&mut self, end: usize, rewrite: impl FnMut(&str) -> Result<String>) -> Result<String> {
        let lines = self.original[self.released..end].split_inclusive('\n').map(rewrite).collect::<Result<String>>()?;
        self.released = end;
        self.rewritten.push_str(&lines);
        Ok(lines)
    }

    /// Gives the unfinished line as a delta of this kind, if there is one.
    fn end(
        &mut self,
        kind: fn(Delta) -> Happening,
        rewrite: impl FnMut(&str) -> Result<String>,
    ) -> Result<Option<Event>> {
        let text = self.release(self.original.len(), rewrite)?;
        let delta = Delta { message_id: self.message_id.clone(), text };
        Ok((!delta.text.is_empty()).then(|| Event { id: None, what: kind(delta) }))
    }

    fn continue_in_next_call(&mut self) {
        self.carried = self.original.split_off(self.released);
        self.restart();
    }

    /// Forgets the present model call.
    fn restart(&mut self) {
        (self.original, self.released, self.rewritten) = (self.carried.clone(), 0, String::new());
    }

    /// Rewrites the complete text of the last model call. Lines that were streamed are not asked about again.
    fn complete(mut self, text: &str, rewrite: impl FnMut(&str) -> Result<String>) -> Result<String> {
        let whole = self.carried.clone() + text;
        if !whole.starts_with(&self.original[..self.released]) {
            (self.released, self.rewritten) = (0, String::new());
        }
        self.original = whole;
        self.release(self.original.len(), rewrite)?;
        Ok(self.rewritten)
    }
}
