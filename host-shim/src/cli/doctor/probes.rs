//! Looks at the runtime, the homes and the config. What it all means is the guest's to say.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

use crate::cli::openclaw::{Agent, OpenClawConfig, RUNTIME_ID, SUBSCRIPTION_MODEL, Unset, fields, items, peek};
use crate::protocol::{self, Model, Params, ThreadOptions};
use crate::runtime::{Credential, Launch, Runtime, RuntimeError};
use crate::secrets::Secret;
use crate::store::Home;
use crate::turn::{self, Admission, Services};
use crate::wit::auth::SignIn;
use crate::wit::doctor::{Finding, HomeProbe, Observation, RouteProbe, RuntimeProbe};
use crate::wit::shaping::UnmetSetting;

/// The full binary unpacks itself on its first start.
const RUNTIME_TIMEOUT: Duration = Duration::from_secs(30);
const GH_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn runtime(services: &Services) -> Result<RuntimeProbe> {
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

pub fn slips(config: &OpenClawConfig) -> Vec<Observation> {
    let unset =
        config.unset.iter().map(|Unset { key, variable }| Observation::UnsetVariable((key.clone(), variable.clone())));
    let allow = &config.root["plugins"]["allow"];
    let allowed = allow
        .is_array()
        .then(|| Observation::AllowList(items(allow).filter_map(Value::as_str).map(str::to_owned).collect()));
    let official = config
        .plugin_folders()
        .into_iter()
        .filter(|folder| peek(&folder.join("package.json"))["name"] == "@openclaw/copilot");
    let mcp = fields(&config.root["mcp"]["servers"]).filter(|(_, server)| server["enabled"] != false);
    unset
        .chain(allowed)
        .chain(official.map(|folder| Observation::OfficialPlugin(folder.display().to_string())))
        .chain([Observation::McpServers(mcp.map(|(name, _)| name.clone()).collect())])
        .collect()
}

/// An unset variable is among the [`slips`] already.
pub fn bad_config(error: &anyhow::Error) -> Option<Observation> {
    (!error.is::<Unset>()).then(|| Observation::BadConfig(format!("{error:#}")))
}

/// The part of an attempt's params that the config gives.
#[derive(Default)]
struct Attempt {
    route: protocol::Route,
    thread: ThreadOptions,
}

/// One agent's use of one model, as the config has it.
struct Route {
    subject: String,
    runtime: Option<String>,
    profiles: Vec<String>,
    params: Result<Attempt>,
}

impl Route {
    fn new(config: &OpenClawConfig, agent: &Agent, name: &str, owned: &BTreeSet<&str>) -> Self {
        let provider = Model::named(name).provider.trim().to_ascii_lowercase();
        let profiles = config.profiles_of(&provider);
        let params = config.attempt(agent, name).and_then(|params| {
            let mut route = protocol::Route::parse(&params.to_string()).map_err(anyhow::Error::msg)?;
            let think_level = params["thinkLevel"].as_str().map(str::to_owned);
            route.choice.provider_owned = Some(owned.contains(provider.as_str()));
            if let Some(profile) = profiles.first() {
                // Its secret is in OpenClaw's store. That it exists is all the precedence needs.
                route.choice.resolved_api_key.get_or_insert_with(|| Secret::new(profile));
                route.choice.auth_profile_id = Some(profile.clone());
            }
            Ok(Attempt { route, thread: ThreadOptions { think_level, ..ThreadOptions::default() } })
        });
        Self { subject: format!("{}: {name}", agent.id), runtime: config.runtime_of(agent, name), profiles, params }
    }

    fn is_ours(&self) -> bool {
        self.runtime.as_deref() == Some(RUNTIME_ID)
    }
}

/// Every route of one agent or of all, and the home of each agent that has one of ours.
/// The settings that a route cannot honour are added to `notes`.
pub async fn routes(
    services: &Services,
    config: &OpenClawConfig,
    only: Option<&str>,
    notes: &mut Vec<Finding>,
) -> Result<Vec<Observation>> {
    let agents = config.one_or_all_agents(only)?;
    let manifests: Vec<_> =
        config.plugin_folders().iter().map(|folder| peek(&folder.join("openclaw.plugin.json"))).collect();
    let owned = manifests.iter().flat_map(|manifest| items(&manifest["providers"])).filter_map(Value::as_str).collect();
    let of_agent = |agent| {
        config.models_of(agent).into_iter().map(|name| Route::new(config, agent, &name, &owned)).collect::<Vec<_>>()
    };
    let mut routes: Vec<_> = agents.iter().flat_map(of_agent).collect();
    let mut seen = Vec::new();

    // Before any model is routed here, the home and the credential are probed as the first one would meet them.
    if let (false, Some(agent)) = (routes.iter().any(Route::is_ours), agents.first()) {
        let mut first = Route::new(config, agent, SUBSCRIPTION_MODEL, &owned);
        first.subject.push_str(", once routed,");
        first.runtime = Some(RUNTIME_ID.to_owned());
        if let (Ok(params), true) = (&mut first.params, config.root.is_null() && only.is_none()) {
            params.route.agent.copilot_home =
                dirs::config_dir().map(|folder| folder.join("copilot").display().to_string());
        }
        routes.retain(|_| !config.root.is_null());
        routes.push(first);
        seen.push(Observation::NothingRouted);
    }

    let mut homes = Vec::new();
    for route in routes {
        let is_ours = route.is_ours();
        let params = match route.params {
            Err(error) if is_ours => {
                seen.extend(bad_config(&error.context(route.subject)));
                continue;
            }
            params => params.unwrap_or_default(),
        };
        if is_ours
            && let Ok(home) = turn::home(services, &params.route.agent)
            && !homes.contains(&home)
        {
            homes.push(home);
        }
        if is_ours {
            notes.extend(unmet_settings(services, &params, &route.subject)?);
        }
        seen.push(account(services, &params, route.subject, route.runtime, route.profiles).await);
    }
    seen.extend(homes.iter().map(home));
    Ok(seen)
}

fn unmet_settings(services: &Services, params: &Attempt, subject: &str) -> Result<Vec<Finding>> {
    // A route that is not admitted has a finding of its own.
    let Ok(Admission { mut guest, model, .. }) =
        Admission::new(services, &services.components.current(), &params.route)
    else {
        return Ok(Vec::new());
    };
    let note = |UnmetSetting { message, advice }| Finding {
        check: "settings".to_owned(),
        problem: None,
        message: format!("{subject}: {message}"),
        remedy: Some(advice),
        raw_error: None,
    };
    Ok(guest
        .unmet_settings(&model, &turn::facts(&params.route.choice.model, &params.thread))?
        .into_iter()
        .map(note)
        .collect())
}

fn home(home: &Home) -> Observation {
    let looked = home.try_writing().and_then(|()| home.has_hooks());
    let (write_error, has_hooks) = (looked.as_ref().err().map(ToString::to_string), looked.unwrap_or_default());
    Observation::Home(HomeProbe { path: home.path().display().to_string(), write_error, has_hooks })
}

async fn account(
    services: &Services,
    params: &Attempt,
    subject: String,
    runtime: Option<String>,
    profiles: Vec<String>,
) -> Observation {
    let admission = Admission::new(services, &services.components.current(), &params.route);
    let account = admission.as_ref().map(|admission| admission.account.clone()).map_err(Clone::clone);
    let mut probe = RouteProbe {
        subject,
        runtime,
        account,
        stored_login: false,
        gh_login: false,
        profiles,
        endpoint_refusal: None,
    };
    if let (Ok(mut admission), Some(RUNTIME_ID)) = (admission, probe.runtime.as_deref()) {
        probe.endpoint_refusal =
            admission.upstream(&turn::facts(&params.route.choice.model, &params.thread), Vec::new()).await.err();
        if admission.account.sign_in == SignIn::LoggedIn {
            probe.stored_login =
                items(&peek(&admission.home.path().join("config.json"))["loggedInUsers"]).next().is_some();
            probe.gh_login = !probe.stored_login && gh_has_login(services).await;
        }
    }
    Observation::Route(probe)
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
