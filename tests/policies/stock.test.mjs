// `tools` and `budget`: their decisions through `policy test`, and the budget in real turns.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { failed, isCompaction, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { tool, worldFor } from "../support/shim.mjs";
import { assertCases, auditOf, call, policyFolder } from "./support.mjs";

test("tools decides by the first rule that matches the tool, its arguments and the facts", (t) => {
  const rules = [
    { tool: ["exec", "process"], when: { "chat-type": ["group", "channel"] }, action: "deny", reason: "Not here." },
    { tool: " Exec ", unless: { "sender-is-owner": true }, action: "deny" },
    { tool: "exec", arguments: { command: String.raw`rm\s+-rf` }, action: "ask" },
    { tool: "*", arguments: { "*": "id_rsa" }, action: "stop" },
    { tool: "fetch", arguments: { urls: "^https://docs[.]" }, action: "allow" },
    { tool: ["exec", "mcp_*_read"], action: "allow" },
  ];
  const owner = { "sender-is-owner": "true", "chat-type": "direct" };
  const settings = { rules, default: "deny" };
  const check = (tool, args, facts, outcome, rest) => {
    return { export: "check", input: { tool, arguments: args }, facts, settings, outcome, ...rest };
  };
  const admit = (facts, tools) => {
    const input = { tools: ["exec", "fetch", "mcp_a_read", "write"] };
    return {
      export: "admit",
      input,
      facts,
      settings: { ...settings, rules: rules.toSpliced(3, 1) },
      outcome: "withhold",
      tools,
    };
  };
  return assertCases(t, "tools", [
    check("exec", { command: "ls" }, owner, "allow"),
    check("exec", { command: "ls" }, { ...owner, "chat-type": "group" }, "deny", { reason: "Not here." }),
    check("exec", { command: "ls" }, {}, "deny", { notes: ["rules[1]"] }),
    check("exec", { command: "ls; rm  -rf /" }, owner, "ask"),
    check("mcp_a_read", { files: [{ path: "~/.ssh/id_rsa" }] }, owner, "stop"),
    check("mcp_a_read", { files: { id_rsa: true } }, owner, "stop"),
    check("exec", {}, {}, "deny", {
      settings: { rules: [{ tool: "exec", when: { "sender-is-owner": false }, action: "deny" }] },
    }),
    check("mcp_a_read", {}, {}, "allow"),
    check("mcp_read", {}, {}, "deny", { notes: ["default"] }),
    check("fetch", { urls: ["https://docs.example.com"] }, {}, "allow"),
    check("fetch", { urls: ["https://docs.example.com", "https://evil.example.com"] }, {}, "deny"),
    check("fetch", {}, {}, "deny"),
    admit(owner, ["write"]),
    admit({}, ["exec", "write"]),
  ]);
});

test("budget counts by turn, day and month, for each agent or sender", (t) => {
  const step = (settings, facts, input, outcome, rest) => {
    const known = { agent: "main", date: "2026-12-30", "time-zone": "UTC", ...facts };
    return { export: input ? "spent" : "admit", input: input ?? {}, settings, facts: known, outcome, ...rest };
  };
  const [both, bySender] = [
    { creditsPerDay: 10, creditsPerMonth: 15 },
    { tokensPerDay: 100, by: "sender" },
  ];
  const bo = { sender: "7", channel: "telegram" };
  return assertCases(t, "budget", [
    step(both, {}, { credits: 9.5 }, "allow"),
    step(both, {}, { credits: 1 }, "refuse", {
      reason: "Today's budget is used up: 10.5 of 10 credits. It renews at midnight UTC.",
    }),
    step(both, {}, undefined, "refuse"),
    step(both, { agent: "other" }, undefined, "allow"),
    step(both, { date: "2026-12-31" }, undefined, "allow"),
    step(both, { date: "2026-12-31" }, { credits: 5 }, "refuse", {
      reason: "This month's budget is used up: 15.5 of 15 credits. It renews on the first of the month, UTC.",
    }),
    step(both, { date: "2027-01-01" }, undefined, "allow"),
    step(bySender, bo, { inputTokens: 90, outputTokens: 10 }, "refuse"),
    step(bySender, { ...bo, agent: "other" }, undefined, "refuse"),
    step(bySender, { ...bo, channel: "slack" }, undefined, "allow"),
    step(bySender, {}, undefined, "allow"),
    step({ creditsPerTurn: 3 }, {}, { credits: 2 }, "allow", { run: "1" }),
    step({ creditsPerTurn: 3 }, {}, { credits: 2 }, "refuse", { run: "1" }),
    step({ creditsPerTurn: 3 }, {}, { credits: 2 }, "allow", { run: "2" }),
  ]);
});

