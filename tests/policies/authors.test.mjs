// The command line for those who write and run policies: `policy new`, `policy test`, `policy log` and doctor.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import { assertIncludes, assertLacks, filesHolding, succeeded, writeFile } from "../support/inspect.mjs";
import { BYOK_KEY, root, sha256, worldFor } from "../support/shim.mjs";
import { auditOf, buildNewPolicy, call, callTools, policyFolder, rogue, roguePath } from "./support.mjs";

const withCrash = {
  js: {
    "policy.js": (source) =>
      source.replace("if (tool !==", 'if (tool === "crash") throw new Error("my own words");\n$&'),
  },
  rust: { "src/lib.rs": (source) => source.replace("if tool !=", 'assert!(tool != "crash", "my own words");\n$&') },
};

for (const lang of ["js", "rust"]) {
  test(`${lang}: from policy new to a denied call, outside the checkout`, async (t) => {
    const desk = await deskFor(t);
    const file = buildNewPolicy(desk.home, "house", lang, withCrash[lang]);
    const tested = await desk.cli(["policy", "test", "house/house.wasm", "house/cases.jsonl"]);
    assert.equal(exited(tested, 0).stdout, "4 of 4 cases agree\n");

    const world = await worldFor(t, { config: { policies: [{ path: file }] } });
    const calls = [call("exec", { command: "rm -rf /" }), "crash", call("exec", { command: "ls" })];
    const { result, read } = await callTools(world, calls);
    succeeded(result);
    assert.deepEqual(
      world.shim.callsOf("tool/call").map(({ args }) => args.command),
      ["ls"],
    );
    assert.equal(read[0], "Commands with rm -rf are not allowed.");
    assert.match(read[1], /^Policy house failed: .*my own words/);
    await assert.rejects(world.addShim({ config: { policies: [{ path: file, settings: { forbd: [] } }] } }), /forbd/);
  });
}

test("the manual's example decides as it reads", async (t) => {
  const desk = await deskFor(t);
  const [, source] = /```js\n(.*?)```/s.exec(fs.readFileSync(path.join(root, "docs/writing-policies.md"), "utf8"));
  const file = buildNewPolicy(desk.home, "friday", "js", { "policy.js": () => source });
  const input = { tool: "exec", arguments: { command: "git push" } };
  const on = (date, outcome) => JSON.stringify({ export: "check", input, facts: { date }, outcome });
  const cases = [on("2026-12-31", "allow"), on("2027-01-01", "ask")].join("\n");
  exited(await desk.cli(["policy", "test", file, "-"], { input: cases }), 0);
});

test("js: a policy can choose a model, amend a call and seal a value", async (t) => {
  const source = `import { seal } from "copilot:policy/vault@1.1.0";
    export const setup = { configure() {} };
    export const routing = { choose: (prompt) => (prompt === "cheaply" ? "acme/cheap" : undefined) };
    export const amendments = { amend: (tool, args) => JSON.stringify({ ...JSON.parse(args), dry: true }) };
    export const text = { rewrite: (place, text) => text.replace("Elm Street", (it) => seal("street", it)) };`;
  const file = buildNewPolicy((await deskFor(t)).home, "wide", "js", {
    "policy.js": () => source,
    "wit/world.wit": (world) =>
      world.replace(/\/\/ (.*(vault|amendments|routing|text)@)/g, "$1").replace(/export .*calls@.*/, ""),
  });
  const world = await worldFor(t, { config: { policies: [{ path: file }] } });
  assert.deepEqual(await world.shim.call("policy/choose", world.byok({ prompt: "cheaply" })), { model: "acme/cheap" });
  succeeded((await callTools(world, ["t"], { systemPrompt: "At Elm Street" })).result);
  assert.deepEqual(world.shim.callsOf("tool/call")[0].args, { dry: true });
  assert.match(JSON.stringify(world.model.calls()[0].body), /At \[redacted street-[a-z]{8}\]/);
});

test("policy new overwrites nothing, and takes no name that would break a manifest", async (t) => {
  const desk = await deskFor(t);
  writeFile(path.join(desk.home, "taken/policy.js"), "mine");
  assertIncludes(exited(await desk.cli(["policy", "new", "taken"]), 2).stderr, "exists already");
  assertIncludes(exited(await desk.cli(["policy", "new", 'a"b']), 2).stderr, "only letters");
});

test("recorded decisions replay, and a new version's differences are shown", async (t) => {
  const rules = (command) => ({ rules: [{ tool: "exec", arguments: { command }, action: "deny" }] });
  const budget = { tokensPerDay: 400 };
  const policies = [
    { use: "tools", settings: rules("rm"), auditInputs: true },
    { use: "budget", settings: budget, auditInputs: true },
  ];
  const world = await worldFor(t, { config: { policies } });
  const calls = ["rm x", "sudo ls"].map((command) => call("exec", { command }));
  await callTools(world, calls);
  await callTools(world, calls);

  const desk = await deskFor(t);
  const replay = (policy, settings, records = auditOf(world, "--policy", policy)) => {
    const input = records.map((record) => JSON.stringify(record)).join("\n");
    return desk.cli(["policy", "test", policy, "-", "--settings", JSON.stringify(settings)], { input });
  };
  assert.equal(exited(await replay("tools", rules("rm")), 0).stdout, "4 of 4 cases agree\n");
  assert.equal(
    exited(await replay("tools", rules("rm|sudo")), 1).stdout,
    `line 3  check {"tool":"exec","arguments":{"command":"sudo ls"}}
  expected  {"outcome":"allow","notes":[]}
  got       {"outcome":"deny","reason":"This call of exec is not allowed here.","notes":["rules[0]"]}
3 of 4 cases agree\n`,
  );
  // A record has the counters that it saw, so it replays without those before it.
  const last = auditOf(world, "--policy", "budget", "--last", "1");
  assert.equal(last[0].outcome, "refuse");
  exited(await replay("budget", budget, last), 0);
});

