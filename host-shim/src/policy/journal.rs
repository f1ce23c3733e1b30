//! The file behind a policy's counters, with a line for each change. Every line goes to a spare copy as well, so damage
//! to one of the two gives no money back.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail};
use serde::{Deserialize, Serialize};

use super::files;
use crate::disk::{Durability, Header, check_version, replace_atomically};
use crate::platform;

const VERSION: u32 = 1;
/// The file is written anew once it has this many more lines than twice its counters.
pub(super) const SPARE_LINES: usize = 1_000;
/// No line is longer, so more than this after the last line break is not a write that a crash cut short.
const MAX_LINE_BYTES: usize = 2_000;

pub type Table = HashMap<String, Counter>;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Counter {
    pub total: f64,
    /// In seconds since the Unix epoch.
    pub expires: i64,
}

pub fn drop_expired(table: &mut Table, now: i64) {
    table.retain(|_, counter| counter.expires > now);
}

/// Of several lines with one key, the last counts.
#[derive(Deserialize, Serialize)]
struct Line<K> {
    version: u32,
    key: K,
    #[serde(flatten)]
    counter: Counter,
}

pub struct Journal {
    path: PathBuf,
    spare_path: PathBuf,
    lock_path: PathBuf,
    /// The file that was last read. Keeping it open keeps another file from taking its identity.
    file: Option<File>,
    bytes_read: u64,
    lines: usize,
    /// Whether the two files differ, or end in half a line.
    needs_rewrite: bool,
    /// Whether the table has totals that the disk refused.
    is_ahead: bool,
}

/// What one file holds.
struct Contents {
    changes: Vec<Line<String>>,
    condition: Condition,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Condition {
    Damaged,
    /// Only its last line is incomplete.
    Torn,
    Whole,
}

impl Journal {
    pub fn new(folder: &Path, policy: &str) -> Self {
        let [path, spare_path, lock_path] =
            [".counters.jsonl", ".spare.jsonl", files::LOCK].map(|ending| files::path(folder, policy, ending));
        Self { path, spare_path, lock_path, file: None, bytes_read: 0, lines: 0, needs_rewrite: false, is_ahead: false }
    }

    /// Brings the table up to date with what other processes have written. The lock lasts as long as the result.
    pub fn lock_and_read(&mut self, table: &mut Table) -> Result<File> {
        let locked = files::lock(&self.lock_path).map_err(Into::into).and_then(|lock| {
            if !self.read_new_lines(table)? {
                self.read_all(table)?;
            }
            anyhow::Ok(lock)
        });
        locked.with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// Gives false if the file has done anything but grow by whole lines.
    fn read_new_lines(&mut self, table: &mut Table) -> Result<bool> {
        let Some(file) = self.file.as_mut().filter(|file| platform::is_at(file, &self.path)) else { return Ok(false) };
        let length = file.metadata()?.len();
        if length <= self.bytes_read {
            return Ok(length == self.bytes_read);
        }
        let added = Contents::read(file, self.bytes_read)?;
        let is_whole = added.condition == Condition::Whole;
        if is_whole {
            self.bytes_read += added.bytes as u64;
            self.apply(added, table);
        }
        Ok(is_whole)
    }

    fn read_all(&mut self, table: &mut Table) -> Result<()> {
        self.file = None;
        // The operator removes the file to start again from zero.
        if !self.path.try_exists()? {
            platform::append_to_private_file(&self.spare_path)?.set_len(0)?;
        }
        let mut file = platform::append_to_private_file(&self.path)?;
        let own = Contents::read(&mut file, 0)?;
        let spare = Contents::read(&mut platform::append_to_private_file(&self.spare_path)?, 0)?;
        self.bytes_read = own.bytes as u64;
        self.needs_rewrite = own.bytes != spare.bytes || own.condition.min(spare.condition) != Condition::Whole;

        // An empty file is no evidence against a damaged one.
        let copies = [spare, own].into_iter().filter(|copy| copy.bytes > 0);
        let best = copies.max_by_key(|copy| (copy.condition != Condition::Damaged, copy.changes.len()));
        if best.as_ref().is_some_and(|best| best.condition == Condition::Damaged) {
            bail!("it is damaged, so the totals are unknown; delete it to count from zero");
        }
        if !self.is_ahead {
            table.clear();
        }
        (self.file, self.lines) = (Some(file), 0);
        best.into_iter().for_each(|best| self.apply(best, table));
        Ok(())
    }

    fn apply(&mut self, Contents { changes, .. }: Contents, table: &mut Table) {
        self.lines += changes.len();
        table.extend(changes.into_iter().map(|line| (line.key, line.counter)));
    }

    /// If the disk refuses, the table keeps the total until a later write succeeds.
    pub fn write(&mut self, key: &str, counter: Counter, table: &mut Table, now: i64) {
        let is_due = self.needs_rewrite || self.is_ahead || self.lines > 2 * table.len() + SPARE_LINES;
        let written = if is_due { self.rewrite(table, now) } else { self.append(key, counter) };
        if let (Err(error), false) = (&written, self.is_ahead) {
            tracing::warn!("counters are kept in memory until {:?} can be written: {error}", self.path);
        }
        self.is_ahead = written.is_err();
    }

    fn append(&mut self, key: &str, counter: Counter) -> io::Result<()> {
        let line = line(key, counter)?;
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(&line)?;
        self.bytes_read += line.len() as u64;
        self.lines += 1;
        platform::append_to_private_file(&self.spare_path)?.write_all(&line)
    }

    /// Replaces both files with a line for each live counter. The next count finds that, and reads them again.
    fn rewrite(&mut self, table: &mut Table, now: i64) -> io::Result<()> {
        drop_expired(table, now);
        let lines = table.iter().map(|(key, &counter)| line(key, counter));
        let text = lines.collect::<io::Result<Vec<_>>>()?.concat();
        // Another shim may reach the file through a symbolic link's target.
        [&self.spare_path, &self.path]
            .into_iter()
            .try_for_each(|path| replace_atomically(&fs::canonicalize(path)?, &[&text], Durability::Synced))
    }
}

impl Contents {
    fn read(file: &mut File, from: u64) -> Result<Self> {
        let mut text = Vec::new();
        file.seek(SeekFrom::Start(from))?;
        file.read_to_end(&mut text)?;
        let mut contents = Self { changes: Vec::new(), condition: Condition::Whole, bytes: text.len() };
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        for line in text.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            if let Ok(Header { version }) = serde_json::from_slice(line) {
                check_version(version, VERSION).map_err(Error::msg)?;
            }
            let is_ended = line.ends_with(b"\n");
            let could_be_torn = !is_ended && line.starts_with(b"{") && line.len() <= MAX_LINE_BYTES;
            let condition = match serde_json::from_slice(line).map(|change| contents.changes.push(change)) {
                Ok(()) if is_ended => Condition::Whole,
                _ if could_be_torn => Condition::Torn,
                _ => Condition::Damaged,
            };
            contents.condition = contents.condition.min(condition);
        }
        Ok(contents)
    }
}

fn line(key: &str, counter: Counter) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Line { version: VERSION, key, counter })?;
    line.push(b'\n');
    Ok(line)
}
