//! Transcript writes that the host has not confirmed, one file each, numbered in order.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::Files;
use crate::disk::Durability;

#[derive(Clone)]
pub struct Outbox {
    files: Files,
    folder: PathBuf,
}

impl Outbox {
    pub(super) fn new(files: Files) -> Self {
        Self { folder: files.chat.folder().join("unsent"), files }
    }

    /// The writes that the host refused while it took later ones.
    pub fn set_aside(&self) -> Self {
        Self { folder: self.folder.with_file_name("set-aside"), files: self.files.clone() }
    }

    /// The numbers of the unconfirmed writes, oldest first.
    pub fn waiting(&self) -> io::Result<Vec<u64>> {
        let names = self.files.names_in(&self.folder)?;
        let mut numbers: Vec<u64> = names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    /// Picks the next write's number. Numbers follow the clock, so that another shim cannot reuse the number of a write
    /// that exists only in this shim's memory.
    pub fn number_after(last: Option<u64>) -> u64 {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        last.map_or(now, |last| now.max(last.saturating_add(1)))
    }

    /// Does not flush the file, because the host confirms most writes within a millisecond. [`Self::sync`] flushes it.
    pub fn put(&self, number: u64, write: &impl Serialize) {
        if let Err(error) = self.files.write(&self.path(number), write, Durability::Buffered) {
            tracing::warn!("a transcript write waits in memory, because the disk refused it: {error}");
        }
    }

    pub fn sync(&self, number: u64) -> io::Result<()> {
        File::open(self.path(number))?.sync_data()
    }

    /// Returns None if the file is missing or damaged. A damaged file is renamed, so it leaves the outbox.
    pub fn read<T: DeserializeOwned>(&self, number: u64) -> io::Result<Option<T>> {
        Ok(self.files.read(&self.path(number))?.valid())
    }

    pub fn confirm(&self, number: u64) -> io::Result<()> {
        self.files.remove(&self.path(number))
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:08}.json"))
    }
}
