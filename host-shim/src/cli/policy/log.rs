//! `policy log`: prints the audit.

use std::collections::VecDeque;
use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;

use crate::cli::output::{BAD, DIM, Exit, GOOD, NOTE, note};
use crate::cli::value::{strings, text};
use crate::component::{escape_invisible, one_line};
use crate::environment::Environment;
use crate::policy::{self, audit};

#[derive(Args)]
pub struct Log {
    /// Only this policy's decisions
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only this run's
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Only the newest ones
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<usize>,
    /// Print the records as they are stored, which `policy test` takes as cases
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn execute(self, environment: &Environment) -> Result<Exit> {
        let filters = [("policy", &self.policy), ("agent", &self.agent), ("run", &self.run)];
        let is_wanted = |record: &audit::Record| {
            let has = |field: &str, wanted: &str| {
                record.get(field).is_some_and(|it| text(it).eq_ignore_ascii_case(wanted.trim()))
            };
            filters.iter().all(|(field, wanted)| wanted.as_ref().is_none_or(|wanted| has(field, wanted)))
        };
        let folder = policy::folder(environment);
        let show = |record| {
            let record = Value::Object(record);
            if self.json { writeln!(io::stdout(), "{}", escape_invisible(&record.to_string())) } else { print(&record) }
        };
        let (mut found, mut newest) = (false, VecDeque::new());
        let damaged = audit::read(&folder, |record| {
            if !is_wanted(&record) {
                return Ok(());
            }
            found = true;
            let Some(last) = self.last else { return show(record) };
            newest.push_back(record);
            newest.drain(..newest.len().saturating_sub(last));
            Ok(())
        });
        let damaged = damaged.with_context(|| format!("cannot read {}", folder.display()))?;
        newest.into_iter().try_for_each(show)?;
        if damaged > 0 {
            note(&format!("{damaged} damaged lines in {} are left out", folder.display()))?;
        }
        if !found {
            note(&format!("{} records no such decision", folder.display()))?;
        }
        Ok(Exit::Success)
    }
}

fn print(record: &Value) -> io::Result<()> {
    let field = |name: &str| one_line(text(&record[name]));
    let (time, agent, policy, outcome) = (field("time"), field("agent"), field("policy"), field("outcome"));
    let time = time.split('.').next().unwrap_or_default();
    let style = match outcome.as_str() {
        "allow" | "approved" => GOOD,
        "ask" | "withhold" | "rewrite" | "amend" | "route" | "share" | "raise" => NOTE,
        _ => BAD,
    };
    let subject = ["export", "tool", "place", "model"]
        .map(|name| text(&record[name]))
        .into_iter()
        .chain(strings(&record["tools"]));
    let subject = subject.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let lines = ["lines", "told", "notes"].into_iter().flat_map(|name| strings(&record[name]));
    let words = [text(&record["reason"])].into_iter().chain(lines).filter(|words| !words.is_empty());
    let details = one_line(&[subject.as_str()].into_iter().chain(words).collect::<Vec<_>>().join(" · "));
    let mode = if record["mode"] == "monitor" { " (monitor)" } else { "" };
    writeln!(anstream::stdout(), "{DIM}{time}Z{DIM:#}  {agent}  {policy}{mode}  {style}{outcome}{style:#}  {details}")
}
