//! The operator's policies: the set that the config names, the chain that a turn asks, their counters and the audit.

pub mod audit;
mod chain;
mod cleared;
mod counters;
mod entry;
mod facts;
mod files;
mod holds;
mod journal;
mod link;
mod messages;
mod runner;
mod scope;
mod taint;
#[cfg(test)]
mod tests;
mod vault;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::task::block_in_place;

pub use self::chain::Chain;
pub use self::chain::calls::{Asker, Checked, Ruling};
pub use self::cleared::Cleared;
pub use self::counters::Counters;
use self::entry::Policy;
pub use self::facts::Facts;
pub use self::files::folder;
pub use self::holds::{Holds, WorstCase};
pub use self::runner::Runner;
use self::taint::Marks;
pub use self::taint::Taint;
pub use self::vault::{Contents as VaultContents, Vault, label_placeholders};
use crate::component::policy::Loader;
pub use crate::component::policy::{Export, Place};
use crate::config::{PolicyEntry, PolicyMode};
use crate::environment::Environment;
use crate::protocol::{Lineage, PolicyStatus};

const MAX_POLICIES: usize = 16;

pub struct Policies {
    /// In the config's order.
    entries: Vec<Arc<Policy>>,
    pub marks: Arc<Marks>,
    pub holds: Holds,
}

impl Policies {
    /// Fails if any cannot be loaded, because running without it would silently drop its rules.
    pub fn open(entries: &[PolicyEntry], environment: &Environment) -> Result<Self> {
        let folder = folder(environment);
        let marks = Arc::new(Marks::new(&folder));
        if entries.is_empty() {
            return Ok(Self { entries: Vec::new(), marks, holds: Holds::default() });
        }
        ensure!(entries.len() <= MAX_POLICIES, "policies: {} are over the limit of {MAX_POLICIES}", entries.len());
        let loader = Arc::new(Loader::new()?);
        let mut policies = Vec::<Arc<Policy>>::new();
        for (index, entry) in entries.iter().enumerate() {
            let policy = block_in_place(|| Policy::open(entry, loader.clone(), &folder));
            let policy = policy.with_context(|| format!("policies[{index}]"))?;
            // Some file systems ignore case, and the two would then share their counters.
            let is_taken = policies.iter().any(|other| other.name.to_lowercase() == policy.name.to_lowercase());
            ensure!(!is_taken, "policies[{index}]: another is named {:?} already; give this one a name", policy.name);
            policies.push(policy);
        }
        Ok(Self { entries: policies, marks, holds: Holds::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// None without any policy. With one, every chat is followed, as text passes from those that it does not cover.
    pub fn taint(&self, session: &str, lineage: Lineage, is_incognito: bool) -> Option<Taint> {
        (!self.is_empty()).then(|| Taint::new(self.marks.clone(), session, lineage, is_incognito))
    }

    /// The policies that cover a turn with these facts, as they are now.
    pub fn chain(&self, is_incognito: bool, facts: Facts) -> Chain {
        let fact = |name| facts.get(name).unwrap_or_default();
        let (agent, model) = (fact("agent"), format!("{}/{}", fact("provider").trim(), fact("model").trim()));
        let covering = self.entries.iter().filter(|policy| policy.scope.covers(Some(&agent), &model));
        Chain::new(covering, facts, is_incognito)
    }

    /// The name of the first enforced policy that covers this model and exports one of these functions. Without an
    /// agent, only a policy that covers all agents counts.
    pub fn enforcing(&self, agent: Option<&str>, model: &str, exports: &[Export]) -> Option<&str> {
        let enforced = self.entries.iter().filter(|policy| policy.mode == PolicyMode::Enforce);
        let mut covering = enforced.filter(|policy| policy.scope.covers(agent, model));
        covering.find(|policy| exports.iter().any(|&export| policy.program().exports(export))).map(|it| &*it.name)
    }

    /// Reads every policy's file again, without waiting for its watcher. A refusal is kept for [`Self::status`].
    pub async fn reload(&self) {
        for policy in &self.entries {
            policy.reload().await;
        }
    }

    pub fn status(&self) -> Vec<PolicyStatus> {
        self.entries.iter().map(|policy| policy.status()).collect()
    }
}
