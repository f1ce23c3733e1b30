//! The operator's policies: the set that the config names, the chain that a turn asks, their counters and the audit.

pub mod audit;
mod chain;
mod cleared;
mod counters;
mod entry;
mod facts;
mod files;
mod journal;
mod link;
mod messages;
mod runner;
mod scope;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::task::block_in_place;

pub use self::chain::{Chain, Ruling};
pub use self::cleared::Cleared;
pub use self::counters::Counters;
use self::entry::Policy;
pub use self::facts::Facts;
pub use self::files::folder;
pub use self::runner::Runner;
use crate::component::policy::Loader;
pub use crate::component::policy::{Export, Place};
use crate::config::{PolicyEntry, PolicyMode};
use crate::environment::Environment;
use crate::protocol::PolicyStatus;

const MAX_POLICIES: usize = 16;

/// The configured policies, in order.
pub struct Policies(Vec<Arc<Policy>>);

impl Policies {
    /// Fails if any cannot be loaded, because running without it would silently drop its rules.
    pub fn open(entries: &[PolicyEntry], environment: &Environment) -> Result<Self> {
        if entries.is_empty() {
            return Ok(Self(Vec::new()));
        }
        ensure!(entries.len() <= MAX_POLICIES, "policies: {} are over the limit of {MAX_POLICIES}", entries.len());
        let (loader, folder) = (Arc::new(Loader::new()?), folder(environment));
        let mut policies = Vec::<Arc<Policy>>::new();
        for (index, entry) in entries.iter().enumerate() {
            let policy = block_in_place(|| Policy::open(entry, loader.clone(), &folder));
            let policy = policy.with_context(|| format!("policies[{index}]"))?;
            // Some file systems ignore case, and the two would then share their counters.
            let is_taken = policies.iter().any(|other| other.name.to_lowercase() == policy.name.to_lowercase());
            ensure!(!is_taken, "policies[{index}]: another is named {:?} already; give this one a name", policy.name);
            policies.push(policy);
        }
        Ok(Self(policies))
    }

    /// The policies that cover a turn with these facts, as they are now.
    pub fn chain(&self, is_incognito: bool, facts: Facts) -> Chain {
        let fact = |name| facts.get(name).unwrap_or_default();
        let (agent, model) = (fact("agent"), format!("{}/{}", fact("provider").trim(), fact("model").trim()));
        let covering = self.0.iter().filter(|policy| policy.scope.covers(Some(&agent), &model));
        Chain::new(covering, facts, is_incognito)
    }

    /// The name of the first enforced policy that covers this model and exports one of these functions. Without an
    /// agent, only a policy that covers all agents counts.
    pub fn enforcing(&self, agent: Option<&str>, model: &str, exports: &[Export]) -> Option<&str> {
        let enforced = self.0.iter().filter(|policy| policy.mode == PolicyMode::Enforce);
        let mut covering = enforced.filter(|policy| policy.scope.covers(agent, model));
        covering.find(|policy| exports.iter().any(|&export| policy.program().exports(export))).map(|it| &*it.name)
    }

    /// Reads every policy's file again, without waiting for its watcher. A refusal is kept for [`Self::status`].
    pub async fn reload(&self) {
        for policy in &self.0 {
            policy.reload().await;
        }
    }

    pub fn status(&self) -> Vec<PolicyStatus> {
        self.0.iter().map(|policy| policy.status()).collect()
    }
}
