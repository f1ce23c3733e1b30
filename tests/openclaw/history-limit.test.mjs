// A chat's history limit, and the turns that it leaves, beside the functions of OpenClaw's own runtime.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setPluginApi } from "../../host-shim/openclaw/src/sdk/runtime.ts";
import { historyLimitOf, historyLimitOfTurn, limitHistory } from "../../host-shim/openclaw/src/turn/history-limit.ts";
import { chunkWith } from "../support/openclaw-chunks.mjs";

const builtIn = await chunkWith("builtin-openclaw-*.mjs", "limitHistoryTurns");

const config = {
  session: { identityLinks: { Ada: ["telegram:7"] } },
  channels: {
    Telegram: {
      historyLimit: 1,
      dmHistoryLimit: 2,
      dms: { 5: { historyLimit: 3 }, 6: { historyLimit: 0 }, ada: { historyLimit: 4 }, "a:b": { historyLimit: 5 } },
      accounts: {
        "Night Shift": { historyLimit: 6, dmHistoryLimit: 7 },
        work: { dms: { 8: { historyLimit: 8 } } },
        group: { dmHistoryLimit: 9 },
        direct: { dmHistoryLimit: 10 },
      },
    },
    slack: {},
  },
};

const user = (content, timestamp) => ({ role: "user", content, timestamp });
const reply = (text) => ({ role: "assistant", content: [{ type: "text", text }] });
const turnsUpTo = (count) => Array.from({ length: count }, (_, at) => [user(`ask ${at}`, at), reply("ok")]).flat();

test("every form of session key and route gets the built-in runtime's limit", () => {
  const peers = ["5", "6", "8", "ada", "a:b", "5:thread:12", "5:topic:3"];
  const scopes = ["direct", "dm", "group", "channel", "work:direct", "night-shift:direct", "group:direct"];
  const keys = [...scopes, "direct:direct", "work:group", "slash"]
    .flatMap((scope) => peers.map((peer) => `telegram:${scope}:${peer}`))
    .concat("main", "direct:5", "slack:direct:5", "signal:direct:5", "cron:job")
    .flatMap((rest) => [rest, `agent:main:${rest}`]);
  const met = new Set();
  for (const sessionKey of [...keys, undefined])
    for (const accountId of [undefined, "default", "work", "night-shift", "Group"])
      for (const peerId of [undefined, "5", "7", "8", "A:B", "direct:5"])
        for (const chatType of [undefined, "direct", "group", "channel"]) {
          const route = { sessionKey, chatType, agentAccountId: accountId, conversationRoutePeerId: peerId };
          const expected = builtIn.getHistoryLimitFromSessionKey(sessionKey, config, { accountId, peerId, chatType });
          assert.equal(historyLimitOf({ ...route, config }), expected, JSON.stringify(route));
          met.add(expected);
        }
  assert.equal(met.size, 12, "each limit of the config applies somewhere");
});

test("a limit leaves the messages that the built-in runtime leaves", () => {
  const carriedOver = { ...user("from before a reset"), [Symbol.for("openclaw.sessionHistoryPrelude")]: true };
  for (const head of [[], [{ role: "compactionSummary", summary: "so far" }], [carriedOver], [reply("a greeting")]])
    for (const limit of [undefined, 0, 1, 2, 3, 4, 7])
      for (let count = 0; count < 25; count++) {
        const messages = [...head, ...turnsUpTo(count)];
        assert.deepEqual(limitHistory(messages, limit).messages, builtIn.limitHistoryTurns(messages, limit));
      }
});

test("a window keeps its name for as long as it keeps its first message", () => {
  const starts = [6, 7, 8, 9, 10].map((count) => limitHistory(turnsUpTo(count), 4).start);
  assert.deepEqual(
    starts.map((start) => start && starts.indexOf(start)),
    [undefined, 1, 1, 1, 4],
  );
});

test("silent heartbeats push no turn out of the window", () => {
  const beat = [user("[OpenClaw heartbeat poll]"), reply("HEARTBEAT_OK")];
  assert.equal(limitHistory([...turnsUpTo(2), ...beat, ...beat, ...beat], 2).start, undefined);
});

test("a memory flush has its chat's limit, and none in a shared main session", async () => {
  const flush = { config, trigger: "memory", sandboxSessionKey: "agent:main:telegram:default:direct:5" };
  function limitWith(entry) {
    setPluginApi({ runtime: { agent: { session: { getSessionEntry: () => entry } } } });
    return historyLimitOfTurn(flush, "main");
  }
  assert.deepEqual([await limitWith({ sessionId: "s" }), await limitWith(undefined)], [3, undefined]);
});
