//! Which chats and jobs have outside text in them. Text passes between agents, so the marks are not in any one's home.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::disk::{Durability, Versioned, ignore_not_found, replace_atomically};
use crate::protocol::Lineage;
use crate::secrets::sha256_hex;

const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
struct Mark {
    /// The session that had the name when it marked itself. None if another passed the mark on.
    session: Option<String>,
}

/// A file for each name that is marked.
pub struct Marks {
    folder: PathBuf,
    /// Those of incognito chats, and those that the disk refused.
    unstored: Mutex<HashMap<String, Mark>>,
}

impl Marks {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.join("tainted"), unstored: Mutex::default() }
    }

    /// A file that cannot be read counts as a mark, since a fault must not widen what is allowed.
    fn get(&self, name: &str) -> Option<Mark> {
        let unstored = self.unstored.lock().get(name).cloned();
        unstored.or_else(|| match fs::read(self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(serde_json::from_slice(&read.unwrap_or_default()).unwrap_or_default()),
        })
    }

    fn put(&self, name: &str, mark: Mark, may_store: bool) {
        let store = || {
            let json = serde_json::to_vec(&Versioned { version: VERSION, value: &mark })?;
            replace_atomically(&self.path(name), &[&json], Durability::Synced)
        };
        let warn = |error: &io::Error| tracing::warn!("a chat's taint is kept only in memory: {error}");
        if !may_store || store().inspect_err(warn).is_err() {
            self.unstored.lock().insert(name.to_owned(), mark);
        }
    }

    pub fn remove(&self, name: &str) {
        self.unstored.lock().remove(name);
        if let Err(error) = ignore_not_found(fs::remove_file(self.path(name))) {
            tracing::warn!("a chat stays tainted, as its mark cannot be removed: {error}");
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(sha256_hex(name))
    }
}

/// One chat's view of the marks.
pub struct Taint {
    marks: Arc<Marks>,
    session: String,
    lineage: Lineage,
    is_incognito: bool,
    is_tainted: AtomicBool,
}

impl Taint {
    pub(super) fn new(marks: Arc<Marks>, session: &str, lineage: Lineage, is_incognito: bool) -> Self {
        let is_of_another = |mark: Mark| mark.session.is_some_and(|marker| marker != session);
        if lineage.is_new == Some(true) && marks.get(&lineage.chat).is_some_and(is_of_another) {
            marks.remove(&lineage.chat);
        }
        Self { marks, session: session.to_owned(), lineage, is_incognito, is_tainted: AtomicBool::new(false) }
    }

    /// Whether the chat is tainted. The marks are read each time, as a sub-agent may add one while its parent runs.
    pub fn update(&self, has_read_outside: bool) -> bool {
        let Self { marks, session, lineage: Lineage { chat, sources, readers, .. }, is_tainted, .. } = self;
        if is_tainted.load(Ordering::Relaxed) {
            return true;
        }
        let stored = marks.get(chat);
        if !has_read_outside && stored.is_none() && sources.iter().all(|source| marks.get(source).is_none()) {
            return false;
        }
        let own = Mark { session: Some(session.clone()) };
        if stored.as_ref() != Some(&own) {
            marks.put(chat, own, !self.is_incognito);
        }
        for reader in readers.iter().filter(|reader| marks.get(reader).is_none()) {
            marks.put(reader, Mark::default(), !self.is_incognito);
        }
        is_tainted.store(true, Ordering::Relaxed);
        true
    }
}
