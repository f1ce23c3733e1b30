//! Probes the runtime, the homes and the routes, and has the guest judge what they find.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;
use tokio::time::timeout;

use super::report::Finding;
use super::survey::{Resolution, Survey, SurveyedRoute};
use super::{github, official};
use crate::cli::openclaw::{PLUGIN_KEY, Settings, Unanswered};
use crate::cli::value::items;
use crate::component::{Guest, Slot};
use crate::failure::ErrorCode;
use crate::json::read_or_null;
use crate::protocol::{Params, Route, ThreadOptions};
use crate::runtime::{Credential, Launch, Package, Process, Runtime, RuntimeError};
use crate::store::Home;
use crate::turn::{self, Admission, Services};
use crate::wit::admission::{Admitted, SignIn};
use crate::wit::doctor::{self, HomeProbe, Observation, RouteProbe, RuntimeProbe};
use crate::wit::provider::UnmetSetting;

/// This is long because the full binary unpacks itself on its first start.
const RUNTIME_TIMEOUT: Duration = Duration::from_secs(30);
const GH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Probes {
    observations: Vec<Observation>,
    /// The findings that need no verdict of the guest's.
    notes: Vec<Finding>,
    homes: Vec<Home>,
    has_runtime: bool,
    /// Each token or login that GitHub has been asked about.
    asked: HashSet<String>,
    /// There is a config that the settings do not reflect, so a probe of them would mislead.
    has_unread_config: bool,
}

impl Probes {
    pub fn unanswered(&mut self, why: Unanswered) {
        self.has_unread_config = !matches!(why, Unanswered::Missing);
        self.observations.push(match why {
            Unanswered::Missing => Observation::OpenclawMissing,
            Unanswered::BadConfig(faults) => Observation::BadConfig(faults),
            Unanswered::NotLoaded(said) => Observation::PluginNotLoaded(said),
        });
    }

    /// Returns the services that it started, or None if the config allows no probe of the runtime and the routes.
    pub async fn run(&mut self, settings: &Settings, survey: &Survey) -> Result<Option<Services>> {
        let Some(services) = self.config(settings, survey) else { return Ok(None) };
        let runtime = runtime(&services).await?;
        self.notes.extend(untested_version(&runtime));
        self.has_runtime = matches!(&runtime, RuntimeProbe::Answered((_, version)) if !version.is_empty());
        self.observations.push(Observation::Runtime(runtime));
        self.observations.extend(survey.prospective.as_ref().map(|_| Observation::NothingRouted));
        let routes = survey.routes.iter().map(|route| (route, ""));
        for (route, caveat) in routes.chain(survey.prospective.iter().map(|route| (route, ", once routed,"))) {
            let observation = self.route(&services, route, route.subject() + caveat).await?;
            self.observations.extend(observation);
        }
        self.observations.extend(self.homes.iter().map(home));
        self.notes.extend(survey.notes.iter().cloned());
        services.pool.shut_down().await;
        Ok(Some(services))
    }

    /// Without services the embedded component judges, since the `component` key of a bad config cannot be relied on.
    pub fn judge(self, services: Option<&Services>) -> Result<Vec<Finding>> {
        let components = services.map_or_else(|| Slot::open(None, None), |services| Ok(services.components.clone()))?;
        let (mut guest, mut findings) = (Guest::new(&components.current())?, Vec::new());
        for observation in &self.observations {
            for doctor::Finding { check, problem, message, remedy, raw_error } in guest.judge(observation)? {
                findings.push(Finding { check, problem, message, remedy, raw_error });
            }
        }
        findings.extend(self.notes);
        Ok(findings)
    }

    fn config(&mut self, settings: &Settings, survey: &Survey) -> Option<Services> {
        self.observations.extend(survey.unset.iter().cloned().map(Observation::UnsetVariable));
        self.observations.extend(survey.allowed_plugins.clone().map(Observation::AllowList));
        for folder in official::folders(settings, &survey.plugin_paths) {
            self.observations.push(Observation::OfficialPlugin(folder.display().to_string()));
        }
        if self.has_unread_config || survey.unset.iter().any(|(key, _)| key.starts_with(PLUGIN_KEY)) {
            return None;
        }
        settings.services().map_err(|error| self.observations.push(Observation::BadConfig(format!("{error:#}")))).ok()
    }

