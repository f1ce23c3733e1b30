//! Puts what the model says to the policies, a line at a time, before the rest of the turn sees it. The stream, the
//! transcript and the result therefore all have the rewritten text.

use crate::bindings::wit::chat::{Delta, Interruption, Place, TextPolicies};
use crate::chat::events::{Event, Reply};
use crate::chat::shim::Shim;
use crate::types::Failure;

pub struct ReplyFilter<'a> {
    shim: &'a Shim,
    policies: &'a TextPolicies,
    answer: Lines<'a>,
    reasoning: Lines<'a>,
    last_call_completed: bool,
}

impl<'a> ReplyFilter<'a> {
    pub fn new(shim: &'a Shim, policies: &'a TextPolicies) -> Self {
        let (answer, reasoning) = (Lines::new(shim, Place::Reply), Lines::new(shim, Place::Reasoning));
        Self { shim, policies, answer, reasoning, last_call_completed: false }
    }

    /// If a policy fails, an interruption takes the place of the remaining events.
    pub async fn apply(&mut self, events: Vec<Event>) -> Vec<Event> {
        let untouched = match self.policies {
            TextPolicies::Absent => return events,
            TextPolicies::Monitored => Some(events.clone()),
            TextPolicies::Enforced(_) => None,
        };
        let mut passed = Vec::new();
        for event in events {
            if let Err(failure) = self.pass(event, &mut passed).await {
                passed.push(Event::Interrupted(Interruption::Failure(failure)));
                break;
            }
        }
        untouched.unwrap_or(passed)
    }

    async fn pass(&mut self, mut event: Event, passed: &mut Vec<Event>) -> Result<(), Failure> {
        match &mut event {
            Event::TextWasReasoning => self.answer.reset(),
            Event::Text(delta) => {
                passed.extend(self.answer.push(delta).await?.map(Event::Text));
                return Ok(());
            }
            Event::Reasoning(delta) => {
                // Reasoning may go on under another id after a piece of the answer, even within a line.
                self.reasoning.message_id.clone_from(&delta.message_id);
                passed.extend(self.reasoning.push(delta).await?.map(Event::Reasoning));
                return Ok(());
            }
            Event::Reply(Reply { text, reasoning, .. }) => {
                passed.extend(self.reasoning.end().await?.map(Event::Reasoning));
                if let Some(reasoning) = reasoning {
                    // Reasoning in tags comes whole, with that of the calls before.
                    if !self.reasoning.carried.is_empty() && reasoning.contains(&self.reasoning.carried) {
                        self.reasoning.reset();
                    }
                    *reasoning = self.reasoning.complete(reasoning).await?;
                }
                *text = self.answer.complete(text).await?;
                self.reasoning.reset();
                self.last_call_completed = false;
            }
            Event::CallCompleted => self.last_call_completed = true,
            Event::CallStarted if std::mem::take(&mut self.last_call_completed) => {
                self.answer.continue_in_next_call();
                self.reasoning.continue_in_next_call();
            }
            Event::CallStarted => self.reasoning.restart(),
            // No more text will come, so the lines that were held back are as whole as they will be.
            Event::Interrupted(_) | Event::Error { .. } | Event::Idle { .. } => {
                passed.extend(self.reasoning.end().await?.map(Event::Reasoning));
                passed.extend(self.answer.end().await?.map(Event::Text));
            }
            Event::Question(_, question) => {
                let texts = question.choices.iter().chain([&question.text]).cloned().collect();
                question.choices = self.shim.rewrite(Place::Reply, texts).await?;
                question.text = question.choices.pop().unwrap_or_default();
            }
            _ => {}
        }
        passed.push(event);
        Ok(())
    }
}

/// One streamed text. Its last line is held back until it ends, since a delta may stop in the middle of an address.
struct Lines<'a> {
    shim: &'a Shim,
    place: Place,
    message_id: String,
    /// The unfinished line of a model call that hit the output limit, which the present call continues.
    carried: String,
    original: String,
    /// How many bytes of `original` have become `rewritten`.
    released: usize,
    rewritten: String,
}

