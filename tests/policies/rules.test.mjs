// The `rules` policy, through `policy test` and in real turns. tests/openclaw/rules/ has it in a gateway.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Chat } from "../support/chat.mjs";
import { deskFor, exited } from "../support/cli.mjs";
import { manualsRules, read } from "../support/docs.mjs";
import { assertIncludes, assertLacks, failed, hold, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { sha256, textResult, tool, worldFor } from "../support/shim.mjs";
import { assertCases, auditOf, call, callTools, policyFolder } from "./support.mjs";

const under = (...rules) => ({ config: { policies: [{ use: "rules", settings: { rules } }] } });
const { settings } = manualsRules;
const onCall = (name, tool, args, facts, outcome, rest) => {
  return { export: name, input: { tool, arguments: args }, settings, facts, outcome, ...rest };
};

test("the manual's six rules decide as they read", (t) => {
  const child = (time, outcome, channel = "telegram") => {
    const facts = { channel, sender: "5001", "local-time": `2027-01-01T${time}` };
    return { export: "admit", input: {}, settings, facts, outcome };
  };
  const model = (facts, outcome, rest) => ({ export: "choose", input: {}, settings, facts, outcome, ...rest });
  const timeout = (args, outcome, rest) => onCall("amend", "exec", args, {}, outcome, rest);
  const search = (sender, outcome) => onCall("check", "web_search", {}, { sender }, outcome);
  const mail = (args, outcome) => onCall("check", "mail_send", args, { "typed-emails": "Ada@example.org" }, outcome);
  return assertCases(t, "rules", [
    ...[child("20:59", "allow"), child("21:00", "refuse"), child("06:59", "refuse"), child("07:00", "allow")],
    child("23:00", "allow", "slack"),
    model({ trigger: "cron" }, "route", { model: "corp/cheap", notes: ["rules[1]"] }),
    model({ trigger: "heartbeat", provider: "corp", model: "cheap" }, "allow"),
    model({ trigger: "user" }, "allow"),
    ...["exec", "message", "wiki__edit"].map((name) => onCall("check", name, {}, { tainted: "true" }, "ask")),
    onCall("check", "read", {}, { tainted: "true" }, "allow"),
    onCall("check", "exec", {}, { tainted: "false" }, "allow"),
    ...[{}, { timeoutSeconds: 0 }, { timeoutSeconds: null }].map((args) =>
      timeout({ command: "ls", ...args }, "amend", { arguments: { command: "ls", timeoutSeconds: 60 } }),
    ),
    timeout({ timeoutSeconds: 2.5 }, "allow"),
    ...Array(20).fill(search("1", "allow")),
    ...[search("1", "deny"), search("2", "allow")],
    mail({ to: "Ada <ADA@example.org>" }, "allow"),
    mail({ to: "ada@example.org, eve@example.org" }, "deny"),
    mail({ to: "eve@example.org <ada@example.org>" }, "deny"),
    mail({ to: ["ada@example.org"], BCC: [{ address: "eve@example.org" }] }, "deny"),
    mail({ to: "ada@example.org", options: { bcc_email_address: "eve@example.org" } }, "deny"),
    mail({ message: { toRecipients: [{ emailAddress: { address: "ada@example.org" } }] } }, "allow"),
    mail({ address: "ada@example.org" }, "deny"),
  ]);
});

test("the manual's session with policy test goes as printed", async (t) => {
  const [, cases, given, printed] = /\$ cat cases.jsonl\n(.*)\n\$ .* --settings '(.*)'\n(.*\n)/.exec(
    read("docs/rules.md"),
  );
  const tested = await (await deskFor(t)).cli(["policy", "test", "rules", "-", "--settings", given], { input: cases });
  assert.equal(exited(tested, 0).stdout, printed);
});

test("a mistake is refused at load, with its place", async (t) => {
  const world = await worldFor(t);
  const denying = (condition) => ({ on: "call", if: condition, deny: "No." });
  for (const [rule, message] of [
    [denying("tainetd"), /\.if: unknown name `tainetd`, expected one of .*tainted/],
    [denying("typed.email == []"), /\.if: `typed` has no field `email`/],
    [denying("tool.startWith('a')"), /\.if: unknown function `startWith`/],
    [denying("tool == 'web_serach'"), /\.if: `web_serach` looks like a misspelt `web_search`/],
    [denying("chatType == 'gruop'"), /\.if: .*is never `gruop`/],
    [denying("trigger in ['cron', 'job']"), /\.if: .*is never `job`/],
    [denying("weekday == 'fri'"), /\.if: .*is never `fri`/],
    [denying("hour == '22'"), /\.if: `hour` is a number, and is compared with a string/],
    [denying("sender == 5001"), /\.if: `sender` is a string, and is compared with a number/],
    [denying("tainted == 'true'"), /\.if: `tainted` is true or false, and is compared with a string/],
    [denying("hour > 23"), /\.if: .*range of 0 to 23/],
    [denying("hour >= 21 && hour < 7"), /\.if: no `hour` meets all/],
    [denying("tool == 'exec' && tool == 'read'"), /\.if: no `tool` meets all/],
    [denying("args.command.matches('(')"), /\.if: not a regular expression/],
    [denying("tool = 'exec'"), /\.if: column 6/],
    [denying("tool"), /\.if: `tool` is a string, where true or false is needed/],
    [denying(`tool in ${"[".repeat(5000)}${"]".repeat(5000)}`), /\.if: column/],
    [denying(`'${"a".repeat(20_000)}' == tool`), /\.if: it is over the limit of 16 KiB/],
    [{ on: "turn", if: "tool == 'exec'", refuse: "No." }, /\.if: unknown name `tool`/],
    [{ on: "turn", deny: "No." }, /: a rule on a turn takes one of/],
    [{ on: "call", deny: "No.", ask: "Yes?" }, /: a rule on a call takes one of/],
    [{ on: "call", iff: "true", deny: "No." }, /.*unknown field `iff`/],
    [{ on: "turn", model: "cheap" }, /\.model: write it as provider\/model/],
    [{ on: "call", limit: { perHour: 0 } }, /\.limit: give one of/],
  ]) {
    const placed = new RegExp(String.raw`settings\.rules\[1\]${message.source}`);
    await assert.rejects(world.addShim(under(denying("tainted"), rule)), { code: -32602, message: placed });
  }
});

test("an error in a condition denies the call or refuses the turn, and quotes no value", async (t) => {
  const world = await worldFor(
    t,
    under(
      { on: "call", if: "int(args.count) > 3", ask: "So many?" },
      { on: "turn", if: "sender != '' && hour > 21", refuse: "Late." },
    ),
  );
  const { ran, read } = await callTools(world, [
    call("a", {}),
    call("b", { count: "private" }),
    call("c", { count: 1 }),
  ]);
  assert.deepEqual(ran, ["c"]);
  assert.equal(read[0], "This is not allowed, because rules[0] failed: there is no `count`.");
  assertLacks(JSON.stringify([read, auditOf(world)]), "private");
  const lost = await world.shim.run(world.byok({ facts: { sender: "1", "time-zone": "Mars/Olympus" } }));
  assertIncludes(failed(lost, "POLICY_REFUSED").message, "rules[1] failed");
});

test("stop beats deny, which beats ask, and an amended call is what the others check and what runs", async (t) => {
  const world = await worldFor(
    t,
    under(
      { on: "call", if: "tool != 'capped'", ask: "Sure?" },
      { on: "call", if: "tool in ['denied', 'stopped'] || has(args.size) && args.size > 10", deny: "No." },
      { on: "call", if: "tool == 'stopped'", stop: "Enough." },
      { on: "call", if: "tool == 'capped'", set: { size: 10 } },
    ),
  );
  world.shim.handlers["approval/ask"] = () => ({ approved: true });
  const { result, ran, read } = await callTools(world, ["asked", "denied", call("capped", { size: 99 }), "stopped"]);
  assert.deepEqual([ran, read[1], failed(result, "POLICY_REFUSED").message], [["asked", "capped"], "No.", "Enough."]);
  assert.deepEqual(world.shim.callsOf("tool/call")[1].args, { size: 10 });
  assert.equal(world.shim.callsOf("approval/ask").length, 1);
});

test("editing a rule keeps the chat's thread, and what a limit has counted", async (t) => {
  const limit = { on: "turn", limit: { perHour: 2, by: "chat" } };
  const world = await worldFor(t, under(limit));
  const chat = new Chat(world);
  const { thread } = succeeded(await chat.say("One", [], { runId: "retried" }));
  succeeded(await chat.say("One", [], { runId: "retried" }));
  await world.restart(under({ on: "call", deny: "No." }, limit));
  assert.partialDeepStrictEqual(succeeded(await chat.say("Two")).thread, { id: thread.id, how: "resumed" });
  assert.equal(failed(await chat.say("Three"), "POLICY_REFUSED").message, "The limit of 2 turns an hour is reached.");
  succeeded(await world.shim.run(world.byok()));
});

test("a message that a rule refuses does not steer a running turn", async (t) => {
  const world = await worldFor(t, under({ on: "turn", if: "prompt.contains('dragon')", refuse: "No dragons." }));
  const result = hold(world.shim, "tool/call");
  const attempt = world.byok({ prompt: script(call("t")), tools: [tool("t")] });
  const turn = world.shim.run(attempt);
  await result.reached();
  const steer = async (text) => (await world.shim.call("attempt/steer", { runId: attempt.runId, text })).accepted;
  assert.deepEqual([await steer("a dragon"), await steer("a unicorn")], [false, true]);
  result.release(textResult("done"));
  succeeded(await turn);
  assertLacks(JSON.stringify(world.model.log), "dragon");
});

test("a host that does not move a turn to the chosen model has it refused", async (t) => {
  const world = await worldFor(t, under({ on: "turn", if: "trigger == 'cron'", model: "acme/cheap" }));
  const job = world.byok({ facts: { trigger: "cron" } });
  assert.deepEqual(await world.shim.call("policy/choose", job), { model: "acme/cheap" });
  assertIncludes(failed(await world.shim.run(job), "POLICY_REFUSED").message, "acme/cheap");
  succeeded(await world.shim.run({ ...job, model: world.byokModel({ id: "cheap" }) }));
  assert.deepEqual(
    world.model.calls().map(({ body }) => body.model),
    ["cheap"],
  );
});

test("a mark of taint of version 1 counts, so does a damaged one, and an incognito chat leaves none", async (t) => {
  const world = await worldFor(t, under({ on: "turn", if: "tainted", refuse: "Tainted." }));
  const folder = path.join(policyFolder(world.home), "tainted");
  const run = (chat, rest) => world.shim.run(world.byok({ lineage: { chat }, ...rest }));
  failed(await run("secret", { ephemeral: true, facts: { tainted: "true" } }), "POLICY_REFUSED");
  failed(await run("secret", { ephemeral: true }), "POLICY_REFUSED");
  assert.ok(!fs.existsSync(folder));

  writeFile(path.join(folder, sha256("stored")), '{"version":1,"session":"s"}');
  writeFile(path.join(folder, sha256("damaged")), "{");
  for (const chat of ["stored", "damaged"]) failed(await run(chat), "POLICY_REFUSED");
  succeeded(await run("clean"));
});

test("a question shows what its condition matched or read, and the audit does not", async (t) => {
  const command = `${"a".repeat(100)} SUDO rm ${"é".repeat(100)}`;
  const found = `command: …${"a".repeat(39)} «SUDO» rm ${"é".repeat(18)}…`;
  const cases = [
    ["args.command.lowerAscii().contains('sudo')", found],
    ["has(args.command) && args['command'].matches('S[A-Z]+')", found],
    ["!args.path.startsWith('/tmp')", "path: «/etc/passwd»"],
    ["recipients.exists(to, to.endsWith('.org'))", "recipients: ada@example«.org»"],
    ["true"],
  ];
  const rules = cases.map(([condition], n) => ({ on: "call", if: `tool == 't${n}' && (${condition})`, ask: "Sure?" }));
  const world = await worldFor(t, { config: { policies: [{ use: "rules", settings: { rules } }] } });
  const answers = [{ by: "telegram:5000" }, { unanswered: "expired" }, { unanswered: "cancelled" }];
  world.shim.handlers["approval/ask"] = () => ({ approved: false, ...answers.shift() });
  const args = { command, path: "/etc/passwd", to: "Ada <ada@example.org>" };
  const { read } = await callTools(
    world,
    cases.map((_, n) => call(`t${n}`, args)),
  );
  assert.deepEqual(
    world.shim.callsOf("approval/ask").map(({ question }) => question),
    cases.map(([, matched]) => (matched ? `Sure?\nMatched ${matched}` : "Sure?")),
  );
  assert.match(read.join(), /not given.*nobody answered in time.*nobody could be asked/);
  const audit = auditOf(world);
  assert.doesNotMatch(JSON.stringify(audit), /SUDO|passwd|ada@/);
  assert.partialDeepStrictEqual(audit, [
    { outcome: "declined", by: "telegram:5000", notes: ["rules[0]"] },
    { outcome: "expired", notes: ["rules[1]"] },
    { outcome: "cancelled", notes: ["rules[2]"] },
  ]);
});
