//! Decides which of the runtime's tool requests run, and how much of each result the model and the transcript get.

use std::collections::BTreeSet;

use super::cutoff::Cutoff;
use super::transcript_queue::StoredResult;
use super::window::ContextWindow;
use crate::bindings::wit::chat::{Action, ToolAnswer, ToolCall, ToolResult};
use crate::chat::events::Reply;
use crate::chat::thread::Thread;
use crate::chat::tools::loops::LoopDetector;
use crate::chat::tools::scheduler::ToolScheduler;
use crate::chat::tools::{results, truncate};
use crate::content;

/// The most that the transcript stores of one result's text, and again of its details.
const MAX_STORED_BYTES: usize = 1 << 20;
/// The same limit for a whole round, whose results are held in memory and written together.
const MAX_STORED_ROUND_BYTES: usize = 4 << 20;

pub struct Calls<'a> {
    thread: &'a Thread<'a>,
    pub scheduler: ToolScheduler,
    pub loops: LoopDetector,
    pub window: ContextWindow,
    /// The ids of this round's calls that were requested.
    pub ids: BTreeSet<String>,
    round_size: usize,
}

impl<'a> Calls<'a> {
    pub fn new(thread: &'a Thread<'a>, sent_bytes: u64) -> Self {
        let (scheduler, loops, ids) = Default::default();
        let window = ContextWindow::new(thread.prompt_limit, sent_bytes);
        Self { thread, scheduler, loops, window, ids, round_size: 0 }
    }

    pub fn start_round(&mut self, reply: &Reply) {
        self.round_size = reply.calls.len();
        self.window.start_round(reply);
        self.loops.start_round(&reply.calls);
    }

    /// Schedules the call, or refuses it and gives the refusal for the transcript.
    pub fn request(&mut self, call: ToolCall, cutoff: Option<Cutoff>) -> Option<StoredResult> {
        let why = match (self.thread.tools.handles.get(&call.name), cutoff) {
            (None, _) => format!("There is no tool named {:?} in this turn.", call.name),
            // A call that was cut off has incomplete arguments, and the runtime would run it anyway.
            (_, Some(cutoff)) => format!("{}, and was not run.", cutoff.describe("This call")),
            // The runtime gives all calls that share an id the arguments of the first, so that call would run twice.
            _ if !self.ids.insert(call.call_id.clone()) => {
                "This call shared its id with another and was not run. Make it again.".to_owned()
            }
            (Some(tool), None) => {
                self.scheduler.add(ToolCall { name: tool.host_name.clone(), ..call }, tool.sequential);
                return None;
            }
        };
        let refusal = StoredResult::of_text(&why, true);
        self.answer(call.request_id, results::for_runtime(&refusal.content, true, false, false));
        Some(refusal)
    }

    /// Gives the model the result, and returns it as the transcript stores it.
    pub fn finish(&mut self, result: ToolResult) -> StoredResult {
        let ToolResult { request_id, content, original, details, failed, ran, terminate, .. } = result;
        self.scheduler.finish_one();
        if ran {
            self.loops.record_call_ran();
        }
        let content = content::parse(&content);
        let shown = self.window.allocate(truncate::text_bytes(&content));
        let accepts_images = self.thread.setup.admitted.accepts_images;
        self.answer(
            request_id,
            results::for_runtime(&truncate::content(&content, shown), failed, terminate, accepts_images),
        );

        let stored = (MAX_STORED_ROUND_BYTES / self.round_size.max(1)).min(MAX_STORED_BYTES).max(shown);
        // The transcript keeps the tool's own words.
        let content = truncate::content(&original.as_deref().map_or(content, content::parse), stored);
        StoredResult { content, details: details.map(|details| truncate::details(&details, stored)), failed }
    }

    fn answer(&self, request_id: String, value: String) {
        self.thread.shim.act(Action::AnswerTool(ToolAnswer { request_id, value }));
    }
}
