// `budget` before it stops a turn: its warnings, its cheaper model, top-ups, and many calls at once.
import assert from "node:assert/strict";
import { test } from "node:test";
import { failed, noticeKinds, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, tool, until, worldFor } from "../support/shim.mjs";
import { assertCases, auditOf, call } from "./support.mjs";

const [OWNER, CHILD] = [
  { channel: "telegram", sender: "5000", "sender-is-owner": "true" },
  { channel: "telegram", sender: "5001" },
];
const JOB = { trigger: "cron", job: "tides" };
const RENEWS = "It renews at midnight UTC.";

/** Makes the cases of one budget. */
function casesOf(settings) {
  const known = { agent: "main", date: "2026-12-30", "time-zone": "UTC", provider: "p", model: "dear" };
  const make = (name, input, facts, outcome, rest) => ({
    export: name,
    input,
    settings,
    facts: { ...known, ...facts },
    outcome,
    ...rest,
  });
  return {
    spend: (credits, facts, outcome = "allow", rest) => make("spent", { credits }, facts, outcome, rest),
    admit: (facts, outcome = "allow", rest) => make("admit", {}, facts, outcome, rest),
    choose: (facts, model) => make("choose", {}, facts, model ? "route" : "allow", model && { model }),
    topUp: (amount, facts, named, ...lines) =>
      make(
        "top-up",
        { unit: "credits", amount, named },
        facts,
        lines.length ? "raise" : "allow",
        lines.length && { lines },
      ),
  };
}

test("a budget warns once, steps down to its cheaper model, and then stops", (t) => {
  const { spend, admit, choose } = casesOf({ creditsPerDay: 100, then: " p/Cheap " });
  const warning = `Today's budget is 82% used: 82 of 100 credits. Turns move to p/Cheap where they can. ${RENEWS} To add to it, send /copilot allow 100 main`;
  return assertCases(t, "budget", [
    spend(79, CHILD, "allow", { told: [] }),
    choose(CHILD),
    spend(2, { ...CHILD, late: "true" }, "allow", { told: [] }),
    spend(1, CHILD, "allow", { told: [warning] }),
    spend(1, CHILD, "allow", { told: [] }),
    choose(CHILD, "p/Cheap"),
    ...[{ model: "cheap" }, { free: "true" }, { date: "2026-12-31" }].map((facts) => choose(facts)),
    spend(20, CHILD, "refuse", {
      reason: `Today's budget is used up. ${RENEWS}`,
      told: [`Today's budget is used up: 103 of 100 credits. ${RENEWS} To add to it, send /copilot allow 100 main`],
    }),
    admit({ ...OWNER, "chat-type": "group" }, "refuse", { reason: `Today's budget is used up. ${RENEWS}`, told: [] }),
    admit(OWNER, "refuse", {
      reason: `Today's budget is used up: 103 of 100 credits. ${RENEWS} To add to it, send /copilot allow 100`,
    }),
  ]);
});

test("a sender reads their own figures in their own chat, and not in a group", (t) => {
  const { spend, admit } = casesOf({ creditsPerDay: 10, by: "sender" });
  return assertCases(t, "budget", [
    spend(12, CHILD, "refuse", { reason: `Today's budget is used up: 12 of 10 credits. ${RENEWS}` }),
    admit({ ...CHILD, "chat-type": "group" }, "refuse", { reason: `Today's budget is used up. ${RENEWS}` }),
  ]);
});

test("warnAt is the same share however it is written", (t) =>
  assertCases(
    t,
    "budget",
    [0.5, 50, "50%", " 50 % "].flatMap((warnAt, agent) => {
      const { spend, choose } = casesOf({ creditsPerDay: 100, warnAt, then: "p/cheap" });
      const facts = { agent: `${agent}` };
      return [spend(49, facts), choose(facts), spend(1, facts), choose(facts, "p/cheap")];
    }),
  ));

test("a day ends at the operator's midnight", (t) => {
  const { spend, admit } = casesOf({ creditsPerDay: 10 });
  const at = (date, time) => ({ date, "local-time": time, "time-zone": "Australia/Sydney" });
  return assertCases(t, "budget", [
    spend(10, at("2026-12-30", "2026-12-31T09:00"), "refuse", {
      reason: "Today's budget is used up: 10 of 10 credits. It renews at midnight Australia/Sydney.",
    }),
    admit(at("2026-12-31", "2026-12-31T23:59"), "refuse"),
    admit(at("2026-12-31", "2027-01-01T00:00")),
  ]);
});

