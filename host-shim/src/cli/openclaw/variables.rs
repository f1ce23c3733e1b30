//! The variables that OpenClaw adds to its environment, and the config's references to them.

use std::io::ErrorKind;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{dotenv, file};
use crate::cli::note;
use crate::cli::value::fields;
use crate::environment::Environment;

/// A reference to a variable that has no value.
#[derive(Clone, Debug, Deserialize, thiserror::Error)]
#[error("{key} uses ${{{variable}}}, which is not set")]
pub struct Unset {
    pub key: String,
    pub variable: String,
}

impl Unset {
    /// Fails if any of `unset` is in this section of the config, since a literal `${VAR}` must not be sent as a key.
    pub fn forbid_in(section: &str, unset: &[Self]) -> Result<(), Self> {
        let is_inside = |unset: &&Self| unset.key.strip_prefix(section).is_some_and(|rest| rest.starts_with('.'));
        unset.iter().find(is_inside).cloned().map_or(Ok(()), Err)
    }
}

/// Adds OpenClaw's variables to `environment`, fills them into `root`, and returns the references that stay unset.
pub fn resolve(root: &mut Value, environment: &mut Environment) -> Result<Vec<Unset>> {
    for path in environment.dotenv_files() {
        match std::fs::read(&path) {
            Ok(bytes) => environment.add_missing(dotenv::parse(&String::from_utf8_lossy(&bytes))),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => note(&format!("cannot read {}: {error}", path.display()))?,
        }
    }
    environment.add_missing(env_block(root));
    let mut unset = Vec::new();
    fill(root, &[], environment, &mut unset);
    // An entry that refers to another variable has a value only now.
    environment.add_missing(env_block(root));
    Ok(unset)
}

fn env_block(root: &Value) -> impl Iterator<Item = (String, String)> {
    fields(&root["env"]).chain(fields(&root["env"]["vars"])).filter_map(|(name, value)| {
        let value = value.as_str()?;
        let mut has_reference = false;
        substitute(value, |_| {
            has_reference = true;
            String::new()
        });
        (!has_reference).then(|| (name.clone(), value.to_owned()))
    })
}

fn fill(value: &mut Value, path: &[&str], environment: &Environment, unset: &mut Vec<Unset>) {
    let mut look_up = |variable: &str| {
        let found = environment.get(variable).map(str::to_owned);
        unset.extend(found.is_none().then(|| Unset { key: path.join("."), variable: variable.to_owned() }));
        found.unwrap_or_else(|| format!("${{{variable}}}"))
    };
    if let Some(variable) = secret_variable(value, path) {
        *value = look_up(variable).into();
    } else if let Some(text) = value.as_str() {
        *value = substitute(text, look_up).into();
    } else if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && value.is_f64()) {
        // JavaScript reads `3e5` as an integer, and serde does not.
        *value = (whole as i64).into();
    } else {
        for (name, child) in file::children(value) {
            fill(child, &[path, &[&name]].concat(), environment, unset);
        }
    }
}

/// The variable that `{ source: "env", id: "VAR" }` names, or `"$VAR"` in a field that holds a secret.
fn secret_variable<'a>(value: &'a Value, path: &[&str]) -> Option<&'a str> {
    match value.as_str() {
        Some(text) if matches!(path, ["models", "providers", _, field @ ..] if is_secret_field(field)) => {
            text.trim().strip_prefix('$').filter(|name| is_name(name) && !name.starts_with('_'))
        }
        _ => value["id"].as_str().filter(|_| value["source"] == "env"),
    }
}

/// Whether this field of a provider may refer to a secret.
fn is_secret_field(field: &[&str]) -> bool {
    matches!(field, ["apiKey"] | ["headers", _] | ["request", "headers", _] | ["request", "auth", "token" | "value"])
}

/// The first secret of a provider that is still a reference, such as one to a file or a program.
pub fn unresolved_secret(value: &Value, field: &[&str]) -> Option<String> {
    if is_secret_field(field) {
        return value.is_object().then(|| field.join("."));
    }
    fields(value).find_map(|(name, child)| unresolved_secret(child, &[field, &[name]].concat()))
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

/// Replaces each `${VAR}`. `$${VAR}` is an escape, and becomes the text `${VAR}`.
fn substitute(text: &str, mut look_up: impl FnMut(&str) -> String) -> String {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    let mut escaped = filled.ends_with('$');
    for part in parts {
        match part.split_once('}').filter(|(name, _)| is_name(name)) {
            Some(_) if escaped => filled.extend(["{", part]),
            Some((name, rest)) => filled.extend([&look_up(name), rest]),
            None => filled.extend(["${", part]),
        }
        escaped = part.ends_with('$');
    }
    filled
}