impl<'a> Lines<'a> {
    fn new(shim: &'a Shim, place: Place) -> Self {
        let (message_id, carried, original, rewritten) = Default::default();
        Self { shim, place, message_id, carried, original, released: 0, rewritten }
    }

    fn reset(&mut self) {
        *self = Self::new(self.shim, self.place);
    }

    /// Gives the lines that this delta completes, if any.
    async fn push(&mut self, delta: &Delta) -> Result<Option<Delta>, Failure> {
        // Another id within one model call means that the runtime is retrying a broken stream.
        if delta.message_id != self.message_id {
            self.restart();
            self.message_id.clone_from(&delta.message_id);
        }
        let end = delta.text.rfind('\n').map_or(self.released, |at| self.original.len() + at + 1);
        self.original.push_str(&delta.text);
        self.release(end).await
    }

    /// Gives the unfinished line, if there is one.
    async fn end(&mut self) -> Result<Option<Delta>, Failure> {
        self.release(self.original.len()).await
    }

    async fn release(&mut self, end: usize) -> Result<Option<Delta>, Failure> {
        let lines = self.original[self.released..end].split_inclusive('\n').map(str::to_owned).collect();
        let text = self.shim.rewrite(self.place, lines).await?.concat();
        self.released = end;
        self.rewritten.push_str(&text);
        Ok((!text.is_empty()).then(|| Delta { message_id: self.message_id.clone(), text }))
    }

    fn continue_in_next_call(&mut self) {
        self.carried = self.original.split_off(self.released);
        self.restart();
    }

    /// Forgets the present model call.
    fn restart(&mut self) {
        (self.original, self.released, self.rewritten) = (self.carried.clone(), 0, String::new());
    }

    /// Rewrites the complete text of the last model call, and starts anew. Streamed lines are not asked about again.
    async fn complete(&mut self, text: &str) -> Result<String, Failure> {
        let whole = self.carried.clone() + text;
        if !whole.starts_with(&self.original[..self.released]) {
            (self.released, self.rewritten) = (0, String::new());
        }
        self.original = whole;
        self.end().await?;
        Ok(std::mem::replace(self, Self::new(self.shim, self.place)).rewritten)
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Poll, Waker};

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::bindings::wit::chat::{Action, Answer, Clock, Input, Query};

    /// Applies a policy that brackets each text. Also gives all that the policy returned.
    fn bracketed(events: Vec<Event>) -> (Vec<Event>, String) {
        let (shim, policies, mut asked) = (Shim::default(), TextPolicies::Enforced(String::new()), String::new());
        let mut filter = ReplyFilter::new(&shim, &policies);
        let mut applying = std::pin::pin!(filter.apply(events));
        loop {
            if let Poll::Ready(passed) = applying.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return (passed, asked);
            }
            let [Action::Query(Query::Rewrite((_, texts)))] = &shim.take_actions()[..] else { panic!() };
            let texts: Vec<_> = texts.iter().map(|line| format!("<{line}>")).collect();
            asked.push_str(&texts.concat());
            shim.receive(0, Clock { elapsed_ms: 0, left_ms: None }, vec![Input::Answer(Ok(Answer::Texts(texts)))]);
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_reply_is_rewritten_line_by_line_however_it_is_split(
            pieces in prop::collection::vec("[aé\n]{1,4}", 0..12),
            unstreamed in "[aé\n]{0,4}",
        ) {
            let text = pieces.concat() + &unstreamed;
            let expected: String = text.split_inclusive('\n').map(|line| format!("<{line}>")).collect();
            let deltas = pieces.into_iter().map(|text| Event::Text(Delta { message_id: "m".into(), text }));
            let reply = Event::Reply(Reply { message_id: "m".into(), text, ..Reply::default() });

            let (passed, asked) = bracketed(deltas.chain([reply]).collect());
            let (mut streamed, mut complete) = (String::new(), None);
            for event in passed {
                match event {
                    Event::Text(delta) => streamed.push_str(&delta.text),
                    Event::Reply(reply) => complete = Some(reply.text),
                    other => panic!("{other:?}"),
                }
            }
            prop_assert!(expected.starts_with(&streamed));
            prop_assert_eq!((complete, asked), (Some(expected.clone()), expected));
        }
    }
}
