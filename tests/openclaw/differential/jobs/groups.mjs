// Groups, people who are not the owner, and silence.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { occurrences } from "../../../support/inspect.mjs";
import { historyBytes } from "../../../support/requests.mjs";
import { textOf, until } from "../../gateway.mjs";
import { call, conversationOf } from "../job.mjs";
import { stage } from "../stage.mjs";

const STRANGER = { id: 77, is_bot: false, first_name: "Bo" };

export const assistants = {
  ambient: {
    agent: { groupChat: { unmentionedInbound: "room_event" } },
    telegram: { groups: { "*": { requireMention: false } } },
  },
  listener: { telegram: { groups: { "*": { requireMention: false, tools: { deny: ["exec"] } } } } },
};

export function configure(config) {
  config.agents.defaults.silentReply = { group: "allow" };
}

/** The name that stands closest before each of these texts, where the model first reads it. */
function speakersOf(request, ...texts) {
  const read = conversationOf(request);
  return texts.map((text) =>
    read
      .slice(0, read.indexOf(text))
      .match(/\b(?:Ada|Bo)\b/g)
      ?.at(-1),
  );
}

export const jobs = {
  "a fresh thread, one that catches up and a side question are told who said what": {
    assistant: "listener",
    async play(chat) {
      chat.moveToGroup();
      const use = (agentRuntime) =>
        stage.gateway.request("sessions.patch", { key: chat.sessionKey, model: `${chat.provider}/m1`, agentRuntime });
      const said = ["I row.", "I sail.", "I swim.", "I dive."];
      const speakers = [];
      for (const count of [2, 4]) {
        await use("openclaw");
        await chat.say({ text: said[count - 2], from: STRANGER }, { text: "Good." });
        await chat.say(said[count - 1], { text: "Good." });
        await use(null);
        await chat.say("Who does what?", { text: "All sorts." });
        speakers.push(speakersOf(chat.requests.at(-1), ...said.slice(0, count)));
      }
      const keptThread = chat.requests.at(-1).messages.some((it) => textOf(it) === "All sorts.");
      await chat.command("/btw who rows?", { text: "One of you." });
      return { speakers, keptThread, aside: speakersOf(chat.requests.at(-1), ...said) };
    },
    differs: { replies: "a recap quotes the replies", value: "the built-in runtime names nobody for a side question" },
    check({ value: ours }, { value: theirs }) {
      const all = ["Bo", "Ada", "Bo", "Ada"];
      assert.deepEqual(ours, { speakers: [all.slice(0, 2), all], keptThread: true, aside: all });
      assert.deepEqual(ours.speakers, theirs.speakers);
    },
  },
  "a mention is answered, with what was said before it": {
    async play(chat) {
      chat.moveToGroup();
      chat.send({ text: "The ferry is late.", from: STRANGER });
      await chat.say(`${chat.mention} what did Bo say?`, { text: "The ferry is late." });
      return conversationOf(chat.requests[0]).includes("The ferry is late.");
    },
    expect: { seen: ["The ferry is late."], calls: 1, value: true },
  },
  "a group's history is no longer than the built-in runtime's, and has each message once": {
    async play(chat) {
      chat.moveToGroup();
      const said = [];
      let asked;
      for (const n of [1, 2, 3]) {
        chat.send({ text: `Chatter ${n}.`, from: STRANGER });
        await chat.finished((asked = chat.send(`${chat.mention} Question ${n}?`, { text: `Answer ${n}.` })));
        said.push(`Chatter ${n}.`, `Question ${n}?`, `Answer ${n}.`);
        // Telegram's dates are whole seconds, so OpenClaw takes chatter in a session's first second for older than it.
        if (n === 1) await sleep(1000);
      }
      const read = conversationOf(chat.requests.at(-1));
      const bytes = historyBytes(chat.requests.at(-1));
      await chat.say({ text: `${chat.mention} And this one?`, reply_to_message: asked }, { text: "That one." });
      const quotesTarget = chat.requests
        .at(-1)
        .messages.slice(-2)
        .some((message) => /Replying to: .*Question 3/.test(textOf(message)));
      const again = conversationOf(chat.requests.at(-1));
      return {
        bytes,
        afterReply: said.map((text) => occurrences(again, text)),
        again,
        times: said.slice(0, -1).map((text) => occurrences(read, text)),
        quotesTarget,
        read,
      };
    },
    differs: { value: "the thread keeps what was said between its turns" },
    check({ value: ours }, { value: theirs }) {
      assert.deepEqual([ours.times, ours.quotesTarget], [Array(8).fill(1), true], ours.read);
      // The message that is replied to is quoted again, in the channel's window and beside the reply.
      assert.deepEqual(ours.afterReply, [1, 1, 1, 1, 1, 1, 1, 3, 1], ours.again);
      assert.equal(occurrences(ours.read, '"group_subject":"Harbour"'), 1);
      assert.match(ours.read, /⟦#\d+ "Ada" "\d+" mentions you⟧ @\w+ Question 3/);
      assert.ok(ours.bytes <= theirs.bytes, `${ours.bytes} > ${theirs.bytes}`);
    },
  },
  "a stranger does not get the owner's tools": {
    play(chat) {
      chat.moveToGroup();
      const restart = call("tool_call", { id: "gateway", args: { action: "config.get" } });
      return chat.say({ text: `${chat.mention} show the config`, from: STRANGER }, restart, { text: "I cannot." });
    },
    check: ({ results }) => assert.match(results[0], /Unknown tool/i),
  },
  "/copilot shows a group no usage, and calls no model": {
    async play(chat) {
      chat.moveToGroup();
      await chat.command("/copilot");
      chat.send({ text: "/copilot", from: STRANGER });
      await chat.say(`${chat.mention} hello`, { text: "Hello." });
      return chat.seen.filter((text) => /^Copilot usage/.test(text)).length;
    },
    expect: { calls: 1, value: 0 },
  },
  "a silent reply sends nothing": {
    assistant: "listener",
    play(chat) {
      chat.moveToGroup();
      return chat.say("Nice day.", { pieces: ["NO_", "REPLY"] });
    },
    expect: { seen: [], calls: 1 },
  },
  "a group's tool policy holds": {
    assistant: "listener",
    play(chat) {
      chat.moveToGroup();
      return chat.say("Hello.", { text: "Hello." });
    },
    check: ({ tools }) => assert.deepEqual([tools.includes("read"), tools.includes("exec")], [true, false]),
  },
  "what the model makes of a room's chatter is neither sent nor stored": {
    assistant: "ambient",
    async play(chat) {
      chat.moveToGroup();
      chat.send({ text: "The ferry is late.", from: STRANGER }, { text: "PRIVATE" });
      await until(() => chat.requests.length > 0);
      await chat.say(`${chat.mention} any news?`, { text: "A late ferry." });
      const stored = JSON.stringify(await stage.gateway.history(chat.sessionKey));
      return [stored.includes("PRIVATE"), conversationOf(chat.requests.at(-1)).includes("The ferry is late.")];
    },
    expect: { seen: ["A late ferry."], value: [false, true] },
  },
  "in a direct chat, silence is not taken for an answer": {
    play: (chat) => chat.say("Hello?", { text: "NO_REPLY" }, { text: "Hello." }),
    differs: { replies: "a silent reply stays in the thread" },
    expect: { seen: ["Hello."], calls: 2 },
  },
};
