// What the model reads of a chat's past: after a change of model, in a memory flush, under a history limit and under
// a context engine.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { OVERFLOWS } from "../../../support/chat.mjs";
import { isCompaction } from "../../../support/inspect.mjs";
import { textOf, until } from "../../gateway.mjs";
import { call, conversationOf, systemPromptOf, toolNamesOf } from "../job.mjs";
import { RUNTIMES, stage } from "../stage.mjs";

const RECAP = "a fresh thread gets the earlier messages quoted in its prompt, not as messages of their own";
const OWN_SUMMARY = "the runtime writes the summary, in one call, and keeps no earlier message beside it";
const FACTS = Array.from({ length: 12 }, (_, at) => `FACT-${at}.`);
const ok = { text: "Noted." };
/** OpenClaw accepts only a summary that has these headings and repeats the last request. */
const HEADINGS = ["Decisions", "Open TODOs", "Constraints/Rules", "Pending user asks", "Exact identifiers"];
const SUMMARY = { text: `${HEADINGS.map((it) => `## ${it}\nNone.`).join("\n")}\nThat is all. ${FACTS.join(" ")}` };

export const assistants = {
  "context-long": { model: { contextWindow: 200_000, maxTokens: 1000 } },
  // The runtime compacts at 80,000 tokens here, and OpenClaw at 180,000.
  "context-wordy": { model: { contextWindow: 200_000, maxTokens: 100_000 } },
  "context-limited": { telegram: { dmHistoryLimit: 2, historyLimit: 1, groups: { "*": { requireMention: false } } } },
};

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

const kindOf = (request) => (isFlush(request) ? "flush" : isSummary(request) ? "summary" : "turn");
const kindsIn = (chat) => chat.requests.map(kindOf);
const ONLY_OURS = "the built-in runtime does not flush for this compaction, or does not compact here";
const FLUSHED_HERE = { calls: ONLY_OURS, replies: ONLY_OURS, value: ONLY_OURS };

/** Answers summaries and flushes, the latter with these steps first. */
function answerUpkeep(chat, ...flushSteps) {
  chat.intercept = (request) => {
    if (isFlush(request)) return flushSteps.shift() ?? { text: "NO_REPLY" };
    if (isSummary(request)) return SUMMARY;
  };
}

const saveNote = (request) => {
  const [file] = /memory\/[\d-]+\.md/.exec(conversationOf(request));
  return call("write", { path: file, content: "SAVED-NOTE" });
};

function memoriesOf({ workspace }) {
  const files = fs.globSync("memory/*.md", { cwd: workspace });
  return files.map((file) => fs.readFileSync(path.join(workspace, file), "utf8").trim()).join();
}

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
  phase: 2,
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
      answerUpkeep(chat);
      // 160,000 tokens are more than the runtime would by itself let a thread hold.
      await chat.sayOnWeb(buried(FACTS.slice(0, 6), 11_500), ok);
      await chat.sayOnWeb(buried(FACTS.slice(6), 11_500), ok);
      await chat.sayOnWeb("That is all.", { ...ok, promptTokens: 181_000 });
      await chat.say("Good night.", { text: "Sleep well." });
      // The built-in runtime flushes after a reply, and starts again if the next message cuts that short.
      return {
        stages: kindsIn(chat).filter((kind, at, kinds) => kind !== kinds[at - 1]),
        facts: wordsIn(chat.requests.findLast(isFlush), FACTS),
      };
    },
    differs: { calls: OWN_SUMMARY, replies: OWN_SUMMARY },
    expect: { seen: ["Sleep well."], calls: 6, value: { stages: ["turn", "flush", "summary", "turn"], facts: FACTS } },
  },
  "memory is flushed before the runtime compacts a chat that OpenClaw would let grow": {
    assistant: "context-wordy",
    async play(chat) {
      answerUpkeep(chat, saveNote);
      await chat.sayOnWeb(buried(FACTS.slice(0, 6), 9000), { ...ok, promptTokens: 72_000 });
      await chat.sayOnWeb(buried(FACTS.slice(6), 2500), { ...ok, waitMs: 1000 });
      await chat.say("Good night.", { text: "Sleep well." });
      const flush = chat.requests.find(isFlush);
      const { sessions } = await stage.gateway.request("sessions.list", { agentId: chat.agentId });
      return {
        upkeep: kindsIn(chat).filter((kind) => kind !== "turn"),
        facts: flush && wordsIn(flush, FACTS),
        tools: flush && toolNamesOf(flush),
        memories: memoriesOf(chat),
        strayChats: sessions.filter(({ key }) => key.includes("internal")).length,
      };
    },
    differs: FLUSHED_HERE,
    expect: {
      seen: ["Sleep well."],
      value: {
        // The flush makes a second request after it has written its note.
        upkeep: ["flush", "flush", "summary"],
        facts: FACTS.slice(0, 6),
        tools: ["read", "write"],
        memories: "SAVED-NOTE",
        strayChats: 0,
      },
    },
  },
  "each compaction in the middle of a turn has one flush": {
    assistant: "context-wordy",
    async play(chat) {
      answerUpkeep(chat);
      for (const facts of [FACTS.slice(0, 6), FACTS.slice(6)]) {
        // The size that the model reports is small, so nothing foretells the compaction.
        await chat.sayOnWeb(buried(facts, 9000), ok);
        const slowRead = { ...call("read", { path: "note.txt" }), waitMs: 1000 };
        await chat.sayOnWeb(buried(["Read on."], 9000), slowRead, { ...ok, waitMs: 1000 });
      }
      const flushes = chat.requests.filter(isFlush);
      const isWhole = (flush, at) => wordsIn(flush, FACTS.slice(6 * at, 6 * at + 6)).length === 6;
      return { flushes: flushes.map(isWhole), summaries: kindsIn(chat).filter((kind) => kind === "summary").length };
    },
    differs: { ...FLUSHED_HERE, results: OWN_SUMMARY },
    expect: { value: { flushes: [true, true], summaries: 2 } },
  },
  "memory is flushed before the compaction that follows an overflow, and before one that the user asks for": {
    assistant: "context-long",
    async play(chat) {
      answerUpkeep(chat);
      for (const fact of FACTS.slice(0, 2)) await chat.sayOnWeb(fact, ok);
      await chat.sayOnWeb("More.", { status: 400, body: OVERFLOWS["openai-completions"] }, ok);
      // The built-in runtime may give up on so short a chat.
      chat.steps.length = 0;
      await stage.gateway.request("sessions.compact", { key: chat.sessionKey });
      return kindsIn(chat).slice(2);
    },
    differs: { ...FLUSHED_HERE, tools: OWN_SUMMARY },
    expect: { value: ["turn", "flush", "summary", "turn", "flush", "summary"] },
  },
  "a flush that fails is made up for before the next turn, and the next compaction still has its own": {
    assistant: "context-long",
    async play(chat) {
      answerUpkeep(chat, { status: 400 });
      const compact = () => stage.gateway.request("sessions.compact", { key: chat.sessionKey });
      await chat.sayOnWeb(FACTS[0], ok);
      await compact();
      await chat.sayOnWeb(FACTS[1], ok);
      await compact();
      return kindsIn(chat);
    },
    differs: { ...FLUSHED_HERE, tools: OWN_SUMMARY },
    expect: { value: ["turn", "flush", "summary", "flush", "turn", "flush", "summary"] },
  },

  "a direct chat's history limit leaves the same turns, and the thread is kept while the window stays": {
    assistant: "context-limited",
    async play(chat) {
      for (const fact of FACTS.slice(0, 8)) await chat.say(fact, ok);
      const isCached = ({ messages }, at) => textOf(messages[1]) === textOf(chat.requests[at].messages[1]);
      return {
        read: chat.requests.map((it) => wordsIn(it, FACTS).length),
        cached: chat.requests.slice(5).map((it, at) => isCached(it, at + 4)),
      };
    },
    differs: { replies: RECAP },
    expect: { value: { read: [1, 2, 3, 4, 3, 4, 3, 4], cached: [true, false, true] } },
  },
  "a group's history limit leaves the same turns": {
    assistant: "context-limited",
    async play(chat) {
      chat.moveToGroup();
      for (const fact of FACTS.slice(0, 5)) await chat.say(fact, ok);
      return chat.requests.map((request) => wordsIn(request, FACTS).join(""));
    },
    differs: { replies: RECAP },
    check: ({ value }) => assert.deepEqual(value.slice(3), [FACTS.slice(2, 4).join(""), FACTS.slice(2, 5).join("")]),
  },
  "no side question, flush or summary reads what is outside the history limit": {
    assistant: "context-limited",
    async play(chat) {
      answerUpkeep(chat);
      for (const fact of FACTS.slice(0, 4)) await chat.say(fact, ok);
      // The thread still has the first two turns, which have just left the window.
      await chat.command("/compact");
      await chat.say(FACTS[4], ok);
      await chat.command("/compact");
      await chat.command("/btw what do you know?");
      return chat.requests.slice(4).map((request) => [kindOf(request), ...wordsIn(request, FACTS)].join(" "));
    },
    differs: {
      replies: RECAP,
      value: "the built-in runtime does not limit these",
      seen: "each runtime reports a compaction in its own words",
    },
    check({ value }) {
      const window = FACTS.slice(2, 5).join(" ");
      // A side question has no tools, and so looks like a summary.
      assert.deepEqual(
        value,
        ["turn", "flush", "summary", "summary"].map((kind) => `${kind} ${window}`),
      );
    },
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
      await chat.sayOnWeb("Count.", call("read", { path: "note.txt" }), { text: "One." });
      for (const text of ["Two.", "Three."]) await chat.sayOnWeb("Count.", { text });
      return lastRead(chat, "FIRST-PAGE");
    },
    expect: { replies: ["", "One.", "Two."], value: ["FIRST-PAGE"] },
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
      answerUpkeep(chat);
      await chat.sayOnWeb("BULKY", ok);
      await chat.sayOnWeb("More.", { status: 400, body: OVERFLOWS["openai-completions"] }, { text: "It fits." });
      return [callsTo(chat, "compact").length, lastRead(chat, "BULKY", "DAYBOOK-SUMMARY", "More.")];
    },
    differs: { replies: RECAP, calls: ONLY_OURS },
    expect: { calls: 4, value: [1, ["DAYBOOK-SUMMARY", "More."]] },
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
