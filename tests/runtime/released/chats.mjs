// The recorded chats. `past` is what the release did in one, and `next` is how it goes on: both are a plain turn by
// default. `fields` go into each of its calls. A chat that is changed must be recorded again, by the same release.
import { FILTERED, OVERFLOWS } from "../../support/chat.mjs";
import { hold } from "../../support/inspect.mjs";
import { GITHUB_TOKEN, until } from "../../support/shim.mjs";
import { acme, IMAGE } from "./desk.mjs";

export const POLICED = {
  policies: [{ use: "redact" }, { use: "budget", settings: { tokensPerMonth: 200 }, auditInputs: true }],
};

const SEEING = { input: ["text", "image"] };
const use = (id, name = "act", args = {}) => ({ id, name, args });
const refusal = (body) => ({ status: 400, body });

/** A first turn, and then `second`. */
const afterATurn = (second) => async (host) => {
  await host.say("FIRST");
  await second(host);
};

const dialects = ["openai-completions", "openai-responses", "anthropic-messages"].flatMap((api) => [
  [api, { fields: { model: acme({ api, input: ["text"] }) } }],
  [`${api}-images`, { fields: { model: acme({ api, ...SEEING }) } }],
]);

export const CHATS = {
  token: { fields: { model: "github-copilot/auto", resolvedApiKey: GITHUB_TOKEN, authProfileId: "github-copilot:me" } },
  login: { fields: { model: "github-copilot/gpt-5-mini", resolvedApiKey: undefined } },
  ...Object.fromEntries(dialects),
  headers: {
    fields: {
      model: acme({
        baseUrl: "https://model.test/v1/?api-version=2025-01-01&team=blue",
        headers: { "X-Team": "blue", "X-Gone": null },
        request: { headers: { "x-route": "east" }, auth: { mode: "header", headerName: "X-Key", value: "planted" } },
      }),
    },
  },
  redacted: { config: POLICED },

  "another-model": { next: (host) => host.say("NEXT", [], { model: acme({ id: "acme-2" }) }) },
  "retired-thread": {
    past: async (host) => {
      await host.say("FIRST", [], { model: acme({ api: "openai-responses" }) });
      await host.say("SECOND");
    },
  },
  context: {
    fields: {
      standingContext: "STANDING",
      projection: { id: "epoch-1", messages: [{ role: "user", content: "PROJECTED" }] },
    },
  },
  failed: {
    past: afterATurn((host) => host.say("SECOND", Array(9).fill({ status: 401 }))),
    next: (host) => host.say("SECOND", [], { runId: "retry" }),
  },
  filtered: { past: afterATurn((host) => host.say("POISON", [refusal(FILTERED)])) },
  withheld: {
    past: afterATurn(async (host) => {
      await host.say("POISON", [refusal(FILTERED)]);
      await host.say("SECOND");
    }),
    next: (host) => host.say("NEXT", [], { model: acme({ api: "openai-responses" }) }),
  },
  overflowed: {
    past: afterATurn((host) => {
      const overflow = refusal(OVERFLOWS["openai-completions"]);
      return host.say("SECOND", [{ tools: [use("call_1")] }, ...Array(9).fill(overflow)]);
    }),
  },
  compacted: { past: afterATurn((host) => host.call("session/compact", [{ text: "SUMMARY" }])) },
  unsent: {
    past: afterATurn((host) => {
      host.shim.handlers["transcript/append"] = () => Promise.reject(new Error("the store is locked"));
      return host.say("SECOND");
    }),
  },
  interrupted: {
    past: afterATurn(async (host) => {
      const call = hold(host.shim, "tool/call");
      host.say("SECOND", [{ tools: [use("call_1")] }]).catch(() => {});
      await call.reached();
      await until(() => Object.keys(host.desk.filesIn(`${host.folder}/unsent`)).length > 0);
      await host.shim.kill();
    }),
  },

  "every-message": {
    fields: { model: acme(SEEING) },
    next: (host) => {
      // JavaScript orders such keys, and writes such numbers, in a way of its own.
      const args = { b: 1e21, 10: 0.000001, 2: [1.5, null, true], a: 'é\u2028"\n😀' };
      const steps = [
        { text: "Looking.", reasoning: ["Hm."], tools: [use("call_1", "act", args), use("call_2")] },
        { tools: [use("call_3", "look")] },
        { tools: [use("call_4")] },
      ];
      return host.say("NEXT é\u2028😀", steps, { images: [IMAGE] });
    },
  },
  repeated: { next: (host) => host.say("FIRST", [], { runId: "again" }) },
};
