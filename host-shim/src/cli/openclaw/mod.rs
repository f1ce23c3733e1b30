//! What the commands need from the user's OpenClaw config, for when no gateway is there to say.

mod file;
mod model;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

pub use self::file::Unset;
use super::Places;
use crate::environment::{Environment, absolute};
use crate::protocol::Model;
use crate::turn::Services;

pub const RUNTIME_ID: &str = "copilot";
pub const SUBSCRIPTION_MODEL: &str = "github-copilot/auto";
const PLUGIN_KEY: &str = "plugins.entries.copilot.config";

pub struct OpenClawConfig {
    /// Null when there is no file.
    pub root: Value,
    pub unset: Vec<Unset>,
    /// The process's variables, then OpenClaw's `.env` file, then the config's `env` block.
    pub environment: Environment,
    pub plugin_root: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Agent {
    pub id: String,
    entry: Value,
}

impl OpenClawConfig {
    pub fn load(places: &Places, environment: Environment) -> Result<Self> {
        let default = environment.state_dir().join("openclaw.json");
        let path = places.config.as_ref().or(default.exists().then_some(&default));
        let root = path.map(|path| file::read(path)).transpose()?;
        ensure!(root.as_ref().is_none_or(Value::is_object), "OpenClaw's config must be one JSON5 object");
        Ok(Self::of(root.unwrap_or_default(), places, environment))
    }

