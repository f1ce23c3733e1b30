// A second plugin: it records the hooks that it hears, offers tools, and acts on marker words such as VETO.
import { spawnSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { onInternalDiagnosticEvent } from "openclaw/plugin-sdk/diagnostic-runtime";
import * as auth from "openclaw/plugin-sdk/provider-auth";
import { dispatchInboundMessageWithDispatcher } from "openclaw/plugin-sdk/reply-runtime";
import { registerSandboxBackend } from "openclaw/plugin-sdk/sandbox";
import {
  appendSessionTranscriptMessagesByIdentity,
  readVisibleSessionTranscriptMessageEntries,
} from "openclaw/plugin-sdk/session-transcript-runtime";

// OpenClaw loads several copies of a plugin.
const shared = (globalThis[Symbol.for("probe")] ??= { seen: [], broken: false });
const { seen } = shared;
const mentions = (value, word) => JSON.stringify(value).includes(word);
const said = (text, details = {}) => ({ content: [{ type: "text", text }], details });

const hooks = {
  before_prompt_build: ({ prompt }) => ({
    ...(prompt.includes("ENRICH") && { prependContext: "PROBE-CONTEXT", appendSystemContext: "PROBE-SYSTEM" }),
    ...(prompt.includes("NARROW") && { toolsAllow: ["read"] }),
  }),
  before_agent_run: ({ prompt }) =>
    prompt.includes("FORBIDDEN")
      ? { outcome: "block", reason: "probe", message: "The probe says no." }
      : { outcome: "pass" },
  before_tool_call({ params }) {
    if (mentions(params, "VETO")) return { block: true, blockReason: "vetoed by the probe" };
    if (mentions(params, "APPROVAL")) return { requireApproval: { title: "Probe", description: params.value } };
  },
  before_message_write({ message }) {
    // JSON has no form for a bigint, so the store throws.
    if (shared.broken && message.role === "assistant") return { message: { ...message, unwritable: 1n } };
    if (!mentions(message, "hunter2")) return;
    const content = JSON.parse(JSON.stringify(message.content).replaceAll("hunter2", "[redacted]"));
    return { message: { ...message, content, idempotencyKey: "rewritten-by-the-probe" } };
  },
  after_tool_call() {},
  llm_input() {},
  llm_output() {},
  agent_end() {},
  before_compaction() {},
  after_compaction() {},
};

async function wait({ value, ms = 0 }, signal) {
  seen.push({ name: "tool-start", value });
  await sleep(ms, undefined, { signal }).finally(() => seen.push({ name: "tool-end", value }));
  return said(`waited ${value}`);
}

const tools = {
  probe_echo: { run: ({ value }) => (seen.push({ name: "tool-start", value }), said(`echo ${value}`)) },
  probe_wait: { run: wait },
  probe_alone: { run: wait, executionMode: "sequential" },
  probe_media: { run: ({ value }) => said("made a picture", { media: { mediaUrls: [value] } }) },
  probe_huge: { run: () => said("x ".repeat(2 ** 24)) },
  probe_done: { run: () => ({ ...said("all done"), terminate: true }) },
  probe_hidden: { run: ({ value }) => said(`found ${value}`), catalogMode: undefined },
};

/** Offered to the agent `odd` alone. */
const oddTools = {
  "mcp.files/read": { run: ({ value }) => said(`odd ${value}`) },
  probe_malformed: {
    run: () => said("never"),
    parameters: { type: "object", properties: { value: { type: "text" } } },
  },
};

const toTool = ([name, { run, ...traits }]) => ({
  name,
  label: name,
  description: `The ${name} tool.`,
  parameters: { type: "object", properties: { value: { type: "string" }, ms: { type: "number" } } },
  catalogMode: "direct-only",
  ...traits,
  execute: async (_id, args, signal) => run(args, signal),
});

/** Stands in for Docker: it runs commands on this machine, with a variable that shows who started them. */
const sandboxBackend = async ({ workspaceDir }) => ({
  id: "probe",
  runtimeId: "probe",
  runtimeLabel: "probe",
  workdir: workspaceDir,
  buildExecSpec: async ({ command }) => ({
    argv: ["/bin/sh", "-c", command],
    env: { PATH: process.env.PATH, INSIDE: "probe-sandbox" },
    cwd: workspaceDir,
    stdinMode: "pipe-closed",
  }),
  async runShellCommand({ script, args = [], stdin }) {
    const { stdout, stderr, status } = spawnSync("/bin/sh", ["-c", script, "sh", ...args], { input: stdin });
    return { stdout, stderr, code: status };
  },
});

/** Hands OpenClaw a message as a chat channel would, and gives what the channel was asked to show. */
async function inbound(cfg, { sessionKey, text, route: overrides }) {
  const shown = { partial: [], reasoning: [], delivered: [] };
  const route = {
    Provider: "probe",
    Surface: "probe",
    ChatType: "direct",
    From: "visitor",
    To: "bot",
    SenderId: "visitor",
    ...overrides,
  };
  await dispatchInboundMessageWithDispatcher({
    cfg,
    ctx: { ...route, SessionKey: sessionKey, Body: text, MessageSid: crypto.randomUUID() },
    dispatcherOptions: { deliver: async (payload) => void shown.delivered.push(payload.text) },
    replyOptions: {
      streamReasoningInNonStreamModes: true,
      onPartialReply: (payload) => void shown.partial.push(payload.text),
      onReasoningStream: (payload) => void shown.reasoning.push(payload.text),
    },
  });
  return shown;
}

/** Stores nine images of 4 MiB each, as a browser tool would have. */
async function screenshots(target) {
  for (let n = 0; n < 9; n++) {
    const [id, name, timestamp] = [`shot-${n}`, "browser", Date.now()];
    const image = { type: "image", data: "AAAA".repeat(2 ** 20), mimeType: "image/png" };
    const messages = [
      { role: "assistant", content: [{ type: "toolCall", id, name, arguments: {} }], stopReason: "toolUse", timestamp },
      { role: "toolResult", toolCallId: id, toolName: name, content: [image], isError: false, timestamp },
    ];
    await appendSessionTranscriptMessagesByIdentity({ ...target, messages: messages.map((message) => ({ message })) });
  }
}

export default {
  id: "probe",
  register(api) {
    for (const [name, react] of Object.entries(hooks)) {
      api.on(name, (event, { sessionKey }) => {
        const { toolName, usage, success, prompt, assistantTexts, messages } = event;
        seen.push({ name, sessionKey, toolName, usage, success, prompt, assistantTexts, messages: messages?.length });
        return react(event);
      });
    }
    for (const tool of Object.entries(tools)) api.registerTool(toTool(tool));
    api.registerTool(({ agentId }) => (agentId === "odd" ? Object.entries(oddTools).map(toTool) : null), {
      names: Object.keys(oddTools),
    });
    if (api.registrationMode !== "full") return;

    api.lifecycle.onDispose(registerSandboxBackend("probe", sandboxBackend));
    const onProgress = ({ type, sessionKey }) => type === "run.progress" && seen.push({ progressOf: sessionKey });
    api.lifecycle.onDispose(onInternalDiagnosticEvent(onProgress));
    const methods = {
      seen: () => seen,
      screenshots,
      inbound: (message) => inbound(api.runtime.config.current(), message),
      breakWrites: ({ broken }) => (shared.broken = broken),
      profile: (profile) => (auth.upsertAuthProfileAsync ?? auth.upsertAuthProfile)(profile),
      transcript: (target) => readVisibleSessionTranscriptMessageEntries(target),
    };
    for (const [name, answer] of Object.entries(methods)) {
      api.registerGatewayMethod(`probe.${name}`, async ({ params, respond }) =>
        respond(true, { value: await answer(params) }),
      );
    }
  },
};
