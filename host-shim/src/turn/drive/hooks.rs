//! The runtime's hooks, which the host may answer.

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tracing::Instrument;

use crate::host::Host;
use crate::json::for_each_string;
use crate::policy::{Chain, Place};
use crate::protocol::ThreadOptions;
use crate::rpc::Peer;
use crate::runtime::Hook;

/// A hook's output on its way to the runtime, which may show it to the model.
pub struct HookOutput(Value, oneshot::Sender<Value>);

impl HookOutput {
    pub fn pass_on(self, policies: &mut Chain) {
        let Self(mut output, to_runtime) = self;
        for_each_string(&mut output, &mut |text| {
            *text = policies.rewrite(Place::Prompt, text).map(String::from).unwrap_or_default();
        });
        let _ = to_runtime.send(output);
    }
}

/// The call outlives the turn, because the runtime waits for its answer either way.
pub fn call(hook: Hook, options: &ThreadOptions, host: &Host, runtime: Peer) -> oneshot::Receiver<HookOutput> {
    // The SDK spells `preToolUse` as `onPreToolUse`.
    let is_this = |name: &String| name.strip_prefix("on").unwrap_or(name).eq_ignore_ascii_case(&hook.name);
    let host = options.hooks_config.iter().flatten().any(is_this).then(|| host.clone());
    let (to_turn, output) = oneshot::channel();
    tokio::spawn(answer(hook, host, to_turn, runtime).in_current_span());
    output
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
