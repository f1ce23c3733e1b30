//! The survey of `copilot-harness doctor`, which has only the config file to go by.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::plugins;
use super::survey::{RUNTIME_ID, Resolution, Survey, SurveyedRoute};
use crate::cli::openclaw::{Agent, ModelRef, OpenClawConfig, listed};
use crate::cli::value::{entry, fields, strings};

pub fn survey(config: &OpenClawConfig, only_agent: Option<&str>) -> Result<Survey> {
    let root = &config.root;
    let first = config.agent(only_agent)?;
    let list = |value: &Value| strings(value).map(str::to_owned).collect::<Vec<_>>();
    let plugin_paths = list(&root["plugins"]["load"]["paths"]);
    let folders = plugins::folders(&config.environment, config.plugin_root.as_deref(), &plugin_paths);
    let owned: BTreeSet<_> = folders.iter().flat_map(|folder| plugins::providers(folder)).collect();

    let agents = if root.is_null() { Vec::new() } else { config.agents() };
    let mut routes = Vec::new();
    for agent in agents.iter().filter(|agent| only_agent.is_none() || agent.id == first.id) {
        for model in models_of(config, agent) {
            routes.push(route(config, agent, &model, runtime_of(config, agent, &model), &owned));
        }
    }
    let prospective = (!routes.iter().any(SurveyedRoute::is_ours)).then(|| {
        let mut route = route(config, &first, &ModelRef::subscription(), Some(RUNTIME_ID.to_owned()), &owned);
        // With no config there is no agent's home to probe, so the platform's config folder stands in for one.
        if let Resolution::Resolved { params, .. } = &mut route.resolution
            && root.is_null()
            && only_agent.is_none()
        {
            let home = dirs::config_dir().map(|folder| folder.join("copilot").display().to_string());
            params["copilotHome"] = home.into();
        }
        route
    });
    Ok(Survey {
        plugin_config: config.plugin_config(),
        allowed_plugins: root["plugins"].get("allow").filter(|allow| allow.is_array()).map(list),
        plugin_paths,
        notes: Vec::new(),
        unset: config.unset.clone(),
        routes,
        prospective,
        gateway: None,
    })
}

/// `owned` are the provider ids that other plugins claim.
fn route(
    config: &OpenClawConfig,
    agent: &Agent,
    model: &ModelRef,
    runtime: Option<String>,
    owned: &BTreeSet<String>,
) -> SurveyedRoute {
    let (agent_id, resolution) = (agent.id.clone(), Resolution::Skipped);
    let mut route = SurveyedRoute { agent_id, model: model.to_string(), runtime, resolution };
    if route.is_ours() {
        route.resolution = match config.attempt(agent, model) {
            Ok(mut params) => {
                params["providerOwned"] = owned.contains(&model.provider).into();
                Resolution::Resolved { params, profiles: config.profiles_of(model) }
            }
            Err(error) => Resolution::Unreadable(error.context(route.subject())),
        };
    }
    route
}

/// Every model that the agent's settings name for its turns: each once, sorted by name.
fn models_of(config: &OpenClawConfig, agent: &Agent) -> impl Iterator<Item = ModelRef> {
    let primary = config.choose_model(agent, None);
    let scopes = config.scopes(agent);
    let fallbacks = ["/model", "/subagents/model"]
        .into_iter()
        .filter_map(|pointer| scopes.into_iter().find_map(|scope| scope.pointer(pointer)))
        .flat_map(|choice| strings(&choice["fallbacks"]));
    let for_other_turns = ["/heartbeat/model", "/subagents/model", "/compaction/memoryFlush/model"]
        .into_iter()
        .filter_map(|pointer| config.primary_at(agent, pointer))
        .filter(|name| !name.is_empty());
    let with_settings = scopes.into_iter().flat_map(|scope| fields(&scope["models"])).map(|(name, _)| name.as_str());
    // OpenClaw honours a profile in the name of the primary model alone.
    let others = fallbacks
        .chain(with_settings)
        .chain(for_other_turns)
        .map(|name| ModelRef { profile: None, ..config.parse_model(agent, name).or_provider(&primary.provider) });
    let by_name: BTreeMap<_, _> = others.chain([primary.clone()]).map(|model| (model.to_string(), model)).collect();
    by_name.into_values()
}

/// The `agentRuntime.id` in force: an exact model's, then a wildcard's, then the provider's.
fn runtime_of(config: &OpenClawConfig, agent: &Agent, model: &ModelRef) -> Option<String> {
    let (_, provider) = config.provider(&model.provider);
    let scopes = config.scopes(agent).map(|scope| &scope["models"]);
    let exact = scopes.into_iter().flat_map(|models| [entry(models, &model.to_string()).1, &models[&model.id]]);
    let wildcards = scopes.map(|models| entry(models, &format!("{}/*", model.provider)).1);
    let mut sections = exact.chain([listed(provider, &model.id)]).chain(wildcards).chain([provider]);
    sections.find_map(|section| section["agentRuntime"]["id"].as_str()).map(|id| id.trim().to_ascii_lowercase())
}
