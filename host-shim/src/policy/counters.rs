//! A policy's counters. Each change is a line in a file that is locked while it is used, so the shims of a gateway, of
//! its next config and of a command all count together.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::atomic_file::{Durability, replace_atomically};
use crate::platform;

const VERSION: u32 = 1;
pub(super) const MAX_COUNTERS: usize = 50_000;
/// The file is written anew once it has this many more lines than twice its counters.
pub(super) const SPARE_LINES: usize = 1_000;
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const LOCK_POLL_INTERVAL: Duration = Duration::from_micros(200);

pub struct Counters(Mutex<State>);

#[derive(Default)]
struct State {
    table: Table,
    /// None for counters that are thrown away.
    journal: Option<Journal>,
}

#[derive(Default)]
struct Table(HashMap<String, Counter>);

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Counter {
    total: f64,
    /// In seconds since the Unix epoch.
    expires: i64,
}

/// Of several lines with one key, the last counts.
#[derive(Deserialize, Serialize)]
struct Line<K> {
    version: u32,
    key: K,
    #[serde(flatten)]
    counter: Counter,
}

struct Journal {
    path: PathBuf,
    /// None until the first count.
    file: Option<File>,
    bytes_read: u64,
    lines: usize,
    /// Whether the table has totals that the file lacks, or the file ends in half a line.
    needs_rewrite: bool,
}

impl Counters {
    pub fn stored(folder: &Path, policy: &str) -> Self {
        let path = folder.join(super::file_name(policy, ".counters.jsonl"));
        let journal = Journal { path, file: None, bytes_read: 0, lines: 0, needs_rewrite: false };
        Self(Mutex::new(State { table: Table::default(), journal: Some(journal) }))
    }

    pub fn in_memory() -> Self {
        Self(Mutex::default())
    }

    /// Gives a counter this total, for as long as these counters last.
    pub fn preset(&self, key: String, total: f64) {
        self.0.lock().table.0.insert(key, Counter { total, expires: i64::MAX });
    }

    /// `now` is in seconds since the Unix epoch. A file that cannot be read is an error, since a total of zero would give
    /// a spent budget back.
    pub fn add(&self, key: &str, amount: f64, ttl_seconds: u32, now: i64) -> Result<f64> {
        let State { table, journal } = &mut *self.0.lock();
        let Some(journal) = journal else { return Ok(table.add(key, amount, ttl_seconds, now)?.total) };
        let added = journal.lock_and_read(table).with_context(|| format!("cannot read {}", journal.path.display()));
        let added = added.and_then(|()| table.add(key, amount, ttl_seconds, now));
        if let Some(&counter) = added.as_ref().ok().filter(|_| amount != 0.0)
            && let Err(error) = journal.write(key, counter, table, now)
            && !std::mem::replace(&mut journal.needs_rewrite, true)
        {
            tracing::warn!("counters are kept in memory until {:?} can be written: {error}", journal.path);
        }
        journal.file.take_if(|file| file.unlock().is_err());
        Ok(added?.total)
    }
}

impl Table {
    fn add(&mut self, key: &str, amount: f64, ttl_seconds: u32, now: i64) -> Result<Counter> {
        let live = self.0.get(key).copied().filter(|counter| counter.expires > now);
        let mut counter = live.unwrap_or(Counter { total: 0.0, expires: now + i64::from(ttl_seconds) });
        counter.total += amount;
        ensure!(counter.total.is_finite(), "it counted to something that is not a finite number");
        if amount != 0.0 {
            if live.is_none() && self.0.len() >= MAX_COUNTERS {
                self.drop_expired(now);
                ensure!(self.0.len() < MAX_COUNTERS, "it has {MAX_COUNTERS} counters, which is the limit");
            }
            self.0.insert(key.to_owned(), counter);
        }
        Ok(counter)
    }

    fn drop_expired(&mut self, now: i64) {
        self.0.retain(|_, counter| counter.expires > now);
    }
}

impl Journal {
    /// Brings the table up to date with what other processes have written.
    fn lock_and_read(&mut self, table: &mut Table) -> Result<()> {
        let (mut file, length) = loop {
            let file = match self.file.take() {
                Some(file) => file,
                None => {
                    (self.bytes_read, self.lines) = (0, 0);
                    platform::append_to_private_file(&self.path)?
                }
            };
            lock(&file)?;
            let length = file.metadata()?.len();
            if length >= self.bytes_read && !platform::is_deleted(&file)? {
                break (file, length);
            }
            // Another process has written the file anew, or the operator has removed it to start again from zero.
            if !self.needs_rewrite {
                table.0.clear();
            }
        };
        let mut text = Vec::new();
        if length > self.bytes_read {
            file.seek(SeekFrom::Start(self.bytes_read))?;
            file.read_to_end(&mut text)?;
        }
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            #[derive(Deserialize)]
            struct Header {
                version: u32,
            }
            if let Ok(Header { version }) = serde_json::from_slice(line) {
                ensure!(version == VERSION, "it has format version {version}, and this release reads {VERSION}");
            }
            match serde_json::from_slice::<Line<String>>(line) {
                Ok(Line { key, counter, .. }) => _ = table.0.insert(key, counter),
                Err(error) => tracing::warn!("{:?} has a damaged line, which is skipped: {error}", self.path),
            }
            self.lines += 1;
            self.needs_rewrite |= !line.ends_with(b"\n");
        }
        self.bytes_read += text.len() as u64;
        self.file = Some(file);
        Ok(())
    }

    fn write(&mut self, key: &str, counter: Counter, table: &mut Table, now: i64) -> io::Result<()> {
        if self.needs_rewrite || self.lines > 2 * table.0.len() + SPARE_LINES {
            return self.rewrite(table, now);
        }
        let line = line(key, counter)?;
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(&line)?;
        self.bytes_read += line.len() as u64;
        self.lines += 1;
        Ok(())
    }

    /// Replaces the file with a line for each live counter.
    fn rewrite(&mut self, table: &mut Table, now: i64) -> io::Result<()> {
        table.drop_expired(now);
        let lines = table.0.iter().map(|(key, &counter)| line(key, counter));
        let text = lines.collect::<io::Result<Vec<_>>>()?.concat();
        replace_atomically(&self.path, &[&text], Durability::Synced)?;
        // The next count finds that its file was replaced, and opens this one.
        self.needs_rewrite = false;
        Ok(())
    }
}

/// The deadline of a policy's call cannot interrupt this wait, so it has its own.
fn lock(file: &File) -> Result<()> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_TIMEOUT => std::thread::sleep(LOCK_POLL_INTERVAL),
            locked => return locked.context("another process keeps it locked"),
        }
    }
}

fn line(key: &str, counter: Counter) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Line { version: VERSION, key, counter })?;
    line.push(b'\n');
    Ok(line)
}
