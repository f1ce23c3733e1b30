//! `policy log`: prints the audit.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;

use crate::cli::output::{BAD, DIM, Exit, GOOD, NOTE, note};
use crate::cli::value::{strings, text};
use crate::component::{escape_invisible, one_line};
use crate::environment::Environment;
use crate::policy::{self, audit};
use crate::protocol::AuditQuery;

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
    /// Only those of this sender's turns
    #[arg(long, value_name = "ID|NAME")]
    sender: Option<String>,
    /// Only the newest ones
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<usize>,
    /// Print the records as they are stored, which `policy test` takes as cases
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn execute(self, environment: &Environment) -> Result<Exit> {
        let Self { policy, agent, run, sender, last, json } = self;
        let query = AuditQuery { policy, agent, run, sender, last, outcomes: None };
        let (folder, mut found) = (policy::folder(environment), false);
        let damaged = audit::read(&folder, &query, |record| {
            found = true;
            let record = Value::Object(record);
            if json { writeln!(io::stdout(), "{}", escape_invisible(&record.to_string())) } else { print(&record) }
        });
        let damaged = damaged.with_context(|| format!("cannot read {}", folder.display()))?;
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
    let (origin, by) = (origin(&record["cause"]), record["by"].as_str().map(|name| format!("by {name}")));
    let lines = ["lines", "told", "notes"].into_iter().flat_map(|name| strings(&record[name]));
    let words = [text(&record["reason"])].into_iter().chain(lines).chain([origin.as_str()]).chain(by.as_deref());
    let words = words.filter(|words| !words.is_empty());
    let details = one_line(&[subject.as_str()].into_iter().chain(words).collect::<Vec<_>>().join(" · "));
    let mode = if record["mode"] == "monitor" { " (monitor)" } else { "" };
    writeln!(anstream::stdout(), "{DIM}{time}Z{DIM:#}  {agent}  {policy}{mode}  {style}{outcome}{style:#}  {details}")
}

/// Who caused a decision, and where. A sender chooses their own name, so their id stands beside it.
fn origin(cause: &Value) -> String {
    let field = |name| cause[name].as_str();
    let named = |id| field("senderName").map_or_else(|| format!("from {id}"), |name| format!("from {name} ({id})"));
    let job = field("job").map(|id| format!("in job {}", field("jobName").unwrap_or(id)));
    let place = job.or_else(|| Some(format!("in {}", field("chatName").or(field("chat"))?)));
    field("sender").map(named).into_iter().chain(place).collect::<Vec<_>>().join(" ")
}