test("cases are read as people save them, and a wrong one is named", async (t) => {
  const desk = await deskFor(t);
  const run = (text) => desk.cli(["policy", "test", roguePath, writeFile(path.join(desk.home, "cases"), text)]);
  const good = "{ export: 'check', input: { tool: 'forbidden' }, outcome: 'deny', }";
  exited(await run(`\ufeff// mine\r\n\r\n  ${good} // why\r\n`), 0);
  for (const [text, message] of [
    [`${good}\n${good.replace("outcome", "outcom")}`, /line 2: .*unknown field `outcom`/],
    [good.replace("tool:", "tol:"), /line 1: .*unknown field `tol`/],
    ['{"time":"2026-12-29T00:00:00Z","export":"check","outcome":"deny"}', /auditInputs.*no case to run/s],
  ]) {
    assert.match(exited(await run(text), 2).stderr, message);
  }
});

test("the audit has no input unless asked, no credential, and nothing of an incognito chat", async (t) => {
  const world = await worldFor(t, { config: { policies: [rogue("plain"), rogue("full", { auditInputs: true })] } });
  const facts = { check: "deny No." };
  const { runId } = await callTools(world, ["harmless", call("t", { value: BYOK_KEY })], { facts });
  const [{ time, ...record }, ...others] = auditOf(world, "--policy", "plain");
  assert.match(time, /^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
  assert.deepEqual(others, []);
  assert.deepEqual(record, {
    version: 1,
    run: runId,
    agent: "main",
    policy: "plain",
    digest: sha256(fs.readFileSync(roguePath)),
    mode: "enforce",
    export: "check",
    tool: "t",
    outcome: "deny",
    reason: "No.",
    notes: [],
  });
  const denied = auditOf(world, "--policy", "full").find(({ outcome }) => outcome === "deny");
  assert.deepEqual(denied.input, { tool: "t", arguments: { value: "[redacted]" } });

  const hidden = await world.shim.run(world.byok({ ephemeral: true, prompt: "PRIVATE", facts: { admit: "echo" } }));
  assertIncludes(hidden.error.message, "PRIVATE");
  assert.equal(auditOf(world, "--last", "1")[0].outcome, "refuse");
  assert.deepEqual(filesHolding(policyFolder(world.home), "PRIVATE"), []);
  assertLacks(world.shim.stderr, "PRIVATE");
});

test("run obeys a policy, and policy log and doctor show what it decided and which model it cannot cover in place", async (t) => {
  const desk = await deskFor(t);
  const config = desk.byok({ policies: [{ use: "budget", settings: { tokensPerDay: 0 } }] });
  config.routes.push({ agentId: "main", model: "openai/gpt-5", runtime: "openclaw", resolution: "skipped" });
  desk.configure(config);
  assertIncludes(
    exited(await desk.cli(["run", "--session", "s", "hello"]), 1).stderr,
    "POLICY_REFUSED: Today's budget",
  );
  const { stdout } = exited(await desk.cli(["policy", "log"]), 0);
  assert.match(stdout, /^\S+Z {2}main {2}budget {2}refuse {2}admit · Today's budget is used up: 0 of 0 tokens.*\n$/);

  const [listed, ...others] = (await desk.doctor()).said("policy");
  assert.match(listed, /^budget \(stock\), sha256:\w{64}, enforce: its audit has 1 refuse$/);
  assert.deepEqual(others, []);

  config.pluginConfig.policies = [{ use: "redact" }];
  desk.configure(config);
  assert.match(
    (await desk.doctor()).said("policy")[1],
    /^main: openai\/gpt-5 is not routed to copilot, so policy redact/,
  );
  config.pluginConfig.policies[0].mode = "monitor";
  desk.configure(config);
  assert.equal((await desk.doctor()).said("policy").length, 1);
  desk.configure(desk.byok({ policies: [{ use: "budget", settings: { tokens: 1 } }] }));
  assertIncludes(JSON.stringify((await desk.doctor()).failures), "unknown field `tokens`");
});

test("js: the build fails on an export that the world leaves out, and names the line", async (t) => {
  const { home } = await deskFor(t);
  const edits = { "policy.js": (source) => `${source}\nexport const admission = { admit: () => [] };` };
  assert.throws(() => buildNewPolicy(home, "house", "js", edits), /export copilot:policy\/admission@1\.1\.0;/);
});

test("the log escapes what would steer a terminal, and gives the newest records of all policies", async (t) => {
  const desk = await deskFor(t);
  const record = (policy, second) =>
    `${JSON.stringify({ time: `2026-01-01T00:00:0${second}.0Z`, policy, outcome: "deny", reason: `${second}\u202e\u009b` })}\n`;
  writeFile(path.join(policyFolder(desk.home), "a.audit.old.jsonl"), record("a", 1));
  writeFile(path.join(policyFolder(desk.home), "a.audit.jsonl"), record("a", 3) + record("a", 5));
  writeFile(path.join(policyFolder(desk.home), "b.audit.jsonl"), record("b", 2) + record("b", 4));
  for (const options of [[], ["--json"]]) {
    const { stdout } = exited(await desk.cli(["policy", "log", "--last", "3", ...options]), 0);
    assert.deepEqual(
      stdout.match(/\d\\u202e\\u009b/g),
      [3, 4, 5].map((second) => `${second}\\u202e\\u009b`),
    );
  }
});
