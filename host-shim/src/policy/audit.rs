//! The audit: a JSON line for each decision. Each policy has its own files, so none can push out another's records.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::files;
use crate::platform;
use crate::protocol::AuditQuery;

pub const VERSION: u32 = 1;
/// A file of this size becomes the older of a policy's two.
const MAX_FILE_BYTES: u64 = 8 << 20;
const NEWER: &str = ".audit.jsonl";
const OLDER: &str = ".audit.old.jsonl";

pub type Record = Map<String, Value>;

pub struct Audit {
    newer: PathBuf,
    older: PathBuf,
    lock: PathBuf,
    /// Whether the last write failed, so that a full disk is reported once.
    is_failing: Mutex<bool>,
}

impl Audit {
    pub(super) fn new(folder: &Path, policy: &str) -> Self {
        let [newer, older, lock] = [NEWER, OLDER, files::LOCK].map(|ending| files::path(folder, policy, ending));
        Self { newer, older, lock, is_failing: Mutex::new(false) }
    }

    /// A decision stands even if it cannot be recorded.
    pub(super) fn append(&self, record: &Record) {
        let mut is_failing = self.is_failing.lock();
        let written = self.write(record);
        if let (Err(error), false) = (&written, *is_failing) {
            tracing::warn!("decisions are not recorded until {:?} can be written: {error}", self.newer);
        }
        *is_failing = written.is_err();
    }

    fn write(&self, record: &Record) -> io::Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        // Two shims that both found the file full would each move it, and the second would overwrite the first's.
        let _lock = files::lock(&self.lock)?;
        let mut file = platform::append_to_private_file(&self.newer)?;
        if file.metadata()?.len() + line.len() as u64 > MAX_FILE_BYTES {
            fs::rename(&self.newer, &self.older)?;
            file = platform::append_to_private_file(&self.newer)?;
        }
        // Half a line, from a crash or a full disk, would take this record with it.
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        file.write_all(&line)
    }
}

impl AuditQuery {
    fn selects(&self, record: &Record) -> bool {
        let field = |name| record.get(name).and_then(Value::as_str);
        let of_cause = |name| record.get("cause")?[name].as_str();
        let bare_id = of_cause("sender").and_then(|sender| Some(sender.split_once(':')?.1));
        let is_among = |wanted: &str, found: &[Option<&str>]| {
            found.iter().flatten().any(|found| found.to_lowercase() == wanted.trim().to_lowercase())
        };
        let fits = |wanted: &Option<String>, found: &[_]| wanted.as_ref().is_none_or(|wanted| is_among(wanted, found));
        fits(&self.policy, &[field("policy")])
            && fits(&self.agent, &[field("agent")])
            && fits(&self.run, &[field("run")])
            && fits(&self.sender, &[of_cause("sender"), bare_id, of_cause("senderName")])
            && self.outcomes.as_ref().is_none_or(|all| all.iter().any(|wanted| is_among(wanted, &[field("outcome")])))
    }
}

/// Shows `visit` the selected records of every policy, oldest first. Gives the number of lines that are not records.
pub fn read(folder: &Path, query: &AuditQuery, mut visit: impl FnMut(Record) -> io::Result<()>) -> io::Result<usize> {
    let mut newest = VecDeque::new();
    let damaged = merge(folder, |record| match query.last {
        _ if !query.selects(&record) => Ok(()),
        None => visit(record),
        Some(last) => {
            newest.push_back(record);
            newest.drain(..newest.len().saturating_sub(last));
            Ok(())
        }
    })?;
    newest.into_iter().try_for_each(visit).map(|()| damaged)
}

fn merge(folder: &Path, mut visit: impl FnMut(Record) -> io::Result<()>) -> io::Result<usize> {
    let mut paths = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.retain(|path| [OLDER, NEWER].iter().any(|ending| path.to_string_lossy().ends_with(ending)));
    // Of two records with one time, that in a policy's older file comes first.
    paths.sort_by(|a, b| b.cmp(a));
    let mut damaged = 0;
    let mut next_record = |lines: &mut io::Split<BufReader<File>>| {
        for line in lines {
            match serde_json::from_slice::<Record>(&line?) {
                Ok(record) => return io::Result::Ok(Some(record)),
                Err(_) => damaged += 1,
            }
        }
        Ok(None)
    };

    // Each file is in order, so they only have to be merged.
    let mut heads = Vec::new();
    for path in paths {
        let mut lines = BufReader::new(File::open(path)?).split(b'\n');
        heads.extend(next_record(&mut lines)?.map(|record| (record, lines)));
    }
    while let Some(oldest) = (0..heads.len()).min_by_key(|&index| heads[index].0.get("time").and_then(Value::as_str)) {
        let (record, lines) = &mut heads[oldest];
        visit(match next_record(lines)? {
            Some(next) => std::mem::replace(record, next),
            None => heads.remove(oldest).0,
        })?;
    }
    Ok(damaged)
}