    async fn route(&mut self, services: &Services, of: &SurveyedRoute, subject: String) -> Result<Option<Observation>> {
        let refuse = |failure| {
            Ok(Some(Observation::Route(RouteProbe {
                subject: subject.clone(),
                runtime: of.runtime.clone(),
                account: Err(failure),
                stored_login: false,
                gh_login: false,
                profiles: Vec::new(),
                endpoint_refusal: None,
            })))
        };
        let (params, profiles) = match &of.resolution {
            Resolution::Resolved { params, profiles } => (params, profiles.clone()),
            Resolution::Skipped if of.is_ours() => return Ok(None),
            Resolution::Skipped => return refuse(ErrorCode::UnsupportedProvider.because("another runtime runs it")),
            Resolution::Declined(reason) => return refuse(ErrorCode::UnsupportedProvider.because(reason)),
            Resolution::Failed(error) => return refuse(ErrorCode::InvalidRequest.because(error)),
        };
        let route = match Route::parse(&params.to_string()) {
            Ok(route) => route,
            Err(why) => return Ok(Some(Observation::BadConfig(format!("{subject}: {why}")))),
        };
        let home = turn::home(services, &route.agent).ok().filter(|home| !self.homes.contains(home));
        self.homes.extend(home);

        let mut admission = match Admission::new(services, &services.components.current(), &route) {
            Ok(admission) => admission,
            Err(failure) => return refuse(failure),
        };
        let think_level = params["thinkLevel"].as_str().map(str::to_owned);
        let options =
            turn::model_options(&route.choice.model, &ThreadOptions { think_level, ..ThreadOptions::default() });
        for UnmetSetting { message, advice } in admission.guest.unmet_settings(&admission.model, &options)? {
            self.notes.push(Finding::note("settings", format!("{subject}: {message}"), &advice));
        }
        let uses_login = admission.admitted.account.sign_in == SignIn::LoggedIn;
        let stored_login = uses_login && has_stored_login(&admission.home);
        let gh_login = uses_login && !stored_login && gh_has_login(services).await;
        let Admitted { account, route: own_key, .. } = &admission.admitted;
        let can_ask = self.has_runtime && own_key.is_none() && (!uses_login || stored_login || gh_login);
        if can_ask && self.asked.insert(account.profile_version.as_ref().unwrap_or(&account.home).clone()) {
            self.notes.push(github::ask(&mut admission, &subject).await);
        }
        Ok(Some(Observation::Route(RouteProbe {
            subject,
            runtime: of.runtime.clone(),
            stored_login,
            gh_login,
            profiles,
            endpoint_refusal: admission.upstream(&options, Vec::new()).await.err(),
            account: Ok(admission.admitted.account),
        })))
    }
}

async fn runtime(services: &Services) -> Result<RuntimeProbe> {
    let program = match services.runtime_path() {
        Ok(program) => program,
        Err(missing) => return Ok(RuntimeProbe::Unusable(missing)),
    };
    let (path, scratch) = (program.display().to_string(), tempfile::tempdir()?);
    let home = Home::new(scratch.path().to_owned());
    let launch = Launch::new(program, home, Credential::Offline, &services.config, &services.environment);
    let runtime = match Runtime::start(&launch) {
        Ok(runtime) => runtime,
        Err(error) => return Ok(RuntimeProbe::SpawnFailed(format!("cannot start {path}: {error}"))),
    };
    let probe = match timeout(services.config.stall_timeout().min(RUNTIME_TIMEOUT), runtime.handshake()).await {
        Err(_) | Ok(Err(RuntimeError::TimedOut(_))) => RuntimeProbe::TimedOut,
        Ok(Ok(version)) => RuntimeProbe::Answered((path, version.to_owned())),
        Ok(Err(RuntimeError::Exited(exit))) if exit.status.is_some_and(|status| status.success()) => {
            RuntimeProbe::Answered((path, String::new()))
        }
        Ok(Err(RuntimeError::Exited(exit))) if exit.status.is_some() => {
            RuntimeProbe::NonZeroExit(format!("{path}: {exit}"))
        }
        Ok(Err(error @ RuntimeError::Incompatible { .. })) => RuntimeProbe::Unusable(error.into()),
        Ok(Err(error)) => RuntimeProbe::SpawnError(format!("{path}: {error}")),
    };
    runtime.stopped().await;
    Ok(probe)
}

fn untested_version(probe: &RuntimeProbe) -> Option<Finding> {
    let RuntimeProbe::Answered((_, version)) = probe else { return None };
    let pinned = [Package::BUNDLED, Package::FULL].map(|package| package.runtime_version);
    (!version.trim().is_empty() && !pinned.contains(&version.as_str())).then(|| {
        let message = format!("this plugin is tested with Copilot runtime {}, not {version}", pinned.join(" and "));
        Finding::note("runtime", message, "Run `openclaw copilot install`, and unset runtime.path if it is set.")
    })
}

fn home(home: &Home) -> Observation {
    let hooks = home.try_writing().and_then(|()| home.has_hooks());
    let (write_error, has_hooks) = (hooks.as_ref().err().map(ToString::to_string), hooks.unwrap_or_default());
    Observation::Home(HomeProbe { path: home.path().display().to_string(), write_error, has_hooks })
}

fn has_stored_login(home: &Home) -> bool {
    items(&read_or_null(&home.path().join("config.json"))["loggedInUsers"]).next().is_some()
}

async fn gh_has_login(services: &Services) -> bool {
    let mut gh = Command::new("gh");
    gh.args(["auth", "token", "--hostname", services.config.github_host_name()]);
    gh.env_remove("GH_TOKEN").env_remove("GITHUB_TOKEN");
    gh.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    matches!(timeout(GH_TIMEOUT, gh.kill_on_drop(true).status()).await, Ok(Ok(status)) if status.success())
}
