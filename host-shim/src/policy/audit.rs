//! The audit: a JSON line for each decision. Each policy has its own files, so none can push out another's records.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::file_name;
use crate::platform;

pub const VERSION: u32 = 1;
/// A file of this size becomes the older of a policy's two.
const MAX_FILE_BYTES: u64 = 8 << 20;
const NEWER: &str = ".audit.jsonl";
const OLDER: &str = ".audit.old.jsonl";

pub type Record = Map<String, Value>;

pub struct Audit {
    newer: PathBuf,
    older: PathBuf,
    /// Whether the last write failed, so that a full disk is reported once.
    is_failing: Mutex<bool>,
}

impl Audit {
    pub(super) fn new(folder: &Path, policy: &str) -> Self {
        let [newer, older] = [NEWER, OLDER].map(|ending| folder.join(file_name(policy, ending)));
        Self { newer, older, is_failing: Mutex::new(false) }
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
        let mut file = platform::append_to_private_file(&self.newer)?;
        if file.metadata()?.len() + line.len() as u64 > MAX_FILE_BYTES {
            fs::rename(&self.newer, &self.older)?;
            file = platform::append_to_private_file(&self.newer)?;
        }
        // Half a line would take the next record with it.
        let length = file.metadata()?.len();
        file.write_all(&line).inspect_err(|_| drop(file.set_len(length)))
    }
}

/// The records of every policy that `keep` accepts, oldest first, and the number of lines that are not records.
pub fn read(folder: &Path, keep: impl Fn(&Record) -> bool) -> io::Result<(Vec<Record>, usize)> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    let (mut records, mut damaged) = (Vec::new(), 0);
    for ending in [OLDER, NEWER] {
        for file in files.iter().filter(|file| file.to_string_lossy().ends_with(ending)) {
            for line in fs::read(file)?.split_inclusive(|&byte| byte == b'\n') {
                match serde_json::from_slice(line) {
                    Ok(record) => records.extend(Some(record).filter(&keep)),
                    Err(_) => damaged += 1,
                }
            }
        }
    }
    records.sort_by_cached_key(|record| record.get("time").and_then(Value::as_str).map(str::to_owned));
    Ok((records, damaged))
}
