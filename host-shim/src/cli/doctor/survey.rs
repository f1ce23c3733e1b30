//! All that doctor knows of OpenClaw's config. The adapter takes this survey, in `commands/survey.ts`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::report::Finding;

pub const RUNTIME_ID: &str = "copilot";

/// It has no `Debug`, because its untyped parts hold credentials.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Survey {
    /// `plugins.allow`, if it is set.
    pub allowed_plugins: Option<Vec<String>>,
    /// `plugins.load.paths`.
    pub plugin_paths: Vec<String>,
    /// What only the adapter can foresee, such as a setting that it declines.
    pub notes: Vec<Finding>,
    /// What the running gateway says of its failures and its credentials.
    #[serde(default)]
    pub running: Vec<Finding>,
    /// Each key that uses a variable with no value, and that variable.
    pub unset: Vec<(String, String)>,
    pub routes: Vec<SurveyedRoute>,
    /// If no route runs on this plugin, the one that a first subscription would take.
    pub prospective: Option<SurveyedRoute>,
    /// None without a policy.
    pub gateway: Option<Gateway>,
}

/// What a policy's entry is checked against.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gateway {
    pub agents: Vec<String>,
    pub tools: Vec<String>,
    /// How the names of each MCP server's tools begin, in lower case. Doctor does not start the servers.
    pub tool_prefixes: Vec<String>,
    pub unseen: Vec<Unseen>,
}

/// A setting that has a model called where no plugin sees it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Unseen {
    pub key: String,
    pub agent_id: String,
    /// `provider/id`.
    pub model: String,
    /// Whether the calls are an agent's whole turns.
    pub is_turn: bool,
}

/// One agent's use of one model.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SurveyedRoute {
    pub agent_id: String,
    /// `provider/id`, or `provider/*` for all of a provider's models.
    pub model: String,
    /// The id of the runtime that runs it.
    pub runtime: String,
    pub resolution: Resolution,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Resolution {
    Resolved {
        /// The part of `attempt/run`'s params that comes from the config.
        params: Value,
        /// The auth profiles that OpenClaw would try, in order.
        profiles: Vec<String>,
    },
    /// The adapter would decline the route, for this reason.
    Declined(String),
    /// OpenClaw could not resolve the route, with this error.
    Failed(String),
    /// Another runtime runs the model, or the route needs a variable that [`Survey::unset`] lists.
    Skipped,
}

impl Survey {
    /// What can be checked without OpenClaw: a subscription, whose home is in the platform's config folder.
    pub fn of_no_config() -> Self {
        let [agent_id, model, runtime] = ["main", "github-copilot/auto", RUNTIME_ID].map(str::to_owned);
        let home = dirs::config_dir().map(|folder| folder.join("copilot").display().to_string());
        let params = json!({ "agentId": agent_id, "model": model, "copilotHome": home });
        let resolution = Resolution::Resolved { params, profiles: Vec::new() };
        Self { prospective: Some(SurveyedRoute { agent_id, model, runtime, resolution }), ..Self::default() }
    }

    /// The params for each model that `--live` can call, with the first agent that uses it.
    pub fn live_params(&self) -> impl Iterator<Item = &Value> {
        let mut seen = BTreeSet::new();
        self.routes.iter().filter_map(move |route| match &route.resolution {
            Resolution::Resolved { params, .. } if !route.model.ends_with("/*") => {
                seen.insert(route.model.to_ascii_lowercase()).then_some(params)
            }
            _ => None,
        })
    }
}

impl SurveyedRoute {
    pub fn is_ours(&self) -> bool {
        self.runtime == RUNTIME_ID
    }

    pub fn subject(&self) -> String {
        format!("{}: {}", self.agent_id, self.model)
    }
}
