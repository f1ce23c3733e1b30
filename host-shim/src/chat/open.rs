//! A chat that is held for one attempt, and that leaves its files in order however the attempt ends.

use std::sync::Arc;

use tracing::Instrument;
use uuid::Uuid;

use super::binding::BindingWriter;
use super::incognito::Remembered;
use super::mirror::Mirror;
use super::sender::Backlog;
use super::{ChatId, Chats};
use crate::failure::{ErrorCode, Failure, Result};
use crate::host::Host;
use crate::interrupt::Interrupts;
use crate::policy::Chain;
use crate::protocol::{self, TurnInput};
use crate::store::{ChatDir, ChatLock, Contents, Home, ScratchThread};
use crate::wit::chat::{Message, Notice, Stored};

/// Call [`Chat::close`] when the attempt is over. Dropping a chat only unlocks it, as a crash would.
pub struct Chat {
    chats: Arc<Chats>,
    id: ChatId,
    dir: ChatDir,
    storage: Storage,
    pub mirror: Mirror,
    session_key: Option<String>,
    /// The id for a new thread, should the attempt need one.
    fresh_thread: Uuid,
    made_thread: bool,
    /// Erases an ephemeral chat's thread from the disk when it is dropped.
    scratch: Option<ScratchThread>,
}

enum Storage {
    Disk(Box<BindingWriter>),
    Incognito(Remembered),
    OneOff,
}

/// What earlier attempts have left.
pub struct Past {
    pub stored: Stored,
    pub backlog: Backlog,
    /// An incognito chat so far, if the host keeps no history of it.
    pub messages: Option<Vec<Message>>,
}

impl Chats {
    /// Locks the chat and reads its binding. For a turn, it also sends the transcript writes that earlier turns left.
    pub async fn open(
        self: &Arc<Self>,
        id: ChatId,
        home: &Home,
        turn: Option<&TurnInput>,
        host: &Host,
    ) -> Result<(Chat, Past)> {
        let (storage, stored, scratch) = match turn.filter(|turn| turn.is_ephemeral()) {
            Some(turn) => {
                let scratch = ScratchThread::new(home).map_err(|error| home.unusable(error))?;
                let remembered = (!turn.is_one_off()).then(|| self.recall(&id, turn));
                let stored = Stored::Ephemeral(remembered.as_ref().and_then(|it| it.state.clone()));
                (remembered.map_or(Storage::OneOff, Storage::Incognito), stored, Some(scratch))
            }
            None => {
                let lock = self.lock_for_writing(home, &id.session).await?;
                let (stored, binding) = match lock.binding()? {
                    Contents::Missing => (Stored::Nothing, None),
                    Contents::Damaged(why) => (Stored::Damaged(why), None),
                    Contents::Valid(binding) => (Stored::Binding(binding.state()), Some(binding)),
                };
                (Storage::Disk(Box::new(BindingWriter::new(lock, binding))), stored, None)
            }
        };
        self.add_home(home);
        let (target, outbox) = (turn.and_then(|turn| turn.target.clone()), turn.and(storage.lock()));
        let (mirror, backlog) = Mirror::start(host.clone(), &id.session, target, outbox).await?;
        let messages = if let Storage::Incognito(remembered) = &storage { remembered.messages.clone() } else { None };
        let chat = Chat {
            chats: self.clone(),
            dir: ChatDir::new(home, &id.session),
            session_key: outbox.and(turn).and_then(|turn| Some(format!("{}/{}", id.agent, turn.session_key.as_ref()?))),
            id,
            storage,
            mirror,
            fresh_thread: scratch.as_ref().map_or_else(Uuid::new_v4, |scratch| scratch.id),
            made_thread: false,
            scratch,
        };
        Ok((chat, Past { stored, backlog, messages }))
    }

    fn recall(&self, id: &ChatId, turn: &TurnInput) -> Remembered {
        let Remembered { messages, state, vault } = self.incognito.take(id);
        let host_keeps_history = turn.history.is_some() || turn.history_cursor.is_some();
        let sees_every_message = turn.mirror() == protocol::Mirror::All;
        Remembered {
            messages: (sees_every_message && !host_keeps_history).then(|| messages.unwrap_or_default()),
            state,
            vault,
        }
    }

