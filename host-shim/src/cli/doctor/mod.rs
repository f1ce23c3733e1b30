//! `doctor`: probes, the guest's verdicts on them, and the report.

mod probes;

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::openclaw::OpenClawConfig;
use super::{BAD, DIM, Exit, GOOD, NOTE, Places};
use crate::component::Guest;
use crate::component::wit::doctor::{Finding, Observation};
use crate::environment::Environment;

#[derive(Args)]
pub struct Doctor {
    /// Check this agent alone
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn execute(
        self,
        config: Result<OpenClawConfig>,
        places: &Places,
        environment: Environment,
    ) -> Result<Exit> {
        let mut seen: Vec<_> = config.iter().flat_map(probes::slips).collect();
        let harness = match config.and_then(|config| Ok((config.harness()?, config))) {
            Ok((harness, config)) => {
                seen.push(Observation::Runtime(probes::runtime(&harness).await?));
                seen.extend(probes::routes(&harness, &config, self.agent.as_deref()).await?);
                harness
            }
            // Every probe depends on the config, so a broken one is all there is to report. The stock guest words it.
            Err(error) => {
                seen.extend(probes::bad_config(&error));
                OpenClawConfig::of(Value::Null, places, environment).harness()?
            }
        };

        let mut guest = Guest::new(&harness.components.current(), Vec::new())?;
        let mut findings = Vec::new();
        for observation in &seen {
            findings.extend(guest.call(|wit, store| wit.copilot_harness_doctor().call_judge(store, observation))?);
        }
        let ok = findings.iter().all(|finding| finding.problem.is_none());
        if self.json {
            writeln!(
                io::stdout(),
                "{:#}",
                json!({ "ok": ok, "findings": findings.iter().map(as_json).collect::<Vec<_>>() })
            )?;
        } else {
            findings.iter().try_for_each(print)?;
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