test("by chat, job and trigger, each has a cap of its own, and a reset gives a chat no new one", (t) => {
  const [chat, job, trigger] = ["chat", "job", "trigger"].map((by) => casesOf({ creditsPerDay: 10, by }));
  return assertCases(t, "budget", [
    chat.spend(8, { conversation: "a", chat: "1" }, "allow", {
      told: [`Today's budget for this chat is 80% used. ${RENEWS}`],
    }),
    chat.spend(2, { conversation: "a", chat: "2" }, "refuse"),
    chat.admit({ conversation: "b", chat: "3" }),
    chat.spend(10, { trigger: "completion", chat: "4" }, "refuse"),
    chat.admit({ trigger: "completion", chat: "5" }, "refuse"),
    job.spend(7, JOB),
    job.spend(3, JOB, "refuse"),
    job.admit({ ...JOB, job: "other" }),
    job.spend(99, { trigger: "user", priced: "false" }),
    job.admit({ trigger: "user", priced: "false" }),
    trigger.spend(10, { trigger: "heartbeat" }, "refuse"),
    trigger.admit({ trigger: "user" }),
  ]);
});

test("a named sender's limits replace those for each sender, and hold beside any others", (t) => {
  const senders = {
    "telegram:5001": { creditsPerDay: 5 },
    5000: { creditsPerDay: 50 },
    "telegram:5*": { creditsPerDay: 1 },
  };
  const each = casesOf({ by: "sender", creditsPerDay: 10, creditsPerMonth: 30, senders });
  const all = casesOf({ creditsPerDay: 20, senders: { "slack:a": { creditsPerDay: 5 } } });
  const [a, b] = ["a", "b"].map((sender) => ({ agent: "other", channel: "slack", sender }));
  return assertCases(t, "budget", [
    each.spend(4, CHILD, "allow", { told: [`Today's budget is 80% used. ${RENEWS}`] }),
    each.spend(1, CHILD, "refuse", { told: [] }),
    each.spend(1, { ...CHILD, sender: "5002" }, "refuse"),
    each.spend(9, { ...CHILD, sender: "6" }),
    each.spend(29, OWNER),
    each.spend(1, OWNER, "refuse"),
    all.spend(5, a, "refuse"),
    all.spend(14, b),
    all.spend(1, b, "refuse"),
  ]);
});

test("heartbeats and jobs stop at half of a daily cap, unless the operator says otherwise", (t) => {
  const { spend, admit, topUp } = casesOf({ creditsPerDay: 100 });
  const whole = casesOf({ creditsPerDay: 100, backgroundShare: "100%" });
  const reason = `Today's budget for heartbeats and jobs is used up: 50 of 50 credits. ${RENEWS}`;
  return assertCases(t, "budget", [
    spend(20, OWNER),
    spend(45, { trigger: "heartbeat" }, "allow", { told: [] }),
    spend(5, JOB, "refuse", {
      reason: reason.replace(/: .* credits/, ""),
      told: [`${reason} To add to it, send /copilot allow 100 main`],
    }),
    admit({ trigger: "heartbeat" }, "refuse", { told: [] }),
    admit({ trigger: "user", job: "tides" }, "refuse"),
    admit({ trigger: "user", background: "true" }, "refuse"),
    admit({ trigger: "heartbeat", background: "false" }),
    admit(CHILD),
    topUp(10, JOB, "job", "Today's budget for heartbeats and jobs is now 60 credits, with 10 left."),
    admit(JOB),
    whole.spend(79, { ...JOB, agent: "other" }),
  ]);
});

test("a top-up can be spent in full, and raises other caps only as far as they are in its way", (t) => {
  const { spend, admit, topUp } = casesOf({
    creditsPerDay: 100,
    creditsPerMonth: 250,
    senders: { 5001: { creditsPerDay: 10 } },
  });
  const now = (period, cap, left) => `${period} budget is now ${cap} credits, with ${left} left.`;
  return assertCases(t, "budget", [
    spend(12, CHILD, "refuse"),
    topUp(5, CHILD, "sender", now("Today's", 17, 5)),
    admit(CHILD),
    spend(118, OWNER, "refuse"),
    topUp(100, OWNER, undefined, now("Today's", 230, 100)),
    topUp(150, OWNER, undefined, now("This month's", 280, 150), now("Today's", 380, 250)),
    spend(101, { ...OWNER, date: "2026-12-31" }, "refuse"),
  ]);
});

const capped = (settings, rest) => ({ config: { policies: [{ use: "budget", settings, ...rest }] } });

