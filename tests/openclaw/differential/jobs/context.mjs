// What the model reads of a chat's past: after a change of model, in a memory flush, and under a context engine.
import fs from "node:fs";
import path from "node:path";
import { OVERFLOWS } from "../../../support/chat.mjs";
import { isCompaction } from "../../../support/inspect.mjs";
import { textOf, until } from "../../gateway.mjs";
import { call, conversationOf, systemPromptOf } from "../job.mjs";
import { RUNTIMES, stage } from "../stage.mjs";

const RECAP = "a fresh thread gets the earlier messages quoted in its prompt, not as messages of their own";
const OWN_SUMMARY = "the runtime writes the summary, in one call, and keeps no earlier message beside it";
const FACTS = Array.from({ length: 12 }, (_, at) => `FACT-${at}.`);
const ok = { text: "Noted." };
/** OpenClaw accepts only a summary that has these headings and repeats the last request. */
const HEADINGS = ["Decisions", "Open TODOs", "Constraints/Rules", "Pending user asks", "Exact identifiers"];
const SUMMARY = { text: `${HEADINGS.map((it) => `## ${it}\nNone.`).join("\n")}\nThat is all. ${FACTS.join(" ")}` };

export const assistants = { "context-long": { model: { contextWindow: 200_000, maxTokens: 1000 } } };

export function configure(config) {
  for (const runtime of RUNTIMES) {
    const { provider } = stage.assistants["context-long"][runtime];
    const { models } = config.models.providers[provider];
    models.push({ ...models[0], id: "m2", name: "m2" });
    config.agents.defaults.models[`${provider}/m2`] = { agentRuntime: { id: runtime } };
  }
  stage.addPlugin(config, "daybook");
}

/** Each fact stands between two runs of this many tokens. */
const buried = (facts, tokens) => ["", ...facts, ""].join(" x".repeat(tokens) + " ");
const wordsIn = (request, words) => words.filter((word) => conversationOf(request).includes(word));
const lastRead = (chat, ...words) => wordsIn(chat.requests.at(-1), words);

const isFlush = (request) => conversationOf(request).includes("Pre-compaction memory flush");
const isSummary = (request) => isCompaction(request) || !request.tools;

let engineApplied;

/** The slot covers the whole gateway, so it is filled only for the last jobs. */
const applyEngine = (contextEngine) =>
  stage.gateway.editConfig(({ plugins }) => (plugins.slots = { ...plugins.slots, contextEngine }));

function daybookOf({ sessionKey }) {
  const file = path.join(stage.claw.env.TMPDIR, `daybook-${sessionKey}.jsonl`);
  return fs.readFileSync(file, "utf8").trim().split("\n").map(JSON.parse);
}

const callsTo = (chat, name) => daybookOf(chat).filter(({ call }) => call === name);
/** The messages of each turn that the engine was given, once it has `count` turns. */
async function committed(chat, count) {
  await until(() => callsTo(chat, "commit").length >= count);
  return callsTo(chat, "commit").map(({ messages }) => messages.map((it) => `${it.role}: ${textOf(it)}`.trim()));
}

/** These jobs share one assistant, because the change of slot makes each assistant start cold. */
const withEngine = ({ play, ...job }) => ({
  assistant: "context-long",
  last: true,
  differs: { replies: RECAP },
  ...job,
  play: (chat) => (engineApplied ??= applyEngine("daybook")).then(() => play(chat)),
});

export const jobs = {
  "another model reads all of a long chat": {
    assistant: "context-long",
    async play(chat) {
      await chat.sayOnWeb(buried(FACTS, 3000), ok);
      await stage.gateway.request("sessions.patch", { key: chat.sessionKey, model: `${chat.provider}/m2` });
      await chat.say("What do you know?", { text: "Twelve things." });
      return [chat.requests.at(-1).model, lastRead(chat, ...FACTS)];
    },
    expect: { seen: ["Twelve things."], value: ["m2", FACTS] },
  },
  "memory is flushed from the whole chat, before anything is compacted": {
    assistant: "context-long",
    async play(chat) {
      chat.intercept = (request) => {
        if (isSummary(request)) return SUMMARY;
        if (isFlush(request)) return { text: "NO_REPLY" };
      };
      // 160,000 tokens are more than the runtime would by itself let a thread hold.
      await chat.sayOnWeb(buried(FACTS.slice(0, 6), 11_500), ok);
      await chat.sayOnWeb(buried(FACTS.slice(6), 11_500), ok);
      await chat.sayOnWeb("That is all.", { ...ok, promptTokens: 181_000 });
      await chat.say("Good night.", { text: "Sleep well." });
      const [flush, summary] = [isFlush, isSummary].map((is) => chat.requests.findIndex(is));
      return { order: [flush, summary], facts: wordsIn(chat.requests[flush], FACTS) };
    },
    differs: { calls: OWN_SUMMARY, replies: OWN_SUMMARY },
    expect: { seen: ["Sleep well."], value: { order: [3, 4], facts: FACTS } },
  },

  "an engine bootstraps, assembles and is given each turn": withEngine({
    async play(chat) {
      await chat.sayOnWeb("KEPT", call("read", { path: "note.txt" }), { text: "Six." });
      await chat.sayOnWeb("OFF-RECORD", ok);
      await chat.sayOnWeb("And now?", { text: "Seven." });
      return {
        read: lastRead(chat, "FIRST-PAGE", "KEPT", "the tide turns", "OFF-RECORD"),
        guided: chat.requests.every((request) => systemPromptOf(request).includes("DAYBOOK-GUIDANCE")),
        bootstraps: callsTo(chat, "bootstrap").length,
        turns: await committed(chat, 3),
      };
    },
    differs: { replies: RECAP, results: RECAP },
    expect: {
      value: {
        read: ["FIRST-PAGE", "KEPT", "the tide turns"],
        guided: true,
        bootstraps: 3,
        turns: [
          ["user: KEPT", "assistant:", "toolResult: the tide turns at six", "assistant: Six."],
          ["user: OFF-RECORD", "assistant: Noted."],
          ["user: And now?", "assistant: Seven."],
        ],
      },
    },
  }),
  "an engine that only adds turns keeps the thread": withEngine({
    async play(chat) {
      for (const text of ["One.", "Two.", "Three."]) await chat.sayOnWeb("Count.", { text });
      return lastRead(chat, "FIRST-PAGE");
    },
    expect: { replies: ["One.", "Two."], value: ["FIRST-PAGE"] },
  }),
  "an engine that names epochs keeps the thread until it compacts": withEngine({
    async play(chat) {
      await chat.sayOnWeb("EPOCH", ok);
      await chat.command("/compact");
      for (const text of ["One.", "Two."]) await chat.sayOnWeb("Count.", { text });
      return [callsTo(chat, "compact").length, lastRead(chat, "FIRST-PAGE", "EPOCH", "DAYBOOK-SUMMARY")];
    },
    expect: { calls: 3, replies: ["One."], value: [1, ["DAYBOOK-SUMMARY"]] },
  }),
  "an engine that owns compaction makes room after an overflow": withEngine({
    async play(chat) {
      await chat.sayOnWeb("BULKY", ok);
      await chat.sayOnWeb("More.", { status: 400, body: OVERFLOWS["openai-completions"] }, { text: "It fits." });
      return [callsTo(chat, "compact").length, lastRead(chat, "BULKY", "DAYBOOK-SUMMARY", "More.")];
    },
    expect: { calls: 3, value: [1, ["DAYBOOK-SUMMARY", "More."]] },
  }),
  "the model reads the transcript when an engine fails": withEngine({
    async play(chat) {
      await chat.sayOnWeb("OFF-RECORD", ok);
      const { text } = await chat.sayOnWeb("JAM", { text: "Still here." });
      return [text, lastRead(chat, "FIRST-PAGE", "OFF-RECORD")];
    },
    expect: { value: ["Still here.", ["OFF-RECORD"]] },
  }),
};
