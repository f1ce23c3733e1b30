//! `policy test`: asks a policy what each case records, and compares the answers.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cli::output::{BAD, DIM, Exit, GOOD, note};
use crate::cli::value::text;
use crate::component::one_line;
use crate::component::policy::{self, Input, Loader};
use crate::disk::check_version;
use crate::policy::{Counters, Runner, audit, label_placeholders};

/// The fields of a record that hold the policy's answer. A case need give only the first.
const ANSWER: [&str; 10] =
    ["outcome", "reason", "model", "tools", "arguments", "text", "allowances", "lines", "notes", "told"];
/// The fields of a record that a replay has no use for.
const UNUSED: [&str; 9] = ["time", "agent", "cause", "policy", "digest", "mode", "tool", "place", "truncated"];

#[derive(Args)]
pub struct Test {
    /// The policy's .wasm file, or the name of a stock policy
    file: PathBuf,
    /// A file with a case on each line, in the audit's format. With -, they are read from stdin
    cases: PathBuf,
    /// The policy's settings, for the cases that have none of their own
    #[arg(long, value_name = "JSON5", default_value = "{}")]
    settings: String,
}

struct Case {
    line: usize,
    input: Input<'static>,
    context: CaseContext,
    expected: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseContext {
    version: Option<u32>,
    run: Option<String>,
    settings: Option<Value>,
    #[serde(default)]
    facts: BTreeMap<String, String>,
    #[serde(default)]
    counters: BTreeMap<String, f64>,
}

impl Test {
    pub fn execute(self) -> Result<Exit> {
        let settings: Value = json5::from_str(&self.settings).context("--settings")?;
        let (cases, without_input) = read_cases(&self.cases).with_context(|| self.cases.display().to_string())?;
        if without_input > 0 {
            note(&format!("{without_input} records have no input to replay; auditInputs: true records it"))?;
        }
        ensure!(!cases.is_empty(), "{} has no case to run", self.cases.display());
        let stock = self.file.to_str().and_then(policy::stock).filter(|_| !self.file.is_file());
        let bytes = stock.map_or_else(|| policy::read_file(&self.file), |(_, bytes)| Ok(bytes.to_vec()));
        let program = bytes.and_then(|bytes| Loader::new()?.load(&bytes));
        let program = Arc::new(program.with_context(|| format!("{} was refused", self.file.display()))?);

        if cases.iter().any(|case| case.context.settings.is_none()) {
            Runner::try_settings(&program, &settings.to_string())
                .map_err(|why| anyhow!("the policy refused --settings: {why}"))?;
        }
        let last_lines: HashMap<_, _> =
            cases.iter().filter_map(|case| Some((case.context.run.clone()?, case.line))).collect();
        let (total, mut differing, mut out) = (cases.len(), 0, anstream::stdout());
        let (counters, mut runs) = (Arc::new(Counters::in_memory()), HashMap::new());
        for Case { line, input, context, expected } in cases {
            let CaseContext { run, facts, settings: own, counters: totals, .. } = context;
            totals.into_iter().for_each(|(key, total)| counters.preset(key, total));
            // The cases of one run share an instance, as the decisions of a turn do.
            let mut runner = run.as_ref().and_then(|run| runs.remove(run)).unwrap_or_else(|| {
                let settings = own.as_ref().unwrap_or(&settings).to_string().into();
                Runner::new(program.clone(), settings, Arc::new(facts.into()), counters.clone())
            });
            let (outcome, trace) = runner.decide(&input);
            runs.extend(run.filter(|run| last_lines[run] != line).map(|run| (run, runner)));
            let mut actual = json!(outcome);
            actual["notes"] = json!(trace.notes);
            if expected.contains_key("told") || !trace.messages.is_empty() {
                actual["told"] = trace.messages.iter().map(|(text, _)| text.as_str()).collect();
            }
            label(actual.get_mut("text"));
            if expected.iter().all(|(field, value)| actual[field] == *value) {
                continue;
            }
            differing += 1;
            let asked = json!(input);
            let (export, input) = (text(&asked["export"]), one_line(&asked["input"].to_string()));
            writeln!(out, "{BAD}line {line}{BAD:#}  {export} {input}")?;
            writeln!(out, "  expected  {}", one_line(&json!(expected).to_string()))?;
            writeln!(out, "  got       {}", one_line(&actual.to_string()))?;
            trace.output.lines().try_for_each(|line| writeln!(out, "  {DIM}printed   {}{DIM:#}", one_line(line)))?;
        }
        let (style, exit) = if differing == 0 { (GOOD, Exit::Success) } else { (BAD, Exit::Failed) };
        writeln!(out, "{style}{} of {total} cases agree{style:#}", total - differing)?;
        Ok(exit)
    }
}

/// The cases, and the number of the audit's records that cannot be replayed.
fn read_cases(path: &Path) -> Result<(Vec<Case>, usize)> {
    let text = if path == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) }?;
    let (mut cases, mut without_input) = (Vec::new(), 0);
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        if !text.is_empty() && !text.starts_with("//") {
            match parse_case(line, text).with_context(|| format!("line {line}"))? {
                Some(case) => cases.push(case),
                None => without_input += 1,
            }
        }
    }
    Ok((cases, without_input))
}

fn parse_case(line: usize, text: &str) -> Result<Option<Case>> {
    let mut record: audit::Record = json5::from_str(text).context("expected one JSON object")?;
    if record.contains_key("time") && !record.contains_key("input") {
        return Ok(None);
    }
    let mut take =
        |fields: &[&str]| fields.iter().filter_map(|field| record.remove_entry(*field)).collect::<Map<_, _>>();
    let (input, mut expected, _) = (take(&["export", "input"]), take(&ANSWER), take(&UNUSED));
    label(expected.get_mut("text"));
    let input = crate::json::parse(&json!(input).to_string()).map_err(|why| anyhow!(why))?;
    let context: CaseContext = crate::json::parse(&json!(record).to_string()).map_err(|why| anyhow!(why))?;
    ensure!(expected.contains_key("outcome"), "missing field `outcome`");
    check_version(context.version.unwrap_or(audit::VERSION), audit::VERSION).map_err(|why| anyhow!(why))?;
    Ok(Some(Case { line, input, context, expected }))
}

/// A case has no vault, so a placeholder is compared as its label.
fn label(text: Option<&mut Value>) {
    if let Some(Value::String(text)) = text {
        *text = label_placeholders(text).into_owned();
    }
}
