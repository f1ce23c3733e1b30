//! A chat that is held for one turn, and that leaves its files in order however the turn ends.

use std::sync::Arc;

use tracing::Instrument;
use uuid::Uuid;

use super::binding::{BindingWriter, Keys};
use super::history::{self, History};
use super::incognito::Remembered;
use super::mirror::Mirror;
use super::projection::Projection;
use super::{ChatId, Chats};
use crate::failure::{ErrorCode, Result};
use crate::host::Host;
use crate::interrupt::Interrupts;
use crate::protocol::{self, Entry, TurnInput};
use crate::store::{Binding, ChatDir, ChatLock, Home, ScratchThread};
use crate::wit::recovery::Refusals;
use crate::wit::threads::{Memory, Stored};
use crate::wit::types::{Message, Notice};

/// Call [`Chat::close`] when the turn is over. Dropping a chat only unlocks it, as a crash would.
pub struct Chat {
    chats: Arc<Chats>,
    id: ChatId,
    dir: ChatDir,
    storage: Storage,
    binding: Option<Binding>,
    /// What the guest is told of the binding.
    stored: Stored,
    /// None until the thread has the prompt, and for a chat that has no binding file.
    pub binding_writer: Option<BindingWriter>,
    /// What the provider has refused in this chat.
    pub refusals: Refusals,
    pub history: History,
    pub projection: Projection,
    mirror: Mirror,
    /// The id for a new thread, should the turn need one.
    pub fresh_thread: Uuid,
    /// Erases an ephemeral chat's thread from the disk when it is dropped.
    _scratch: Option<ScratchThread>,
}

enum Storage {
    Disk {
        lock: Arc<ChatLock>,
        session_key: Option<String>,
    },
    Incognito {
        /// The chat so far. None if the host keeps the history.
        messages: Option<Vec<Message>>,
    },
    OneOff,
}

impl Chats {
    /// Locks the chat, reads its binding, and sends the transcript writes that earlier turns left. The history and the
    /// projection are moved out of `input`.
    pub async fn open(self: &Arc<Self>, id: ChatId, home: &Home, input: &mut TurnInput, host: &Host) -> Result<Chat> {
        let (lock, scratch) = if input.is_ephemeral() {
            (None, Some(ScratchThread::new(home).map_err(|error| home.unusable(error))?))
        } else {
            (Some(self.lock_for_turn(home, &id.session).await?), None)
        };
        self.add_home(home);
        let (binding, stored) = lock.as_ref().map_or(Ok((None, Stored::Ephemeral)), ChatLock::binding)?;
        let (mirror, backlog) = Mirror::start(host.clone(), &id.session, input.target.clone(), lock.as_ref()).await?;

        let mut refusals = binding.as_ref().map(|binding| binding.refusals.clone()).unwrap_or_default();
        let projection = Projection::take(input);
        let mut history = input.history.take().map(history::for_guest);
        let storage = match lock {
            Some(lock) => Storage::Disk { lock: Arc::new(lock), session_key: input.session_key.clone() },
            None if input.is_one_off() => Storage::OneOff,
            None => {
                let remembered = self.incognito.take(&id);
                let host_keeps_history = history.is_some() || input.history_cursor.is_some();
                let sees_every_message = input.mirror() == protocol::Mirror::All;
                let messages = (sees_every_message && !host_keeps_history).then_some(remembered.messages);
                (refusals, history) = (remembered.refusals, history.or_else(|| messages.clone()));
                Storage::Incognito { messages }
            }
        };
        Ok(Chat {
            chats: self.clone(),
            dir: ChatDir::new(home, &id.session),
            id,
            storage,
            refusals,
            binding,
            stored,
            binding_writer: None,
            history: History::new(history, backlog),
            projection,
            mirror,
            fresh_thread: scratch.as_ref().map_or_else(Uuid::new_v4, |scratch| scratch.id),
            _scratch: scratch,
        })
    }