    pub fn of(mut root: Value, places: &Places, mut environment: Environment) -> Self {
        let dotenv = std::fs::read_to_string(environment.state_dir().join(".env")).unwrap_or_default();
        let dotenv = dotenvy::from_read_iter(dotenv.trim_start_matches('\u{feff}').as_bytes()).flatten();
        let block = fields(&root["env"]["vars"]).chain(fields(&root["env"]));
        for (name, value) in
            dotenv.chain(block.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))))
        {
            environment.set_if_absent(name, value);
        }
        let mut unset = Vec::new();
        file::fill(&mut root, "", &environment, &mut unset);
        Self { root, unset, environment, plugin_root: places.plugin_root.clone() }
    }

    pub fn plugin(&self) -> Result<&Value> {
        self.require_variables(PLUGIN_KEY)?;
        Ok(&self.root["plugins"]["entries"]["copilot"]["config"])
    }

    pub fn services(&self) -> Result<Services> {
        let config: Option<_> =
            crate::json::parse(&self.plugin()?.to_string()).map_err(|why| anyhow!("{PLUGIN_KEY}.{why}"))?;
        Services::start(config.unwrap_or_default(), self.environment.clone(), self.plugin_root.clone())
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

    pub fn one_or_all_agents(&self, only: Option<&str>) -> Result<Vec<Agent>> {
        Ok(if only.is_some() { vec![self.agent(only)?] } else { self.agents() })
    }

    /// Each model that runs on this plugin, with the first agent that uses it.
    pub fn routed_models(&self, only: Option<&str>) -> Result<Vec<(Agent, String)>> {
        let mut routed: Vec<(Agent, String)> = Vec::new();
        for agent in self.one_or_all_agents(only)? {
            for name in self.models_of(&agent) {
                let is_ours = !name.ends_with("/*") && self.runtime_of(&agent, &name).as_deref() == Some(RUNTIME_ID);
                if is_ours && !routed.iter().any(|(_, listed)| listed.eq_ignore_ascii_case(&name)) {
                    routed.push((agent.clone(), name));
                }
            }
        }
        Ok(routed)
    }

    pub fn model_of(&self, agent: &Agent) -> String {
        let primary = self
            .scopes(agent)
            .into_iter()
            .find_map(|scope| scope["model"].as_str().or(scope["model"]["primary"].as_str()));
        self.without_alias(agent, primary.unwrap_or(SUBSCRIPTION_MODEL))
    }

    /// The agent's model, its fallbacks, and every model with settings of its own.
    pub fn models_of(&self, agent: &Agent) -> BTreeSet<String> {
        let named = self.scopes(agent).into_iter().flat_map(|scope| {
            items(&scope["model"]["fallbacks"])
                .filter_map(Value::as_str)
                .chain(fields(&scope["models"]).map(|(name, _)| name.as_str()))
        });
        named.map(|name| self.without_alias(agent, name)).chain([self.model_of(agent)]).collect()
    }

    /// The `agentRuntime.id` in force: an exact model's, then a wildcard's, then the provider's.
    pub fn runtime_of(&self, agent: &Agent, name: &str) -> Option<String> {
        let Model { provider, id, .. } = Model::named(name);
        let (_, settings) = self.provider(&provider);
        let named = |name: &str| self.scopes(agent).map(|scope| entry(&scope["models"], name).1);
        let ([own, shared], wildcards) = (named(name), named(&format!("{provider}/*")));
        let mut places = [own, shared, model::listed(settings, &id)].into_iter().chain(wildcards).chain([settings]);
        places.find_map(|place| place["agentRuntime"]["id"].as_str()).map(|id| id.trim().to_ascii_lowercase())
    }

    /// The ids of the provider's auth profiles, in OpenClaw's order.
    pub fn profiles_of(&self, provider: &str) -> Vec<String> {
        let auth = &self.root["auth"];
        let ordered: Vec<_> =
            items(entry(&auth["order"], provider).1).filter_map(Value::as_str).map(str::to_owned).collect();
        let declared =
            fields(&auth["profiles"]).filter(|(_, profile)| profile["provider"] == provider).map(|(id, _)| id.clone());
        if ordered.is_empty() { declared.collect() } else { ordered }
    }

    /// The part of `attempt/run`'s params that comes from the config.
    pub fn attempt(&self, agent: &Agent, name: &str) -> Result<Value> {
        let Model { provider, id, .. } = Model::named(&self.without_alias(agent, name));
        let (key, settings) = self.provider(&provider);
        self.require_variables(&format!("models.providers.{key}"))?;
        ensure!(
            !settings["apiKey"].is_object(),
            "models.providers.{key}.apiKey is a secret that only a gateway can resolve"
        );
        ensure!(
            settings["request"]["proxy"].is_null() && settings["request"]["tls"].is_null(),
            "models.providers.{key} sets request.proxy or request.tls; use HTTPS_PROXY or the plugin's caFile"
        );
        let [own, shared] = self.scopes(agent);
        let model = model::describe(&provider, &id, settings, own, shared);
        // OpenClaw takes a configured model not to reason unless the config says that it does.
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
        // The runtime reads nothing in it, but wants it to exist.
        let workspace = if workspace.is_dir() { workspace } else { std::env::temp_dir() };
        Ok(
            json!({ "agentId": agent.id, "agentDir": agent_dir, "workspaceDir": workspace, "model": model, "thinkLevel": think_level, "resolvedApiKey": settings["apiKey"] }),
        )
    }

    /// OpenClaw keeps a profile's secret in its own store, so a command may be on another account than the gateway.
    pub fn note_unreadable_profile(&self, params: &Value) -> std::io::Result<()> {
        let profiles = self.profiles_of(text(&params["model"]["provider"]));
        let Some(profile) = profiles.first() else { return Ok(()) };
        super::note(&format!(
            "only OpenClaw can read auth profile {profile:?}, so this uses the config, a token variable or the login"
        ))
    }

    /// The folders of installed plugins, and of the ones that come with OpenClaw.
    pub fn plugin_folders(&self) -> Vec<PathBuf> {
        let within =
            |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let state = self.environment.state_dir();
        let npm_roots = within(state.join("npm/projects"))
            .chain([state.join("npm")])
            .map(|root| root.join("node_modules/@openclaw"));
        let on_path =
            which::which("openclaw").ok().and_then(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
        let linked = self.plugin_root.as_ref().map(|root| root.join("node_modules/openclaw"));
        let bundled = linked.into_iter().chain(on_path).map(|openclaw| openclaw.join("dist/extensions"));
        let loaded = items(&self.root["plugins"]["load"]["paths"]).filter_map(Value::as_str).map(absolute);
        npm_roots.chain(bundled).chain([state.join("extensions")]).flat_map(within).chain(loaded).collect()
    }

    fn scopes<'a>(&'a self, agent: &'a Agent) -> [&'a Value; 2] {
        [&agent.entry, &self.root["agents"]["defaults"]]
    }

    fn provider(&self, id: &str) -> (&str, &Value) {
        entry(&self.root["models"]["providers"], id)
    }

    fn without_alias(&self, agent: &Agent, name: &str) -> String {
        let name = name.trim();
        let mut models = self.scopes(agent).into_iter().flat_map(|scope| fields(&scope["models"]));
        let aliased = models
            .find(|(_, model)| model["alias"].as_str().is_some_and(|alias| alias.trim().eq_ignore_ascii_case(name)));
        aliased.map_or(name, |(full, _)| full).to_owned()
    }

    /// A literal `${VAR}` must not go out as a key.
    fn require_variables(&self, section: &str) -> Result<()> {
        match self.unset.iter().find(|unset| unset.key.strip_prefix(section).is_some_and(|rest| rest.starts_with('.')))
        {
            Some(unset) => Err(unset.clone().into()),
            None => Ok(()),
        }
    }
}

/// A JSON file of OpenClaw's or the runtime's. One that cannot be read says nothing.
pub fn peek(path: &Path) -> Value {
    file::read(path).unwrap_or_default()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The key as it is spelled and its value, whatever the letter case.
fn entry<'a>(object: &'a Value, key: &str) -> (&'a str, &'a Value) {
    fields(object)
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(key.trim()))
        .map_or(("", &Value::Null), |(name, value)| (name, value))
}
