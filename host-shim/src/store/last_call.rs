//! A chat's last model call, with which the next one is compared. Losing it costs only that comparison.

use std::fs;
use std::io::{self, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ChatDir;
use crate::disk::Versioned;
use crate::platform;

const VERSION: u32 = 1;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LastCall {
    pub time: Timestamp,
    pub thread: Uuid,
    pub model: String,
    /// Digests.
    pub system_prompt: u64,
    pub tools: u64,
    /// As the provider counted them.
    pub prompt_tokens: u64,
    pub output_tokens: u64,
    /// As the runtime counted them: the messages, and of those the tools' results and what is from earlier days.
    pub conversation_tokens: u64,
    pub result_tokens: u64,
    pub earlier_tokens: u64,
    /// Whether the provider was last asked to keep the prompt for an hour.
    pub has_long_cache: bool,
    /// Whether the thread has been compacted since.
    pub is_compacted: bool,
}

impl LastCall {
    pub fn read(chat: &ChatDir) -> Option<Self> {
        let Versioned { version, value } = serde_json::from_slice(&fs::read(chat.last_call_path()).ok()?).ok()?;
        (version == VERSION).then_some(value)
    }

    /// Writes in place, since some file systems flush a file that replaces another.
    pub fn write(&self, chat: &ChatDir) -> io::Result<()> {
        let bytes = serde_json::to_vec(&Versioned { version: VERSION, value: self })?;
        let path = chat.last_call_path();
        let open = || platform::open_private_file(&path);
        let mut file = open().or_else(|_| platform::append_to_private_file(&path).and_then(|_| open()))?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)
    }
}
