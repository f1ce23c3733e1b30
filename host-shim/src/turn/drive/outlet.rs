//! Everything that leaves an attempt for the host, once the policies have cleared it.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::component::Images;
use crate::failure::{Result, violation};
use crate::host::Host;
use crate::policy::{Chain, Cleared, Place};
use crate::protocol::{Entry, EntryKey, Event};
use crate::turn::report::Report;
use crate::wit::chat::{self, Delta, Message, Notice, Output};

pub struct Outlet {
    host: Host,
    pub images: Images,
    pub cleared: Cleared,
    pub report: Report,
}

impl Outlet {
    pub fn new(host: Host, images: Images) -> Self {
        Self { host, images, cleared: Cleared::default(), report: Report::default() }
    }

    pub async fn notify(&mut self, notice: Notice) {
        self.report.notify(&self.host, notice).await;
    }

    pub async fn show(&mut self, policies: &mut Chain, output: Output) -> Result<()> {
        let event = match output {
            Output::Text(Delta { message_id, text }) => {
                Event::Text { message_id, delta: self.cleared.text(policies, Place::Reply, text) }
            }
            Output::Reasoning(Delta { message_id, text }) => {
                Event::Reasoning { message_id, delta: self.cleared.text(policies, Place::Reasoning, text) }
            }
            Output::Retract(message_id) => Event::Retract { message_id },
            Output::Message((message_id, message)) => {
                Event::Message { message_id, message: raw_json(self.cleared.message(policies, message))? }
            }
            Output::Compaction(ended) => Event::Compaction(ended.into()),
            Output::Retrying((code, delay_ms)) => Event::Retrying { code: code.slug(), delay_ms },
            Output::Notice(notice) => {
                self.notify(notice).await;
                return Ok(());
            }
        };
        self.host.emit(event).await;
        Ok(())
    }

    /// The entries as the host gets them.
    pub fn entries(&self, policies: &mut Chain, given: Vec<chat::Entry>) -> Result<Vec<Entry>> {
        let entry = |chat::Entry { key, message }| {
            Ok(Entry { key, message: raw_json(self.images.restore(self.cleared.message(policies, message)))? })
        };
        given.into_iter().map(entry).collect()
    }

    /// Lists the entries in the turn's result, and gives them as a later turn's history would have them.
    pub fn record(&mut self, entries: &[chat::Entry]) -> Result<Vec<Message>> {
        #[derive(Deserialize)]
        struct Parsed<'a> {
            role: String,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        let record = |chat::Entry { key, message }: &chat::Entry| {
            let Parsed { role, content } = serde_json::from_str(message)
                .map_err(|_| violation("wrote a transcript entry that is not a message"))?;
            self.report.entries.push(EntryKey { key: key.clone(), role: role.clone() });
            Ok(Message { role, content: content.get().to_owned(), key: Some(key.clone()) })
        };
        entries.iter().map(record).collect()
    }
}

pub fn raw_json(json: String) -> Result<Box<RawValue>> {
    RawValue::from_string(json).map_err(|_| violation("gave text that is not JSON"))
}
