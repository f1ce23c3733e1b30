//! The host's account of a turn, for its policies.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Names;

/// What policies are told of a turn, beside what the shim knows.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Circumstances {
    /// What the host has proved about the turn, such as `sender`. With `tainted: "true"`, the chat is marked.
    pub facts: Option<BTreeMap<String, String>>,
    /// By default the chat has no relatives, and is named by its agent and its `sessionId`.
    pub lineage: Option<Lineage>,
    /// The owner's own words that are new to the chat, without what they quote or forward. By default they are the
    /// prompt, if the fact `sender-is-owner` is true.
    pub typed: Option<String>,
    /// For the stored usage, and not for policies. An ephemeral turn without these leaves only its amounts there.
    pub names: Option<Names>,
}

/// How outside text reaches a chat, and passes on from it. The names are the host's own, and hold for all agents.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lineage {
    /// The name that is marked once the chat is tainted.
    pub chat: String,
    /// The chat is tainted if any of these is marked.
    #[serde(default)]
    pub sources: Vec<String>,
    /// These are marked along with the chat.
    #[serde(default)]
    pub readers: Vec<String>,
    /// True if the chat has no history. A mark that an earlier session left under its name is then removed.
    pub is_new: Option<bool>,
}
