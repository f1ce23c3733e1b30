//! The operator's policies: the set that the config names, the chain that a turn asks, their counters and the audit.

pub mod audit;
mod chain;
mod counters;
mod entry;
mod facts;
mod link;
mod runner;
mod stream;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::task::block_in_place;

pub use self::chain::{Chain, Refusal, Ruling};
pub use self::counters::Counters;
use self::entry::Policy;
pub use self::facts::Facts;
pub use self::runner::Runner;
pub use self::stream::ReplyFilter;
use crate::component::policy::Loader;
pub use crate::component::policy::Place;
use crate::config::PolicyEntry;
use crate::environment::Environment;
use crate::protocol::PolicyStatus;

const MAX_POLICIES: usize = 16;

/// Where counters and audits are kept. They span agents, so they are not in any agent's home.
pub fn folder(environment: &Environment) -> PathBuf {
    environment.state_dir().join("copilot/policies")
}

/// A policy's name may be any text, so it is escaped.
fn file_name(policy: &str, ending: &str) -> String {
    url::form_urlencoded::byte_serialize(policy.as_bytes()).chain([ending]).collect()
}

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

    /// The policies as they are now, for one turn. `facts` is not called if there are none.
    pub fn chain(&self, is_incognito: bool, facts: impl FnOnce() -> Facts) -> Chain {
        if self.0.is_empty() { Chain::default() } else { Chain::new(&self.0, facts(), is_incognito) }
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
