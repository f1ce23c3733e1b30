//! Everything that leaves an attempt for the host, once the policies have cleared it.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::component::Images;
use crate::failure::{Result, violation};
use crate::host::Host;
use crate::policy::{Chain, Cleared};
use crate::protocol::{Entry, EntryKey, Event};
use crate::turn::report::Report;
use crate::wit::chat::{self, Delta, Message, Notice, Output, Place};

pub struct Outlet {
    host: Host,
    pub images: Images,
    pub cleared: Cleared,
    pub report: Report,
    /// The last line of each streamed text, while it is neither whole nor cleared.
    unfinished: Vec<(Place, Delta)>,
}

impl Outlet {
    pub fn new(host: Host, images: Images) -> Self {
        Self { host, images, cleared: Cleared::default(), report: Report::default(), unfinished: Vec::new() }
    }

    pub async fn notify(&mut self, notice: Notice) {
        self.report.notify(&self.host, notice).await;
    }

    pub async fn show(&mut self, policies: &mut Chain, output: Output) -> Result<()> {
        let event = match output {
            Output::Text(delta) => self.whole_lines(policies, Place::Reply, delta),
            Output::Reasoning(delta) => self.whole_lines(policies, Place::Reasoning, delta),
            Output::Retract(message_id) => {
                self.unfinished.retain(|(_, delta)| delta.message_id != message_id);
                Event::Retract { message_id }
            }
            Output::Message((message_id, message)) => {
                self.end_lines(policies).await;
                Event::Message { message_id, message: raw_json(self.cleared.message(policies, message))? }
            }
            Output::Compaction(ended) => Event::Compaction(ended.into()),
            Output::Retrying((code, delay_ms)) => Event::Retrying { code: code.slug(), delay_ms },
            Output::Notice(notice) => {
                self.notify(notice).await;
                return Ok(());
            }
        };
        if !matches!(&event, Event::Text { delta, .. } | Event::Reasoning { delta, .. } if delta.is_empty()) {
            self.host.emit(event).await;
        }
        Ok(())
    }

    /// Shows the lines that were held back, since no more of them will come.
    pub async fn end_lines(&mut self, policies: &mut Chain) {
        for (place, delta) in std::mem::take(&mut self.unfinished) {
            self.host.emit(self.clear(policies, place, delta)).await;
        }
    }

    /// A delta may stop in the middle of what a policy would take out, so its last line waits for the rest.
    fn whole_lines(&mut self, policies: &mut Chain, place: Place, mut delta: Delta) -> Event {
        if policies.changes_text() {
            let is_same = |(at, held): &mut (Place, Delta)| *at == place && held.message_id == delta.message_id;
            if let Some((_, held)) = self.unfinished.extract_if(.., is_same).next() {
                delta.text = held.text + &delta.text;
            }
            let last_line = delta.text.rfind('\n').map_or(0, |at| at + 1);
            if !self.cleared.has(&delta.text[last_line..]) {
                let text = delta.text.split_off(last_line);
                self.unfinished.push((place, Delta { message_id: delta.message_id.clone(), text }));
            }
        }
        self.clear(policies, place, delta)
    }

    fn clear(&self, policies: &mut Chain, place: Place, Delta { message_id, text }: Delta) -> Event {
        let delta = self.cleared.text(policies, place.into(), text);
        if place == Place::Reply { Event::Text { message_id, delta } } else { Event::Reasoning { message_id, delta } }
    }

    /// The entries as the host gets them.
    pub fn entries(&self, policies: &mut Chain, given: Vec<chat::Entry>) -> Result<Vec<Entry>> {
        let entry = |chat::Entry { key, message }| {
            Ok(Entry { key, message: raw_json(self.images.restore(self.cleared.message(policies, message)))? })
        };
        given.into_iter().map(entry).collect()
    }

    /// Lists the entries in the turn's result, and gives them as a later turn's history would have them.
    pub fn record<'a>(&mut self, entries: &'a [chat::Entry]) -> Result<impl Iterator<Item = Message> + use<'a>> {
        #[derive(Deserialize)]
        struct Parsed<'a> {
            role: String,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        let mut recorded = Vec::new();
        for chat::Entry { key, message } in entries {
            let Parsed { role, content } = serde_json::from_str(message)
                .map_err(|_| violation("wrote a transcript entry that is not a message"))?;
            self.report.result.entries.push(EntryKey { key: key.clone(), role: role.clone() });
            recorded.push((key, role, content));
        }
        let copy = |(key, role, content): (&String, _, &RawValue)| Message {
            role,
            content: content.get().to_owned(),
            key: Some(key.clone()),
        };
        Ok(recorded.into_iter().map(copy))
    }
}

pub fn raw_json(json: String) -> Result<Box<RawValue>> {
    RawValue::from_string(json).map_err(|_| violation("gave text that is not JSON"))
}
