//! Which Copilot thread a chat continues, and with what settings.

use serde_json::json;

use crate::auth::{Account, SignIn};
pub use crate::bindings::wit::threads::{Binding, Chat, Mark, Memory, Plan, Settings, Stored, Wishes};
use crate::byok::{self, Api};
use crate::staleness::is_stale;
use crate::types::{Message, Model, Notice};
use crate::{content, digest, providers};

/// The longest pause of automatic compaction is 2 to this power, in turns.
const MAX_PAUSE_DOUBLINGS: u32 = 6;

pub fn key(model: &Model, account: &Account, workspace: &str) -> String {
    let route = match (&account.sign_in, Api::of(model), &model.endpoint) {
        (SignIn::Byok(_), Ok(api), Some(endpoint)) => {
            json!([endpoint.origin, byok::path(api, endpoint), endpoint.api_version])
        }
        _ => json!(null),
    };
    digest::hex(&json!([providers::id(model), model.id, route, workspace, account.pool_key]).to_string(), 32)
}

pub fn needs_history(stored: &Stored, key: &str, cursor: &str) -> bool {
    let Stored::Bound(binding @ Binding { memory: Memory { mark, .. }, .. }) = stored else { return true };
    is_stale(binding, key) || mark.prompts_since_reply > 0 || mark.reply_key.as_deref() != Some(cursor)
}

pub fn choose(chat: &Chat) -> Plan {
    let history = chat.history.as_deref();
    let mut memory = Memory::default();
    let reason = match &chat.stored {
        Stored::Bound(binding) if !is_stale(binding, &chat.key) => {
            let mark = &binding.memory.mark;
            match history.map(|history| (history, mark.first_unseen(history, chat.history_lags))) {
                Some((history, Some(unseen))) => return plan(chat, binding.memory.clone(), history, unseen),
                Some((_, None)) if !chat.history_lags => {
                    Some("history-rewound: the chat no longer holds the thread's last turn".into())
                }
                _ => return plan(chat, binding.memory.clone(), &[], 0),
            }
        }
        Stored::Bound(binding) => {
            // This may be the same prompt, falling back on another model.
            memory.unanswered.clone_from(&binding.memory.unanswered);
            Some("settings-changed: the provider, model, endpoint, workspace or credential is another".into())
        }
        Stored::Damaged(why) => Some(format!("binding-damaged: {why}")),
        Stored::Lost(why) => Some(format!("thread-lost: {why}")),
        _ if history.is_none_or(|history| without_retried_prompt(history, &chat.prompt).is_empty()) => None,
        Stored::Ephemeral => Some("ephemeral: an incognito chat keeps no thread".into()),
        Stored::Nothing => Some("no-binding: the chat has no Copilot thread yet".into()),
    };
    Plan { fresh: true, reason, ..plan(chat, memory, history.unwrap_or_default(), 0) }
}

fn plan(chat: &Chat, before: Memory, history: &[Message], from: usize) -> Plan {
    let unseen = without_retried_prompt(&history[from..], &chat.prompt);
    let history = &history[..from + unseen.len()];
    let mut after = before.mark.clone();
    after.prompts_since_reply += prompts(unseen).count() as u32;
    if let Some(first) = prompts(history).next() {
        (after.first_prompt, after.prompts) = (text_digest(&history[first]), prompts(history).count() as u32);
    }
    after.record_prompt(&chat.prompt);
    Plan { fresh: false, reason: None, unseen_from: from as u32, unseen_to: history.len() as u32, before, after }
}

/// A host that retries a prompt may have stored it each time. The model is to see it once.
fn without_retried_prompt<'a>(unseen: &'a [Message], prompt: &str) -> &'a [Message] {
    let prompt = prompt_digest(prompt);
    let retries = unseen.iter().rev().take_while(|message| message.role == "user" && text_digest(message) == prompt);
    &unseen[..unseen.len() - retries.count()]
}

/// The indices of the user's messages.
fn prompts(history: &[Message]) -> impl Iterator<Item = usize> {
    history.iter().enumerate().filter(|(_, message)| message.role == "user").map(|(index, _)| index)
}

fn prompt_digest(text: &str) -> String {
    digest::hex(text.trim(), 16)
}

