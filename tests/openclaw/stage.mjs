// The one gateway and scripted model that the topics share, and the helpers that they have in common.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { occurrences, writeFile, writeProgram } from "../support/inspect.mjs";
import { startModel } from "../support/model.mjs";
import { ON_COPILOT } from "../support/shim.mjs";
import { installOpenClaw, pareDown, textOf, until } from "./gateway.mjs";

export const TOKENS = {
  OPENCLAW_GITHUB_TOKEN: "ghu_plantedOpenClawVariable01",
  COPILOT_GITHUB_TOKEN: "ghu_plantedCopilotVariable02",
  GH_TOKEN: "ghu_plantedGhVariable03",
};
export const LOGIN_TOKEN = "gho_plantedLogin04";

const APIS = ["openai-completions", "openai-responses", "ollama", "azure-openai-responses", "anthropic-messages"];

export let model, claw, gateway;

function configure() {
  const config = claw.scriptedConfig(model.url);
  const { scripted } = config.models.providers;
  scripted.models.push(
    { id: "spare", name: "spare" },
    { id: "thinker", name: "thinker", reasoning: true, compat: { supportsReasoningEffort: true } },
    { id: "small", name: "small", contextWindow: 120_000, maxTokens: 2000 },
    { id: "narrow", name: "narrow", contextWindow: 64_000, maxTokens: 2000 },
    { id: "tiny", name: "tiny", contextWindow: 4096, maxTokens: 1000 },
  );
  config.models.providers.keyless = { ...scripted, apiKey: undefined, agentRuntime: ON_COPILOT.agentRuntime };
  config.models.providers.unpaid = scripted;
  for (const api of APIS) {
    const baseUrl = api.startsWith("azure") ? model.url : scripted.baseUrl;
    config.models.providers[`my-${api}`] = { ...scripted, ...ON_COPILOT, api, baseUrl };
    config.agents.defaults.models[`my-${api}/m1`] = {};
  }
  const auth = { mode: "header", headerName: "X-Token", prefix: "key=", value: "sk-planted-override" };
  config.models.providers.overridden = { ...scripted, request: { auth, headers: { "X-Team": "red" } } };
  Object.assign(config.agents.defaults.models, {
    "overridden/m1": ON_COPILOT,
    "scripted/spare": ON_COPILOT,
    "scripted/small": ON_COPILOT,
    "scripted/narrow": ON_COPILOT,
    "scripted/tiny": ON_COPILOT,
    "unpaid/m1": ON_COPILOT,
    "scripted/thinker": ON_COPILOT,
    "github-copilot/gpt-4o": ON_COPILOT,
  });
  const agents = {
    main: {},
    github: { model: "github-copilot/auto" },
    profiled: { model: "github-copilot/auto" },
    replaced: { model: "github-copilot/gpt-4o" },
    rotating: { model: "keyless/m1" },
    subscriber: { model: "github-copilot/auto" },
    overriding: { model: "overridden/m1" },
    "overriding-builtin": { model: "overridden/builtin" },
    resilient: { model: { primary: "scripted/m1", fallbacks: ["scripted/spare"] } },
    stranded: { model: { primary: "scripted/m1", fallbacks: ["anthropic/claude-sonnet-4-6"] } },
    titler: { utilityModel: "scripted/spare" },
    small: { model: "scripted/small" },
    thinker: { model: "scripted/thinker" },
    denied: { tools: { deny: ["exec", "ask_user"] } },
    careful: { tools: { exec: { host: "gateway", mode: "ask" } } },
    odd: {},
    beating: { heartbeat: { every: "0m", isolatedSession: true, target: "none" } },
    coder: { tools: { codeMode: true } },
    boxed: { sandbox: { mode: "all", backend: "probe", workspaceAccess: "none" } },
  };
  for (const agent of Object.values(agents)) agent.workspace = claw.workspace;
  Object.assign(config.agents, { ownership: "explicit", entries: agents });
  config.agents.defaults.maxConcurrent = 32;
  // Low enough that the runtime compacts the small model's thread before OpenClaw would ask it to.
  config.plugins.entries.copilot.config.infiniteSessionConfig = { backgroundCompactionThreshold: 0.25 };
  config.plugins.entries.copilot.config.pool = { maxRuntimes: 24 };
  config.plugins.load = { paths: [path.join(claw.root, "probe")] };
  config.plugins.entries.probe = { enabled: true, hooks: { allowConversationAccess: true } };
  return pareDown(config, "memory-core", "github-copilot", "anthropic");
}

