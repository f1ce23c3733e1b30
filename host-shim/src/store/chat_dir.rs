//! The paths of a chat's files, and the empty marker files that record its threads and its session key.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::Home;
use crate::disk::{ignore_not_found, names_in};
use crate::platform;
use crate::secrets::sha256_hex;

const THREAD_MARKER: &str = "thread-";
const KEY_MARKER: &str = "key-";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ChatDir {
    pub home: Home,
    name: String,
}

impl ChatDir {
    pub fn new(home: &Home, session_id: &str) -> Self {
        // The host may send any text as the id, so only its digest is safe in a path.
        Self { home: home.clone(), name: sha256_hex(session_id) }
    }

    /// Every chat that has a folder or a lock in this home.
    pub fn all(home: &Home) -> io::Result<Vec<Self>> {
        let mut names = [names_in(&home.harness_dir("chats"))?, names_in(&home.harness_dir("locks"))?].concat();
        names.retain(|name| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit()));
        names.sort_unstable();
        names.dedup();
        Ok(names.into_iter().map(|name| Self { home: home.clone(), name }).collect())
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.home.harness_dir("chats").join(&self.name)
    }

    pub(super) fn binding_path(&self) -> PathBuf {
        self.folder().join("binding.json")
    }

    pub(super) fn vault_path(&self) -> PathBuf {
        self.folder().join("vault.json")
    }

    pub(super) fn last_call_path(&self) -> PathBuf {
        self.home.harness_dir("last-calls").join(&self.name)
    }

    pub fn has_vault(&self) -> bool {
        self.vault_path().exists()
    }

    pub(super) fn lock_path(&self) -> PathBuf {
        self.home.harness_dir("locks").join(&self.name)
    }

    /// The time since the chat's last turn.
    pub fn idle_for(&self) -> Duration {
        [self.binding_path(), self.folder(), self.lock_path()].iter().find_map(|path| age(path)).unwrap_or_default()
    }

    /// Records that the thread belongs to this chat and was used just now. A home may hold threads that the plugin did
    /// not create, so no thread is erased without such a record.
    pub fn claim_thread(&self, thread: Uuid) -> io::Result<()> {
        self.touch(&self.thread_marker(thread))
    }

    /// The claimed threads and how long each has been unused, the longest first.
    pub fn claimed_threads(&self) -> io::Result<Vec<(Uuid, Duration)>> {
        let names = names_in(&self.folder())?;
        let ids = names.iter().filter_map(|name| name.strip_prefix(THREAD_MARKER)?.parse().ok());
        let mut threads: Vec<_> = ids.map(|id| (id, age(&self.thread_marker(id)).unwrap_or_default())).collect();
        threads.sort_by_key(|&(_, unused)| std::cmp::Reverse(unused));
        Ok(threads)
    }

    /// The existing threads whose ids can still be found in a damaged binding file.
    pub(super) fn salvaged_threads(&self) -> Vec<Uuid> {
        let bytes = fs::read(self.binding_path().with_added_extension("damaged")).unwrap_or_default();
        let ids = bytes.split(|&byte| byte == b'"').filter_map(|text| Uuid::try_parse_ascii(text).ok());
        ids.filter(|&id| self.home.has_thread(id)).collect()
    }

    pub fn erase_thread(&self, thread: Uuid) -> io::Result<()> {
        self.home.erase_thread(thread)?;
        ignore_not_found(fs::remove_file(self.thread_marker(thread)))
    }

    /// Records that the host knows this chat by `key`. Returns the chats that had this key before.
    pub fn claim_key(&self, key: &str) -> io::Result<Vec<Self>> {
        let name = format!("{KEY_MARKER}{}", sha256_hex(key));
        let has_key = |chat: &Self| chat.folder().join(&name).exists();
        if has_key(self) {
            return Ok(Vec::new());
        }
        let replaced = Self::all(&self.home)?.into_iter().filter(has_key).collect();
        self.touch(&self.folder().join(&name)).map(|()| replaced)
    }

    pub fn has_key(&self) -> bool {
        names_in(&self.folder()).is_ok_and(|names| names.iter().any(|name| name.starts_with(KEY_MARKER)))
    }

    fn thread_marker(&self, thread: Uuid) -> PathBuf {
        self.folder().join(format!("{THREAD_MARKER}{thread}"))
    }

    fn touch(&self, marker: &Path) -> io::Result<()> {
        platform::create_private_dir(&self.folder())?;
        platform::open_private_file(marker)?.set_modified(SystemTime::now())
    }
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
