//! `component/swap`, and what `status` says of the component.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Identifies a component.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Component")]
pub struct Identity {
    /// The version of the WIT package that it was built against.
    pub version: String,
    /// The digest of its file.
    pub sha256: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlotStatus {
    /// The component that serves new attempts.
    pub component: Identity,
    /// `embedded`, or the path of its file.
    pub component_source: String,
    /// Components that were swapped out and are still running a turn.
    pub draining: Vec<Identity>,
    pub last_refusal: Option<RefusedSwap>,
    pub last_rollback: Option<Rollback>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RefusedSwap {
    pub path: String,
    pub reason: String,
}

/// A return to an earlier component. Both are given by their digests.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Rollback {
    pub from: String,
    pub to: String,
    pub reason: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct SwapParams {
    /// The component's file.
    pub path: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "SwapResult")]
pub struct Swapped {
    pub component: Identity,
    /// The fields of `component` again.
    #[serde(flatten)]
    pub identity: Identity,
    /// Whether a restart would load the same bytes.
    pub persistent: bool,
    /// How to keep a component that is not persistent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// How long it took to check and compile the file.
    pub prepare_ms: f64,
    /// How long new attempts were held up.
    pub pause_micros: f64,
}
