// The adapter's parts on the stand-in for the next OpenClaw, without a gateway. Here the older names exist too.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { setRuntimeConfigSnapshot } from "openclaw/plugin-sdk/runtime-config-snapshot";
import { nextHost } from "./next-host/control.mjs";

const folder = (process.env.NEXT_HOST = fs.mkdtempSync(path.join(os.tmpdir(), "next-host-")));
after(() => fs.rmSync(folder, { recursive: true }));
const host = nextHost(folder);
host.set({ keepsOlder: true });
await import("./next-host/preload.mjs");
const { changeCapabilities, changeRuntime } = await import("./next-host/changes.mjs");
const sdk = await import("../../host-shim/openclaw/src/sdk/successors.ts");
const { patchEntry, readEntry, setPluginApi, speechHintOf } =
  await import("../../host-shim/openclaw/src/sdk/runtime.ts");
const { ActiveRun } = await import("../../host-shim/openclaw/src/turn/active-run.ts");
const { policeOtherRuntimes } = await import("../../host-shim/openclaw/src/external/hooks.ts");

setPluginApi({ runtime: changeRuntime({ agent: { session: {} } }) });

for (const [successor, call] of Object.entries({
  captureRuntimeConfigAsyncReader: sdk.loadConfig,
  resolveModelAuthModeAsync: sdk.resolveModelAuthMode,
  runAgentEndSideEffectsAsync: sdk.runAgentEndSideEffects,
  createOpenClawCodingToolsAsync: sdk.createOpenClawCodingTools,
  resolveCommandAuthorizationAsync: sdk.resolveCommandAuthorization,
  resolveStoredModelOverrideAsync: sdk.resolveStoredModel,
  ensureAuthProfileStoreAsync: sdk.ensureAuthProfileStore,
  createAgentHarnessToolSurfaceRuntimeAsync: sdk.createToolCatalog,
  prepareWatchedSessionsHarnessContext: sdk.describeWatchedSessions,
  openAsync: sdk.startBranch,
  createToolSurfaceAsync: () => sdk.createHostTools(changeCapabilities({})),
  getSessionEntryAsync: readEntry,
  prepareSessionEntryPatch: patchEntry,
  buildSystemPromptHintAsync: speechHintOf,
})) {
  test(`the failure of ${successor} reaches its caller`, async () => {
    host.set({ keepsOlder: true, fails: [successor] });
    const before = host.journal().length;
    await assert.rejects(call({}), { message: `${successor} has failed` });
    assert.deepEqual(host.journal().slice(before), [successor]);
  });
}

test("a chat inherits its parent's model from an entry that must be awaited", async () => {
  host.set({});
  const entries = { "agent:main:parent": { providerOverride: "acme", modelOverride: "m2" } };
  const chat = { sessionKey: "agent:main:child", parentSessionKey: "agent:main:parent", defaultProvider: "other" };
  const { provider, model } = await sdk.resolveStoredModel(chat, async (key) => entries[key]);
  assert.deepEqual([provider, model], ["acme", "m2"]);
});

test("a steering message is not sent unless its preparation succeeds, and questions get that preparation", async (t) => {
  const steer = t.mock.fn(async () => true);
  let injection;
  const replyOperation = { attachBackend: (handle) => (injection = handle.messageInjectionV2) };
  const run = new ActiveRun(
    { runId: "run", sessionId: "chat", replyOperation },
    "main",
    { steer },
    new AbortController(),
  );
  t.after(() => run.close());
  const authority = [() => {}, "run"];
  const options = { isInboundUserMessage: true };
  setRuntimeConfigSnapshot({});

  host.set({ fails: ["prepareCurrent"] });
  await assert.rejects(injection.queueMessage("left", options, ...authority), /prepareCurrent has failed/);
  host.set({});
  await injection.queueMessage("right", options, ...authority);
  assert.deepEqual(
    steer.mock.calls.map((call) => call.arguments[1].text),
    ["right"],
  );
  assert.equal(await injection.claimPendingUserInputAnswer("2", options, ...authority), false);
  assert.equal(await injection.cancelPendingUserInput("user", ...authority), false);
});

test("on a host that cannot transform requests, a policy refuses chat messages and tool calls", async () => {
  const hooks = {};
  policeOtherRuntimes({ on: (name, hook) => (hooks[name] = hook) });
  const sent = [];
  const dispatcher = { sendFinalReply: ({ text }) => sent.push(text) > 0, getQueuedCounts() {} };
  const dispatch = (Body) =>
    hooks.reply_dispatch({ ctx: { Body }, sendPolicy: "allow" }, { dispatcher, recordProcessed() {}, markIdle() {} });

  setRuntimeConfigSnapshot({});
  assert.deepEqual([dispatch("hello"), hooks.before_tool_call()], [undefined, undefined]);
  setRuntimeConfigSnapshot({ plugins: { entries: { copilot: { config: { policies: [{ use: "budget" }] } } } } });
  assert.deepEqual(
    [dispatch("hello").handled, dispatch("/btw why?").handled, dispatch("/status")],
    [true, true, undefined],
  );
  assert.equal(hooks.before_tool_call().block, true);
  assert.match(sent[0], /has no api\.registerTextTransforms, and this plugin was built for OpenClaw/);
});

test("without OpenClaw's singletons and caches the plugin still loads, and refuses a turn with the reason", () => {
  host.set({ lacks: ["global-singleton", "collection-runtime", "resolveGlobalDedupeCache"] });
  const source = (file) => JSON.stringify(import.meta.resolve(`../../host-shim/openclaw/src/${file}`));
  const script = `
    await import(${source("index.ts")});
    const { checkAttempt } = await import(${source("turn/refusals.ts")});
    try { checkAttempt({}) } catch ({ userMessage }) { console.log(userMessage) }`;
  const args = ["--import", import.meta.resolve("./next-host/preload.mjs"), "--input-type=module", "--eval", script];
  const output = execFileSync(process.execPath, args, { encoding: "utf8", stdio: "pipe" });
  assert.match(output, /⚠️ Copilot: Running or policing any turn is unavailable: .* plugin-sdk\/global-singleton/);
});
