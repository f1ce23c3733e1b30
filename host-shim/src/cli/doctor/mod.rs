//! `doctor`: takes a survey of the config, probes what it names, and reports the guest's verdicts.

mod live;
mod plugins;
mod policies;
mod probes;
mod report;
mod standalone;
mod survey;

use std::io;

use anyhow::Result;
use clap::Args;
use futures_util::FutureExt;

use self::probes::Probes;
use self::report::Report;
use self::survey::Survey;
use super::openclaw::{OpenClawConfig, Unset};
use super::settings::{PLUGIN_KEY, Settings};
use super::{Exit, Paths, note};
use crate::component::{Guest, Slot};
use crate::environment::Environment;
use crate::platform;
use crate::wit::doctor::Observation;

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
    /// Check the survey that `openclaw copilot doctor` writes to stdin, and read no config
    #[arg(long, hide = true)]
    survey_from_stdin: bool,
}

impl Doctor {
    pub async fn execute(self, paths: &Paths, environment: Environment) -> Result<Exit> {
        if self.live {
            note("--live calls each routed model for real, which costs three requests on its account or key")?;
        }
        let (mut probes, mut report) = (Probes::default(), Report::new(self.json));
        let (survey, environment) = if self.survey_from_stdin {
            (Survey::read(io::stdin())?, environment)
        } else {
            match OpenClawConfig::load(paths, environment) {
                Ok(config) => (standalone::survey(&config, self.agent.as_deref())?, config.environment),
                Err(error) => return stop_at(&error, probes, report),
            }
        };
        let plugin_config = survey.plugin_config.clone();
        let settings = Settings { plugin_config, environment, plugin_root: paths.plugin_root.clone() };
        probes.observations = config_observations(&survey, &settings);
        let checked = Unset::forbid_in(PLUGIN_KEY, &survey.unset).map_err(anyhow::Error::from);
        let services = match checked.and_then(|()| settings.services()) {
            Ok(services) => services,
            Err(error) => return stop_at(&error, probes, report),
        };
        probes.run(&services, &survey).await?;
        probes.findings.extend(policies::findings(&services, &survey)?);
        judge(&services.components, probes, &mut report)?;

        if self.live {
            let stop = platform::stop_signal()?.shared();
            for params in survey.live_params() {
                live::Check::new(&settings, params.clone(), stop.clone()).run(|finding| report.add(finding)).await?;
                if stop.clone().now_or_never().is_some() {
                    return Ok(Exit::Interrupted);
                }
            }
        }
        Ok(report.finish()?)
    }
}

/// What can be observed without starting anything.
fn config_observations(survey: &Survey, settings: &Settings) -> Vec<Observation> {
    let unset = survey.unset.iter().cloned().map(|Unset { key, variable }| Observation::UnsetVariable((key, variable)));
    let folders = plugins::folders(&settings.environment, settings.plugin_root.as_deref(), &survey.plugin_paths);
    let official = folders.iter().filter(|folder| plugins::is_official(folder));
    unset
        .chain(survey.allowed_plugins.clone().map(Observation::AllowList))
        .chain(official.map(|folder| Observation::OfficialPlugin(folder.display().to_string())))
        .collect()
}

/// Ends the report at a config that no further probe can run on. The embedded component judges, because the
/// `component` key of a broken config cannot be relied on.
fn stop_at(error: &anyhow::Error, mut probes: Probes, mut report: Report) -> Result<Exit> {
    probes.config_error(error);
    let embedded = Slot::open(None, None)?;
    judge(&embedded, probes, &mut report)?;
    Ok(report.finish()?)
}

fn judge(components: &Slot, probes: Probes, report: &mut Report) -> Result<()> {
    let mut guest = Guest::new(&components.current())?;
    for observation in &probes.observations {
        guest.judge(observation)?.into_iter().try_for_each(|finding| report.add(finding))?;
    }
    Ok(probes.findings.into_iter().try_for_each(|finding| report.add(finding))?)
}