test("each refuses a wrong setting by name", async (t) => {
  const world = await worldFor(t);
  const rule = (rest) => ({ rules: [{ tool: "exec", action: "deny", ...rest }] });
  for (const [use, settings, message] of [
    ["budget", { creditsPerDya: 1 }, /unknown field `creditsPerDya`, expected .*creditsPerDay/],
    ["budget", { tokensPerDay: -1 }, /settings\.tokensPerDay: .*not negative/],
    ["budget", { creditsPerDay: 1, by: "user" }, /settings\.by: unknown variant `user`/],
    ["budget", { creditsPerDay: 1, warnAt: 120 }, /settings\.warnAt: expected a share/],
    ["budget", { creditsPerDay: 1, then: "cheap" }, /settings\.then: expected provider\/model/],
    ["budget", { senders: { "@ada": { creditsPerDay: 1 } } }, /settings\.senders\.@ada: .*takes an id/],
    ["budget", { senders: { 7: { creditsPerDay: 1, by: "chat" } } }, /settings\.senders\.7: it takes only/],
    ["budget", {}, /at least one limit/],
    ["redact", { pattern: ["x"] }, /unknown field `pattern`/],
    ["redact", { phrases: "private" }, /settings\.phrases: found a string, expected a sequence$/],
    ["redact", { kinds: ["emails"] }, /settings\.kinds\[0\]: unknown variant `emails`/],
    ["redact", { patterns: ["private("] }, /settings\.patterns\[0\]: not a regular expression: unclosed group$/],
    ["redact", { regions: ["Britain"] }, /settings\.regions\[0\]: unknown region/],
    ["tools", { rule: [] }, /unknown field `rule`/],
    ["tools", rule({ argument: {} }), /settings\.rules\[0\].*unknown field `argument`/],
    ["tools", rule({ action: "denny" }), /unknown variant `denny`/],
    ["tools", rule({ when: { chatType: "group" } }), /unknown fact `chatType`/],
    ["tools", rule({ when: { "chat-type": "gruop" } }), /`chat-type` is never `gruop`/],
  ]) {
    await assert.rejects(world.addShim({ config: { policies: [{ use, settings }] } }), { code: -32602, message });
  }
});

const DAILY = { config: { policies: [{ use: "budget", settings: { creditsPerDay: 10 } }] } };
const spending = (world, credits, fields) =>
  world.subscription({ prompt: script({ text: "done", credits }), ...fields });

test("a budget stops a turn in mid-run, and outlives a shim that is killed", async (t) => {
  const world = await worldFor(t, DAILY);
  const prompt = script(...Array(6).fill({ ...call("t"), credits: 4 }));
  const { message } = failed(
    await world.shim.run(world.subscription({ prompt, tools: [tool("t")] })),
    "POLICY_REFUSED",
  );
  assert.match(message, /12 of 10 credits/);
  assert.deepEqual([world.model.calls().length, world.shim.callsOf("tool/call").length], [3, 2]);

  await world.shim.kill();
  world.shim = await world.addShim();
  failed(await world.shim.run(spending(world, 1)), "POLICY_REFUSED");
  assert.equal(world.model.calls().length, 3);
  succeeded(await world.shim.run(spending(world, 1, { agentId: "other" })));

  // Removing the file is how an operator gives a budget back.
  fs.rmSync(path.join(policyFolder(world.home), "budget.counters.jsonl"));
  succeeded(await world.shim.run(spending(world, 1)));
});

test("two shims spend one budget", async (t) => {
  const world = await worldFor(t, DAILY);
  const second = await world.addShim();
  succeeded(await world.shim.run(spending(world, 4)));
  succeeded(await second.run(spending(world, 4)));
  assert.match(failed(await world.shim.run(spending(world, 4)), "POLICY_REFUSED").message, /12 of 10/);
});

test("a compaction is charged, whether it was asked for or automatic, and is refused once the budget is used up", async (t) => {
  const world = await worldFor(t, { config: { policies: [{ ...DAILY.config.policies[0], auditInputs: true }] } });
  world.model.intercept = (body) => isCompaction(body) && { text: "summary", credits: 6 };
  const charged = () => auditOf(world).flatMap(({ input }) => input.credits || []);

  const chat = spending(world, 0);
  succeeded(await world.shim.run(chat));
  assert.ok((await world.shim.call("session/compact", chat)).compacted);
  assert.deepEqual(charged(), [6]);

  const long = { sessionId: "long", infiniteSessionConfig: { backgroundCompactionThreshold: 0.02 } };
  const prompt = () => `${"word ".repeat(2000)}${script({ text: "done", waitMs: 300 })}`;
  let result;
  for (let turn = 0; turn < 10 && !result?.error; turn++) {
    result = await world.shim.run(world.subscription({ ...long, prompt: prompt() }));
  }
  assert.deepEqual([result.error?.code, charged()], ["POLICY_REFUSED", [6, 6]]);
  assert.equal((await world.shim.call("session/compact", chat)).error.code, "POLICY_REFUSED");
});

test("a budget that has no room for a new sender's counter refuses before the model is called", async (t) => {
  const world = await worldFor(t, {
    config: { policies: [{ use: "budget", settings: { tokensPerDay: 9, by: "sender" } }] },
  });
  const line = (_, key) => `${JSON.stringify({ version: 1, key: `${key}`, total: 1, expires: 2 ** 40 })}\n`;
  writeFile(
    path.join(policyFolder(world.home), "budget.counters.jsonl"),
    Array.from({ length: 50_000 }, line).join(""),
  );
  assert.match(
    failed(await world.shim.run(world.byok({ facts: { sender: "new" } })), "POLICY_REFUSED").message,
    /50000 counters/,
  );
  assert.deepEqual(world.model.calls(), []);
});
