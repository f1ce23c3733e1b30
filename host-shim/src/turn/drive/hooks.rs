//! The runtime's hooks, which the host may answer.

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::{Driver, HostAnswer};
use crate::host::Host;
use crate::json::for_each_string;
use crate::policy::Place;
use crate::rpc::Peer;
use crate::runtime::Hook;

/// A hook's output on its way to the runtime, which may show it to the model.
pub struct HookOutput(Value, oneshot::Sender<Value>);

impl Driver<'_, '_> {
    pub(super) fn call_hooks(&mut self) {
        let wanted = self.turn.spec.options.hooks_config.as_deref().unwrap_or_default();
        for hook in self.events.hooks.drain(..) {
            // The SDK spells `preToolUse` as `onPreToolUse`.
            let is_this = |name: &String| name.strip_prefix("on").unwrap_or(name).eq_ignore_ascii_case(&hook.name);
            let host = wanted.iter().any(is_this).then(|| self.turn.caller.host.clone());
            // This task outlives the turn, because the runtime waits for its answer either way.
            let (to_turn, output) = oneshot::channel();
            tokio::spawn(answer(hook, host, to_turn, self.thread.lease.peer.clone()).in_current_span());
            self.host_calls.spawn(async move { HostAnswer::Hook(output.await.ok()) });
        }
    }

    pub(super) fn pass_on(&mut self, HookOutput(mut output, to_runtime): HookOutput) {
        let policies = &mut self.turn.policies;
        for_each_string(&mut output, &mut |text| {
            *text = policies.rewrite(Place::Prompt, text).map(String::from).unwrap_or_default();
        });
        let _ = to_runtime.send(output);
    }
}

/// With no host to ask, the hook has no output.
async fn answer(
    Hook { request, name, input }: Hook,
    host: Option<Host>,
    to_turn: oneshot::Sender<HookOutput>,
    runtime: Peer,
) {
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
    let rewritten = async {
        let (to_runtime, rewritten) = oneshot::channel();
        to_turn.send(HookOutput(output?, to_runtime)).ok()?;
        rewritten.await.ok()
    };
    runtime.respond(request, Ok(rewritten.await.map_or_else(|| json!({}), |output| json!({ "output": output })))).await;
}
