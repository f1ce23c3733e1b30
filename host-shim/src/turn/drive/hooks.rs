//! The runtime's hooks, which the host may answer.

use serde_json::json;
use tracing::Instrument;

use super::{Driver, HostAnswer};
use crate::host::Host;
use crate::rpc::Peer;
use crate::runtime::Hook;

impl Driver<'_, '_> {
    pub(super) fn call_hooks(&mut self) {
        let wanted = self.turn.spec.options.hooks_config.as_deref().unwrap_or_default();
        for hook in self.events.hooks.drain(..) {
            // The SDK spells `preToolUse` as `onPreToolUse`.
            let is_this = |name: &String| name.strip_prefix("on").unwrap_or(name).eq_ignore_ascii_case(&hook.name);
            let host = wanted.iter().any(is_this).then(|| self.turn.caller.host.clone());
            // This task outlives the turn, because the runtime waits for its answer either way.
            let answered = tokio::spawn(answer(hook, host, self.thread.lease.peer.clone()).in_current_span());
            self.host_calls.spawn(async move { (answered.await, HostAnswer::Hook).1 });
        }
    }
}

/// With no host to ask, the hook has no output.
async fn answer(Hook { request, name, input }: Hook, host: Option<Host>, runtime: Peer) {
    let asked = match host {
        Some(host) => host.call_hook(name.clone(), input).await,
        None => Ok(None),
    };
    let output = asked.unwrap_or_else(|error| {
        tracing::warn!("hook {name} failed: {error}");
        // This hook can forbid a tool call, so its failure must not allow one.
        let reason = "The host's check of this call failed, so it was not run.";
        (name == "preToolUse").then(|| json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }))
    });
    runtime.respond(request, Ok(output.map_or_else(|| json!({}), |output| json!({ "output": output })))).await;
}
