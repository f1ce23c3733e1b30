// Who caused each model call, why it cost what it did, and when the owner hears of it.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import { assertLacks, noticeKinds, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, tool, worldFor } from "../support/shim.mjs";

const COST = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };
const ADA = { trigger: "user", conversation: "agent:main:harbour", channel: "telegram", sender: "7" };

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
const usageDir = (world) => path.join(world.copilotHome, "harness/usage");
const dayFile = (world, days) => path.join(usageDir(world), `${daysAgo(days)}.jsonl`);
const lastCallFile = (world) => world.chatDir("s").replace("/chats/", "/last-calls/");
const causesOf = async ({ shim, agentDir }, detail = "analysis") =>
  (await shim.call("usage/read", { agentId: "main", agentDir, detail })).causes;
const claude = (world, fields) => world.byokModel({ api: "anthropic-messages", cost: COST, ...fields });

/** As format version 1 writes a line with a cause. It must open in every later release, so it is never edited. */
const lineV1 = (credits, cause) =>
  `\n{"version":1,"agent":"main","model":"p/a","turns":1,"input":10,"output":2,"cacheRead":0,"cacheWrite":0,"credits":${credits},"premiumRequests":0.0${cause ? `,"cause":${cause},"analysis":{"parts":{"tools":1,"system":2,"history":3,"results":4},"misses":{"pause":5},"savings":{"noHistory":0.5}}` : ""}}`;
const OF_JOB = `{"trigger":"cron","chat":"agent:main:cron:j","job":"j","jobName":"Tides"}`;

test("causes and their analysis outlast the summing up, beside usage that has none", async (t) => {
  const world = await worldFor(t);
  for (const age of [5, 6]) writeFile(dayFile(world, age), lineV1(1, OF_JOB).repeat(3) + lineV1(2).repeat(2));
  const parts = { tools: 6, system: 12, history: 18, results: 24 };
  const expected = [
    { cause: {}, totals: { credits: 8 } },
    {
      cause: JSON.parse(OF_JOB),
      totals: { credits: 6 },
      analysis: { parts, misses: { pause: 30 }, savings: { noHistory: 3 } },
    },
  ];
  assert.partialDeepStrictEqual(await causesOf(world), expected);
  succeeded(await world.shim.run(world.byok({ facts: ADA, names: { senderName: "Ada", chatName: "é".repeat(500) } })));
  const [latest, ...stored] = await causesOf(world);
  assert.partialDeepStrictEqual(stored, expected);
  assert.equal(fs.readFileSync(dayFile(world, 5), "utf8").trim().split("\n").length, 2);
  const names = { senderName: "Ada", chatName: "é".repeat(64) };
  assert.deepEqual(latest.cause, { trigger: "user", chat: ADA.conversation, sender: "telegram:7", ...names });
});

test("an incognito chat leaves only its amounts", async (t) => {
  const world = await worldFor(t);
  succeeded(
    await world.shim.run(world.byok({ facts: ADA, ephemeral: true, sessionId: "secret", model: claude(world) })),
  );
  const [{ cause, totals, analysis }] = await causesOf(world);
  assert.deepEqual([cause, totals.credits, analysis], [{}, 0.0375, { parts: {} }]);
  assertLacks(
    fs.readFileSync(path.join(usageDir(world), fs.readdirSync(usageDir(world))[0]), "utf8"),
    "cause",
    "secret",
  );
});

test("the parts' shares are those of the requests, and a result stays a result after a restart", async (t) => {
  const world = await worldFor(t, { handlers: { "tool/call": () => textResult("result ".repeat(3000)) } });
  const tools = [{ ...tool("t"), description: "tool ".repeat(1000) }];
  const chat = new Chat(world, { systemPrompt: "system ".repeat(2000), tools });
  succeeded(await chat.say("history ".repeat(4000), [calling("t")]));
  await world.restart();
  succeeded(await chat.say("more", [{ promptTokens: 10_000 }], { facts: { trigger: "last" } }));
  const { parts } = (await causesOf(world)).find(({ cause }) => cause.trigger === "last").analysis;
  const thousands = Object.entries(parts).map(([part, tokens]) => [part, Math.round(tokens / 1000)]);
  assert.deepEqual(Object.fromEntries(thousands), { tools: 1, system: 2, history: 4, results: 3 });
});