for (const [route, attemptOf] of Object.entries({
  "a subscription": (world, prompt) => world.subscription({ prompt }),
  "an own key": (world, prompt) => world.byok({ prompt, model: world.byokModel({ cost: { input: 30 } }) }),
})) {
  test(`fifty chats at once on ${route} pass a cap by at most one call`, async (t) => {
    const world = await worldFor(t, capped({ creditsPerDay: 200 }));
    // A prompt near the window's size would start an automatic compaction, which cannot be made to wait.
    const step = { credits: 30, promptTokens: 10_000, waitMs: 100 };
    const prompt = (n) => (n % 2 ? script(step) : script({ ...step, ...call("t") }, step));
    const attempts = Array.from({ length: 50 }, (_, n) => ({ ...attemptOf(world, prompt(n)), tools: [tool("t")] }));
    const results = await Promise.all(attempts.map((attempt) => world.shim.run(attempt)));
    assert.deepEqual(new Set(results.flatMap(({ error }) => error?.code ?? [])), new Set(["POLICY_REFUSED"]));
    assert.deepEqual(
      [world.model.calls().length, results.reduce((sum, { usage }) => sum + usage.credits, 0)],
      [7, 210],
    );
  });
}

test("calls run side by side under a cap that has room for them", async (t) => {
  const world = await worldFor(t, capped({ creditsPerDay: 5000 }));
  world.model.intercept = () => until(() => world.model.calls().length === 10).then(() => ({ text: "ok" }));
  (await Promise.all(Array.from({ length: 10 }, () => world.shim.run(world.subscription())))).forEach(succeeded);
});

test("a turn keeps no other waiting while its tool runs, one that waits can time out, and a free one need not wait", async (t) => {
  const subAgent = async () => textResult(succeeded(await world.shim.run(world.subscription())).text);
  const world = await worldFor(t, { ...capped({ creditsPerDay: 50 }), handlers: { "tool/call": subAgent } });
  const round = { tools: [{ name: "t" }, { name: "t" }] };
  succeeded(await world.shim.run(world.subscription({ prompt: script(round), tools: [tool("t")] })));
  assert.equal(world.model.calls().length, 4);

  const answer = Promise.withResolvers();
  world.model.intercept = () => answer.promise;
  const running = world.shim.run(world.subscription());
  await until(() => world.model.calls().length === 5);
  failed(await world.shim.run(world.subscription({ timeoutMs: 1500 })), "TIMED_OUT");
  assert.equal(world.model.calls().length, 5);
  const free = world.shim.run(world.byok());
  await until(() => world.model.calls().length === 6);
  answer.resolve({ text: "ok" });
  (await Promise.all([running, free])).forEach(succeeded);
});

test("a warning comes once, over restarts too, and a top-up is in the audit", async (t) => {
  const world = await worldFor(t, capped({ creditsPerDay: 10 }));
  const spend = (credits) => world.shim.run(world.subscription({ prompt: script({ credits }) }));
  assert.partialDeepStrictEqual(succeeded(await spend(8)).notices, [
    { kind: "policy", forOwner: true, forUser: false },
  ]);
  await world.restart();
  assert.deepEqual(succeeded(await spend(1)).notices, []);
  failed(await spend(1), "POLICY_REFUSED");
  const topUp = (amount) => world.shim.call("policy/topUp", { facts: { agent: "main" }, unit: "credits", amount });
  await assert.rejects(topUp(-1), /above 0/);
  const line = "Today's budget is now 110 credits, with 100 left.";
  assert.deepEqual(await topUp(100), { lines: [`budget: ${line}`] });
  succeeded(await spend(50));
  assert.partialDeepStrictEqual(auditOf(world).at(-1), { export: "top-up", outcome: "raise", lines: [line] });
});

test("a budget that only monitors tells nobody", async (t) => {
  const world = await worldFor(t, capped({ creditsPerDay: 10 }, { mode: "monitor" }));
  assert.deepEqual(succeeded(await world.shim.run(world.subscription({ prompt: script({ credits: 8 }) }))).notices, []);
  assert.match(auditOf(world).at(-1).told[0], /80% used/);
});

test("a budget with no daily limit leaves the warning of background work on", async (t) => {
  for (const [settings, kinds] of [
    [{ creditsPerMonth: 9000 }, ["background-spend"]],
    [{ creditsPerDay: 9000 }, []],
  ]) {
    const world = await worldFor(t, capped(settings));
    const result = await world.shim.run(world.subscription({ prompt: script({ credits: 600 }), facts: JOB }));
    assert.deepEqual(noticeKinds(result), kinds);
  }
});