    async fn lock_for_turn(&self, home: &Home, session_id: &str) -> Result<ChatLock> {
        let lock = self.lock(home, session_id).await?;
        if self.pending_writes.is_full(home) {
            let home = home.path().display();
            return Err(ErrorCode::HomeUnusable.because(format_args!(
                "copilotHome {home} takes no more data, and too much already waits in memory; free some space"
            )));
        }
        Ok(lock)
    }
}

impl Storage {
    fn lock(&self) -> Option<&Arc<ChatLock>> {
        if let Self::Disk { lock, .. } = self { Some(lock) } else { None }
    }
}

impl Chat {
    /// None for an ephemeral chat.
    pub fn lock(&self) -> Option<&ChatLock> {
        self.storage.lock().map(Arc::as_ref)
    }

    /// The binding as it was before this turn.
    pub fn binding(&self) -> Option<&Binding> {
        self.binding.as_ref()
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    /// Makes the guest plan a fresh thread. The binding stays until that thread has the prompt.
    pub fn abandon_thread(&mut self, reason: String) {
        self.stored = Stored::Lost(reason);
    }

    /// Makes the guest plan as if the thread had been created for this key.
    pub fn rekey_thread(&mut self, key: &str) {
        if let Some(binding) = &mut self.binding {
            key.clone_into(&mut binding.key);
            self.stored = binding.clone().into();
        }
    }

    /// Changes the binding before the turn starts. If the disk refuses it, this shim still has it in memory.
    pub async fn replace_binding(&mut self, binding: Binding) {
        self.stored = binding.clone().into();
        self.binding = Some(binding.clone());
        if let Some(lock) = self.lock()
            && let Err(failure) = lock.write_binding(binding).await
        {
            tracing::warn!("{}", failure.message);
        }
    }

    /// Starts recording a turn that runs on `thread`. `memory` is the thread's, without this turn.
    pub fn begin_turn(&mut self, thread: Uuid, keys: &Keys, memory: &Memory) {
        let old = self.binding.as_ref();
        let held = old.filter(|old| old.thread == thread).and_then(|old| old.projection.as_ref());
        let writer = |lock: &Arc<ChatLock>| {
            BindingWriter::new(lock.clone(), thread, keys, memory, old).with_projection(self.projection.id_after(held))
        };
        self.binding_writer = self.storage.lock().map(writer);
    }

    /// Writes to the host's transcript. `messages` are the same entries as the guest sees them.
    pub fn append(&mut self, entries: Vec<Entry>, messages: &[Message]) {
        if let Storage::Incognito { messages: Some(remembered) } = &mut self.storage {
            remembered.extend_from_slice(messages);
        }
        self.mirror.add(entries);
    }

    /// Stores entries that the next [`Self::append`] replaces. They are sent only if none comes, as after a crash.
    pub fn append_provisionally(&mut self, entries: Vec<Entry>) {
        self.mirror.add_provisional(entries);
    }

    /// Waits for the transcript writes, and erases the threads that the chat no longer needs. Gives the number of writes
    /// that are left for a later turn, and a notice for each that was set aside.
    pub async fn close(self, interrupts: &Interrupts) -> (usize, Vec<Notice>) {
        let Self { chats, id, dir, mut storage, binding_writer, refusals, mirror, fresh_thread, _scratch, .. } = self;
        let unsent = mirror.finish(interrupts).await;
        let session_key = match &mut storage {
            Storage::Disk { session_key, .. } => session_key.take().map(|key| format!("{}/{key}", id.agent)),
            Storage::Incognito { messages } => {
                chats.incognito.put(id, Remembered { messages: messages.take().unwrap_or_default(), refusals });
                None
            }
            Storage::OneOff => None,
        };
        // A fresh thread that never got into the binding cannot be found again.
        let threads = binding_writer.and_then(BindingWriter::into_expired).unwrap_or_else(|| vec![fresh_thread]);
        // In a task, so that the erasing goes on if an interruption ends the wait for it.
        let erasing = async move { chats.erase_after_turn(&dir, threads, session_key).await };
        interrupts.run_clean_up(tokio::spawn(erasing.in_current_span())).await;
        unsent
    }
}
