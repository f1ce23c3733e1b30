// Which secrets reach the provider, and which stay in the runtime's files.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { assertIncludes, filesHolding, inventKey, PNG } from "../../../support/inspect.mjs";
import { call, toolResultsOf } from "../job.mjs";
import { RUNTIMES, stage } from "../stage.mjs";

const ok = { text: "Noted." };
const SOURCE = "const token = timeObserverToken;";
const SECRETS = {
  anthropic: inventKey("FILE"),
  github: ["ghp", "Zy9xWv8u".repeat(4) + "GHUB"].join("_"),
  field: "tern-and-puffin-at-dawn",
  // Only the operator's pattern knows this one.
  custom: "LAMP-204817",
  // These have no known form, and are masked because the config refers to them. Each runtime's provider has its own.
  openclaw: "harbour-first-provider-2231",
  copilot: "harbour-other-provider-2231",
};
/** It is longer than the part of a result that OpenClaw shows to a user. */
const KEYS_FILE = [
  "gull\n".repeat(1700) + SOURCE,
  SECRETS.anthropic,
  SECRETS.github,
  JSON.stringify({ apiKey: SECRETS.field }),
  [SECRETS.custom, SECRETS.openclaw, SECRETS.copilot].join(" "),
].join("\n");

export const assistants = {
  masking: {
    files: {
      "keys.txt": KEYS_FILE,
      "tide.png": Buffer.from(PNG, "base64"),
      ".env": "DB_PASSWORD=puffin\n",
    },
  },
};

export function configure(config) {
  config.logging.redactPatterns = ["LAMP-\\d{6}"];
  for (const runtime of RUNTIMES) {
    const id = `MASKING_${runtime.toUpperCase()}`;
    const { provider } = stage.assistants.masking[runtime];
    stage.claw.env[id] = SECRETS[runtime];
    config.models.providers[provider].apiKey = { source: "env", provider: "default", id };
  }
}

const homeOf = ({ agentId }) => path.join(stage.claw.stateDir, "agents", agentId, "agent/copilot");
const holds = (request, text) => JSON.stringify(request).includes(text);

/** Those of the secrets that the provider got, or that a file of the runtime or the shim holds. */
function leaked(chat, ...secrets) {
  if (chat.runtime === "copilot") assert.notDeepEqual(filesHolding(homeOf(chat), ok.text), [], "no thread was found");
  return secrets.filter((secret) => holds(chat.requests, secret) || filesHolding(homeOf(chat), secret).length > 0);
}

export const jobs = {
  "secrets in a tool's result are masked, and source code and images are not": {
    assistant: "masking",
    async play(chat) {
      const steps = [
        call("read", { path: "keys.txt" }),
        call("exec", { command: "tail -n 5 keys.txt" }),
        call("exec", { command: "tail -n 5 keys.txt >&2; exit 3" }),
        call("read", { path: "tide.png" }),
      ];
      await chat.sayOnWeb("Look around.", ...steps, ok);
      return leaked(chat, ...Object.values(SECRETS));
    },
    expect: { value: [], images: 1 },
    check({ results }) {
      for (const result of results.slice(0, 3)) assertIncludes(result, SOURCE, "sk-ant…FILE");
    },
  },
  "a key in the answer to a question is masked": {
    assistant: "masking",
    async play(chat) {
      const question = "Which key?";
      const options = [{ label: "Old" }, { label: "New" }];
      const ask =
        chat.runtime === "copilot"
          ? call("ask_user", { question })
          : call("tool_call", {
              id: "ask_user",
              args: { questions: [{ id: "key", header: "Key", question, options }] },
            });
      const asked = chat.send("Ask me.", ask, ok);
      await chat.waitFor(/Which key/);
      chat.send(inventKey("ANSW"));
      await chat.finished(asked);
      return [holds(chat.requests, "sk-ant…ANSW"), leaked(chat, inventKey("ANSW"))];
    },
    differs: { seen: "the runtime's ask_user needs no choices", results: "the runtime words the answer" },
    expect: { value: [true, []] },
  },
  "a masked value that the model writes back is written as the mask": {
    assistant: "masking",
    async play(chat) {
      const writeBack = (request) => call("write", { path: "copy.env", content: toolResultsOf(request)[0] });
      await chat.sayOnWeb("Copy it.", call("read", { path: ".env" }), writeBack, ok);
      return fs.readFileSync(path.join(chat.workspace, "copy.env"), "utf8");
    },
    expect: { value: "DB_PASSWORD=***\n" },
  },
  "a key that the user types in a channel is sent in its turn, and in no later one": {
    assistant: "masking",
    async play(chat) {
      const key = inventKey("TYPE");
      await chat.say(`Use ${key}`, ok);
      await chat.command("/btw Which key was that?", ok);
      await chat.say("Go on.", ok);
      const [ownTurn, sideQuestion, nextTurn] = chat.requests.map((request) => holds(request, key));
      return { ownTurn, sideQuestion, nextTurn, keepsReply: holds(chat.requests.at(-1), "Noted.") };
    },
    differs: { replies: "a turn that holds a secret leaves the thread, and comes back masked in a recap" },
    expect: { value: { ownTurn: true, sideQuestion: false, nextTurn: false, keepsReply: true } },
  },
};
