//! Queues the turn's messages for the host's transcript, so that a reply is written together with its tool results.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::{Call, Mirror, Setup, ToolResult};
use crate::content;
use crate::threads::Mark;
use crate::transcript::{self, Entry, KeyGenerator};

const INTERRUPTED: &str = r#"[{"type":"text","text":"The turn ended before this call did. It may have run."}]"#;

pub struct TranscriptQueue {
    keys: KeyGenerator,
    enabled: bool,
    /// The messages in order, each with the tool calls whose results it is waiting for.
    queue: VecDeque<(Value, Vec<Call>)>,
    /// The results by call id. A provider may give the same id to several calls.
    results: BTreeMap<String, Results>,
    /// How much of the transcript the thread has seen, counting the messages that have left the queue.
    pub mark: Mark,
}

#[derive(Default)]
struct Results {
    /// The host's results are preferred, because they have the images and details.
    from_host: VecDeque<ToolResult>,
    /// The runtime's results are used for calls that the host gave no result for.
    from_runtime: VecDeque<ToolResult>,
}

impl TranscriptQueue {
    pub fn new(setup: &Setup) -> Self {
        Self {
            keys: KeyGenerator::new(&setup.session_id, &setup.run_id),
            enabled: setup.mirror != Mirror::Nothing,
            queue: VecDeque::new(),
            results: BTreeMap::new(),
            mark: setup.after.clone(),
        }
    }

    /// Makes the prompt's entry. It bypasses the queue, because the mark already counts it. A retried prompt keeps its
    /// original key, even under a new run id.
    pub fn prompt(&mut self, setup: &Setup, now: u64) -> Entry {
        let entry = self.keys.entry(&user_message(&setup.prompt, now));
        match &setup.before.unanswered {
            Some(key) if transcript::same_content(key, &entry.key) => Entry { key: key.clone(), ..entry },
            _ => entry,
        }
    }

    pub fn add_steering(&mut self, content: &str, now: u64) {
        self.queue.push_back((user_message(content, now), Vec::new()));
    }

    pub fn add_reply(&mut self, message: Value, calls: Vec<Call>) {
        self.queue.push_back((message, calls));
    }

    pub fn add_host_result(&mut self, result: ToolResult) {
        self.results.entry(result.call_id.clone()).or_default().from_host.push_back(result);
    }

    pub fn add_runtime_result(&mut self, result: ToolResult) {
        self.results.entry(result.call_id.clone()).or_default().from_runtime.push_back(result);
    }

    /// Returns the next message with its results, once it has all of them. If the turn is `ending`, calls without a
    /// result are marked as interrupted.
    pub fn next_group(&mut self, ending: bool, now: u64) -> Option<Vec<Entry>> {
        let is_complete = |calls: &[Call]| {
            let mut needed = BTreeMap::new();
            calls.iter().all(|call| {
                let needed = *needed.entry(&call.id).and_modify(|count| *count += 1).or_insert(1);
                self.results
                    .get(&call.id)
                    .is_some_and(|have| have.from_host.len().max(have.from_runtime.len()) >= needed)
            })
        };
        let (message, calls) = self.queue.pop_front_if(|(_, calls)| self.enabled && (ending || is_complete(calls)))?;
        let mut group = vec![self.keys.entry(&message)];
        for call in calls {
            let result = self
                .results
                .get_mut(&call.id)
                .and_then(|have| have.from_host.pop_front().or(have.from_runtime.pop_front()));
            group.push(self.keys.entry(&result_message(&call.id, &call.name, result.as_ref(), now)));
        }
        match group.last() {
            Some(last) if message["role"] != "user" => self.mark.record_reply(&last.key),
            _ => self.mark.record_prompt(&content::text(&message["content"])),
        }
        Some(group)
    }

    /// Some providers reuse call ids in every reply, so old results are dropped before they can match a new call.
    pub fn clear_old_results(&mut self) {
        if self.queue.is_empty() {
            self.results.clear();
        }
    }
}

fn user_message(content: &str, now: u64) -> Value {
    json!({ "role": "user", "content": content::parse(content), "timestamp": now })
}

/// Builds a `toolResult` message. Without a result, it says that the call was interrupted.
pub fn result_message(call_id: &str, tool: &str, result: Option<&ToolResult>, now: u64) -> Value {
    let mut message = json!({
        "role": "toolResult",
        "toolCallId": call_id,
        "toolName": tool,
        "content": content::parse(result.map_or(INTERRUPTED, |result| &result.content)),
        "isError": result.is_none_or(|result| result.failed),
        "timestamp": now,
    });
    if let Some(details) = result.and_then(|result| result.details.as_ref()) {
        message["details"] = content::parse(details);
    }
    message
}
