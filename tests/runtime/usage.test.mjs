// What turns cost: in a result, in the home, and against the account's quota.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { isCompaction, noticeKinds, succeeded, writeFile } from "../support/inspect.mjs";
import { meterQuota, script } from "../support/model.mjs";
import { GITHUB_TOKEN, worldFor } from "../support/shim.mjs";

const SUBSCRIPTION = { model: "github-copilot/auto", resolvedApiKey: GITHUB_TOKEN };
const NOTHING = { turns: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, credits: 0, premiumRequests: 0 };

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
const dayFile = (world, days) => path.join(world.copilotHome, `harness/usage/${daysAgo(days)}.jsonl`);
const read = ({ shim, agentDir }, agentId = "main") => shim.call("usage/read", { agentId, agentDir });
/** The same whether or not the test runs over midnight. */
const sumOf = ({ days }, field) => days.reduce((sum, day) => sum + day[field], 0);

/** As format version 1 wrote it. It must open in every later release, so it is never edited. */
const lineV1 = (agent, model) =>
  `\n{"version":1,"agent":"${agent}","model":"${model}","turns":1,"input":10,"output":2,"cacheRead":3,"cacheWrite":4,"credits":0.1,"premiumRequests":1.0}`;
const linesOf = (n) => ({
  turns: n,
  input: 10 * n,
  output: 2 * n,
  cacheRead: 3 * n,
  cacheWrite: 4 * n,
  credits: n / 10,
  premiumRequests: n,
});

test("a turn costs the credits of all its calls, and they outlast a killed shim", async (t) => {
  const world = await worldFor(t);
  const steps = [
    { ...calling("t"), credits: 20.9 },
    { text: "done", credits: 0.1, cachedTokens: 60 },
  ];
  const { usage, tokenLimit } = succeeded(await new Chat(world, SUBSCRIPTION).say("go", steps));
  assert.deepEqual([usage.credits, tokenLimit], [21, 120_000]);
  assert.equal((await world.shim.call("status")).usage.main.credits, 21);

  await world.shim.kill();
  await world.restart();
  const totals = { ...NOTHING, turns: 1, input: 140, output: 10, cacheRead: 60, credits: 21 };
  const [{ date, ...day }, ...more] = (await read(world)).days;
  assert.deepEqual([day, more], [{ ...totals, models: { "github-copilot/gpt-4.1": totals } }, []]);
  assert.ok([daysAgo(0), daysAgo(1)].includes(date));
  assert.deepEqual(await read(world, "other"), { days: [] });
});

test("a turn that fails is charged for the calls that it made, and a provider's own key is never charged credits", async (t) => {
  const world = await worldFor(t);
  const steps = [{ ...calling("t"), credits: 2 }, { status: 400 }];
  const failed = await new Chat(world, SUBSCRIPTION).say("go", steps);
  const byok = succeeded(await world.shim.run(world.byok({ prompt: script({ text: "hi", credits: 5 }) })));
  assert.deepEqual([failed.status, failed.usage.credits, byok.usage.credits], ["error", 2, 0]);
  const report = await read(world);
  assert.deepEqual(
    ["turns", "credits", "input"].map((field) => sumOf(report, field)),
    [2, 2, 200],
  );
});

test("a requested compaction is charged, and is no turn", async (t) => {
  const world = await worldFor(t);
  world.model.intercept = (body) => isCompaction(body) && { text: "summary", credits: 3, promptTokens: 700 };
  const chat = new Chat(world, SUBSCRIPTION);
  for (const words of ["one", "two"]) succeeded(await chat.say(words, [{ text: "word ".repeat(500), credits: 1 }]));
  assert.partialDeepStrictEqual(await chat.compact(), {
    compacted: true,
    usage: { credits: 3, input: 700, total: 705 },
  });
  const report = await read(world);
  assert.deepEqual(
    ["turns", "credits", "input"].map((field) => sumOf(report, field)),
    [2, 5, 900],
  );
});

test("an automatic compaction is part of its turn's usage", async (t) => {
  const world = await worldFor(t);
  world.model.intercept = (body) => isCompaction(body) && { text: "summary", credits: 3, promptTokens: 700 };
  const infiniteSessionConfig = { backgroundCompactionThreshold: 0.05, bufferExhaustionThreshold: 0.06 };
  const chat = new Chat(world, { ...SUBSCRIPTION, infiniteSessionConfig });
  const results = [];
  while (results.length < 4)
    results.push(succeeded(await chat.say("go", [{ text: "word ".repeat(4000), credits: 1 }])));
  const compactions = world.model.calls().filter(({ body }) => isCompaction(body)).length;
  assert.ok(compactions > 0);
  const expected = [4 + 3 * compactions, 400 + 700 * compactions];
  for (const days of [results.map(({ usage }) => usage), (await read(world)).days]) {
    assert.deepEqual([sumOf({ days }, "credits"), sumOf({ days }, "input")], expected);
  }
});

