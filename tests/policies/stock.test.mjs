// The three policies that ship: their decisions through `policy test`, and the budget in real turns.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { failed, isCompaction, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { tool, worldFor } from "../support/shim.mjs";
import { assertCases, auditOf, call, policyFolder } from "./support.mjs";

/** In `marked`, `«kind|text»` is a text that must give way to the label of that kind. */
function redaction(marked, settings, rest) {
  const text = marked.replace(/«\w*\|(.*?)»/gs, "$1");
  const redacted = marked.replace(/«(\w*)\|.*?»/gs, (_, kind) => `[${`redacted ${kind}`.trim()}]`);
  const answer = text === redacted ? { outcome: "allow" } : { outcome: "rewrite", text: redacted };
  return { export: "rewrite", input: { place: "prompt", text }, settings, ...answer, ...rest };
}

// Put together here, so that no scanner takes this file for a leak.
const random = "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5";
const pem = (edge) => `-----${edge} RSA PRIVATE ${"KEY"}-----`;

test("redact finds the usual secrets and personal data", (t) =>
  assertCases(
    t,
    "redact",
    [
      "Mail «email|a.b+c@mail.example.co.uk». Or <«email|zoë@bücher.de»>, '«email|o'neil@example.com»'",
      "请写信给«email|li@example.cn»谢谢",
      String.raw`{"text":"one\n«email|nina@example.com»\n«secret|ghp_${random}»\n«phone|+44 20 7946 0958»"}`,
      ...["ghp_", "github_pat_", "sk-ant-api03-", "xoxb-", "AIza", "eyJ"].map(
        (start) => `a «secret|${start}${random}».`,
      ),
      `Authorization: Bearer «secret|${random}/x+y==»`,
      `bot 123456789:«secret|AA${random}»`,
      "postgres://admin:«secret|p4ss!word»@db:5432/app",
      'DB_PASSWORD=«secret|correcthorse»\n"apiKey": "«secret|two words»", token: «secret|abc123def»',
      `${pem("BEGIN")}\n«secret|MIIE${random}\n${random}==»\n${pem("END")}\nafter`,
      `${pem("BEGIN")}\n«secret|MIIE${random}»`,
      `${pem("BEGIN")}\n> Proc-Type: 4,ENCRYPTED\n> \n> «secret|${random}»\n> «secret|${random}»\n> «secret|AQAB»\nThat is all.`,
      String.raw`1: "${pem("BEGIN")}\n«secret|${random}»\n" +${"\n"}2: "«secret|${random}»`,
      `"SecretAccessKey": "«secret|${random}»", SECRET_KEY_BASE=«secret|${random}» password := "«secret|it's \\" mine»"`,
      String.raw`{\"password\":\"«secret|hunter two»\"} 'secret' => '«secret|abcdefg»'`,
      `basic «secret|YWRtaW46aHVudGVyMg==», \x1b[32m«secret|ghp_${random}» redis://u:«secret|p@ssw0rd»@localhost`,
      "«email|nguyễn@example.com»",
      "Call «phone|+1 (415) 555-0132», «phone|(415) 555-0132» or «phone|415-555-0132».",
      "Pay «card|4111 1111 1111 1111» 12/28, «card|378282246310005» or «card|5555-5555-5555-4444».",
      "To «iban|GB82 WEST 1234 5698 7654 32» or «iban|DE89370400440532013000» EUR, SSN «ssn|078-05-1120»",
    ].map((marked) => redaction(marked)),
  ));

test("redact leaves ordinary text and code alone", (t) =>
  assertCases(
    t,
    "redact",
    [
      "npm i left-pad@1.3.0 @types/node; ssh me@localhost; @alice, see https://example.com/a:b@c",
      "2026-12-29T12:00:00+01:00, 1767009600000, 1767009600000123, 0.4111111111111111, 4111 1111 1111 1112, 1+23456789",
      "password: string; token = getToken(1); secret = ${SECRET_1}; max_token=100; npm_config_registry_url_setting",
      "commit 4917a2f4917a2f4917a2f4917a2f4917a2f4917a, id 123e4567-e89b-12d3-a456-426614174000, 10.0.0.1, GB82 WEST",
      "git@github.com:org/repo.git logo@2x.png getty@tty1.service 20261229123457_users.rb 4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1",
      '+2026-12-29 10:00\n+1767009600000\n"nextPageToken": "CAoQAA12", token: Uint8Array, Basic AuthenticationProvider',
      `input("Password: ") + ask("name"); line.startsWith("${pem("BEGIN")}") && more(text); // ----- next part`,
      "-----BEGIN CERTIFICATE-----\nMIIE\n-----END CERTIFICATE-----",
    ].map((marked) => redaction(marked)),
  ));

test("redact follows its settings, and a private key through the lines of a stream", (t) => {
  const line = (marked) => {
    const { input, ...rest } = redaction(marked, {}, { run: "stream" });
    return { ...rest, input: { ...input, place: "reply" } };
  };
  return assertCases(t, "redact", [
    redaction("«ip|10.0.0.1»: source:«ip|10.0.0.2:80», «ip|2001:db8::1»; std::fs 12:30 a@b.org", { kinds: ["ip"] }),
    redaction("«|ORD-1234» and ORD-x", { patterns: [String.raw`ORD-\d+`, "z*"] }),
    redaction("at «|12 ELM\n  straße (rear)»", { phrases: ["12 Elm Straße (rear)"] }),
    redaction("Help@example.com, «email|me@example.com»", { except: ["help@example.com"] }),
    redaction("«email|me@example.com and more»", { patterns: ["com and more"] }),
    ...[`${pem("BEGIN")}\n`, `«secret|${random}»\n`, `${pem("END")}\n`, "plain words\n"].map(line),
  ]);
});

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
    const known = { agent: "main", date: "2026-12-30", ...facts };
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
    ["budget", {}, /at least one limit/],
    ["redact", { pattern: ["x"] }, /unknown field `pattern`/],
    ["redact", { phrases: "private" }, /settings\.phrases: found a string, expected a sequence$/],
    ["redact", { kinds: ["emails"] }, /settings\.kinds\[0\]: unknown variant `emails`/],
    ["redact", { patterns: ["private("] }, /settings\.patterns\[0\]: not a regular expression: unclosed group$/],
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
