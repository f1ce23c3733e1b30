//! Transcript writes that the host has not confirmed, one file each, named in order.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Found, Survives};

pub struct Outbox {
    folder: PathBuf,
    /// What earlier turns left, oldest first.
    pub backlog: Vec<PathBuf>,
    next: u64,
}

impl Outbox {
    pub(super) fn open(folder: PathBuf) -> Self {
        let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse::<u64>().ok();
        let mut numbers: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().filter_map(number).collect();
        numbers.sort_unstable();
        let backlog = numbers.iter().map(|&number| file(&folder, number)).collect();
        Self { folder, backlog, next: numbers.last().map_or(1, |last| last + 1) }
    }

    /// Most writes are confirmed within a millisecond, so only those that [`Self::keep`] is called on reach the platter.
    pub fn add(&mut self, write: &impl Serialize) -> io::Result<PathBuf> {
        let path = file(&self.folder, self.next);
        self.next += 1;
        super::write(&path, write, Survives::Crash).map(|()| path)
    }

    pub fn keep(path: &Path) -> io::Result<()> {
        File::open(path)?.sync_data()
    }

    /// None if the file is damaged, in which case it has been set aside.
    pub fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
        Ok(match super::read(path)? {
            Found::Whole(write) => Some(write),
            Found::Nothing | Found::Damaged(_) => None,
        })
    }

    pub fn confirm(path: &Path) -> io::Result<()> {
        super::removed(fs::remove_file(path))
    }
}

fn file(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:08}.json"))
}
