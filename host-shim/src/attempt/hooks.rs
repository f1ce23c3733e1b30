//! The runtime's hooks, which the host may answer.

use serde_json::{Value, json};

use crate::host::Host;
use crate::rpc::Peer;

/// A hook that waits for its answer.
pub struct Hook {
    pub request: Value,
    pub name: String,
    pub input: Value,
}

impl Hook {
    /// `wanted` is the attempt's `hooksConfig`.
    pub fn is_among(&self, wanted: &[String]) -> bool {
        wanted.iter().any(|wanted| wanted.strip_prefix("on").unwrap_or(wanted).eq_ignore_ascii_case(&self.name))
    }

    /// With no host to ask, the hook has no output.
    pub async fn answer(self, host: Option<Host>, runtime: Peer) {
        let Self { request, name, input } = self;
        let asked = match host {
            Some(host) => host.call_hook(&name, input).await,
            None => Ok(None),
        };
        let output = asked.unwrap_or_else(|error| {
            tracing::warn!("hook {name} failed: {error}");
            // This hook can forbid a call, so its failure must not allow one.
            let reason = "The host's check of this call failed, so it was not run.";
            (name == "preToolUse").then(|| json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }))
        });
        runtime.respond(request, Ok(output.map_or_else(|| json!({}), |output| json!({ "output": output })))).await;
    }
}
