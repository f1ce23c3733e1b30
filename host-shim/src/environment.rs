//! The process's variables, passed in as a value, and the folders that follow from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        let unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self(std::env::vars_os().filter_map(unicode).collect())
    }

    /// A blank variable counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// OpenClaw's state folder.
    pub fn state_dir(&self) -> PathBuf {
        let home = || absolute(self.get("OPENCLAW_HOME").unwrap_or("~"));
        self.get("OPENCLAW_STATE_DIR").map_or_else(|| home().join(".openclaw"), absolute)
    }
}

/// A path as typed, made absolute: `~` is the user's home, and stray spaces and a trailing slash go.
pub fn absolute(typed: &str) -> PathBuf {
    let path = Path::new(typed.trim());
    let path = match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    };
    std::path::absolute(&path).unwrap_or(path).components().collect()
}

/// As [`absolute`], for a setting that may be absent or blank.
pub fn optional_path(typed: &Option<String>) -> Option<PathBuf> {
    typed.as_deref().filter(|typed| !typed.trim().is_empty()).map(absolute)
}