test("stored days of version 1 open whole, are added up when they are over, and go after 400 days", async (t) => {
  const world = await worldFor(t);
  const day = lineV1("main", "p/a").repeat(3) + lineV1("main", "p/b") + lineV1("other", "p/a");
  for (const age of [5, 398, 401]) writeFile(dayFile(world, age), day);
  const stored = (age) => ({ date: daysAgo(age), ...linesOf(4), models: { "p/a": linesOf(3), "p/b": linesOf(1) } });
  assert.deepEqual(await read(world, " Main "), { days: [5, 398, 401].map(stored) });

  succeeded(await world.shim.run(world.byok()));
  assert.deepEqual((await read(world)).days.slice(1), [5, 398].map(stored));
  assert.equal(fs.readFileSync(dayFile(world, 5), "utf8").trim().split("\n").length, 3);
  assert.equal(sumOf(await read(world, "other"), "turns"), 2);
});

test("half a line, or one of a later format, is reported and kept, and costs no other line", async (t) => {
  const world = await worldFor(t);
  const line = lineV1("main", "p/a");
  const damaged = line + line.slice(0, 40) + line + line.replace('"version":1', '"version":2');
  writeFile(dayFile(world, 5), damaged);
  succeeded(await world.shim.run(world.byok()));
  const report = await read(world);
  assert.deepEqual([sumOf(report, "turns"), report.damagedLines], [3, 2]);
  assert.equal(fs.readFileSync(dayFile(world, 5), "utf8"), damaged);
});

test("two shims that share a home lose none of each other's turns", async (t) => {
  const world = await worldFor(t);
  const shims = [world.shim, await world.addShim()];
  const results = await Promise.all(Array.from({ length: 12 }, (_, n) => shims[n % 2].run(world.byok())));
  results.forEach(succeeded);
  assert.equal(sumOf(await read(world), "turns"), 12);
});

for (const [how, fields] of Object.entries({
  token: {},
  login: { resolvedApiKey: undefined, authProfileId: undefined },
})) {
  test(`quota/read gives what GitHub says now of a ${how}, with the true reset date and no model call`, async (t) => {
    const world = await worldFor(t);
    see.writeProgram(path.join(world.home, "bin/gh"), "echo gho_fromGh");
    let [left, resetDate] = [1500, "2998-12-01"];
    meterQuota(
      world.model,
      () => left,
      () => resetDate,
    );
    const ask = async () => (await world.shim.call("quota/read", world.subscription(fields))).quotas;
    await world.shim.call("runtime/warm", world.subscription(fields));
    for (left of [900, 300]) {
      const counts = { entitlement: 1500, used: 1500 - left, remainingPercent: left / 15, overage: 0 };
      const quota = {
        name: "premium_interactions",
        pooled: false,
        inCredits: true,
        ...counts,
        overageAllowed: false,
        resetDate,
      };
      assert.deepEqual(await ask(), [quota]);
    }
    // The date comes from the runtime's cache on disk, which each question refreshes.
    resetDate = "2999-01-01";
    await ask();
    assert.equal((await ask())[0].resetDate, resetDate);
    assert.equal((await world.shim.call("status", {})).runtimes.length, 1);
    assert.deepEqual(world.model.calls(), []);
    await assert.rejects(world.shim.call("quota/read", world.byok()), /only a Copilot subscription/);
  });
}

test("the owner is warned once in each period, in the first answer that they read with a tenth left", async (t) => {
  const world = await worldFor(t);
  let [left, resetDate] = [165, "2999-01-01"];
  meterQuota(
    world.model,
    () => left,
    () => resetDate,
  );
  const turn = (fields) => world.shim.run(world.subscription({ forOwner: true, ...fields }));
  assert.deepEqual(noticeKinds(await turn()), []);
  left = 150;
  assert.deepEqual(noticeKinds(await turn({ forOwner: false })), []);
  assert.deepEqual(noticeKinds(await turn({ silentReplies: ["ok"] })), []);
  const message =
    "10% of your Copilot quota is left until 2999-01-01; once it is used up, GitHub may refuse further turns";
  assert.deepEqual((await turn()).notices, [{ kind: "quota-low", message, forUser: true }]);
  await world.restart();
  assert.deepEqual(noticeKinds(await turn()), []);
  resetDate = "2999-02-01";
  assert.deepEqual(noticeKinds(await turn()), ["quota-low"]);
});
