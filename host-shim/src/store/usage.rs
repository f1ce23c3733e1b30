//! The usage of a home's agents, in a file for each day. Each model call appends a whole line, so shims that share the home need
//! no lock. A day that is over is rewritten as its sums.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use jiff::civil::Date;
use rayon::prelude::*;

use super::Home;
use super::usage_file::{self, Sums};
use crate::disk::{ignore_not_found, names_in};
use crate::platform;
use crate::protocol::{Day, Detail, Spending, UsageQuery, UsageReport};
use crate::secrets::sha256_hex;

/// More than a year, so that a month can be compared with the same one of the year before.
const KEPT_DAYS: i32 = 400;
/// Another shim may still be appending to yesterday's file.
const OPEN_DAYS: i32 = 2;
const DAY_ENDING: &str = ".jsonl";
const WARNED_ENDING: &str = ".warned";

pub struct UsageLog {
    folder: PathBuf,
    agent: String,
}

impl UsageLog {
    pub fn new(home: &Home, agent_id: &str) -> Self {
        Self { folder: home.harness_dir("usage"), agent: agent_id.trim().to_ascii_lowercase() }
    }

    pub fn append(&self, today: Date, call: &Spending) -> io::Result<()> {
        let mut file = platform::append_to_private_file(&self.folder.join(format!("{today}{DAY_ENDING}")))?;
        let is_new_day = file.metadata()?.len() == 0;
        file.write_all(&usage_file::encode(&self.agent, call)?)?;
        if is_new_day && let Err(error) = self.tidy(today) {
            tracing::warn!("old usage in {:?} could not be tidied: {error}", self.folder);
        }
        Ok(())
    }

    pub fn read(&self, UsageQuery { from, detail }: UsageQuery) -> io::Result<UsageReport> {
        let mut report = UsageReport::default();
        let mut places = HashMap::new();
        for (date, spendings, damaged_lines) in self.days(from, detail)? {
            let mut day = Day { date, totals: Default::default(), models: Default::default() };
            for Spending { model, cause, totals, analysis } in spendings {
                day.totals += totals;
                *day.models.entry(model.clone()).or_default() += totals;
                if detail.is_some() {
                    let place = *places.entry((model, cause)).or_insert_with_key(|(model, cause)| {
                        report.causes.push(Spending {
                            model: model.clone(),
                            cause: cause.clone(),
                            ..Spending::default()
                        });
                        report.causes.len() - 1
                    });
                    report.causes[place].totals += totals;
                    report.causes[place].analysis += analysis;
                }
            }
            report.days.extend(Some(day).filter(|day| !day.models.is_empty()));
            if damaged_lines > 0 {
                *report.damaged_lines.get_or_insert_default() += damaged_lines;
            }
        }
        Ok(report)
    }

    /// Each day's date, this agent's sums and the number of damaged lines. The most recent comes first.
    pub fn days(&self, from: Option<Date>, detail: Option<Detail>) -> io::Result<Vec<(Date, Vec<Spending>, usize)>> {
        let read = |(date, path): (Date, PathBuf)| {
            let Sums { rows, damaged_lines, .. } = Sums::read(&path, detail)?;
            let own = rows.into_iter().rev().filter_map(|(agent, spending)| (agent == self.agent).then_some(spending));
            Ok((date, own.collect(), damaged_lines))
        };
        self.files(DAY_ENDING)?.into_par_iter().filter(|&(date, _)| Some(date) >= from).map(read).collect()
    }

    /// Records a warning about `subject` for the period that ends on `until`. Gives false if there has been one.
    pub fn claim_warning(&self, subject: &str, until: Date) -> io::Result<bool> {
        platform::create_private_dir(&self.folder)?;
        let marker = self.folder.join(format!("{until}.{}{WARNED_ENDING}", sha256_hex(subject)));
        match tempfile::NamedTempFile::new_in(&self.folder)?.persist_noclobber(marker) {
            Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            persisted => persisted.map(|_| true).map_err(|failed| failed.error),
        }
    }

    fn tidy(&self, today: Date) -> io::Result<()> {
        let age = |date: Date| (today - date).get_days();
        for (date, path) in [self.files(DAY_ENDING)?, self.files(WARNED_ENDING)?].concat() {
            if age(date) >= KEPT_DAYS {
                ignore_not_found(fs::remove_file(path))?;
            } else if age(date) >= OPEN_DAYS {
                usage_file::sum_up(&path)?;
            }
        }
        Ok(())
    }

    /// Newest first.
    fn files(&self, ending: &str) -> io::Result<Vec<(Date, PathBuf)>> {
        let dated = |name: String| Some((name.split('.').next()?.parse().ok()?, self.folder.join(name)));
        let names = names_in(&self.folder)?.into_iter().filter(|name| name.ends_with(ending));
        let mut files: Vec<_> = names.filter_map(dated).collect();
        files.sort_unstable_by(|a, b| b.cmp(a));
        Ok(files)
    }
}
