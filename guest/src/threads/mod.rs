//! Decides whether a chat continues its thread, and which messages that thread has not seen.

mod mark;
mod settings;

use serde_json::json;

use self::mark::{prompt_digest, prompts, text_digest};
pub use self::settings::configure;
use crate::auth::{Account, SignIn};
pub use crate::bindings::wit::threads::{Binding, Chat, Mark, Memory, Plan, Settings, Stored, Wishes};
use crate::byok::{self, Api};
use crate::staleness::is_stale;
use crate::types::{Message, Model};
use crate::{digest, providers};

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
            // The host may be retrying a failed prompt on another model, and that prompt must keep its key.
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

/// Drops copies of the prompt from the end of `unseen`. A host may store the prompt on each retry, and the model should
/// see it only once.
fn without_retried_prompt<'a>(unseen: &'a [Message], prompt: &str) -> &'a [Message] {
    let prompt = prompt_digest(prompt);
    let retries = unseen.iter().rev().take_while(|message| message.role == "user" && text_digest(message) == prompt);
    &unseen[..unseen.len() - retries.count()]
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
