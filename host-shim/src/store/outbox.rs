//! Transcript writes that the host has not confirmed, one file each, numbered in order.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{Files, Found, Survives};

#[derive(Clone)]
pub struct Outbox {
    files: Files,
    folder: PathBuf,
}

impl Outbox {
    pub(super) fn new(files: Files) -> Self {
        Self { folder: files.chat.folder().join("unsent"), files }
    }

    /// The numbers of the writes that wait, oldest first.
    pub fn waiting(&self) -> io::Result<Vec<u64>> {
        let names = self.files.names_in(&self.folder)?;
        let mut numbers: Vec<u64> = names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    /// It follows the clock, so that no other shim takes the number of a write that is only in this one's memory.
    pub fn number_after(last: Option<u64>) -> u64 {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        last.map_or(now, |last| now.max(last.saturating_add(1)))
    }

    /// Most writes are confirmed within a millisecond, so only those that [`Self::sync`] is called on reach the platter.
    pub fn put(&self, number: u64, write: &impl Serialize) {
        if let Err(error) = self.files.write(&self.path(number), write, Survives::Crash) {
            tracing::warn!("a transcript write waits in memory, because the disk refused it: {error}");
        }
    }

    pub fn sync(&self, number: u64) -> io::Result<()> {
        File::open(self.path(number))?.sync_data()
    }

    /// None if the file is damaged, in which case it has been set aside.
    pub fn read<T: DeserializeOwned>(&self, number: u64) -> io::Result<Option<T>> {
        Ok(match self.files.read(&self.path(number))? {
            Found::Whole(write) => Some(write),
            Found::Nothing | Found::Damaged(_) => None,
        })
    }

    pub fn confirm(&self, number: u64) -> io::Result<()> {
        self.files.remove(&self.path(number))
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:08}.json"))
    }
}
