//! Turns what a policy returns into an outcome, within the limits on its size.

use wasmtime::ensure;

use super::bindings::exports::copilot::policy::allowances;
use super::bindings::exports::copilot::policy::calls::Verdict;
use super::{Allowance, Outcome};
use crate::component::engine::one_line;
use crate::protocol::Unit;

pub const MAX_NAME_BYTES: usize = 256;
const MAX_WITHHELD_TOOLS: usize = 10_000;
const MAX_ALLOWANCES: usize = 32;
pub const MAX_REASON_CHARS: usize = 2_000;
/// A rewrite may be this many times as long as its text. All that passes that comes out of the allowance for the turn.
const MAX_GROWTH: usize = 4;
pub const GROWTH_ALLOWANCE_BYTES: usize = 1 << 20;

pub fn clip(reason: String) -> String {
    reason.char_indices().nth(MAX_REASON_CHARS).map(|(end, _)| format!("{}…", &reason[..end])).unwrap_or(reason)
}

pub fn refusal(reason: String) -> Outcome {
    Outcome::Refuse { reason: clip(reason) }
}

pub fn admitted(answer: Result<Vec<String>, String>) -> wasmtime::Result<Outcome> {
    let tools = match answer {
        Err(reason) => return Ok(refusal(reason)),
        Ok(tools) if tools.is_empty() => return Ok(Outcome::Allow),
        Ok(tools) => tools,
    };
    ensure!(
        tools.len() <= MAX_WITHHELD_TOOLS && tools.iter().all(|tool| tool.len() <= MAX_NAME_BYTES),
        "it withheld more than {MAX_WITHHELD_TOOLS} tools, or one with a name of more than {MAX_NAME_BYTES} bytes"
    );
    Ok(Outcome::Withhold { tools })
}

pub fn chosen(answer: Result<Option<String>, String>) -> wasmtime::Result<Outcome> {
    let Ok(Some(model)) = answer else { return Ok(answer.map_or_else(refusal, |_| Outcome::Allow)) };
    ensure!(model.contains('/') && model.len() <= MAX_NAME_BYTES, "it chose a model that is not named as provider/id");
    Ok(Outcome::Route { model })
}

pub fn shared(answer: Result<Vec<allowances::Allowance>, String>) -> wasmtime::Result<Outcome> {
    let given = match answer {
        Ok(given) => given,
        Err(reason) => return Ok(refusal(reason)),
    };
    ensure!(
        given.len() <= MAX_ALLOWANCES && given.iter().all(|allowance| allowance.name.len() <= MAX_NAME_BYTES),
        "it gave more than {MAX_ALLOWANCES} allowances, or one with a name of more than {MAX_NAME_BYTES} bytes"
    );
    let convert = |allowances::Allowance { name, unit, left, is_daily }| Allowance {
        name,
        left,
        is_daily,
        unit: if unit == allowances::Unit::Credits { Unit::Credits } else { Unit::Tokens },
    };
    Ok(Outcome::Share { allowances: given.into_iter().map(convert).collect() })
}

/// `outcome` is for a list that is not empty.
pub fn listed(lines: Vec<String>, outcome: fn(Vec<String>) -> Outcome) -> wasmtime::Result<Outcome> {
    ensure!(lines.len() <= MAX_ALLOWANCES, "it listed more than {MAX_ALLOWANCES} caps");
    Ok(if lines.is_empty() { Outcome::Allow } else { outcome(lines.iter().map(|line| one_line(line)).collect()) })
}

pub fn amended(
    original: &str,
    answer: Result<Option<String>, String>,
    allowance: &mut usize,
) -> wasmtime::Result<Outcome> {
    let json = match answer {
        Err(reason) => return Ok(Outcome::Deny { reason: clip(reason) }),
        Ok(None) => return Ok(Outcome::Allow),
        Ok(Some(json)) => json,
    };
    limit_growth(original, &json, allowance)?;
    let arguments = serde_json::from_str(&json).ok().filter(serde_json::Value::is_object);
    Ok(Outcome::Amend {
        arguments: arguments.ok_or_else(|| wasmtime::format_err!("its arguments are no JSON object"))?,
    })
}

pub fn rewritten(original: &str, answer: Option<String>, allowance: &mut usize) -> wasmtime::Result<Outcome> {
    let Some(text) = answer.filter(|text| text != original) else { return Ok(Outcome::Allow) };
    limit_growth(original, &text, allowance).map(|()| Outcome::Rewrite { text })
}

fn limit_growth(original: &str, text: &str, allowance: &mut usize) -> wasmtime::Result<()> {
    let excess = text.len().saturating_sub(original.len() * MAX_GROWTH);
    ensure!(
        excess <= *allowance,
        "its rewrites passed {MAX_GROWTH} times the length of their texts by more than {} MiB",
        GROWTH_ALLOWANCE_BYTES >> 20
    );
    *allowance -= excess;
    Ok(())
}

impl From<Unit> for allowances::Unit {
    fn from(unit: Unit) -> Self {
        if unit == Unit::Credits { Self::Credits } else { Self::Tokens }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Allow => Self::Allow,
            Verdict::Deny(reason) => Self::Deny { reason: clip(reason) },
            Verdict::Ask(reason) => Self::Ask { reason: clip(reason) },
            Verdict::Stop(reason) => Self::Stop { reason: clip(reason) },
        }
    }
}
