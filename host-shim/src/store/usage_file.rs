//! One day's file of usage, with a line for each call or for each sum of calls.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::disk::{Durability, replace_atomically};
use crate::protocol::{Detail, Spending, Totals};

const VERSION: u32 = 1;

/// A year has a million of these, so what a reader may not need is left unparsed.
#[derive(Deserialize, Serialize)]
struct Line<'a> {
    version: u32,
    #[serde(borrow)]
    agent: Cow<'a, str>,
    #[serde(borrow)]
    model: Cow<'a, str>,
    #[serde(flatten)]
    totals: Totals,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    cause: Option<&'a RawValue>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    analysis: Option<&'a RawValue>,
}

/// One file, added up.
#[derive(Default)]
pub struct Sums {
    /// Each with its agent, in the order of their first calls.
    pub rows: Vec<(String, Spending)>,
    pub damaged_lines: usize,
    lines: usize,
}

impl Sums {
    pub fn read(path: &Path, detail: Option<Detail>) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut sums, mut places) = (Self::default(), HashMap::new());
        for line in text.lines().filter(|line| !line.trim_ascii().is_empty()) {
            let Ok(Line { version: VERSION, agent, model, totals, cause, analysis }) = serde_json::from_str(line)
            else {
                sums.damaged_lines += 1;
                continue;
            };
            let cause = cause.filter(|_| detail.is_some()).map(RawValue::get);
            let place = *places.entry((agent, model, cause)).or_insert_with_key(|(agent, model, _)| {
                let spending = Spending { model: model.to_string(), cause: parse(cause), ..Spending::default() };
                sums.rows.push((agent.to_string(), spending));
                sums.rows.len() - 1
            });
            let (_, sum) = &mut sums.rows[place];
            sum.totals += totals;
            if detail == Some(Detail::Analysis) {
                sum.analysis += parse(analysis.map(RawValue::get));
            }
            sums.lines += 1;
        }
        Ok(sums)
    }
}

/// A line's amounts count even if its details cannot be read.
fn parse<T: Default + DeserializeOwned>(json: Option<&str>) -> T {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// Rewrites a file as its sums, unless it would lose a line, which may be of a later format.
pub fn sum_up(path: &Path) -> io::Result<()> {
    let Sums { rows, damaged_lines, lines } = Sums::read(path, Some(Detail::Analysis))?;
    if damaged_lines > 0 || lines == rows.len() {
        return Ok(());
    }
    let lines = rows.iter().map(|(agent, spending)| encode(agent, spending)).collect::<io::Result<Vec<_>>>()?;
    replace_atomically(path, &[&lines.concat()], Durability::Synced)
}

/// Each line begins with its line break, so that half a line from a full disk cannot take the next one with it.
pub fn encode(agent: &str, Spending { model, cause, totals, analysis }: &Spending) -> io::Result<Vec<u8>> {
    let cause = (!cause.is_unknown()).then(|| to_raw_value(cause)).transpose()?;
    let analysis = (!analysis.parts.is_empty()).then(|| to_raw_value(analysis)).transpose()?;
    let (cause, analysis) = (cause.as_deref(), analysis.as_deref());
    let line = Line { version: VERSION, agent: agent.into(), model: model.into(), totals: *totals, cause, analysis };
    let mut text = vec![b'\n'];
    serde_json::to_writer(&mut text, &line)?;
    Ok(text)
}
