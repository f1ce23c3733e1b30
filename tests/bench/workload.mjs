// What every contender is given: one system prompt, one set of tools, and prompts that script the model's reply.
import { manualsRules } from "../support/docs.mjs";
import { script } from "../support/model.mjs";

export const CONTEXT_TOKENS = 128_000;
/** Well above the 4 ms for which the shim batches deltas. Near that, each token may wait for the batch before it. */
export const TOKEN_GAP_MS = 10;

const filler = (bytes) => "Answer briefly, and say which file you read. ".repeat(bytes / 10).slice(0, bytes);

export const SYSTEM_PROMPT = filler(10_000);

export const TOOLS = Array.from({ length: 25 }, (_, n) => ({
  name: `tool_${n}`,
  description: filler(200),
  parameters: {
    type: "object",
    properties: { bytes: { type: "integer", description: filler(60) }, path: { type: "string" } },
  },
}));

const RULES = [
  { tool: ["exec", "process"], unless: { "sender-is-owner": true }, action: "deny" },
  { tool: "tool_1", arguments: { path: "id_rsa|[.]env$" }, action: "ask" },
];
export const STOCK_POLICIES = [
  { use: "budget", settings: { creditsPerDay: 1e9, tokensPerMonth: 1e12 } },
  { use: "redact", settings: { regions: ["GB"] } },
  manualsRules,
  { use: "tools", settings: { rules: RULES } },
];

// An exchange is a prompt and the text that must come back. A turn that returns anything else fails the run.
export const reply = (deltas = 100) => ({ prompt: script({ deltas }), expected: "tok ".repeat(deltas) });

/** Leaves the same history as `reply()`, at a fraction of the cost. For set-up. */
export const replyInOnePiece = () => ({ ...reply(), prompt: script({ deltas: 1, perDelta: 100 }) });

/** Each token of a paced reply is the time at which the model sent it. */
export const pacedReply = (tokens) => ({ prompt: `paced:${tokens}` });

/** Milliseconds on a clock that all processes share. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;
