//! Keeps a turn within the model's context window, and stops a model that keeps making calls that cannot run.

mod loops;
mod truncate;
mod window;

use self::loops::LoopDetector;
use self::window::ContextWindow;
pub use crate::bindings::wit::limits::Fitted;
use crate::content;
use crate::turn::{Happening, ToolResult};
use crate::types::{Failure, Model};

/// The most that the transcript stores of one result's text, and again of its details.
const MAX_STORED_BYTES: usize = 1 << 20;
/// The same limit for a whole round, whose results are held in memory and written together.
const MAX_STORED_ROUND_BYTES: usize = 4 << 20;

pub struct Limiter {
    window: ContextWindow,
    loops: LoopDetector,
    calls_in_round: usize,
}

impl Limiter {
    pub fn new(model: &Model, prompt_bytes: u64) -> Self {
        Self { window: ContextWindow::new(model, prompt_bytes), loops: LoopDetector::default(), calls_in_round: 0 }
    }

    pub fn watch(&mut self, what: &Happening) -> Option<Failure> {
        match what {
            Happening::Reply(reply) => {
                self.calls_in_round = reply.calls.len();
                self.window.start_round(reply);
                self.loops.start_round(&reply.calls);
            }
            Happening::QuestionAnswered((_, Some(_))) => self.loops.record_call_ran(),
            Happening::CompactionEnded(compaction) if compaction.error.is_none() => {
                self.window.record_compaction(compaction.tokens_removed);
            }
            Happening::CallStarted => return self.loops.end_round(),
            _ => {}
        }
        None
    }

    pub fn tell(&mut self, name: &str, data: &str) -> Option<Failure> {
        match name {
            "session.usage_info" => self.window.record_usage(&content::parse(data)),
            "session.truncation" => return self.window.record_truncation(&content::parse(data)),
            _ => {}
        }
        None
    }

    pub fn fit(&mut self, returned: ToolResult, invalid: bool) -> Fitted {
        if !invalid {
            self.loops.record_call_ran();
        }
        let blocks = content::parse(&returned.content);
        let shown = self.window.allocate(truncate::text_bytes(&blocks));
        let stored = (MAX_STORED_ROUND_BYTES / self.calls_in_round.max(1)).min(MAX_STORED_BYTES).max(shown);
        Fitted {
            for_model: truncate::content(&blocks, shown).unwrap_or_else(|| returned.content.clone()),
            for_transcript: ToolResult {
                content: truncate::content(&blocks, stored).unwrap_or(returned.content),
                details: returned.details.map(|details| truncate::details(details, stored)),
                ..returned
            },
        }
    }

    pub fn recap_bytes(&self) -> u32 {
        self.window.recap_bytes()
    }
}
