// A household's bill in a gateway on Telegram: who spent it, why, and what each person hears of a budget.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { call } from "../policies/support.mjs";
import { assertIncludes, assertLacks } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { ON_COPILOT } from "../support/shim.mjs";
import { startTelegram } from "../support/telegram.mjs";
import { installOpenClaw, pareDown, until } from "./gateway.mjs";
import {
  addHousehold,
  addJob,
  ADULT,
  BUILTIN_GROUP,
  CHILD,
  GROUP,
  OWNER,
  runJob,
  sayIn,
  textsIn,
} from "./household.mjs";

const GROUP_NAME = '=HYPERLINK("x"), Família';

let model, telegram, claw, gateway;

function configure() {
  const config = claw.scriptedConfig(model.url);
  const { scripted } = config.models.providers;
  // A prompt of 10,000 tokens costs a credit.
  for (const listed of scripted.models) listed.cost = { input: 1, output: 0, cacheRead: 0, cacheWrite: 0 };
  scripted.models.push({ id: "cheap", name: "cheap", cost: { input: 0.1, output: 0, cacheRead: 0, cacheWrite: 0 } });
  scripted.models.push({ id: "dear", name: "dear", cost: { input: 9, output: 0, cacheRead: 0, cacheWrite: 0 } });
  config.models.providers.abroad = {
    ...scripted,
    baseUrl: "https://llm.example.com/v1",
    models: [{ id: "m", name: "m" }],
  };
  const claude = { id: "claude", name: "claude", compat: { supportsLongCacheRetention: true } };
  config.models.providers.acme = { ...scripted, baseUrl: model.url, api: "anthropic-messages", models: [claude] };
  Object.assign(config.agents.defaults.models, { "scripted/cheap": ON_COPILOT, "acme/claude": ON_COPILOT });
  const { workspace } = claw;
  config.agents.entries = {
    main: { workspace, heartbeat: { every: "24h", target: "none" } },
    builtin: { workspace, model: "scripted/builtin" },
    keeper: { workspace, model: "acme/claude", heartbeat: { every: "55m", target: "none" } },
  };
  addHousehold(config, telegram);
  fs.cpSync(path.join(import.meta.dirname, "bill/telemetry"), path.join(claw.root, "telemetry"), { recursive: true });
  config.plugins.load = { paths: [path.join(claw.root, "telemetry")] };
  config.plugins.entries.telemetry = { enabled: true };
  config.plugins.entries.copilot.config.pool = { prewarm: false };
  return pareDown(config, "telegram");
}

let serial = 0;
const costing = (credits, step) => ({ text: `answer-${++serial}.`, promptTokens: credits * 10_000, ...step });
const sentTo = (chat) => textsIn(telegram, chat);
const alerts = () => sentTo(OWNER).filter((text) => text.startsWith("⚠️ Agent"));

function say(chat, user, text, awaited) {
  const fields = chat === GROUP && { chat: { id: GROUP, type: "supergroup", title: GROUP_NAME } };
  return sayIn(telegram, chat, user, { text, ...fields }, awaited);
}

const spend = (chat, user, credits) => say(chat, user, script(costing(credits)), /answer-|used up/);
const command = (text) => say(OWNER, OWNER, text, /^(?!⚠️ Agent|✅)/);
const cli = (...args) => claw.run(["copilot", ...args], { check: false });

/** Each has a name of its own, and so counts from zero. */
const enforce = (settings) =>
  gateway.editConfig((_, plugin) => (plugin.policies = [{ use: "budget", name: `b${++serial}`, settings }]));

async function heartbeat(agentId, step) {
  const [text, calls] = [script({ ...step, text: "NO_REPLY" }), model.calls().length];
  await gateway.request("wake", { mode: "now", text, agentId, sessionKey: `agent:${agentId}:main` });
  return until(() =>
    model
      .calls()
      .slice(calls)
      .find(({ body, finished }) => finished && JSON.stringify(body).includes(text)),
  );
}

