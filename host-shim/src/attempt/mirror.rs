//! Carries entries to the host's transcript, in order and off the turn's path. None is lost: each is on disk first.

use std::collections::VecDeque;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, block_in_place};
use tracing::Instrument;

use crate::host::{Host, HostError};
use crate::protocol::Attempt;
use crate::store::Outbox;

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
    OnDisk(PathBuf),
    /// An incognito chat's, or one that the disk would not take.
    InMemory(Write),
}

pub struct Mirror {
    outbox: Option<Outbox>,
    template: Write,
    queue: mpsc::UnboundedSender<Held>,
    courier: JoinHandle<usize>,
}

struct Courier {
    host: Host,
    held: VecDeque<Held>,
    /// A host that let one write time out is not waited for again in this turn.
    host_is_silent: bool,
}

impl Mirror {
    /// First sends what earlier turns left, so that the host's history is as whole as it can be.
    pub async fn start(host: Host, params: &Attempt, mut outbox: Option<Outbox>) -> Self {
        let backlog = outbox.as_mut().map(|outbox| std::mem::take(&mut outbox.backlog)).unwrap_or_default();
        let mut courier =
            Courier { host, held: backlog.into_iter().map(Held::OnDisk).collect(), host_is_silent: false };
        courier.deliver().await;

        // Unbounded, but it holds paths, and one for each model call.
        let (queue, mut arrivals) = mpsc::unbounded_channel();
        let run = async move {
            while let Some(held) = arrivals.recv().await {
                courier.held.push_back(held);
                courier.deliver().await;
            }
            courier.keep_the_rest()
        };
        let (session_id, target, run_id) =
            (params.session_id.clone(), params.target.clone(), Some(params.run_id.clone()));
        Self {
            outbox,
            template: Write { session_id, target, run_id, entries: Vec::new() },
            queue,
            courier: tokio::spawn(run.in_current_span()),
        }
    }

    pub fn add(&mut self, entries: Vec<Entry>) {
        let write = Write { entries, ..self.template.clone() };
        let stored = self.outbox.as_mut().and_then(|outbox| {
            block_in_place(|| outbox.add(&write))
                .inspect_err(|error| tracing::warn!("a transcript write cannot be kept on disk: {error}"))
                .ok()
        });
        let _ = self.queue.send(stored.map_or(Held::InMemory(write), Held::OnDisk));
    }

    /// How many writes stay on disk for a later turn.
    pub async fn finish(self) -> usize {
        drop(self.queue);
        self.courier.await.unwrap_or_default()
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
            Held::InMemory(write) => self.host.append_transcript(write).await?,
            Held::OnDisk(path) => {
                if let Some(mut write) = Outbox::read::<Write>(path)? {
                    write.run_id.take_if(|run_id| *run_id != self.host.run_id);
                    self.host.append_transcript(write).await?;
                    Outbox::confirm(path)?;
                }
            }
        }
        Ok(())
    }

    fn keep_the_rest(self) -> usize {
        let kept = |held: &&Held| matches!(held, Held::OnDisk(path) if block_in_place(|| Outbox::keep(path)).is_ok());
        self.held.iter().filter(kept).count()
    }
}
