//! `doctor`: probes, the guest's verdicts on them, and the report.

mod live;
mod probes;

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::openclaw::OpenClawConfig;
use super::{BAD, DIM, Exit, GOOD, NOTE, Places, note};
use crate::component::Guest;
use crate::environment::Environment;
use crate::platform;
use crate::wit::doctor::{Finding, Observation};

#[derive(Args)]
pub struct Doctor {
    /// Check this agent alone
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also run a tool turn and a resumed turn on each routed model, which costs three requests for each
    #[arg(long)]
    live: bool,
    /// Print the models that --live would call. `openclaw copilot doctor` uses this and the next
    #[arg(long, hide = true)]
    list_routes: bool,
    /// Read those models from stdin, as OpenClaw resolved them
    #[arg(long, hide = true, requires = "live")]
    routes_from_stdin: bool,
}

impl Doctor {
    pub async fn execute(
        self,
        config: Result<OpenClawConfig>,
        places: &Places,
        environment: Environment,
    ) -> Result<Exit> {
        if self.list_routes {
            let routed = config.and_then(|config| config.routed_models(self.agent.as_deref()))?;
            let routed: Vec<_> =
                routed.iter().map(|(agent, name)| json!({ "agentId": agent.id, "name": name })).collect();
            writeln!(io::stdout(), "{}", json!(routed))?;
            return Ok(Exit::Success);
        }
        if self.live {
            note("--live calls each routed model for real, which costs three requests on its account or key")?;
        }
        let mut findings = Vec::new();
        let mut report = |finding: Finding| {
            if !self.json {
                print(&finding)?;
            }
            findings.push(finding);
            Ok(())
        };
        let (judged, config) = self.probe(config, places, environment).await?;
        judged.into_iter().try_for_each(&mut report)?;
        if let Some(config) = config.filter(|_| self.live) {
            let stop = platform::stop_signal()?.shared();
            for params in self.live_routes(&config)? {
                live::Check::new(&config, params, stop.clone()).run(&mut report).await?;
                if stop.clone().now_or_never().is_some() {
                    return Ok(Exit::Interrupted);
                }
            }
        }

        let ok = findings.iter().all(|finding| finding.problem.is_none());
        if self.json {
            let findings: Vec<_> = findings.iter().map(as_json).collect();
            writeln!(io::stdout(), "{:#}", json!({ "ok": ok, "findings": findings }))?;
        }
        Ok(if ok { Exit::Success } else { Exit::Failed })
    }

    /// The checks that call no model, and the config if it can be used.
    async fn probe(
        &self,
        config: Result<OpenClawConfig>,
        places: &Places,
        environment: Environment,
    ) -> Result<(Vec<Finding>, Option<OpenClawConfig>)> {
        let mut seen: Vec<_> = config.iter().flat_map(probes::slips).collect();
        let mut notes = Vec::new();
        let (services, config) = match config.and_then(|config| Ok((config.services()?, config))) {
            Ok((services, config)) => {
                seen.push(Observation::Runtime(probes::runtime(&services).await?));
                seen.extend(probes::routes(&services, &config, self.agent.as_deref(), &mut notes).await?);
                (services, Some(config))
            }
            // Every probe depends on the config, so a broken one is all there is to report. The stock guest words it.
            Err(error) => {
                seen.extend(probes::bad_config(&error));
                (OpenClawConfig::of(Value::Null, places, environment).services()?, None)
            }
        };

        let mut guest = Guest::new(&services.components.current(), Vec::new())?;
        let mut findings = Vec::new();
        for observation in &seen {
            findings.extend(guest.judge(observation)?);
        }
        findings.extend(notes);
        Ok((findings, config))
    }

    /// The params of an attempt on each routed model.
    fn live_routes(&self, config: &OpenClawConfig) -> Result<Vec<Value>> {
        if self.routes_from_stdin {
            let routes: Vec<serde_json::Map<_, _>> =
                serde_json::from_reader(io::stdin().lock()).ok().context("stdin holds no list of routes")?;
            return Ok(routes.into_iter().map(Value::Object).collect());
        }
        // A route whose settings cannot be read is among the failed checks already.
        let routed = config.routed_models(self.agent.as_deref())?;
        let routes: Vec<_> = routed.iter().filter_map(|(agent, name)| config.attempt(agent, name).ok()).collect();
        routes.iter().try_for_each(|params| config.note_unreadable_profile(params))?;
        Ok(routes)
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
