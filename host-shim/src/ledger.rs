//! Recent errors and each agent's usage, for `status`.

use std::collections::{BTreeMap, VecDeque};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use crate::protocol::{AttemptResult, Usage};

const RECENT_ERRORS: usize = 20;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    recent_errors: VecDeque<RecentError>,
    usage: BTreeMap<String, AgentUsage>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct RecentError {
    at: u64,
    run_id: String,
    agent_id: String,
    code: &'static str,
    message: String,
}

#[derive(Clone, Default, Serialize)]
struct AgentUsage {
    turns: u64,
    #[serde(flatten)]
    usage: Usage,
}

impl Ledger {
    pub fn record(&mut self, agent_id: &str, run_id: &str, result: &AttemptResult) {
        if result.thread.is_some() {
            let agent = self.usage.entry(agent_id.to_owned()).or_default();
            agent.turns += 1;
            agent.usage += result.usage;
        }
        if let Some(error) = &result.error {
            if self.recent_errors.len() == RECENT_ERRORS {
                self.recent_errors.pop_front();
            }
            self.recent_errors.push_back(RecentError {
                at: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
                run_id: run_id.to_owned(),
                agent_id: agent_id.to_owned(),
                code: error.code,
                message: error.message.clone(),
            });
        }
    }
}