describe("a household's bill", () => {
  before(async () => {
    [model, telegram, claw] = await Promise.all([startModel(), startTelegram(), installOpenClaw()]);
    claw.env.OPENCLAW_BUNDLED_SKILLS_DIR = claw.workspace;
    claw.writeConfig(configure());
    gateway = await claw.startGateway({ busy: true });
    await until(() => telegram.listeners() === 1);
  });

  after(async () => {
    if (claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, claw.log());
    await claw?.close();
    telegram?.close();
    model?.close();
  });

  test("OpenClaw's telemetry has our calls, tokens and cost, as it has its own runtime's", async () => {
    async function eventsOf(sessionKey) {
      const steps = [costing(2, { text: undefined, ...call("ls", {}) }), costing(3)];
      assert.equal((await gateway.chat(sessionKey, script(...steps))).state, "final");
      const events = await until(async () => {
        const own = (await gateway.request("telemetry.events")).filter((event) => event.sessionKey === sessionKey);
        return ["model.usage", "run.completed"].every((wanted) => own.some(({ type }) => type === wanted)) && own;
      });
      const run = events.find(({ type }) => type === "run.started").trace;
      const calls = events.filter(({ type }) => type.startsWith("model.call"));
      const { usage, costUsd } = events.find(({ type }) => type === "model.usage");
      return {
        calls: calls.map(({ type, trusted, provider, api, observationUnit, usage, callId, trace }) => ({
          ...{
            type,
            trusted,
            provider,
            api,
            observationUnit,
            tokens: usage && [usage.input, usage.output, usage.total],
          },
          beganAt: calls.findIndex((other) => other.callId === callId && other.trace.spanId === trace.spanId),
          isInRun: trace.traceId === run.traceId && trace.parentSpanId === run.spanId,
        })),
        turn: [usage.input, usage.output, costUsd.toFixed(6)],
      };
    }
    const theirs = await eventsOf("agent:builtin:telemetry");
    assert.deepEqual([theirs.calls.length, theirs.turn], [4, [50_000, 10, "0.050000"]]);
    assert.deepEqual(await eventsOf("agent:main:telemetry"), theirs);
  });

  test("/copilot names today's three dearest causes", async () => {
    await spend(GROUP, ADULT, 11);
    await spend(CHILD, CHILD, 2);
    await heartbeat("main", costing(7));
    await runJob(gateway, await addJob(gateway, "Tide watch", script(costing(9))));
    const incognito = await gateway.request("sessions.create", { agentId: "main", incognito: true });
    assert.equal((await gateway.chat(incognito.key, script(costing(1)))).state, "final");
    const dearest = /• chat =HYPERLINK.*Família: \$0\.11\n• job Tide watch: \$0\.09\n• heartbeats: \$0\.07\nSince/;
    assert.match(await command("/copilot"), dearest);
    const inGroup = [
      await say(GROUP, OWNER, "/copilot", /own chat/),
      await say(GROUP, OWNER, "/copilot allow 5 Adda", /Adda/),
    ];
    assertLacks(inGroup.join(), "Tide watch", "User500");
  });

  test("usage --by has names and dollars, and --csv keeps a name as text", async () => {
    const [bySender, byChat, byJob, wrong] = await Promise.all([
      cli("usage", "--agent", "main", "--by", "sender"),
      cli("usage", "--agent", "main", "--by", " Chat", "--csv"),
      cli("usage", "--by", "job", "--json"),
      cli("usage", "--by", "mood"),
    ]);
    assert.match(bySender.stdout, /^User5003 \(telegram:5003\) .* \$0\.11 /m, bySender.stderr);
    assert.match(bySender.stdout, /^\(not recorded\) .* \$0\.01 .*\n\nThis month for main: \$0\.3\d, projected/m);
    assert.deepEqual(
      byChat.stdout
        .split("\r\n")
        .slice(0, 3)
        .map((line) => line.replace(/cron:[^"]+/, "cron:ID")),
      [
        "\uFEFFchat,id,turns,input,cacheRead,cacheWrite,output,premiumRequests,credits,dollars,estimated",
        `"'=HYPERLINK(""x""), Família","agent:main:telegram:group:${GROUP}",1,110000,0,0,5,0,11,0.11,false`,
        `"Tide watch","agent:main:cron:ID",1,90000,0,0,5,0,9,0.09,false`,
      ],
    );
    assertLacks(byChat.stdout, "incognito");
    assert.partialDeepStrictEqual(JSON.parse(byJob.stdout).rows, [
      { name: "(no job)" },
      { name: "Tide watch", dollars: 0.09 },
    ]);
    assert.deepEqual([wrong.code, /--by takes one of day, agent/.test(wrong.stderr)], [2, true]);
  });

  test("a chat's cost is explained, with remedies that OpenClaw's config takes", async () => {
    await gateway.chat("agent:main:main", `${"word ".repeat(20_000)}${script(costing(3))}`);
    await heartbeat("main", costing(4));
    await heartbeat("main", costing(4));
    const text = await until(async () => /.*18 credits.*/s.exec(await command("/copilot cost main"))?.[0]);
    assert.match(
      text,
      /The prompts held: history \d+%, .*system prompt \d+%.*\nCache hit rate: 0%. The cache lost:\n• /,
    );
    const { remedies } = JSON.parse((await cli("usage", "--agent", "main", "--chat", "Main", "--json")).stdout);
    const path = "agents.entries.main.heartbeat";
    assert.deepEqual(
      remedies.map(({ setting }) => setting),
      [`${path}.model: "scripted/cheap"`, `${path}.every: "2880m"`, `${path}.isolatedSession: true`],
    );
    assert.deepEqual(
      remedies.slice(0, 2).map(({ dollars }) => dollars.toFixed(4)),
      ["0.1350", "0.0750"],
    );
    const heartbeats = Object.fromEntries(
      remedies
        .map(({ setting }) => setting.slice(path.length + 1).split(": "))
        .map(([key, value]) => [key, JSON.parse(value)]),
    );
    const { heartbeat: usual } = claw.config.agents.entries.main;
    for (const heartbeat of [{ ...usual, ...heartbeats }, usual])
      await gateway.editConfig((config) => (config.agents.entries.main.heartbeat = heartbeat));
  });

  test("heartbeats within the hour ask Anthropic for its longer cache, and a user's turn does not", async () => {
    const lifetimes = ({ body }) =>
      new Set(
        JSON.stringify(body)
          .match(/(?<="cache_control":)\{.*?\}/g)
          .map((mark) => JSON.parse(mark).ttl),
      );
    await gateway.chat("agent:keeper:main", script({ text: "Aye." }));
    const { body } = model.calls().findLast(({ body }) => body.model === "claude");
    const beat = await heartbeat("keeper");
    assert.deepEqual([lifetimes({ body }), lifetimes(beat)], [new Set([undefined]), new Set(["1h"])]);
    assert.match(beat.body.system[1].text, /^## Replies\n/);
  });

  test("with no policy, the owner is told once of a job that runs away", async () => {
    const rounds = Array(50)
      .fill(costing(12, { text: undefined }))
      .map((step, n) => ({ ...step, ...call("ls", { path: "./".repeat(n + 1) }) }));
    await runJob(gateway, await addJob(gateway, "Looper", script(...rounds)));
    const [alert, ...more] = await until(() => alerts().length > 0 && alerts());
    assert.match(
      alert,
      /^⚠️ Agent main, job Looper: Heartbeats and jobs have cost \$5\.\d\d today.*\nDearest since .*\n• job Looper/,
    );
    assert.deepEqual(more, []);
  });

  test("a budget warns the owner, steps down, stops, and goes on after /copilot allow", async () => {
    await enforce({ creditsPerDay: 10, then: "scripted/cheap" });
    const before = alerts().length;
    assert.match(await spend(CHILD, CHILD, 9), /^answer-\d+\.$/);
    assertIncludes(await until(() => alerts()[before]), "chat User5001", "90% used: 9 of 10 credits", "scripted/cheap");
    assert.match(await spend(GROUP, ADULT, 12), /budget is used up\. It renews at midnight/);
    assertIncludes(await until(() => alerts()[before + 1]), "used up: 10.2 of 10 credits");
    assert.equal(model.calls().at(-1).body.model, "cheap");

    await say(CHILD, CHILD, "/copilot allow 100", /./);
    assert.match(await spend(CHILD, CHILD, 1), /^⚠️ Today's budget is used up/);
    assertIncludes(await command("/copilot allow lots"), "takes an amount");
    assertIncludes(await command("/copilot allow 100"), "now 110.2 credits, with 100 left");
    assert.match(await spend(CHILD, CHILD, 1), /^answer-/);
    assert.deepEqual([model.calls().at(-1).body.model, alerts().length], ["m1", before + 2]);
  });

  test("a turn keeps its model if a rule holds it there, or the budget's is dearer, unpriced or unknown", async () => {
    const pin = { use: "rules", settings: { rules: [{ on: "turn", if: "true", model: "scripted/m1" }] } };
    for (const [then, ...others] of [["scripted/cheap", pin], ["scripted/dear"], ["scripted/chaep"], ["abroad/m"]]) {
      const settings = { creditsPerDay: 10, by: "sender", warnAt: 0, then };
      await gateway.editConfig(
        (_, plugin) => (plugin.policies = [{ use: "budget", name: `b${++serial}`, settings }, ...others]),
      );
      assert.match(await spend(ADULT, ADULT, 1), /^answer-/, then);
      assert.equal(model.calls().at(-1).body.model, "m1", then);
    }
  });

  test("a sub-agent's calls are its sender's, and a warning that a failed turn could not carry comes with the next answer", async () => {
    await enforce({ creditsPerDay: 10, by: "sender" });
    const calls = model.calls().length;
    const task = script(costing(3, { text: "NO_REPLY" }));
    const spawn = call("tool_call", { id: "sessions_spawn", args: { task, expectsCompletionMessage: false } });
    await say(GROUP, ADULT, script(costing(1, { text: undefined, ...spawn }), costing(1)), /answer-/);
    await until(
      () =>
        model
          .calls()
          .slice(calls)
          .filter(({ finished }) => finished).length === 3,
    );
    await say(GROUP, ADULT, script(costing(3, { text: undefined, ...call("ls", {}) }), { status: 400 }), /./);
    await until(async () => (await gateway.request("sessions.list")).sessions.every((it) => !it.hasActiveRun));
    assert.match(await spend(GROUP, CHILD, 1), /^answer-\d+\.$/);
    assert.match(await spend(GROUP, ADULT, 0.1), /budget is 80% used/);
  });

  test("a sender is warned of their own allowance, and topped up by name from the command line", async () => {
    await enforce({ senders: { [`telegram:${CHILD}`]: { creditsPerDay: 10 } } });
    const before = alerts().length;
    assert.match(await spend(CHILD, CHILD, 8), /^answer-\d+\.\n\n⚠️ Today's budget is 80% used\./);
    assert.match(await spend(CHILD, CHILD, 2), /used up/);
    assert.match(await spend(ADULT, ADULT, 12), /^answer-\d+\.$/);
    const { stdout, stderr } = await cli("allow", "$0.50", "user5001");
    assert.match(stdout, /^Allowed for sender User5001 of agent main:\nb\d+: Today's budget is now 60 credits/, stderr);
    assert.match(await spend(CHILD, CHILD, 2), /^answer-\d+\.$/);
    assert.equal(alerts().length, before);
  });

  test("a job stops at half of the day's cap, the owner is told once which it was, and chats go on", async () => {
    await enforce({ creditsPerDay: 20 });
    const before = alerts().length;
    const id = await addJob(
      gateway,
      "Inbox sweep",
      script(...[".", "./", "./."].map((path) => costing(6, { text: undefined, ...call("ls", { path }) }))),
    );
    const calls = model.calls().length;
    const statuses = [];
    while (statuses.length < 11) statuses.push((await runJob(gateway, id)).status);
    // A tenth failure in a row would have OpenClaw switch the job off.
    assert.deepEqual(statuses, [...Array(9).fill("error"), "ok", "error"]);
    assert.equal(model.calls().length, calls + 2);
    assertIncludes(await until(() => alerts()[before]), "job Inbox sweep", "heartbeats and jobs is used up: 12 of 10");
    assert.match(await spend(ADULT, ADULT, 1), /^answer-/);
    assert.equal(alerts().length, before + 1);
  });

  test("on OpenClaw's own runtime, a budget warns and counts, and a turn that cannot step down goes on", async () => {
    await enforce({ creditsPerDay: 10, by: "chat", then: "scripted/cheap" });
    await spend(BUILTIN_GROUP, ADULT, 8);
    await until(() => sentTo(BUILTIN_GROUP).some((text) => text.includes("for this chat is 80% used")));
    assert.match(await spend(BUILTIN_GROUP, ADULT, 1), /^answer-/);
    const { rows } = JSON.parse((await cli("usage", "--agent", "builtin", "--by", "chat", "--json")).stdout);
    assert.partialDeepStrictEqual(rows, [{ name: "Family", credits: 9 }]);
  });

  test("an owner whom no channel reaches is told in their next answer", async () => {
    await gateway.editConfig((config, plugin) => {
      config.commands.ownerAllowFrom = ["slack:U1"];
      plugin.policies = [{ use: "budget", name: "unreached", settings: { creditsPerDay: 10 } }];
    });
    assert.match(await spend(CHILD, CHILD, 8), /^answer-\d+\.$/);
    const answer = async () => (await gateway.chat("agent:main:web", script(costing(0.1)))).text;
    assert.match(await answer(), /\n\n⚠️ Agent main, chat User5001: Today's budget is 80% used/);
    assertLacks(await answer(), "⚠️");
  });
});
