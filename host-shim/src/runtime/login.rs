//! Tells when a stored login has changed. A runtime reads its login only as it starts, and may then run for weeks.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::secrets::{Secret, sha256_hex};
use crate::store::Home;

/// The runtime keeps other things in its config too, and rewrites those by itself.
const LOGIN_FIELDS: [&str; 3] = ["lastLoggedInUser", "loggedInUsers", "copilotTokens"];

/// A digest of the home's login and of `gh`'s, for a runtime that is started with these variables.
pub fn fingerprint(home: &Home, variables: &BTreeMap<String, Secret>) -> String {
    let config = fs::read_to_string(home.path().join("config.json")).unwrap_or_default();
    let config: Value = json5::from_str(&config).unwrap_or_default();
    // `gh` may keep the token itself in a keyring, but it writes this file at each login, logout and switch.
    let folder = |name: &str, below: &str| Some(PathBuf::from(variables.get(name)?.expose()).join(below));
    let gh = folder("GH_CONFIG_DIR", "").or(folder("XDG_CONFIG_HOME", "gh")).or(folder("HOME", ".config/gh"));
    let gh_changed = gh.and_then(|folder| folder.join("hosts.yml").metadata().ok()?.modified().ok());
    sha256_hex(format!("{:?}", (LOGIN_FIELDS.map(|field| &config[field]), gh_changed)))
}
