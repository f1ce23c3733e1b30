//! Decides when a tool call may start. A sequential call runs alone, and the others run in parallel.

use std::collections::VecDeque;

use crate::bindings::wit::chat::ToolCall;

#[derive(Default)]
pub struct ToolScheduler {
    /// Each request, and whether it is sequential.
    waiting: VecDeque<(ToolCall, bool)>,
    running: usize,
    running_alone: bool,
    has_started: bool,
}

impl ToolScheduler {
    pub fn add(&mut self, request: ToolCall, sequential: bool) {
        self.waiting.push_back((request, sequential));
    }

    pub fn finish_one(&mut self) {
        self.running = self.running.saturating_sub(1);
    }

    pub fn has_started(&self) -> bool {
        self.has_started
    }

    /// Returns the next call and counts it as running, if it may start now.
    pub fn start_next(&mut self) -> Option<ToolCall> {
        let may_start = |sequential: bool| self.running == 0 || !(sequential || self.running_alone);
        let (request, sequential) = self.waiting.pop_front_if(|(_, sequential)| may_start(*sequential))?;
        (self.running, self.running_alone, self.has_started) = (self.running + 1, sequential, true);
        Some(request)
    }
}
