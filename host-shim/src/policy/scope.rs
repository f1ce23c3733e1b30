//! The turns that a policy covers.

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use crate::config::PolicyEntry;

pub struct Scope {
    /// None for all.
    agents: Option<Vec<String>>,
    except_models: Vec<WildMatch>,
}

fn normalize(name: &str) -> String {
    name.trim().to_lowercase()
}

impl Scope {
    pub fn new(PolicyEntry { agents, except_models, .. }: &PolicyEntry) -> Result<Self> {
        ensure!(agents.as_ref().is_none_or(|agents| !agents.is_empty()), "agents: name at least one, or leave it out");
        for model in except_models {
            ensure!(model.contains('/'), "exceptModels: write {model:?} as provider/model, or as provider/*");
        }
        Ok(Self {
            agents: agents.as_ref().map(|agents| agents.iter().map(|agent| normalize(agent)).collect()),
            except_models: except_models.iter().map(|model| WildMatch::new(&normalize(model))).collect(),
        })
    }

    /// `model` is `provider/id`. Without an agent, the answer is whether it covers the model for every agent.
    pub fn covers(&self, agent: Option<&str>, model: &str) -> bool {
        let model = normalize(model);
        self.agents.as_ref().is_none_or(|agents| agent.is_some_and(|agent| agents.contains(&normalize(agent))))
            && !self.except_models.iter().any(|excepted| excepted.matches(&model))
    }
}
