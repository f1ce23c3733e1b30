//! Hands a chat's transcript writes to the host in order, and sets aside one that the host will not take.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::component::without_image_data;
use crate::host::Host;
use crate::protocol::{self, Entry, TranscriptAppend};
use crate::rpc::CallError;
use crate::store::Outbox;
use crate::wit::chat::{Gap, Message, Notice};

/// A write is passed over only after this many more refusals, so that a brief fault does not change the order.
const LAST_TRIES: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_millis(25);

/// The entries of earlier turns that the host had not confirmed when this turn began.
#[derive(Default)]
pub struct Backlog {
    pub unsent: Vec<Message>,
    pub gaps: Vec<Gap>,
}

pub enum Queued {
    Stored(Outbox, u64),
    /// An incognito chat has no outbox.
    Incognito(TranscriptAppend),
}

/// The stored form of a write that was passed over.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SetAside {
    /// The key of the entry that was written in its place.
    before: String,
    /// Whether that entry is of a later turn.
    of_earlier_turn: bool,
    write: TranscriptAppend,
}

/// Where a write stands in the transcript.
struct Position {
    first_key: String,
    run_id: Option<String>,
}

pub struct Sender {
    host: Host,
    queued: VecDeque<Queued>,
    /// A host that let one write time out is not waited for again in this turn.
    host_timed_out: bool,
}

impl Queued {
    /// None if its file is gone or damaged.
    fn read(&self) -> io::Result<Option<TranscriptAppend>> {
        match self {
            Self::Stored(outbox, number) => outbox.read(*number),
            Self::Incognito(write) => Ok(Some(write.clone())),
        }
    }

    fn remove(&self) -> io::Result<()> {
        if let Self::Stored(outbox, number) = self { outbox.confirm(*number) } else { Ok(()) }
    }

    fn set_aside(&self, successor: &Position) -> io::Result<()> {
        let (Self::Stored(outbox, number), Some(write)) = (self, self.read()?) else { return Ok(()) };
        let (kept, before) = (outbox.set_aside(), successor.first_key.clone());
        kept.put(*number, &SetAside { before, of_earlier_turn: write.run_id != successor.run_id, write });
        // The error is ignored because a write that waits in memory has no file to sync.
        let _ = kept.sync(*number);
        self.remove()
    }
}

impl Sender {
    pub fn new(host: Host) -> Self {
        Self { host, queued: VecDeque::new(), host_timed_out: false }
    }

    /// Tries the writes that earlier turns left. Gives their messages, and the number of the last that is in line.
    pub async fn resume(&mut self, outbox: &Outbox) -> io::Result<(Backlog, Option<u64>)> {
        let (mut backlog, set_aside) = (Backlog::default(), outbox.set_aside());
        for number in set_aside.waiting()? {
            let Some(SetAside { before, of_earlier_turn, write }) = set_aside.read(number)? else { continue };
            backlog.gaps.push(Gap { before, of_earlier_turn, messages: messages_of(&write) });
            if !self.host_timed_out && self.append(write).await.is_ok() {
                set_aside.confirm(number)?;
            }
        }
        let waiting = outbox.waiting()?;
        for &number in &waiting {
            backlog.unsent.extend(outbox.read(number)?.iter().flat_map(messages_of));
            self.queued.push_back(Queued::Stored(outbox.clone(), number));
        }
        self.deliver().await;
        Ok((backlog, waiting.last().copied()))
    }

    pub async fn send(&mut self, write: Queued) {
        self.queued.push_back(write);
        self.deliver().await;
    }

    /// Lets later writes pass those that the host keeps refusing. If it refuses them all, they stay in line.
    pub async fn finish(mut self) -> Vec<Notice> {
        let mut notices = Vec::new();
        while self.is_blocked().await {
            let Some((passed, successor)) = self.first_taken().await else { break };
            for refused in self.queued.drain(..passed) {
                let outcome = match block_in_place(|| refused.set_aside(&successor)) {
                    Ok(()) if matches!(refused, Queued::Incognito(_)) => {
                        "is dropped, as the chat is incognito".to_owned()
                    }
                    Ok(()) => "is kept in the chat's set-aside folder, and tried again in each turn".to_owned(),
                    Err(error) => format!("could not be set aside: {error}"),
                };
                let message = format!("the host took later transcript writes but refused one, which {outcome}");
                notices.push(Notice::for_operator("write-set-aside", message));
            }
            self.queued.pop_front();
            self.deliver().await;
        }
        notices
    }

    /// Whether the first write still holds back others after its last tries.
    async fn is_blocked(&mut self) -> bool {
        let mut tries = 0;
        while self.queued.len() > 1 && !self.host_timed_out {
            if tries == LAST_TRIES {
                return true;
            }
            sleep(BETWEEN_TRIES).await;
            let waiting = self.queued.len();
            self.deliver().await;
            tries = if self.queued.len() == waiting { tries + 1 } else { 0 };
        }
        false
    }

    /// Offers the host the writes behind the first until it takes one. Gives its place in the line, and its position.
    async fn first_taken(&mut self) -> Option<(usize, Position)> {
        for place in 1..self.queued.len() {
            if !self.host_timed_out
                && let Ok(Some(position)) = self.write(place).await
            {
                return Some((place, position));
            }
        }
        None
    }

    /// Stops at the first failure, to keep the order.
    async fn deliver(&mut self) {
        while !self.queued.is_empty() && !self.host_timed_out {
            if let Err(error) = self.write(0).await {
                return tracing::warn!("a transcript write failed and is kept for later: {error:#}");
            }
            self.queued.pop_front();
        }
    }

    async fn write(&mut self, place: usize) -> anyhow::Result<Option<Position>> {
        let Some(write) = self.queued[place].read()? else { return Ok(None) };
        let first_key = write.entries.first().map(|entry| entry.key.clone()).unwrap_or_default();
        let position = Position { first_key, run_id: write.run_id.clone() };
        self.append(write).await?;
        self.queued[place].remove()?;
        Ok(Some(position))
    }

    async fn append(&mut self, mut write: TranscriptAppend) -> Result<(), CallError> {
        write.run_id.take_if(|run_id| *run_id != self.host.run_id);
        let written = self.host.append_transcript(write).await;
        self.host_timed_out = matches!(written, Err(CallError::TimedOut));
        written
    }
}

pub fn for_guest(history: Vec<protocol::Message>) -> Vec<Message> {
    let convert = |message: protocol::Message| Message {
        role: message.role,
        content: without_image_data(message.content),
        key: message.idempotency_key,
    };
    history.into_iter().map(convert).collect()
}

fn messages_of(write: &TranscriptAppend) -> Vec<Message> {
    let parse = |Entry { key, message }: &Entry| {
        Some(protocol::Message { idempotency_key: Some(key.clone()), ..serde_json::from_str(message.get()).ok()? })
    };
    for_guest(write.entries.iter().filter_map(parse).collect())
}
