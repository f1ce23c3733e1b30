//! The process's variables, passed in as a value, and the folders that follow from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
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

    pub fn set_if_absent(&mut self, name: String, value: String) {
        if self.get(&name).is_none() {
            self.0.insert(name, value);
        }
    }

    /// Sets those of `variables` that have no value yet.
    pub fn add_missing(&mut self, variables: impl IntoIterator<Item = (String, String)>) {
        variables.into_iter().for_each(|(name, value)| self.set_if_absent(name, value));
    }

    /// OpenClaw's state folder.
    pub fn state_dir(&self) -> PathBuf {
        self.get("OPENCLAW_STATE_DIR").map_or_else(|| self.openclaw_home().join(".openclaw"), absolute)
    }

    /// OpenClaw's files of variables, highest rank first. `gateway.env` belongs to the default state folder alone.
    pub fn dotenv_files(&self) -> Vec<PathBuf> {
        let (home, state) = (self.openclaw_home(), self.state_dir());
        let gateway = (state == home.join(".openclaw")).then(|| home.join(".config/openclaw/gateway.env"));
        [state.join(".env")].into_iter().chain(gateway).collect()
    }

    fn openclaw_home(&self) -> PathBuf {
        absolute(self.get("OPENCLAW_HOME").unwrap_or("~"))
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