export async function setUp() {
  model = await startModel();
  model.extensions = ["reasoning_content"];
  claw = await installOpenClaw();
  fs.cpSync(path.join(import.meta.dirname, "probe"), path.join(claw.root, "probe"), { recursive: true });
  writeFile(path.join(claw.workspace, "SOUL.md"), "You are Quillon, a lighthouse keeper.\n");
  writeFile(path.join(claw.workspace, "note.txt"), "the tide turns at six\n");
  writeFile(
    path.join(claw.workspace, "skills/knots/SKILL.md"),
    "---\nname: knots\ndescription: Ties a bowline.\n---\nRabbit, hole, tree.\n",
  );
  // The runtime asks `gh` for the logged-in user when its home holds no login.
  const gh = writeProgram(path.join(claw.root, "bin/gh"), `echo ${LOGIN_TOKEN}`);
  claw.env.PATH = `${path.dirname(gh)}:${claw.env.PATH}`;
  claw.writeConfig(configure());
  gateway = await claw.startGateway({ env: TOKENS, busy: true });
}

export async function tearDown() {
  // The folder goes with the gateway, so set COPILOT_TEST_LOG to a path to keep OpenClaw's log.
  if (claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, claw.log());
  await claw?.close();
  model?.close();
}

let chats = 0;
export const newChat = (agentId = "main") => `agent:${agentId}:chat-${++chats}`;

/** This gateway has no channel, so the alerts of earlier tests come under an owner's next answer. */
const withoutAlerts = (text) => text.replace(/\n\n?(?:✅ |⚠️ Agent |⚠️ [^\n]*\nCause: ).*/s, "");

/** A turn that must succeed. Gives its text. */
export async function say(chat, message, extra) {
  const { state, text, error } = await gateway.chat(chat, message, extra);
  assert.equal(state, "final", error);
  return withoutAlerts(text);
}

/** The model requests whose last user message holds `prompt`, or any message with `anywhere`. */
export const requestsFor = (prompt, { anywhere = false } = {}) =>
  model.log.filter(({ body: { messages = [] } }) => {
    const users = messages.filter(({ role }) => role === "user");
    return JSON.stringify(anywhere ? users : users.slice(-1)).includes(prompt);
  });

export const timesSeen = (request, text) => occurrences(JSON.stringify(request.body.messages), text);
export const toolNames = (request) => (request.body.tools ?? []).map((tool) => tool.function.name);
export const toolResults = (request) => request.body.messages.filter(({ role }) => role === "tool").map(textOf);

let questions = 0;
/** Plays a plain turn and gives the request that the model got for it. */
export async function nextRequest(chat, message = "", extra) {
  const prompt = `${message} (question ${++questions})`.trim();
  await say(chat, prompt, extra);
  return requestsFor(prompt).at(-1);
}

export const probe = async (name, params) => (await gateway.request(`probe.${name}`, params)).value;
export const heard = async (chat) => (await probe("seen")).filter(({ sessionKey }) => sessionKey === chat);
export const toolStarts = async (value) =>
  (await probe("seen")).filter((event) => event.name === "tool-start" && event.value === value).length;

export const status = () => gateway.request("copilot.status");
export const agentDir = (agentId) => path.join(claw.stateDir, "agents", agentId, "agent");
export const sessionIdOf = async (sessionKey) => (await gateway.request("chat.history", { sessionKey })).sessionId;

/** The chat's messages as they are stored. */
export async function transcript(sessionKey) {
  const target = { sessionKey, sessionId: await sessionIdOf(sessionKey), agentId: sessionKey.split(":")[1] };
  return (await probe("transcript", target)).map(({ message, entryId }) => ({ ...message, entryId }));
}

/** Starts a turn and waits for its first streamed text. */
export async function startStreaming(chat, message) {
  const turn = await gateway.send(chat, message);
  await until(() => gateway.streamed(turn.runId, "assistant").length > 0);
  return turn;
}

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
