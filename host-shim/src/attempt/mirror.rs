//! Carries entries to the host's transcript, in order and off the turn's path. None is lost: each is stored first.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, block_in_place};
use tracing::Instrument;

use super::registry::Interrupts;
use crate::failure::Result;
use crate::host::{Host, HostError};
use crate::protocol::{self, Attempt};
use crate::store::{ChatLock, Outbox};

/// The params of `transcript/append`, and the stored form of an unsent one.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Write {
    session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<String>,
    entries: Vec<Entry>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Entry {
    pub key: String,
    pub message: Box<RawValue>,
}

enum Held {
    Stored(Outbox, u64),
    /// An incognito chat has no outbox.
    Incognito(Write),
}

pub struct Mirror {
    outbox: Option<Outbox>,
    next_number: u64,
    /// Whether the outbox has a provisional write under that number.
    has_provisional: bool,
    template: Write,
    queue: mpsc::UnboundedSender<Held>,
    courier: JoinHandle<()>,
}

struct Courier {
    host: Host,
    held: VecDeque<Held>,
    /// A host that let one write time out is not waited for again in this turn.
    host_is_silent: bool,
}

impl Mirror {
    /// First sends what earlier turns left. Gives those messages too, since the host's history may still lack them.
    pub async fn start(
        host: Host,
        params: &Attempt,
        chat: Option<&ChatLock>,
    ) -> Result<(Self, Vec<protocol::Message>)> {
        let mut courier = Courier { host, held: VecDeque::new(), host_is_silent: false };
        let (mut left_over, mut last) = (Vec::new(), None);
        if let Some(chat) = chat {
            let outbox = chat.outbox();
            for number in outbox.waiting().map_err(|error| chat.unusable(error))? {
                let write = outbox.read::<Write>(number).map_err(|error| chat.unusable(error))?;
                left_over.extend(write.into_iter().flat_map(|write| write.entries).filter_map(Entry::into_message));
                courier.held.push_back(Held::Stored(outbox.clone(), number));
                last = Some(number);
            }
        }
        courier.deliver().await;

        // Unbounded, but it holds one number for each model call.
        let (queue, mut arrivals) = mpsc::unbounded_channel();
        let run = async move {
            while let Some(held) = arrivals.recv().await {
                courier.held.push_back(held);
                courier.deliver().await;
            }
        };
        let (session_id, target, run_id) =
            (params.session_id.clone(), params.target.clone(), Some(params.run_id.clone()));
        let mirror = Self {
            outbox: chat.map(ChatLock::outbox),
            next_number: Outbox::number_after(last),
            has_provisional: false,
            template: Write { session_id, target, run_id, entries: Vec::new() },
            queue,
            courier: tokio::spawn(run.in_current_span()),
        };
        Ok((mirror, left_over))
    }

    pub fn add(&mut self, entries: Vec<Entry>) {
        let write = Write { entries, ..self.template.clone() };
        if let Some(outbox) = &self.outbox {
            block_in_place(|| outbox.put(self.next_number, &write));
            self.send_stored();
        } else {
            let _ = self.queue.send(Held::Incognito(write));
        }
    }

    /// Stores entries that the next [`Self::add`] replaces. They are sent only if none comes, as after a crash.
    pub fn add_provisional(&mut self, entries: Vec<Entry>) {
        if let Some(outbox) = &self.outbox {
            block_in_place(|| outbox.put(self.next_number, &Write { entries, ..self.template.clone() }));
            self.has_provisional = true;
        }
    }

    /// Waits for the host, though after an interruption only briefly. Gives how many writes stay for a later turn.
    pub async fn finish(mut self, interrupts: &Interrupts) -> usize {
        if self.has_provisional {
            self.send_stored();
        }
        drop(self.queue);
        let is_done = interrupts.wind_down(&mut self.courier).await.is_some();
        // An incognito chat has no later turn that could send them, so its courier goes on.
        let Some(outbox) = self.outbox else { return 0 };
        if !is_done {
            self.courier.abort();
            let _ = self.courier.await;
        }
        let waiting = outbox.waiting().unwrap_or_default();
        // One that is in memory has no file to sync.
        waiting.iter().for_each(|&number| _ = block_in_place(|| outbox.sync(number)));
        waiting.len()
    }

    fn send_stored(&mut self) {
        if let Some(outbox) = &self.outbox {
            let _ = self.queue.send(Held::Stored(outbox.clone(), self.next_number));
            (self.next_number, self.has_provisional) = (Outbox::number_after(Some(self.next_number)), false);
        }
    }
}

impl Entry {
    fn into_message(self) -> Option<protocol::Message> {
        let message = serde_json::from_str(self.message.get()).ok()?;
        Some(protocol::Message { idempotency_key: Some(self.key), ..message })
    }
}

impl Courier {
    /// Stops at the first failure, to keep the order.
    async fn deliver(&mut self) {
        while let Some(held) = self.held.pop_front_if(|_| !self.host_is_silent) {
            if let Err(error) = self.send(&held).await {
                tracing::warn!("a transcript write failed and is kept for later: {error:#}");
                self.host_is_silent = matches!(error.downcast_ref(), Some(HostError::Silent));
                return self.held.push_front(held);
            }
        }
    }

    async fn send(&self, held: &Held) -> anyhow::Result<()> {
        match held {
            Held::Incognito(write) => self.host.append_transcript(write).await?,
            Held::Stored(outbox, number) => {
                if let Some(mut write) = outbox.read::<Write>(*number)? {
                    write.run_id.take_if(|run_id| *run_id != self.host.run_id);
                    self.host.append_transcript(write).await?;
                    outbox.confirm(*number)?;
                }
            }
        }
        Ok(())
    }
}
