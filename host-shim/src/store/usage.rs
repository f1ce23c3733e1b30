//! The usage of a home's agents, in a file for each day. Each model call appends a whole line, so shims that share the home need
//! no lock. A day that is over is rewritten as its sums.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Home;
use crate::disk::{Durability, ignore_not_found, names_in, replace_atomically};
use crate::platform;
use crate::protocol::{Day, Totals, UsageReport};
use crate::secrets::sha256_hex;

const VERSION: u32 = 1;
/// More than a year, so that a month can be compared with the same one of the year before.
const KEPT_DAYS: i32 = 400;
/// Another shim may still be appending to yesterday's file.
const OPEN_DAYS: i32 = 2;
const DAY_ENDING: &str = ".jsonl";
const WARNED_ENDING: &str = ".warned";

#[derive(Deserialize, Serialize)]
struct Line<Text> {
    version: u32,
    agent: Text,
    model: Text,
    #[serde(flatten)]
    totals: Totals,
}

/// One file, added up.
#[derive(Default)]
struct Sums {
    by_agent_and_model: BTreeMap<(String, String), Totals>,
    lines: usize,
    damaged_lines: usize,
}

pub struct UsageLog {
    folder: PathBuf,
    agent: String,
}

impl UsageLog {
    pub fn new(home: &Home, agent_id: &str) -> Self {
        Self { folder: home.harness_dir("usage"), agent: agent_id.trim().to_ascii_lowercase() }
    }

    pub fn append(&self, today: Date, model: &str, totals: Totals) -> io::Result<()> {
        let mut file = platform::append_to_private_file(&self.folder.join(format!("{today}{DAY_ENDING}")))?;
        let is_new_day = file.metadata()?.len() == 0;
        file.write_all(&encode([(self.agent.as_str(), model, totals)].into_iter())?)?;
        if is_new_day && let Err(error) = self.tidy(today) {
            tracing::warn!("old usage in {:?} could not be tidied: {error}", self.folder);
        }
        Ok(())
    }

    pub fn read(&self) -> io::Result<UsageReport> {
        let mut report = UsageReport::default();
        for (date, path) in self.files(DAY_ENDING)? {
            let sums = Sums::read(&path)?;
            let mut day = Day { date, totals: Totals::default(), models: BTreeMap::new() };
            for ((_, model), totals) in sums.by_agent_and_model.into_iter().filter(|((of, _), _)| *of == self.agent) {
                day.totals += totals;
                day.models.insert(model, totals);
            }
            if !day.models.is_empty() {
                report.days.push(day);
            }
            if sums.damaged_lines > 0 {
                *report.damaged_lines.get_or_insert_default() += sums.damaged_lines;
            }
        }
        Ok(report)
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
                Sums::read(&path)?.replace(&path)?;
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

impl Sums {
    fn read(path: &Path) -> io::Result<Self> {
        let mut sums = Self::default();
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            let line = line?;
            match serde_json::from_slice::<Line<String>>(&line) {
                Ok(Line { version: VERSION, agent, model, totals }) => {
                    *sums.by_agent_and_model.entry((agent, model)).or_default() += totals;
                    sums.lines += 1;
                }
                _ => sums.damaged_lines += usize::from(!line.trim_ascii().is_empty()),
            }
        }
        Ok(sums)
    }

    /// Leaves a file alone if it would lose a line, which may be of a later format.
    fn replace(self, path: &Path) -> io::Result<()> {
        if self.damaged_lines > 0 || self.lines == self.by_agent_and_model.len() {
            return Ok(());
        }
        let text =
            encode(self.by_agent_and_model.iter().map(|((agent, model), totals)| (&**agent, &**model, *totals)))?;
        replace_atomically(path, &[&text], Durability::Synced)
    }
}

/// Each line begins with its line break, so that half a line from a full disk cannot take the next one with it.
fn encode<'a>(rows: impl Iterator<Item = (&'a str, &'a str, Totals)>) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for (agent, model, totals) in rows {
        text.push(b'\n');
        serde_json::to_writer(&mut text, &Line { version: VERSION, agent, model, totals })?;
    }
    Ok(text)
}
