//! Doctor's output: a line for each finding as it comes, or one JSON object at the end.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::cli::{BAD, DIM, Exit, GOOD, NOTE};
use crate::wit::doctor::Finding;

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