fn text_digest(message: &Message) -> String {
    prompt_digest(&content::text(&content::parse(&message.content)))
}

impl Mark {
    /// Where the messages that the thread has not seen begin. None if it has seen some that are now gone.
    fn first_unseen(&self, history: &[Message], lags: bool) -> Option<usize> {
        if self.prompts == 0 && self.reply_key.is_none() {
            return Some(0);
        }
        let prompts: Vec<_> = prompts(history).collect();
        let end_of_turn = |turn: usize| prompts.get(turn + 1).copied().unwrap_or(history.len());
        if let Some(reply) = history.iter().rposition(|message| message.key.is_some() && message.key == self.reply_key)
        {
            let Some(skip) = self.prompts_since_reply.checked_sub(1) else { return Some(reply + 1) };
            let turn = prompts.partition_point(|&index| index < reply) + skip as usize;
            return (turn < prompts.len()).then(|| end_of_turn(turn));
        }

        let is_our_last = |&turn: &usize| {
            let reply_is_gone = self.prompts_since_reply == 0 && end_of_turn(turn) == prompts[turn] + 1 && !lags;
            !reply_is_gone && text_digest(&history[prompts[turn]]) == self.last_prompt
        };
        // In a whole history an earlier turn that says the same is not ours, and taking it for ours would hide a rewind.
        let is_full_history = text_digest(&history[*prompts.first()?]) == self.first_prompt;
        let earliest = self.prompts.saturating_sub(1) as usize;
        if is_full_history {
            (earliest..prompts.len()).find(is_our_last)
        } else {
            (0..prompts.len()).rfind(is_our_last)
        }
        .map(end_of_turn)
    }

    pub(crate) fn record_prompt(&mut self, text: &str) {
        self.last_prompt = prompt_digest(text);
        if self.prompts == 0 {
            self.first_prompt.clone_from(&self.last_prompt);
        }
        self.prompts += 1;
        self.prompts_since_reply += 1;
    }

    pub(crate) fn record_reply(&mut self, key: &str) {
        self.reply_key = Some(key.to_owned());
        self.prompts_since_reply = 0;
    }
}

impl Default for Memory {
    fn default() -> Self {
        let mark = Mark {
            reply_key: None,
            prompts_since_reply: 0,
            prompts: 0,
            first_prompt: String::new(),
            last_prompt: String::new(),
        };
        Self { mark, unanswered: None, compaction_failures: 0, compaction_pause: 0 }
    }
}

impl Memory {
    /// Each failure doubles the pause, because a compaction is a paid model call over the whole history.
    pub(crate) fn record_compaction(&mut self, succeeded: bool) {
        self.compaction_failures = if succeeded { 0 } else { self.compaction_failures.saturating_add(1) };
        self.compaction_pause = if succeeded { 0 } else { 1 << self.compaction_failures.min(MAX_PAUSE_DOUBLINGS) };
    }
}

pub fn configure(model: &Model, wishes: &Wishes, memory: &Memory) -> Settings {
    let Memory { compaction_failures: failures, compaction_pause: pause, .. } = memory;
    let wanted = wishes.auto_compaction.unwrap_or(true);
    let paused = (wanted && *pause > 0).then(|| {
        let message = format!(
            "automatic compaction rests for {pause} more turn(s) after {failures} failure(s); /compact still works"
        );
        Notice::for_user("compaction-paused", message)
    });
    let think_level = wishes.think_level.as_ref().filter(|_| model.reasoning != Some(false));
    Settings {
        reasoning_effort: wishes
            .reasoning_effort
            .as_ref()
            .or(think_level)
            .and_then(|level| effort(level))
            .map(str::to_owned),
        auto_compaction: wanted && paused.is_none(),
        telemetry: wishes.telemetry.unwrap_or(false),
        notices: paused.into_iter().collect(),
    }
}

/// `off` and `adaptive` leave the choice to the model.
fn effort(level: &str) -> Option<&'static str> {
    match level.trim().to_ascii_lowercase().as_str() {
        "minimal" | "low" => Some("low"),
        "medium" => Some("medium"),
        "high" => Some("high"),
        "xhigh" | "max" | "ultra" => Some("xhigh"),
        _ => None,
    }
}
