//! Queues the turn's messages for the host's transcript, so that a reply is written together with its tool results.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use crate::bindings::wit::chat::{Action, Entry, Message, Mirror, Prompt};
use crate::chat::events::Call;
use crate::chat::open::Opened;
use crate::chat::shim::Shim;
use crate::chat::thread::Position;
use crate::chat::transcript::{self, KeyGenerator};
use crate::content;

const INTERRUPTED: &str = "The turn ended before this call did. It may have run.";

pub struct TranscriptQueue<'a> {
    shim: &'a Shim,
    session_id: &'a str,
    prompt: &'a Prompt,
    keys: KeyGenerator,
    /// The messages in order, each with the tool calls whose results it is waiting for.
    queue: VecDeque<(Value, Vec<Call>)>,
    /// The results by call id. A provider may give the same id to several calls.
    results: BTreeMap<String, Results>,
    /// How much of the transcript the thread has seen, counting the messages that have left the queue.
    pub position: Position,
    pub prompt_key: Option<String>,
    /// The messages since the model's last reply. If the provider refuses the next call, these are the suspects.
    pub unanswered: Vec<Message>,
}

pub struct StoredResult {
    pub content: Value,
    pub details: Option<Value>,
    pub failed: bool,
}

#[derive(Default)]
struct Results {
    /// The host's results are preferred, because they have the images and details.
    from_host: VecDeque<StoredResult>,
    /// The runtime's results are used for calls that the host gave no result for.
    from_runtime: VecDeque<StoredResult>,
}

impl StoredResult {
    pub fn of_text(text: &str, failed: bool) -> Self {
        Self { content: json!([{ "type": "text", "text": text }]), details: None, failed }
    }
}

impl<'a> TranscriptQueue<'a> {
    pub fn new(shim: &'a Shim, session_id: &'a str, prompt: &'a Prompt, opened: &Opened) -> Self {
        Self {
            shim,
            session_id,
            prompt,
            keys: KeyGenerator::new(session_id, &prompt.run_id),
            queue: VecDeque::new(),
            results: BTreeMap::new(),
            position: opened.position.clone(),
            prompt_key: None,
            unanswered: opened.unanswered.clone(),
        }
    }

    /// The prompt bypasses the queue, because the position already counts it. A retried prompt keeps the key that it
    /// had in the turn that `failed`, even under a new run id.
    pub fn write_prompt(&mut self, failed: Option<&String>) {
        if self.prompt.mirror == Mirror::All {
            let message = self.user_message(&self.prompt.content);
            let mut entry = self.keys.entry(&message);
            if let Some(key) = failed.filter(|key| transcript::same_content(key, &entry.key)) {
                entry.key.clone_from(key);
            }
            self.prompt_key = Some(entry.key.clone());
            self.write(&[message], vec![entry]);
        }
    }

    pub fn add_steering(&mut self, content: &str) {
        self.queue.push_back((self.user_message(content), Vec::new()));
    }

    /// A round of tools reaches the transcript only when it ends, so other entries stand in for it until then.
    pub fn add_reply(&mut self, message: Value, calls: Vec<Call>) {
        if !calls.is_empty() && self.prompt.mirror != Mirror::Nothing {
            // These entries get their own key suffix, because an earlier round of the run may have had the same content.
            let mut keys = KeyGenerator::new(self.session_id, &format!("{}/interrupted", self.prompt.run_id));
            let mut entries = vec![keys.entry(&message)];
            entries.extend(calls.iter().map(|call| keys.entry(&result_message(call, None, self.shim.timestamp()))));
            self.shim.act(Action::MirrorAfterCrash(entries));
        }
        self.queue.push_back((message, calls));
    }

    pub fn add_host_result(&mut self, call_id: String, result: StoredResult) {
        self.results.entry(call_id).or_default().from_host.push_back(result);
    }

    pub fn add_runtime_result(&mut self, call_id: String, result: StoredResult) {
        self.results.entry(call_id).or_default().from_runtime.push_back(result);
    }

    /// Writes each message that has all its results. If the turn is `ending`, a call without one counts as interrupted.
    pub fn flush(&mut self, ending: bool) {
        while self.prompt.mirror != Mirror::Nothing
            && let Some((message, calls)) =
                self.queue.pop_front_if(|(_, calls)| ending || has_all(&self.results, calls))
        {
            let mut group = vec![message];
            for call in calls {
                let have = self.results.get_mut(&call.id);
                let result = have.and_then(|have| have.from_host.pop_front().or(have.from_runtime.pop_front()));
                group.push(result_message(&call, result, self.shim.timestamp()));
            }
            let entries: Vec<_> = group.iter().map(|message| self.keys.entry(message)).collect();
            match entries.last() {
                Some(last) if group[0]["role"] != "user" => self.position.record_reply(&last.key),
                _ => self.position.record_prompt(&content::text(&group[0]["content"])),
            }
            self.write(&group, entries);
        }
    }

    /// Some providers reuse call ids in every reply, so old results are dropped before they can match a new call.
    pub fn clear_old_results(&mut self) {
        if self.queue.is_empty() {
            self.results.clear();
        }
    }

    fn write(&mut self, messages: &[Value], entries: Vec<Entry>) {
        for (message, Entry { key, .. }) in messages.iter().zip(&entries) {
            let role = message["role"].as_str().unwrap_or_default().to_owned();
            if role == "assistant" {
                self.unanswered.clear();
            }
            self.unanswered.push(Message { role, content: message["content"].to_string(), key: Some(key.clone()) });
        }
        self.shim.act(Action::Mirror(entries));
    }

    fn user_message(&self, content: &str) -> Value {
        json!({ "role": "user", "content": content::parse(content), "timestamp": self.shim.timestamp() })
    }
}

fn has_all(results: &BTreeMap<String, Results>, calls: &[Call]) -> bool {
    let mut needed = BTreeMap::new();
    calls.iter().all(|call| {
        let needed = *needed.entry(&call.id).and_modify(|count| *count += 1).or_insert(1);
        results.get(&call.id).is_some_and(|have| have.from_host.len().max(have.from_runtime.len()) >= needed)
    })
}

fn result_message(call: &Call, result: Option<StoredResult>, timestamp: u64) -> Value {
    let StoredResult { content, details, failed } = result.unwrap_or_else(|| StoredResult::of_text(INTERRUPTED, true));
    let mut message = json!({
        "role": "toolResult",
        "toolCallId": call.id,
        "toolName": call.name,
        "content": content,
        "isError": failed,
        "timestamp": timestamp,
    });
    if let Some(details) = details {
        message["details"] = details;
    }
    message
}
