//! OpenClaw's config file as one JSON value: JSON5, with its includes merged.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

/// OpenClaw's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_NESTING: usize = 100;

pub fn read(path: &Path) -> Result<Value> {
    read_at_depth(path, 0)
}

/// For a file that another program owns, where one that is absent or damaged is no error of ours.
pub fn read_or_null(path: &Path) -> Value {
    read(path).unwrap_or_default()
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

pub fn children(value: &mut Value) -> Box<dyn Iterator<Item = (String, &mut Value)> + '_> {
    match value {
        Value::Object(fields) => Box::new(fields.iter_mut().map(|(key, child)| (key.clone(), child))),
        Value::Array(items) => Box::new(items.iter_mut().enumerate().map(|(index, child)| (index.to_string(), child))),
        _ => Box::new(std::iter::empty()),
    }
}
