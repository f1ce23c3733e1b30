// Groups, people who are not the owner, and silence.
import assert from "node:assert/strict";
import { until } from "../../gateway.mjs";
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

export const jobs = {
  "a mention is answered, with what was said before it": {
    async play(chat) {
      chat.moveToGroup();
      chat.send({ text: "The ferry is late.", from: STRANGER });
      await chat.say(`${chat.mention} what did Bo say?`, { text: "The ferry is late." });
      return conversationOf(chat.requests[0]).includes("The ferry is late.");
    },
    expect: { seen: ["The ferry is late."], calls: 1, value: true },
  },
  "a stranger does not get the owner's tools": {
    play(chat) {
      chat.moveToGroup();
      const restart = call("tool_call", { id: "gateway", args: { action: "config.get" } });
      return chat.say({ text: `${chat.mention} show the config`, from: STRANGER }, restart, { text: "I cannot." });
    },
    check: ({ results }) => assert.match(results[0], /Unknown tool/i),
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
