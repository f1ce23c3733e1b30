//! Probes the runtime, the homes and the routes. The guest judges what they find.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

use super::survey::{Note, RUNTIME_ID, Resolution, Survey, SurveyedRoute};
use crate::cli::openclaw::{NeedsOpenClaw, Unset, read_or_null};
use crate::cli::value::items;
use crate::failure::{ErrorCode, Failure};
use crate::protocol::{Params, Route, ThreadOptions};
use crate::runtime::{Credential, Launch, Package, Runtime, RuntimeError};
use crate::secrets::Secret;
use crate::store::Home;
use crate::turn::{self, Admission, Services};
use crate::wit::admission::SignIn;
use crate::wit::doctor::{Finding, HomeProbe, Observation, RouteProbe, RuntimeProbe};
use crate::wit::provider::UnmetSetting;

/// This is long because the full binary unpacks itself on its first start.
const RUNTIME_TIMEOUT: Duration = Duration::from_secs(30);
const GH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Probes {
    pub observations: Vec<Observation>,
    /// The findings that have no [`Observation`] for the guest to judge.
    pub findings: Vec<Finding>,
    homes: Vec<Home>,
}

impl Probes {
    pub fn config_error(&mut self, error: &anyhow::Error) {
        if error.is::<NeedsOpenClaw>() {
            let finding = needs_openclaw(format!("{error:#}"));
            self.findings.push(Finding { problem: Some("bad-config".to_owned()), ..finding });
        } else if !error.is::<Unset>() {
            // An unset variable is left out because the survey lists it.
            self.observations.push(Observation::BadConfig(format!("{error:#}")));
        }
    }

    /// Probes the runtime, every route, and the home of each agent that has a route on this plugin.
    pub async fn run(&mut self, services: &Services, survey: &Survey) -> Result<()> {
        let runtime = runtime(services).await?;
        self.findings.extend(untested_version(&runtime));
        self.observations.push(Observation::Runtime(runtime));
        self.observations.extend(survey.prospective.as_ref().map(|_| Observation::NothingRouted));
        for route in &survey.routes {
            self.route(services, route, route.subject()).await?;
        }
        if let Some(route) = &survey.prospective {
            self.route(services, route, format!("{}, once routed,", route.subject())).await?;
        }
        self.observations.extend(self.homes.iter().map(home));
        for Note { check, message, advice } in &survey.notes {
            self.findings.push(Finding { remedy: advice.clone(), ..note(check, message.clone(), String::new()) });
        }
        Ok(())
    }

    async fn route(&mut self, services: &Services, route: &SurveyedRoute, subject: String) -> Result<()> {
        let failure = match &route.resolution {
            Resolution::Resolved { params, profiles } => {
                return self.resolved_route(services, params, profiles, subject).await;
            }
            Resolution::Unreadable(error) => {
                self.config_error(error);
                return Ok(());
            }
            Resolution::Skipped if route.is_ours() => return Ok(()),
            Resolution::Skipped => ErrorCode::UnsupportedProvider.because("another runtime runs this model"),
            Resolution::Declined(reason) => ErrorCode::UnsupportedProvider.because(reason),
            Resolution::Failed(error) => ErrorCode::InvalidRequest.because(error),
        };
        self.observations.push(Observation::Route(refused(subject, route.runtime.clone(), failure)));
        Ok(())
    }

    async fn resolved_route(
        &mut self,
        services: &Services,
        params: &Value,
        profiles: &[String],
        subject: String,
    ) -> Result<()> {
        let mut route = match Route::parse(&params.to_string()) {
            Ok(route) => route,
            Err(why) => {
                self.observations.push(Observation::BadConfig(format!("{subject}: {why}")));
                return Ok(());
            }
        };
        if let (None, Some(profile)) = (&route.choice.auth_profile_id, profiles.first()) {
            self.findings.push(needs_openclaw(format!("{subject}: only OpenClaw can read auth profile {profile:?}")));
            // To rank the credentials, the guest needs to know only that this one exists.
            route.choice.resolved_api_key.get_or_insert_with(|| Secret::new(profile));
            route.choice.auth_profile_id = Some(profile.clone());
        }
        let home = turn::home(services, &route.agent).ok().filter(|home| !self.homes.contains(home));
        self.homes.extend(home);

        let runtime = Some(RUNTIME_ID.to_owned());
        let mut admission = match Admission::new(services, &services.components.current(), &route) {
            Ok(admission) => admission,
            Err(failure) => {
                self.observations.push(Observation::Route(refused(subject, runtime, failure)));
                return Ok(());
            }
        };
        let think_level = params["thinkLevel"].as_str().map(str::to_owned);
        let options =
            turn::model_options(&route.choice.model, &ThreadOptions { think_level, ..ThreadOptions::default() });
        for UnmetSetting { message, advice } in admission.guest.unmet_settings(&admission.model, &options)? {
            self.findings.push(note("settings", format!("{subject}: {message}"), advice));
        }
        let uses_login = admission.account.sign_in == SignIn::LoggedIn;
        let stored_login = uses_login && has_stored_login(&admission.home);
        self.observations.push(Observation::Route(RouteProbe {
            subject,
            runtime,
            stored_login,
            gh_login: uses_login && !stored_login && gh_has_login(services).await,
            profiles: profiles.to_vec(),
            endpoint_refusal: admission.upstream(&options, Vec::new()).await.err(),
            account: Ok(admission.account),
        }));
        Ok(())
    }
}

fn refused(subject: String, runtime: Option<String>, failure: Failure) -> RouteProbe {
    let (account, profiles) = (Err(failure), Vec::new());
    RouteProbe { subject, runtime, account, stored_login: false, gh_login: false, profiles, endpoint_refusal: None }
}

pub fn note(check: &str, message: String, advice: String) -> Finding {
    Finding { check: check.to_owned(), problem: None, message, remedy: Some(advice), raw_error: None }
}

fn needs_openclaw(message: String) -> Finding {
    note("config", message, "Run `openclaw copilot doctor`, which takes the config as OpenClaw resolves it.".to_owned())
}

async fn runtime(services: &Services) -> Result<RuntimeProbe> {
    let program = match services.runtime_path() {
        Ok(program) => program,
        Err(missing) => return Ok(RuntimeProbe::Unusable(missing)),
    };
    let (path, home) = (program.display().to_string(), tempfile::tempdir()?);
    let launch = Launch::new(
        program,
        Home::new(home.path().to_owned()),
        Credential::Offline,
        &services.config,
        &services.environment,
    );
    let runtime = match Runtime::spawn(&launch) {
        Ok(runtime) => runtime,
        Err(error) => return Ok(RuntimeProbe::SpawnFailed(format!("cannot start {path}: {error}"))),
    };
    let probe = match timeout(services.config.stall_timeout().min(RUNTIME_TIMEOUT), runtime.connect()).await {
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
        note("runtime", message, "Run `openclaw copilot install`, and unset runtime.path if it is set.".to_owned())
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
    gh.env_remove("GH_TOKEN")
        .env_remove("GITHUB_TOKEN")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    matches!(timeout(GH_TIMEOUT, gh.kill_on_drop(true).status()).await, Ok(Ok(status)) if status.success())
}
