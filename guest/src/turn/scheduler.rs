//! Decides when a tool call may start. A sequential call runs alone, and the others run in parallel.

use std::collections::VecDeque;

use super::ToolRequest;

#[derive(Default)]
pub struct ToolScheduler {
    /// Each request, and whether it is sequential.
    waiting: VecDeque<(ToolRequest, bool)>,
    running: usize,
    running_alone: bool,
}

impl ToolScheduler {
    pub fn add(&mut self, request: ToolRequest, sequential: bool) {
        self.waiting.push_back((request, sequential));
    }

    pub fn finish_one(&mut self) {
        self.running = self.running.saturating_sub(1);
    }

    /// Returns the next call and counts it as running, if it may start now.
    pub fn start_next(&mut self) -> Option<ToolRequest> {
        let may_start = |sequential: bool| self.running == 0 || !(sequential || self.running_alone);
        let (request, sequential) = self.waiting.pop_front_if(|(_, sequential)| may_start(*sequential))?;
        (self.running, self.running_alone) = (self.running + 1, sequential);
        Some(request)
    }
}
