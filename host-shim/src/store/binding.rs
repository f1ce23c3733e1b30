//! The binding as it is stored: which thread a chat uses, and what the guest knows of that thread.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::failure::{Result, violation};

/// The guest cannot write these, since they say which threads are used and erased.
const OWN_FIELDS: [&str; 3] = ["version", "thread", "retired"];

#[derive(Clone, Deserialize, Serialize)]
pub struct Binding {
    pub thread: Uuid,
    /// The chat's earlier threads, oldest first. Damaged threads are listed too.
    pub retired: Vec<Uuid>,
    /// Keeps the file's format version out of `state`.
    #[serde(default, rename = "version", skip_serializing)]
    _version: IgnoredAny,
    #[serde(flatten)]
    state: Map<String, Value>,
}

impl Binding {
    pub fn new(thread: Uuid, retired: Vec<Uuid>, state: &str) -> Result<Self> {
        let mut state: Map<_, _> =
            serde_json::from_str(state).map_err(|_| violation("saved a binding that is not a JSON object"))?;
        state.retain(|name, _| !OWN_FIELDS.contains(&name.as_str()));
        Ok(Self { thread, retired, _version: IgnoredAny, state })
    }

    /// The guest's part, as JSON.
    pub fn state(&self) -> String {
        json!(self.state).to_string()
    }
}
