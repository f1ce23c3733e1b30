// Each way of starting a turn. `start(prompt)` waits for its end and gives what its starter is told, if anyone is.
// `lands` says where OpenClaw puts the turn: on this plugin, on its own runtime, or wherever a harness takes it.
import assert from "node:assert/strict";
import { call } from "../../policies/support.mjs";
import { script } from "../../support/model.mjs";
import { textOf } from "../gateway.mjs";
import { askInGroup, CHILD, claw, gateway, GROUPS, HOOK_TOKEN, requestsWith } from "./stage.mjs";

let serial = 0;

/** Every web chat that has been started. */
export const chats = [];

export async function newChat(agentId = "main", command) {
  const chat = `agent:${agentId}:chat-${++serial}`;
  chats.push(chat);
  if (command) assert.equal((await gateway.chat(chat, command)).state, "final");
  return chat;
}

export async function say(chat, prompt) {
  const { text, error } = await gateway.chat(await chat, prompt);
  return error ?? text;
}

async function post(route, token, body, headers) {
  const url = `http://127.0.0.1:${claw.port}${route}`;
  headers = { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

async function job(model, message) {
  const { id } = await gateway.cron("add", {
    name: `job ${++serial}`,
    agentId: "main",
    schedule: { kind: "every", everyMs: 86_400_000 },
    sessionTarget: "isolated",
    payload: { kind: "agentTurn", message, model, fallbacks: [] },
    delivery: { mode: "none" },
  });
  await gateway.cron("run", { id, mode: "force" });
  const { error, summary } = await gateway.payloadOf(
    "cron",
    ({ jobId, action }) => jobId === id && action === "finished",
  );
  return error ?? summary;
}

async function webhook(model, message) {
  const body = { message, model, agentId: "main", deliver: false, wakeMode: "next-heartbeat", waitForCompletion: true };
  const answer = await post("/hooks/agent", HOOK_TOKEN, body);
  assert.ok(answer.completion, JSON.stringify(answer));
}

async function heartbeat(prompt) {
  await gateway.editConfig(({ agents }) => (agents.entries["beats-pinned"].heartbeat.prompt = prompt));
  gateway.events.length = 0;
  await gateway.request("wake", {
    mode: "now",
    text: "Wake up.",
    agentId: "beats-pinned",
    sessionKey: "agent:beats-pinned:main",
  });
  await gateway.payloadOf("heartbeat", ({ status, reason }) => status !== "skipped" || reason === "target-none");
}

/** The parent's model is exempt, so only the sub-agent meets the policies. */
async function subagent(model, task) {
  const args = { task, model, context: "isolated", expectsCompletionMessage: false };
  const prompt = script(call("tool_call", { id: "sessions_spawn", args }));
  await say(newChat("main", "/model hosted/exempt"), prompt);
  const result = textOf(
    requestsWith(prompt)
      .at(-1)
      .body.messages.findLast(({ role }) => role === "tool"),
  );
  const [, runId] = /runId\\*": \\*"([\w-]+)/.exec(result) ?? assert.fail(result);
  return (await gateway.request("agent.wait", { runId, timeoutMs: 60_000 })).error;
}

async function sideQuestion(command, question) {
  const chat = await newChat("main", "/model hosted/exempt");
  await say(chat, "hello");
  await say(chat, command);
  const { runId, done } = await gateway.send(chat, `/btw ${question}`);
  const { text } = await done;
  return text || (await gateway.payloadOf("chat.side_result", (result) => result.runId === runId)).text;
}

const http = async (model, content) => {
  const body = { model: "openclaw/main", messages: [{ role: "user", content }] };
  await post("/v1/chat/completions", claw.token, body, { "x-openclaw-model": model });
};

export const ways = {
  "a chat": { lands: "ours", start: (prompt) => say(newChat(), prompt) },
  "/model … --runtime openclaw": {
    lands: "pinned",
    start: (prompt) => say(newChat("main", "/model hosted/ours --runtime openclaw"), prompt),
    isEstimated: true,
  },
  "/btw": { lands: "ours", noTools: true, start: (prompt) => sideQuestion("/model hosted/ours", prompt) },
  "/btw on OpenClaw's runtime": {
    lands: "pinned",
    noTools: true,
    start: (prompt) => sideQuestion("/model hosted/pinned", prompt),
  },
  "/btw on OpenClaw's runtime, unrouted": {
    lands: "unrouted",
    noTools: true,
    isEstimated: true,
    start: (prompt) => sideQuestion("/model hosted/unrouted", prompt),
  },
  "a heartbeat": { lands: "pinned", start: heartbeat },
  "the HTTP API": { lands: "pinned", start: (prompt) => http("hosted/pinned", prompt) },
};

for (const lands of ["pinned", "unrouted"]) {
  const model = `hosted/${lands}`;
  const starts = {
    "/model": (prompt) => say(newChat("main", `/model ${model}`), prompt),
    "a fallback": (prompt) => say(newChat(`falls-to-${lands}`), prompt),
    "a channel's model": (prompt) => askInGroup(GROUPS[lands], CHILD, prompt),
    "a scheduled job": (prompt) => job(model, prompt),
    "a webhook": (prompt) => webhook(model, prompt),
    "a sub-agent": (prompt) => subagent(model, prompt),
  };
  for (const [name, start] of Object.entries(starts))
    ways[`${name}, ${lands}`] = { lands, start, isEstimated: lands === "unrouted" };
}
