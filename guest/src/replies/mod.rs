//! Normalises a model's reply: reasoning inside tags, tool calls written as text, and HTML entities in arguments.

mod entities;
mod reasoning;
#[cfg(test)]
mod tests;
mod written_calls;

use std::collections::BTreeSet;

use serde_json::Value;

use self::reasoning::ReasoningSplitter;
use self::written_calls::WrittenCalls;
use crate::options::Options;
use crate::turn::{Delta, Event, Happening, Reply};

/// An empty delta with this id tells the turn that all text so far was reasoning, including any that was carried over
/// from earlier model calls.
pub(crate) const RESTART: &str = "restart";

/// Returns the name and arguments of each tool call that a reply wrote as text. The list is empty unless every name is
/// in `tools`.
pub fn written_calls(text: &str, tools: &[String]) -> Vec<(String, String)> {
    if !written_calls::MARKERS.iter().any(|marker| text.contains(marker)) {
        return Vec::new();
    }
    let (_, answer) = ReasoningSplitter::default().finish(text);
    let calls = written_calls::parse(&answer).map(|written| written.calls).unwrap_or_default();
    if !calls.iter().all(|(name, _)| tools.iter().any(|tool| tool == name)) {
        return Vec::new();
    }
    calls.into_iter().map(|(name, arguments)| (name.to_owned(), Value::Object(arguments).to_string())).collect()
}

#[derive(Default)]
pub struct Reader {
    decodes_entities: bool,
    /// The ids of the text events and complete messages already read, because the runtime can repeat them.
    seen: BTreeSet<String>,
    /// The splitter's state after model calls that hit the output limit. The next call continues from it.
    carried: ReasoningSplitter,
    /// The runtime's id for the message that is being streamed, and that message's splitter.
    open: Option<(String, ReasoningSplitter)>,
    last_call_completed: bool,
}

impl Reader {
    pub fn new(options: &Options) -> Self {
        Self { decodes_entities: options.compat("toolCallArgumentsEncoding") == "html-entities", ..Self::default() }
    }

    pub fn read(&mut self, events: Vec<Event>) -> Vec<Event> {
        let mut read = Vec::with_capacity(events.len());
        for Event { id, mut what } in events {
            match &mut what {
                Happening::Text(delta) => {
                    if !self.seen.contains(&delta.message_id) && id.is_none_or(|id| self.seen.insert(id)) {
                        read.extend(self.split(delta).map(|what| Event { id: None, what }));
                    }
                    continue;
                }
                Happening::Reply(reply) if self.seen.insert(reply.message_id.clone()) => self.complete(reply),
                Happening::ToolRequested(request) if self.decodes_entities => entities::decode(&mut request.call),
                Happening::CallCompleted => self.last_call_completed = true,
                Happening::CallStarted => {
                    if std::mem::take(&mut self.last_call_completed)
                        && let Some((_, splitter)) = self.open.take()
                    {
                        self.carried = splitter;
                    }
                }
                _ => {}
            }
            read.push(Event { id, what });
        }
        read
    }

    fn split(&mut self, Delta { message_id, text }: &Delta) -> impl Iterator<Item = Happening> + use<> {
        // A new message id within one model call means that the runtime is retrying a broken stream.
        self.open.take_if(|(open_id, _)| open_id != message_id);
        let (_, splitter) = self.open.get_or_insert_with(|| (message_id.clone(), self.carried.clone()));
        let retractions = splitter.retractions();
        let (reasoning, answer) = splitter.push(text);
        let restart = (splitter.retractions() > retractions)
            .then(|| Happening::Text(Delta { message_id: RESTART.to_owned(), text: String::new() }));
        let delta = |message_id, text: String| (!text.is_empty()).then_some(Delta { message_id, text });
        let reasoning = delta(format!("{message_id}:thought"), reasoning).map(Happening::Reasoning);
        // A new message id makes the turn retract the text that it has shown.
        let answer = match splitter.retractions() {
            0 => delta(message_id.clone(), answer),
            count => delta(format!("{message_id}:{count}"), answer),
        };
        reasoning.into_iter().chain(restart).chain(answer.map(Happening::Text))
    }

    /// Normalises a complete reply. Its text covers only the last model call, both before and after.
    fn complete(&mut self, reply: &mut Reply) {
        self.open = None;
        let (reasoning, answer) = std::mem::take(&mut self.carried).finish(&reply.text);
        // If the proxy has turned written calls into real ones, their text is hidden from the user.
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
            reply.calls.iter_mut().for_each(entities::decode);
        }
    }
}
