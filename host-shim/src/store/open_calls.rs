//! The model calls that are running, on disk, so that one is still charged if its shim is killed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Home;
use crate::disk::{Versioned, names_in};
use crate::platform;
use crate::protocol::{Cause, Totals};

const VERSION: u32 = 1;
const FOLDER: &str = "open-calls";

/// A call, with what it is taken to have cost if nothing more is heard of it.
#[derive(Deserialize, Serialize)]
pub struct OpenCall {
    pub date: Date,
    pub agent: String,
    pub provider: String,
    pub model: String,
    pub estimate: Totals,
    #[serde(default)]
    pub cause: Cause,
    /// Those of its turn, if policies cover it.
    pub facts: BTreeMap<String, String>,
}

/// Keeps a call's file, and a lock on it that ends with the process.
pub struct OpenCallFile {
    path: PathBuf,
    _lock: File,
}

impl Drop for OpenCallFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl OpenCall {
    pub fn store(&self, home: &Home) -> io::Result<OpenCallFile> {
        let path = home.harness_dir(FOLDER).join(Uuid::new_v4().to_string());
        let mut file = platform::create_locked_file(&path)?;
        let written = file.write_all(&serde_json::to_vec(&Versioned { version: VERSION, value: self })?);
        let stored = OpenCallFile { path, _lock: file };
        written.map(|()| stored)
    }

    /// The calls whose shim is gone. Dropping a file removes it, so each call is charged once.
    pub fn abandoned(home: &Home, is_wanted: impl Fn(&Self) -> bool) -> io::Result<Vec<(Self, OpenCallFile)>> {
        let folder = home.harness_dir(FOLDER);
        let claim = |name| {
            let path = folder.join(name);
            let file = platform::claim_abandoned_file(&path)?;
            match serde_json::from_reader(io::BufReader::new(&file)) {
                Ok(Versioned { version: VERSION, value: call }) if is_wanted(&call) => {
                    Some((call, OpenCallFile { path, _lock: file }))
                }
                // Its shim was killed before it had written the estimate.
                Err(error) if error.is_eof() => fs::remove_file(path).ok().and(None),
                _ => None,
            }
        };
        Ok(names_in(&folder)?.into_iter().filter_map(claim).collect())
    }
}
