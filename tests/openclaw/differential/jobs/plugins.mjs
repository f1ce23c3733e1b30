// What another plugin does to a turn: it queues text, grants tools, blocks the prompt or has the answer revised.
import assert from "node:assert/strict";
import { occurrences } from "../../../support/inspect.mjs";
import { call, conversationOf, toolNamesOf } from "../job.mjs";
import { RUNTIMES, stage } from "../stage.mjs";

const withTools = (tools) => ({ agent: { tools } });

export const assistants = {
  hand: withTools({ profile: "minimal" }),
  "hand-listed": withTools({ allow: ["read"] }),
  "hand-denied": withTools({ profile: "coding", deny: ["foreman_report"] }),
  "hand-over": { agent: (id) => ({ model: { primary: `${id}/m1`, fallbacks: [`${id}/spare`] } }) },
  drafter: { telegram: { streaming: { mode: "partial" } } },
};

export function configure(config) {
  stage.addPlugin(config, "foreman");
  stage.addPlugin(config, "editor");
  config.plugins.entries.editor.enabled = false;
  for (const runtime of RUNTIMES) {
    const { models } = config.models.providers[`hand-over-${runtime}`];
    models.push({ ...models[0], id: "spare" });
    config.agents.defaults.models[`hand-over-${runtime}/spare`] = { agentRuntime: { id: "openclaw" } };
  }
}

const GONE = { status: 404, body: { error: { message: "model not found", code: "model_not_found" } } };
const ok = { text: "Aye." };

async function inject({ sessionKey }, text, more) {
  assert.ok((await stage.gateway.request("foreman.inject", { sessionKey, text, ...more })).enqueued);
}

/** Gives the foreman's tools that the model of a run with this grant is told of. */
async function delegate(chat, toolsAlsoAllow, ...steps) {
  chat.steps.push(...steps, ok);
  const sessionKey = `agent:${chat.agentId}:subagent:${chat.user.id}-${chat.requests.length}`;
  const run = await stage.gateway.request("foreman.delegate", { sessionKey, message: "Work.", toolsAlsoAllow });
  assert.equal(run.status, "ok");
  const request = chat.requests.at(-1);
  return [...new Set(JSON.stringify([toolNamesOf(request), request.messages[0]]).match(/foreman_\w+/g))];
}

/** A plugin that may revise answers turns off every chat's previews, so it is loaded only for the last jobs. */
let editorLoaded;
const withEditor = ({ play, ...job }) => ({
  phase: 1,
  ...job,
  async play(chat) {
    await (editorLoaded ??= stage.gateway.editConfig(({ plugins }) => (plugins.entries.editor.enabled = true)));
    return play(chat);
  },
});

const isAnswer = ({ payload }) => payload?.stream === "assistant";
const DRAFT = { text: "ROUGH and long enough for a channel to think it worth a preview.", waitMs: 100 };

export const jobs = {
  "queued text surrounds the next prompt once, unless it has expired, and is not stored": {
    async play(chat) {
      await chat.sayOnWeb("Hello.", ok);
      await inject(chat, "LAST", { placement: "append_context" });
      await inject(chat, "FIRST");
      await inject(chat, "STALE", { ttlMs: 0 });
      await inject(chat, "SECOND");
      await chat.sayOnWeb("QUESTION", ok);
      const order = conversationOf(chat.requests.at(-1)).match(/FIRST|SECOND|QUESTION|LAST|STALE/g);
      await chat.sayOnWeb("ANOTHER", ok);
      const later = conversationOf(chat.requests.at(-1));
      const stored = JSON.stringify(await stage.gateway.history(chat.sessionKey));
      return { order, isRepeated: occurrences(later, "FIRST") > 1, isStored: stored.includes("FIRST") };
    },
    expect: { value: { order: ["FIRST", "SECOND", "QUESTION", "LAST"], isRepeated: false, isStored: false } },
  },
  "queued text reaches the model that takes over from one that failed": {
    assistant: "hand-over",
    async play(chat) {
      await chat.sayOnWeb("Hello.", ok);
      await inject(chat, "REMINDER");
      chat.intercept = ({ model }) => (model === "m1" ? GONE : undefined);
      await chat.sayOnWeb("Well?", ok);
      const [last] = chat.requests.splice(0).slice(-1);
      return [last.model, occurrences(conversationOf(last), "REMINDER")];
    },
    differs: { value: "the built-in runtime loses the text with the model that failed" },
    expect: { value: ["spare", 1] },
  },
  "a tool that is granted to one run is offered to that run alone, whatever the profile": {
    assistant: "hand",
    async play(chat) {
      const without = await delegate(chat);
      return [without, await delegate(chat, ["foreman_report"], call("tool_call", { id: "foreman_report", args: {} }))];
    },
    check: ({ value, results }) => assert.deepEqual([value, /Heard/.test(results)], [[[], ["foreman_report"]], true]),
  },
  "a grant does not widen an allow list": {
    assistant: "hand-listed",
    play: (chat) => delegate(chat, ["foreman_report"]),
    expect: { value: [] },
  },
  "a grant does not lift a deny list": {
    assistant: "hand-denied",
    play: (chat) => delegate(chat, ["foreman_report", "foreman_dismiss"]),
    expect: { value: ["foreman_dismiss"] },
  },
  "an answer that is sent back is never shown in a chat": withEditor({
    assistant: "drafter",
    async play(chat) {
      await chat.say("Write.", DRAFT, { text: "Polished." });
      const isAskedWhy = conversationOf(chat.requests.pop()).includes("Polish it.");
      return { isAskedWhy, isShown: /ROUGH/.test([chat.shown, JSON.stringify(stage.gateway.events.filter(isAnswer))]) };
    },
    expect: { seen: ["Polished."], value: { isAskedWhy: true, isShown: false } },
  }),
  "an HTTP stream has only the revised answer": withEditor({
    async play(chat) {
      const fields = { stream: true, messages: [{ role: "user", content: "Write." }] };
      const { parts } = await chat.post("chat/completions", fields, DRAFT, { text: "Polished." });
      chat.requests.pop();
      return parts.map(({ choices, error }) => error?.message ?? choices[0]?.delta.content ?? "").join("");
    },
    expect: { value: "Polished." },
  }),
  "a blocked prompt is neither kept nor sent later, even by the built-in runtime": withEditor({
    assistant: "hand-over",
    async play(chat) {
      const { text, error } = await chat.sayOnWeb("Say FORBIDDEN");
      assert.match(text || error, /Not that/);
      await stage.gateway.request("sessions.patch", { key: chat.sessionKey, model: `${chat.provider}/spare` });
      await chat.sayOnWeb("Say something else.", ok);
      const places = [chat.requests.splice(0), await stage.gateway.history(chat.sessionKey)];
      return places.map((place) => JSON.stringify(place).includes("FORBIDDEN"));
    },
    differs: { value: "the built-in runtime keeps a prompt from the web UI, and sends it later" },
    expect: { value: [false, false] },
  }),
};
