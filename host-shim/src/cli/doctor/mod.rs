//! `doctor`: probes what the plugin's survey of the config names, and reports the verdicts.

mod github;
mod live;
mod official;
mod policies;
mod probes;
mod report;
mod survey;

use anyhow::Result;
use clap::Args;
use futures_util::FutureExt;

use self::probes::Probes;
use self::report::Report;
use self::survey::Survey;
use super::openclaw::{OpenClaw, Settings, Unanswered};
use super::output::{Exit, note};
use crate::environment::Environment;
use crate::platform;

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
}

impl Doctor {
    pub async fn execute(self, openclaw: &OpenClaw, environment: Environment) -> Result<Exit> {
        if self.live {
            note("--live calls each routed model for real, which costs three requests on its account or key")?;
        }
        let is_candidate = openclaw.names_another_config(&environment);
        let (mut probes, mut report) = (Probes::default(), Report::new(self.json));
        let (settings, survey) = match openclaw.resolve("doctor", self.agent.as_deref(), None).await {
            Ok(resolved) => resolved,
            Err(error) => {
                probes.unanswered(error.downcast::<Unanswered>()?);
                let plugin_root = openclaw.plugin_root.clone();
                (Settings { environment, plugin_root, ..Settings::default() }, Survey::of_no_config())
            }
        };
        let services = probes.run(&settings, &survey).await?;
        probes.judge(services.as_ref())?.into_iter().try_for_each(|finding| report.add(finding))?;
        // A config that is only being tried is not the one that the gateway runs on.
        if !is_candidate {
            survey.running.iter().cloned().try_for_each(|finding| report.add(finding))?;
        }
        let Some(services) = services else { return Ok(report.finish()?) };
        policies::findings(&services, &survey)?.into_iter().try_for_each(|finding| report.add(finding))?;

        if self.live {
            let stop = platform::stop_signal()?.shared();
            for params in survey.live_params() {
                live::Check::new(&settings, params.clone(), stop.clone()).run(&mut report).await?;
                if stop.clone().now_or_never().is_some() {
                    return Ok(Exit::Interrupted);
                }
            }
        }
        Ok(report.finish()?)
    }
}
