//! Decides which of the runtime's tool requests run, and when.

use serde_json::json;

use super::{Action, Phase, Seen, ToolRequest, ToolResult, Turn};
use crate::tools::Handle;
use crate::types::Model;

impl Turn {
    pub(super) fn on_tool_requested(&mut self, mut request: ToolRequest) {
        if !self.seen.insert(Seen::Request(request.request_id.clone())) {
            return;
        }
        let Some(Handle { host_name, sequential, .. }) = self.tool(&request.call.name).cloned() else {
            let why = format!("There is no tool named {:?} in this turn.", request.call.name);
            return self.refuse(request, why);
        };
        // A call that was cut off has incomplete arguments, and the runtime would run it anyway.
        if let Some(cutoff) = self.cutoff {
            return self.refuse(request, format!("{}, and was not run.", cutoff.describe("This call")));
        }
        // The runtime gives all calls that share an id the arguments of the first, so that call would run twice.
        if !self.calls_this_round.insert(request.call.id.clone()) {
            return self
                .refuse(request, "This call shared its id with another and was not run. Make it again.".to_owned());
        }
        request.call.name = host_name;
        self.scheduler.add(request, sequential);
        self.start_tools();
    }

    pub(super) fn on_tool_returned(&mut self, result: ToolResult) {
        self.scheduler.finish_one();
        self.transcript.add_host_result(result);
        self.start_tools();
    }

    /// Passes the actions through `review`, and refuses any tool call that it removes. Otherwise the runtime and the
    /// queued calls would wait for that call forever. The actions that follow from a refusal are reviewed too.
    pub fn reviewed(
        &mut self,
        mut actions: Vec<Action>,
        review: impl Fn(&Model, Vec<Action>) -> Vec<Action>,
    ) -> Vec<Action> {
        let mut passed = Vec::new();
        loop {
            let mut calls: Vec<_> = actions.iter().filter_map(as_tool_call).cloned().collect();
            passed.extend(review(&self.setup.model, actions));
            calls.retain(|call| !passed.iter().filter_map(as_tool_call).any(|kept| kept.request_id == call.request_id));
            if calls.is_empty() || self.phase == Phase::Finished {
                return passed;
            }
            for request in calls {
                self.scheduler.finish_one();
                if !passed
                    .iter()
                    .any(|action| matches!(action, Action::RefuseTool((id, _)) if *id == request.request_id))
                {
                    self.refuse(request, "This call is not allowed, and was not run.".to_owned());
                }
            }
            self.start_tools();
            actions = std::mem::take(&mut self.actions);
        }
    }

    fn refuse(&mut self, ToolRequest { request_id, call }: ToolRequest, why: String) {
        let content = json!([{ "type": "text", "text": why }]).to_string();
        self.transcript.add_host_result(ToolResult { call_id: call.id, content, details: None, failed: true });
        self.actions.push(Action::RefuseTool((request_id, why)));
    }

    fn start_tools(&mut self) {
        while let Some(request) = self.scheduler.start_next() {
            self.commit();
            self.actions.push(Action::CallTool(request));
        }
    }

    pub(super) fn tool(&self, wire_name: &str) -> Option<&Handle> {
        self.setup.tools.iter().find(|tool| tool.wire_name == wire_name)
    }
}

fn as_tool_call(action: &Action) -> Option<&ToolRequest> {
    if let Action::CallTool(request) = action { Some(request) } else { None }
}
