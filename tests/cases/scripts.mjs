// The vocabulary of the cases for `chat.turn`, which play the shim's part in an attempt.
//
// A case's arguments are the turn's setup and a script. Each query gets the next of the script's `answers` for its kind,
// and the last of those is repeated. The `inputs` are given in one step, once the turn asks nothing more. The result is
// the actions whose kind is in `watch`, with each query and each output standing for itself.
import { digest, model, ok, options, route, tagged } from "./builders.mjs";

export const done = ok({ tag: "done" });
export const attached = ok(tagged("attached", "checked"));
export const failure = (code, message = "it failed") => tagged("err", { code, message });

const ANSWERS = {
  connect: [ok(tagged("prompt-limit", null))],
  attach: [attached],
  "read-history": [ok(tagged("messages", null))],
  "find-fallback": [ok(tagged("flag", false))],
  stop: [ok(tagged("flag", false))],
  send: [done],
};

const account = { signIn: tagged("byok", null), label: "the key", hidden: [], home: "/home", poolKey: "pool" };
export const admitted = (rest) => ({ account, route: route("responses"), acceptsImages: true, ...rest });
export const tool = (name, rest) => ({ name, description: "d", sequential: false, ...rest });

const PROMPT = {
  runId: "run",
  content: '"now"',
  bytes: 3,
  history: { tag: "absent" },
  unsent: [],
  gaps: [],
  mirror: "all",
  permissions: [],
  silentReplies: [],
  forgetIfSilent: false,
};

/** The other fields change the setup. A `prompt` of null makes the attempt a compaction. */
export const script = (watch, { inputs = [], answers, prompt, ...setup } = {}) => [
  {
    sessionId: "chat",
    model: model(),
    options: options(),
    admitted: admitted(),
    workspace: "/workspace",
    stored: { tag: "nothing" },
    tools: [tool("read")],
    canAsk: true,
    systemPromptBytes: 0,
    textPolicies: { tag: "absent" },
    compactionTimeoutMs: 7,
    prompt: prompt === null ? null : { ...PROMPT, ...prompt },
    ...setup,
  },
  { watch, inputs, answers: { ...ANSWERS, ...answers } },
];

const KEY = digest(
  JSON.stringify(["acme", "m", ["https://a.example", "/v1/responses", null], "/workspace", "pool"]),
  32,
);
export const position = (rest) => ({ promptsSinceReply: 0, prompts: 0, firstPrompt: "", lastPrompt: "", ...rest });
export const memory = (rest) => ({ mark: position(), compactionFailures: 0, compactionPause: 0, ...rest });
/** By default, its thread ran with the settings of `script`. */
export const binding = (rest) =>
  tagged("binding", JSON.stringify({ key: KEY, memory: memory(), lastKept: [], ...rest }));

export const event = (kind, data = {}, id) => tagged("event", { id, kind, data: JSON.stringify(data) });
export const prompted = event("user.message", {}, "e0");
export const idle = event("session.idle");
export const usage = (tokens, data) => [
  tagged("usage", { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...tokens }),
  event("assistant.usage", { model: "m", ...data }),
];
export const returned = (content, rest) =>
  tagged("tool-returned", {
    requestId: "r",
    callId: "c",
    content: JSON.stringify(content),
    failed: false,
    ran: true,
    terminate: false,
    ...rest,
  });

export const attaches = (mode, rest) => tagged("attach", { mode, ...rest });
export const notice = (kind, forUser, rest) => tagged("notice", { kind, forUser, ...rest });
