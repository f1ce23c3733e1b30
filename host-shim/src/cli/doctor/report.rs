//! Doctor's output: a line for each finding as it comes, or one JSON object at the end.

use std::io::{self, Write};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::output::{BAD, DIM, Exit, GOOD, NOTE};

/// The outcome of one check. One that passed, and yet has a remedy, is a note.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub check: String,
    pub problem: Option<String>,
    pub message: String,
    #[serde(rename = "advice")]
    pub remedy: Option<String>,
    pub raw_error: Option<String>,
}

impl Finding {
    pub fn pass(check: &str, message: String) -> Self {
        Self { check: check.to_owned(), message, ..Self::default() }
    }

    pub fn note(check: &str, message: String, advice: &str) -> Self {
        Self { remedy: Some(advice.to_owned()), ..Self::pass(check, message) }
    }

    pub fn failing(self, problem: &str) -> Self {
        Self { problem: Some(problem.to_owned()), ..self }
    }
}

pub struct Report {
    json: bool,
    findings: Vec<Finding>,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, findings: Vec::new() }
    }

    pub fn add(&mut self, finding: Finding) -> io::Result<()> {
        if !self.json {
            print(&finding)?;
        }
        self.findings.push(finding);
        Ok(())
    }

    pub fn finish(self) -> io::Result<Exit> {
        let ok = self.findings.iter().all(|finding| finding.problem.is_none());
        if self.json {
            let findings: Vec<_> = self.findings.iter().map(as_json).collect();
            writeln!(io::stdout(), "{:#}", json!({ "ok": ok, "findings": findings }))?;
        }
        Ok(if ok { Exit::Success } else { Exit::Failed })
    }
}

fn as_json(Finding { check, problem, message, remedy, raw_error }: &Finding) -> Value {
    let details = raw_error.as_ref().map(|error| json!({ "rawError": error }));
    json!({ "check": check, "ok": problem.is_none(), "code": problem, "message": message, "remedy": remedy, "details": details })
}

fn print(Finding { check, problem, message, remedy, raw_error }: &Finding) -> io::Result<()> {
    let mut out = anstream::stdout();
    match problem {
        None if remedy.is_some() => writeln!(out, "{NOTE}note{NOTE:#}  {check:<9} {message}")?,
        None => writeln!(out, "{GOOD}ok{GOOD:#}    {check:<9} {message}")?,
        Some(code) => writeln!(out, "{BAD}FAIL{BAD:#}  {check:<9} {message} {DIM}[{code}]{DIM:#}")?,
    }
    raw_error.iter().chain(remedy).try_for_each(|line| writeln!(out, "{:16}{line}", ""))
}
