//! Normalises a model's reply: reasoning inside tags, tool calls written as text, and HTML entities in arguments.

use super::entities;
use crate::bindings::wit::chat::Delta;
use crate::chat::events::{Event, Reply};
use crate::options::Options;
use crate::replies::reasoning::ReasoningSplitter;
use crate::replies::written_calls::{self, WrittenCalls};

#[derive(Default)]
pub struct Normalizer {
    decodes_entities: bool,
    /// The splitter's state after model calls that hit the output limit. The next call continues from it.
    carried: ReasoningSplitter,
    /// The runtime's id for the message that is being streamed, and that message's splitter.
    open: Option<(String, ReasoningSplitter)>,
    last_call_completed: bool,
}

impl Normalizer {
    pub fn new(options: &Options) -> Self {
        Self { decodes_entities: options.compat("toolCallArgumentsEncoding") == "html-entities", ..Self::default() }
    }

    pub fn apply(&mut self, mut event: Event) -> Vec<Event> {
        match &mut event {
            Event::Text(delta) => return self.split(delta),
            Event::Reply(reply) => self.complete(reply),
            Event::ToolRequested(call) if self.decodes_entities => entities::decode(&mut call.arguments),
            Event::CallCompleted => self.last_call_completed = true,
            Event::CallStarted => {
                if std::mem::take(&mut self.last_call_completed)
                    && let Some((_, splitter)) = self.open.take()
                {
                    self.carried = splitter;
                }
            }
            _ => {}
        }
        vec![event]
    }

    fn split(&mut self, Delta { message_id, text }: &Delta) -> Vec<Event> {
        // A new message id within one model call means that the runtime is retrying a broken stream.
        self.open.take_if(|(open_id, _)| open_id != message_id);
        let (_, splitter) = self.open.get_or_insert_with(|| (message_id.clone(), self.carried.clone()));
        let retractions = splitter.retractions();
        let (reasoning, answer) = splitter.push(text);
        let mut events = Vec::new();
        if !reasoning.is_empty() {
            events.push(Event::Reasoning(Delta { message_id: format!("{message_id}:thought"), text: reasoning }));
        }
        if splitter.retractions() > retractions {
            events.push(Event::TextWasReasoning);
        }
        if !answer.is_empty() {
            // A new message id makes the turn retract the text that it has shown.
            let message_id = match splitter.retractions() {
                0 => message_id.clone(),
                count => format!("{message_id}:{count}"),
            };
            events.push(Event::Text(Delta { message_id, text: answer }));
        }
        events
    }

    /// A complete reply's text covers only the last model call, both before and after.
    fn complete(&mut self, reply: &mut Reply) {
        self.open = None;
        let (reasoning, answer) = std::mem::take(&mut self.carried).finish(&reply.text);
        // If written calls were turned into real ones, their text is hidden from the user.
        let were_converted = |written: &WrittenCalls| {
            written.calls.iter().map(|call| call.0).eq(reply.calls.iter().map(|call| &call.name))
        };
        reply.text = written_calls::parse(&answer)
            .filter(were_converted)
            .map_or(answer.as_str(), |written| written.prose)
            .to_owned();
        if !reasoning.trim().is_empty() {
            reply.reasoning.get_or_insert_default().push_str(reasoning.trim());
        }
        if self.decodes_entities {
            reply.calls.iter_mut().for_each(|call| entities::decode(&mut call.arguments));
        }
    }
}
