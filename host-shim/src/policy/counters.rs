//! A policy's counters. Each change is stored under a lock, so the shims of a gateway, of its next config and of a
//! command all count together.

use std::path::Path;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::journal::{Counter, Journal, Table, drop_expired};

pub(super) const MAX_COUNTERS: usize = 50_000;

pub struct Counters(Mutex<State>);

#[derive(Default)]
struct State {
    table: Table,
    /// None for counters that are thrown away.
    journal: Option<Journal>,
}

impl Counters {
    pub fn stored(folder: &Path, policy: &str) -> Self {
        Self(Mutex::new(State { table: Table::new(), journal: Some(Journal::new(folder, policy)) }))
    }

    pub fn in_memory() -> Self {
        Self(Mutex::default())
    }

    /// Gives a counter this total, for as long as these counters last.
    pub fn preset(&self, key: String, total: f64) {
        self.0.lock().table.insert(key, Counter { total, expires: i64::MAX });
    }

    /// `now` is in seconds since the Unix epoch. A file that cannot be read is an error, since a total of zero would give
    /// a spent budget back.
    pub fn add(&self, key: &str, amount: f64, ttl_seconds: u32, now: i64) -> Result<f64> {
        let State { table, journal } = &mut *self.0.lock();
        let _lock = journal.as_mut().map(|journal| journal.lock_and_read(table)).transpose()?;
        let live = table.get(key).copied().filter(|counter| counter.expires > now);
        let mut counter = live.unwrap_or(Counter { total: 0.0, expires: now + i64::from(ttl_seconds) });
        counter.total += amount;
        ensure!(counter.total.is_finite(), "it counted to something that is not a finite number");
        if amount == 0.0 {
            return Ok(counter.total);
        }
        if live.is_none() && table.len() >= MAX_COUNTERS {
            drop_expired(table, now);
            ensure!(table.len() < MAX_COUNTERS, "it has {MAX_COUNTERS} counters, which is the limit");
        }
        table.insert(key.to_owned(), counter);
        if let Some(journal) = journal {
            journal.write(key, counter, table, now);
        }
        Ok(counter.total)
    }
}
