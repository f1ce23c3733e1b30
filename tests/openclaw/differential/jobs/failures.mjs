// Providers that fail, and fallbacks from each runtime to the other.
import assert from "node:assert/strict";
import { WEEKLY_LIMIT } from "../../../support/github.mjs";
import { call } from "../job.mjs";

const refusal = (status, message) => ({ status, body: { error: { message } } });
const NO_SUCH_MODEL = refusal(404, "The model `m1` does not exist");

export const assistants = {
  fallback: { agent: (provider) => ({ model: { primary: `${provider}/m1`, fallbacks: [`${provider}/spare`] } }) },
};

/** Each twin's spare model runs on the other runtime. */
export function configure(config, stage) {
  for (const [runtime, { provider }] of Object.entries(stage.assistants.fallback)) {
    const { models } = config.models.providers[provider];
    models.push({ ...models[0], id: "spare", name: "spare" });
    const other = runtime === "copilot" ? "openclaw" : "copilot";
    config.agents.defaults.models[`${provider}/spare`] = { agentRuntime: { id: other } };
  }
}

const texts = (chat) => chat.requests.map((request) => `${request.model} ${JSON.stringify(request.messages.slice(1))}`);

export const jobs = {
  "the other runtime takes over a chat, and hands it back": {
    assistant: "fallback",
    async play(chat) {
      await chat.say("My boat is the Petrel.", call("read", { path: "note.txt" }), { text: "Noted." });
      await chat.say("When do I sail?", NO_SUCH_MODEL, { text: "At the turn." });
      await chat.say("Thanks.", { text: "Fair winds." });
      const [takenOver, handedBack] = texts(chat).slice(-2);
      return [/^spare .*Petrel.*turns at six.*When do I sail/.test(takenOver), /^m1 .*At the turn\./.test(handedBack)];
    },
    differs: { replies: "the other runtime's turn is quoted in a recap" },
    expect: { value: [true, true] },
  },
  "a provider's passing fault is retried": {
    play: (chat) => chat.say("Hello.", refusal(503, "overloaded"), { text: "Hello." }),
    expect: { seen: ["Hello."], calls: 2 },
  },
  "a rate limit after a tool is waited out": {
    play(chat) {
      const limit = { ...refusal(429, "Slow down"), headers: { "retry-after": "8" } };
      return chat.say("When?", call("read", { path: "note.txt" }), limit, { text: "At six." });
    },
    expect: { seen: ["At six."], calls: 3 },
  },
  "a weekly limit is not waited for": {
    play: (chat) => chat.say("Hello.", WEEKLY_LIMIT),
    differs: { seen: "only this plugin says when the limit resets" },
    check: ({ seen }) => assert.match(seen.join(), /in 2h/),
  },
  "an empty answer is asked for again": {
    play: (chat) => chat.say("Hello.", { pieces: [] }, { text: "Hello." }),
    expect: { seen: ["Hello."], calls: 2 },
  },
};