    async fn lock_for_writing(&self, home: &Home, session_id: &str) -> Result<ChatLock> {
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
    fn lock(&self) -> Option<&ChatLock> {
        if let Self::Disk(writer) = self { Some(&writer.lock) } else { None }
    }
}

impl Chat {
    /// None for an ephemeral chat.
    pub fn lock(&self) -> Option<&ChatLock> {
        self.storage.lock()
    }

    pub fn open_vault(&self, policies: &Chain) -> Result<()> {
        match &self.storage {
            _ if !policies.needs_vault() => {}
            Storage::Disk(writer) => policies.open_vault(writer.lock.vault()?),
            Storage::Incognito(remembered) => policies.open_vault(remembered.vault.clone()),
            Storage::OneOff => {}
        }
        Ok(())
    }

    /// Call this before a text with new placeholders leaves, so that they still stand for something after a crash.
    pub fn store_vault(&mut self, policies: &Chain) {
        if !policies.needs_vault() {
            return;
        }
        let mut vault = policies.vault.lock();
        vault.note_typed();
        match &mut self.storage {
            Storage::Disk(writer) => writer.lock.store_vault(&mut vault),
            Storage::Incognito(remembered) => {
                if let Some(contents) = vault.take_changes() {
                    remembered.vault.clone_from(contents);
                }
            }
            Storage::OneOff => {}
        }
    }

    pub fn bound_thread(&self) -> Option<Uuid> {
        let Storage::Disk(writer) = &self.storage else { return None };
        writer.binding.as_ref().map(|binding| binding.thread)
    }

    pub fn make_thread(&mut self) -> Uuid {
        self.made_thread = true;
        self.fresh_thread
    }

    /// Makes what is saved from now on the binding of this thread.
    pub fn accept(&mut self, thread: Uuid) {
        if let Storage::Disk(writer) = &mut self.storage {
            writer.accept(thread);
        }
    }

    /// Does not wait for the disk.
    pub async fn save(&mut self, state: String) -> Result<()> {
        match &mut self.storage {
            Storage::Disk(writer) => writer.save(&state).await?,
            Storage::Incognito(remembered) => remembered.state = Some(state),
            Storage::OneOff => {}
        }
        Ok(())
    }

    /// Waits for the disk. If it has refused the binding, this shim still has it in memory.
    pub async fn flush(&mut self) -> Option<&Failure> {
        let Storage::Disk(writer) = &mut self.storage else { return None };
        writer.flush().await
    }

    /// Keeps the messages if the chat is incognito and the host has no history of it. Otherwise they are not even read.
    pub fn remember(&mut self, messages: impl Iterator<Item = Message>) {
        if let Storage::Incognito(Remembered { messages: Some(remembered), .. }) = &mut self.storage {
            remembered.extend(messages);
        }
    }

    /// Waits for the transcript writes, and erases the threads that the chat no longer needs. Gives the number of writes
    /// that are left for a later turn, and a notice for each that was set aside.
    pub async fn close(self, interrupts: &Interrupts) -> (usize, Vec<Notice>) {
        // A fresh thread that never got into the binding cannot be found again.
        let is_orphan = self.made_thread && self.bound_thread() != Some(self.fresh_thread);
        let Self { chats, id, dir, mut storage, mirror, session_key, fresh_thread, scratch: _until_erased, .. } = self;
        let unsent = mirror.finish(interrupts).await;
        let mut threads = Vec::from_iter(is_orphan.then_some(fresh_thread));
        match &mut storage {
            Storage::Disk(writer) => threads.append(&mut writer.expired),
            Storage::Incognito(remembered) => chats.incognito.put(id, std::mem::take(remembered)),
            Storage::OneOff => {}
        }
        // In a task, so that the erasing goes on if an interruption ends the wait for it.
        let erasing = async move { chats.erase_after_turn(&dir, threads, session_key).await };
        interrupts.run_clean_up(tokio::spawn(erasing.in_current_span())).await;
        unsent
    }
}
