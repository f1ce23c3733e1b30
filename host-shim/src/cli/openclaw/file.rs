//! OpenClaw's config file as one JSON value: JSON5, with its includes merged and its variables filled in.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::environment::Environment;

/// OpenClaw's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_NESTING: usize = 100;

/// A `${VAR}` without a value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{key} uses ${{{variable}}}, which is not set")]
pub struct Unset {
    pub key: String,
    pub variable: String,
}

pub fn read(path: &Path) -> Result<Value> {
    read_at_depth(path, 0)
}

fn read_at_depth(path: &Path, depth: usize) -> Result<Value> {
    let parse = || {
        ensure!(depth <= MAX_INCLUDE_DEPTH, "$include goes more than {MAX_INCLUDE_DEPTH} files deep, or in a circle");
        ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "it is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        let text = std::fs::read_to_string(path)?;
        ensure!(crate::json::depth(&text) <= MAX_NESTING, "it passes the nesting limit of {MAX_NESTING} levels");
        json5::from_str::<Value>(text.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!("it is not JSON5: {error}"))
    };
    let mut value = parse().with_context(|| format!("cannot read {}", path.display()))?;
    include(&mut value, path.parent().unwrap_or(path), depth)?;
    Ok(value)
}

fn include(value: &mut Value, folder: &Path, depth: usize) -> Result<()> {
    let files = value.as_object_mut().and_then(|fields| fields.shift_remove("$include"));
    children(value).try_for_each(|(_, child)| include(child, folder, depth))?;
    let Some(files) = files else { return Ok(()) };
    let mut merged = Value::Object(Map::new());
    for file in files.as_array().map_or(std::slice::from_ref(&files), Vec::as_slice) {
        let Some(file) = file.as_str() else { bail!("$include takes a path or a list of paths") };
        merge(&mut merged, read_at_depth(&folder.join(file), depth + 1)?);
    }
    if value.as_object().is_some_and(|siblings| !siblings.is_empty()) {
        merge(&mut merged, value.take());
    }
    *value = merged;
    Ok(())
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value))
        }
        (Value::Array(base), Value::Array(more)) => base.extend(more),
        (base, over) => *base = over,
    }
}

fn children(value: &mut Value) -> Box<dyn Iterator<Item = (String, &mut Value)> + '_> {
    match value {
        Value::Object(fields) => Box::new(fields.iter_mut().map(|(key, child)| (key.clone(), child))),
        Value::Array(items) => Box::new(items.iter_mut().enumerate().map(|(index, child)| (index.to_string(), child))),
        _ => Box::new(std::iter::empty()),
    }
}

/// Fills in `${VAR}` and environment secret references under `key`, and notes those that have no value.
pub fn fill(value: &mut Value, key: &str, environment: &Environment, unset: &mut Vec<Unset>) {
    let mut look_up = |variable: &str| {
        let found = environment.get(variable).map(str::to_owned);
        unset.extend(found.is_none().then(|| Unset { key: key.to_owned(), variable: variable.to_owned() }));
        found.unwrap_or_else(|| format!("${{{variable}}}"))
    };
    if let Some(text) = value.as_str() {
        *value = substitute(text, look_up).into();
    } else if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && value.is_f64()) {
        // To JavaScript, `3e5` is as much an integer as `300000`.
        *value = (whole as i64).into();
    } else if let (Some("env"), Some(variable)) = (value["source"].as_str(), value["id"].as_str()) {
        *value = look_up(variable).into();
    } else {
        for (name, child) in children(value) {
            fill(child, format!("{key}.{name}").trim_start_matches('.'), environment, unset);
        }
    }
}

/// Only upper-case names count, and `$${VAR}` stands for itself less one `$`.
fn substitute(text: &str, mut look_up: impl FnMut(&str) -> String) -> String {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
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