test("each loss of the cache has its reason, and a pause the saving of an hour's cache", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world, { model: claude(world) });
  const lastCall = lastCallFile(world);
  const wait = (minutes) => () => {
    const time = new Date(Date.now() - minutes * 60_000).toISOString();
    fs.writeFileSync(lastCall, JSON.stringify({ ...JSON.parse(fs.readFileSync(lastCall)), time }));
  };
  const fields = {};
  const change = (more) => () => Object.assign(fields, more);
  const analysisAfter = async (trigger, act, cache = { write: 10_000 }) => {
    await act();
    succeeded(await chat.say("word ".repeat(300), [{ promptTokens: 0, cache }], { ...fields, facts: { trigger } }));
    return (await causesOf(world)).find(({ cause }) => cause.trigger === trigger).analysis;
  };
  assert.equal((await analysisAfter("first", () => {})).misses, undefined);
  assert.equal((await analysisAfter("hit", () => {}, { read: 9500, write: 500 })).misses, undefined);
  for (const [miss, act] of Object.entries({
    unexplained: () => {},
    system: change({ systemPrompt: "Another." }),
    tools: change({ tools: [tool("u")] }),
    longPause: wait(61),
    resume: () => world.restart(),
    compaction: () => world.shim.call("session/compact", chat.attempt({ ...fields, prompt: undefined })),
    model: change({ model: claude(world, { id: "acme-2" }) }),
    freshThread: change({ resolvedApiKey: "sk-another-key-000000" }),
  })) {
    assert.deepEqual((await analysisAfter(miss, act)).misses, { [miss]: 10_000 }, miss);
  }
  const { misses, savings } = await analysisAfter("pause", wait(30), { write: 12_000 });
  // 10,000 tokens are read at $0.30 and not written at $3.75, and 2,000 are written at $6.
  assert.deepEqual([misses, savings.longCache], [{ pause: 10_000 }, 3]);
  await world.shim.call("session/reset", chat.attempt());
  assert.ok(!fs.existsSync(lastCall));
});

test("the savings of leaving history out are what those tokens cost", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world, {
    model: claude(world),
    systemPrompt: "system ".repeat(1000),
    tools: [],
    askUser: false,
  });
  const savingsOf = async (trigger, words, step) => {
    succeeded(await chat.say(words, [step], { facts: { trigger } }));
    const { savings = {} } = (await causesOf(world)).find(({ cause }) => cause.trigger === trigger).analysis;
    return [savings.noHistory ?? 0, savings.noEarlierDays ?? 0].map((credits) => Math.round(credits * 10) / 10);
  };
  assert.deepEqual(await savingsOf("first", "word ".repeat(9000), { promptTokens: 10_000 }), [0, 0]);
  assert.deepEqual(await savingsOf("uncached", "hi", { promptTokens: 10_000 }), [2.7, 0]);
  const file = lastCallFile(world);
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/\d{4}-\d\d-\d\d/, daysAgo(2)));
  assert.deepEqual(await savingsOf("cached", "hi", { promptTokens: 0, cache: { read: 10_000 } }), [0.3, 0.3]);
});

test("a write to the cache of an hour costs twice the input", async (t) => {
  const world = await worldFor(t);
  const steps = [
    { ...calling("t"), promptTokens: 0, cache: { write: 10_000, longWrite: 20_000 } },
    { promptTokens: 0, cache: { write: 10_000 } },
  ];
  const { usage } = succeeded(await new Chat(world, { model: claude(world) }).say("go", steps));
  assert.equal(usage.credits, 19.515);
});

test("with no policy, the owner hears once of background work far above its usual", async (t) => {
  const world = await worldFor(t);
  for (const [age, credits] of [
    [1, 60],
    [2, 50],
    [3, 900],
  ])
    writeFile(dayFile(world, age), lineV1(credits, OF_JOB) + lineV1(500, `{"trigger":"user"}`));
  const spend = (credits, trigger) =>
    world.shim.run(world.subscription({ prompt: script({ credits }), facts: { trigger } }));
  assert.deepEqual([await spend(5000, "user"), await spend(170, "heartbeat")].map(noticeKinds), [[], []]);
  const message =
    "Heartbeats and jobs have cost $1.90 today, against $0.60 on a usual day. A daily limit in the budget policy would stop them at half of it.";
  assert.deepEqual((await spend(20, "cron")).notices, [
    { kind: "background-spend", message, forUser: false, forOwner: true },
  ]);
  await world.restart();
  assert.deepEqual(noticeKinds(await spend(400, "cron")), []);
});

test("a host that asks hears of each call's beginning and end", async (t) => {
  const world = await worldFor(t);
  const steps = [{ ...calling("t"), promptTokens: 1000 }, { status: 400 }];
  const attempt = new Chat(world, { model: claude(world), reportCalls: true }).attempt({ prompt: script(...steps) });
  await world.shim.run(attempt);
  assert.deepEqual(
    world.shim.eventsOf(attempt.runId, "call").map(({ phase, model, usage }) => [phase, model, usage?.credits]),
    [
      ["started", "acme-1", undefined],
      ["completed", "acme-1", 0.3075],
      ["started", "acme-1", undefined],
      ["failed", "acme-1", undefined],
    ],
  );
});
