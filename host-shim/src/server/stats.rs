//! Recent errors and each agent's usage, for `status`.

use std::collections::{BTreeMap, VecDeque};
use std::time::UNIX_EPOCH;

use crate::protocol::{AgentUsage, RecentError, RunResult};

const RECENT_ERRORS: usize = 20;

#[derive(Clone, Default)]
pub struct Stats {
    pub recent_errors: VecDeque<RecentError>,
    pub usage: BTreeMap<String, AgentUsage>,
}

impl Stats {
    pub fn record(&mut self, agent_id: String, run_id: String, result: &RunResult) {
        if result.thread.is_some() {
            let agent = self.usage.entry(agent_id.clone()).or_default();
            agent.turns += 1;
            agent.usage += result.usage;
        }
        if let Some(error) = &result.error {
            if self.recent_errors.len() == RECENT_ERRORS {
                self.recent_errors.pop_front();
            }
            let at = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
            let (code, message) = (error.code, error.message.clone());
            self.recent_errors.push_back(RecentError { at, run_id, agent_id, code, message });
        }
    }
}
