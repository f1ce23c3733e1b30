//! Recent errors, for `status`.

use std::collections::VecDeque;
use std::time::UNIX_EPOCH;

use crate::protocol::{RecentError, RunResult};

const RECENT_ERRORS: usize = 20;

#[derive(Clone, Default)]
pub struct Stats {
    pub recent_errors: VecDeque<RecentError>,
}

impl Stats {
    pub fn record(&mut self, agent_id: String, run_id: String, result: &RunResult) {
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
