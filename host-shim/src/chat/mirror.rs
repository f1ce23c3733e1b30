//! Writes entries to the host's transcript, in order and in the background. Each is stored first, so none is lost.

use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, block_in_place};
use tracing::Instrument;

use super::sender::{Backlog, Queued, Sender};
use crate::failure::Result;
use crate::host::Host;
use crate::interrupt::Interrupts;
use crate::protocol::{Entry, TranscriptAppend};
use crate::store::{ChatLock, Outbox};
use crate::wit::chat::Notice;

pub struct Mirror {
    outbox: Option<Outbox>,
    next_number: u64,
    /// Whether the outbox has a provisional write under `next_number`.
    has_provisional: bool,
    /// The fields that every write of this turn shares.
    template: TranscriptAppend,
    queue: mpsc::UnboundedSender<Queued>,
    sender: JoinHandle<Vec<Notice>>,
}

impl Mirror {
    /// First sends the writes that earlier turns left. Also gives their messages, which the host's history may lack.
    pub async fn start(
        host: Host,
        session_id: &str,
        target: Option<Value>,
        chat: Option<&ChatLock>,
    ) -> Result<(Self, Backlog)> {
        let run_id = Some(host.run_id.clone());
        let mut sender = Sender::new(host);
        let (backlog, last) = match chat {
            Some(chat) => sender.resume(&chat.outbox()).await.map_err(|error| chat.unusable(error))?,
            None => Default::default(),
        };

        // The queue needs no bound, since it gets only one item for each model call.
        let (queue, mut arrivals) = mpsc::unbounded_channel();
        let run = async move {
            while let Some(queued) = arrivals.recv().await {
                sender.send(queued).await;
            }
            sender.finish().await
        };
        let mirror = Self {
            outbox: chat.map(ChatLock::outbox),
            next_number: Outbox::number_after(last),
            has_provisional: false,
            template: TranscriptAppend { session_id: session_id.to_owned(), target, run_id, entries: Vec::new() },
            queue,
            sender: tokio::spawn(run.in_current_span()),
        };
        Ok((mirror, backlog))
    }

    pub fn add(&mut self, entries: Vec<Entry>) {
        let write = TranscriptAppend { entries, ..self.template.clone() };
        if let Some(outbox) = &self.outbox {
            block_in_place(|| outbox.put(self.next_number, &write));
            self.send_stored();
        } else {
            let _ = self.queue.send(Queued::Incognito(write));
        }
    }

    /// Stores entries that the next [`Self::add`] replaces. They are sent only if none comes, as after a crash.
    pub fn add_provisional(&mut self, entries: Vec<Entry>) {
        if let Some(outbox) = &self.outbox {
            block_in_place(|| outbox.put(self.next_number, &TranscriptAppend { entries, ..self.template.clone() }));
            self.has_provisional = true;
        }
    }

    /// Waits for the host to confirm every write. Gives the number of writes that are left for a later turn, and a
    /// notice for each that was set aside.
    pub async fn finish(mut self, interrupts: &Interrupts) -> (usize, Vec<Notice>) {
        if self.has_provisional {
            self.send_stored();
        }
        drop(self.queue);
        let ended = interrupts.run_clean_up(&mut self.sender).await;
        let (is_done, notices) = (ended.is_some(), ended.and_then(Result::ok).unwrap_or_default());
        // An incognito chat's writes are stored nowhere for a later turn, so its sender is left running.
        let Some(outbox) = self.outbox else { return (0, notices) };
        if !is_done {
            self.sender.abort();
            let _ = self.sender.await;
        }
        let waiting = outbox.waiting().unwrap_or_default();
        // The error is ignored because a write that waits in memory has no file to sync.
        waiting.iter().for_each(|&number| _ = block_in_place(|| outbox.sync(number)));
        (waiting.len(), notices)
    }

    fn send_stored(&mut self) {
        if let Some(outbox) = &self.outbox {
            let _ = self.queue.send(Queued::Stored(outbox.clone(), self.next_number));
            (self.next_number, self.has_provisional) = (Outbox::number_after(Some(self.next_number)), false);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;
    use tokio::time::Instant;

    use super::{Entry, Interrupts, Mirror};
    use crate::host::tests::SilentHost;

    #[tokio::test(start_paused = true)]
    async fn a_host_that_lets_one_write_time_out_is_not_waited_for_again() {
        let (mut silent, start) = (SilentHost::new(), Instant::now());
        let (mut mirror, _) = Mirror::start(silent.host.clone(), "chat", None, None).await.unwrap();
        for key in ["first", "second", "third"] {
            mirror.add(vec![Entry { key: key.to_owned(), message: RawValue::NULL.to_owned() }]);
        }
        mirror.finish(&Interrupts::new(None)).await;

        assert_eq!(start.elapsed().as_secs(), 20);
        assert_eq!(silent.calls(), ["transcript/append"]);
    }
}
