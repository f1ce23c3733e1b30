//! The stand-alone reader of OpenClaw's config: as much of it as one turn needs when OpenClaw is not there to ask.

mod dotenv;
mod file;
mod model;
mod model_ref;
mod variables;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub use self::file::read_or_null;
pub use self::model::listed;
pub use self::model_ref::ModelRef;
pub use self::variables::Unset;
use super::Paths;
use super::settings::{PLUGIN_KEY, Settings};
use super::value::{entry, fields, items, strings, text};
use crate::environment::{Environment, absolute};

pub struct OpenClawConfig {
    /// Null when there is no file.
    pub root: Value,
    pub unset: Vec<Unset>,
    /// The process's variables, then OpenClaw's `.env` files, then the config's `env` block.
    pub environment: Environment,
    pub plugin_root: Option<PathBuf>,
}

pub struct Agent {
    pub id: String,
    entry: Value,
}

/// The key of a secret that this reader cannot resolve. The config may well be correct.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is a secret that only a gateway can resolve, so this config needs OpenClaw; \
     `openclaw copilot doctor` checks it"
)]
pub struct NeedsOpenClaw(String);

impl OpenClawConfig {
    pub fn load(paths: &Paths, mut environment: Environment) -> Result<Self> {
        let default = environment.state_dir().join("openclaw.json");
        let path = paths.config.as_ref().or(default.exists().then_some(&default));
        let root = path.map(|path| file::read(path)).transpose()?;
        ensure!(root.as_ref().is_none_or(Value::is_object), "OpenClaw's config must be one JSON5 object");
        let mut root = root.unwrap_or_default();
        let unset = variables::resolve(&mut root, &mut environment)?;
        Ok(Self { root, unset, environment, plugin_root: paths.plugin_root.clone() })
    }

    pub fn plugin_config(&self) -> Value {
        self.root["plugins"]["entries"]["copilot"]["config"].clone()
    }

    pub fn settings(&self) -> Result<Settings> {
        Unset::forbid_in(PLUGIN_KEY, &self.unset)?;
        let (environment, plugin_root) = (self.environment.clone(), self.plugin_root.clone());
        Ok(Settings { plugin_config: self.plugin_config(), environment, plugin_root })
    }

    /// The default agent comes first.
    pub fn agents(&self) -> Vec<Agent> {
        let agents = &self.root["agents"];
        let keyed = fields(&agents["entries"]).map(|(id, entry)| (id.as_str(), entry));
        let listed = items(&agents["list"]).filter_map(|entry| Some((entry["id"].as_str()?, entry)));
        let mut all: Vec<_> = keyed
            .chain(listed)
            .map(|(id, entry)| Agent { id: id.trim().to_ascii_lowercase(), entry: entry.clone() })
            .collect();
        all.sort_by_key(|agent| (agent.entry["default"] != true, agent.id != "main"));
        if all.is_empty() { vec![Agent { id: "main".to_owned(), entry: Value::Null }] } else { all }
    }

    pub fn agent(&self, id: Option<&str>) -> Result<Agent> {
        let all = self.agents();
        let known = all.iter().map(|agent| agent.id.as_str()).collect::<Vec<_>>().join(", ");
        let found = all.into_iter().find(|agent| id.is_none_or(|id| agent.id.eq_ignore_ascii_case(id.trim())));
        found.with_context(|| format!("the config has no agent {:?}; it has {known}", id.unwrap_or_default()))
    }

    /// The part of `attempt/run`'s params that comes from the config.
    pub fn attempt(&self, agent: &Agent, name: &ModelRef) -> Result<Value> {
        let settings = self.usable_provider(&name.provider)?;
        let [own, shared] = self.scopes(agent);
        let model = model::describe(name, settings, own, shared);
        // OpenClaw assumes that a configured model does not reason, unless the config says so.
        let reasons = model["reasoning"] == true || settings.is_null();
        let think_levels = [&own["thinkingDefault"], &model["params"]["thinking"], &shared["thinkingDefault"]];
        let think_level = think_levels.into_iter().find_map(Value::as_str).filter(|_| reasons);

        let state = self.environment.state_dir();
        let agent_dir = agent.entry["agentDir"]
            .as_str()
            .map_or_else(|| state.join("agents").join(&agent.id).join("agent"), absolute);
        let workspace = self
            .scopes(agent)
            .into_iter()
            .find_map(|scope| scope["workspace"].as_str())
            .map_or(state.join("workspace"), absolute);
        // The runtime reads nothing in the workspace, but requires it to exist.
        let workspace = if workspace.is_dir() { workspace } else { std::env::temp_dir() };
        Ok(json!({
            "agentId": agent.id,
            "agentDir": agent_dir,
            "workspaceDir": workspace,
            "model": model,
            "thinkLevel": think_level,
            "resolvedApiKey": settings["apiKey"],
        }))
    }

    /// The ids of the auth profiles that the config names for a model, in OpenClaw's order.
    pub fn profiles_of(&self, ModelRef { provider, profile, .. }: &ModelRef) -> Vec<String> {
        let auth = &self.root["auth"];
        let ordered: Vec<_> = strings(entry(&auth["order"], provider).1).map(str::to_owned).collect();
        let declared = fields(&auth["profiles"]).filter(|(_, profile)| profile["provider"] == *provider);
        match profile {
            Some(profile) => vec![profile.clone()],
            None if ordered.is_empty() => declared.map(|(id, _)| id.clone()).collect(),
            None => ordered,
        }
    }

    /// OpenClaw keeps a profile's secret in its own store, so a command may use another account than the gateway.
    pub fn note_unreadable_profile(&self, model: &ModelRef) -> std::io::Result<()> {
        let profiles = self.profiles_of(model);
        let Some(profile) = profiles.first() else { return Ok(()) };
        super::note(&format!(
            "only OpenClaw can read auth profile {profile:?}, so this uses the config, a token variable or the login; \
             `openclaw copilot doctor --live` tries the profile"
        ))
    }

    /// The agent's entry, then `agents.defaults`.
    pub fn scopes<'a>(&'a self, agent: &'a Agent) -> [&'a Value; 2] {
        [&agent.entry, &self.root["agents"]["defaults"]]
    }

    /// The provider's key as spelled, and its settings.
    pub fn provider(&self, id: &str) -> (&str, &Value) {
        entry(&self.root["models"]["providers"], id)
    }

    /// The provider's settings, unless a request made from them would differ from the one that they ask for.
    fn usable_provider(&self, id: &str) -> Result<&Value> {
        let (key, settings) = self.provider(id);
        let section = format!("models.providers.{key}");
        Unset::forbid_in(&section, &self.unset)?;
        if let Some(field) = variables::unresolved_secret(settings, &[]) {
            return Err(NeedsOpenClaw(format!("{section}.{field}")).into());
        }
        // In place of a key, OpenClaw also takes the id of a profile, or the bare name of a variable that it knows.
        let api_key = text(&settings["apiKey"]).trim();
        let names_variable = api_key.ends_with("_API_KEY") && self.environment.get(api_key).is_some();
        if names_variable || self.root["auth"]["profiles"].get(api_key).is_some() {
            return Err(NeedsOpenClaw(format!("{section}.apiKey")).into());
        }
        ensure!(
            settings["request"]["proxy"].is_null() && settings["request"]["tls"].is_null(),
            "{section} sets request.proxy or request.tls; use HTTPS_PROXY or the plugin's caFile"
        );
        Ok(settings)
    }
}
