// A household's second day, in a gateway on Telegram: what each person receives when something is wrong or is refused.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, afterEach, before, describe, test } from "node:test";
import { call, roguePath } from "../policies/support.mjs";
import { subscribe } from "../support/github.mjs";
import { assertIncludes, assertLacks, writeFile } from "../support/inspect.mjs";
import { catalogEntry, script, startModel } from "../support/model.mjs";
import { ON_COPILOT } from "../support/shim.mjs";
import { startTelegram } from "../support/telegram.mjs";
import { runShim, withOpenClaw } from "./alone.mjs";
import { installOpenClaw, pareDown, until } from "./gateway.mjs";
import { addHousehold, addJob, ADULT, BOT, BUILTIN_GROUP, CHILD, GROUP, OWNER } from "./household.mjs";
import { runJob, sayIn, textsIn } from "./household.mjs";

const [FIRST_TOKEN, SECOND_TOKEN] = ["ghu_plantedFirstToken01", "ghu_plantedSecondToken02"];
const [QUIET_GROUP, PROFILED_GROUP] = [-1003, -1004];
const TOLD = " The owner has been told.";
const UNAUTHORIZED = { status: 401, body: { error: { message: "Bad credentials" } } };
const NO_QUOTA = { status: 402, body: { error: { code: "quota_exceeded", message: "You have no quota" } } };

let model, telegram, claw, gateway;
const revoked = new Set();
const isRevoked = ({ headers }) => [...revoked].some((token) => headers.authorization?.includes(token));
const rejectRevoked = (_, req) => (isRevoked(req) ? UNAUTHORIZED : undefined);

function configure() {
  const config = claw.scriptedConfig(model.url);
  const { scripted } = config.models.providers;
  config.models.providers.spare = scripted;
  config.agents.defaults.models["spare/m1"] = config.agents.defaults.models["github-copilot/gpt-5-mini"] = ON_COPILOT;
  const { workspace } = claw;
  config.agents.entries = {
    main: { workspace, model: "github-copilot/auto" },
    builtin: { workspace, model: "scripted/builtin" },
    resilient: { workspace, model: { primary: "scripted/m1", fallbacks: ["spare/m1"] } },
    profiled: { workspace, model: { primary: "github-copilot/auto", fallbacks: ["github-copilot/gpt-5-mini"] } },
  };
  addHousehold(config, telegram);
  const peer = { kind: "group", id: `${PROFILED_GROUP}` };
  config.bindings.unshift({ agentId: "profiled", match: { channel: "telegram", peer } });
  return pareDown(config, "telegram", "github-copilot");
}

const setToken = (token) => writeFile(path.join(claw.stateDir, ".env"), `COPILOT_GITHUB_TOKEN=${token}\n`);
const alertsFile = () => path.join(claw.stateDir, "copilot/alerts.json");
const stored = () => JSON.parse(fs.readFileSync(alertsFile(), "utf8"));
const say = (chat, user, text, awaited = /./) => sayIn(telegram, chat, user, { text }, awaited);
const command = (text) => say(OWNER, OWNER, text);
const cli = (...args) => claw.run(["copilot", ...args], { check: false });
const enforce = (...policies) => gateway.editConfig((_, plugin) => (plugin.policies = policies));

/** Gives a function that lists what the owner has received since. */
function listenToOwner() {
  const since = textsIn(telegram, OWNER).length;
  return () => textsIn(telegram, OWNER).slice(since);
}

/** What the child, the other adult, and both the child and the owner in the group, are answered. */
async function everyoneSays(text) {
  const replies = [];
  for (const [chat, user] of [
    [CHILD, CHILD],
    [ADULT, ADULT],
    [GROUP, CHILD],
    [GROUP, OWNER],
  ]) {
    replies.push(await say(chat, user, text));
  }
  return [...new Set(replies)];
}

async function doctor(...args) {
  const options = { check: false, env: withOpenClaw(claw) };
  const { code, stdout, stderr } = await claw.run(["copilot", "doctor", "--json", ...args], options);
  assert.ok(stdout, stderr);
  assertLacks(stdout + stderr, FIRST_TOKEN, SECOND_TOKEN);
  const { findings } = JSON.parse(stdout);
  const failures = findings.filter(({ ok }) => !ok);
  assert.equal(code, failures.length > 0 ? 1 : 0);
  return { findings, failures, problems: failures.map(({ code }) => code) };
}

async function restart() {
  await gateway.stop();
  await gateway.start();
}

/** Presses a button on the card that the owner gets, and gives the card's text. */
async function answerCard(marker, button) {
  const isCard = ({ body }) => Number(body.chat_id) === OWNER && body.reply_markup && body.text.includes(marker);
  const { id, body } = await until(() => telegram.log.find(isCard));
  const { callback_data: data } = body.reply_markup.inline_keyboard.flat().find(({ text }) => button.test(text));
  const message = { message_id: id, date: 1, chat: { id: OWNER, type: "private" }, text: body.text };
  const from = { id: OWNER, is_bot: false, first_name: `User${OWNER}` };
  telegram.push(BOT, { callback_query: { id: `${id}`, from, message, chat_instance: "1", data } });
  return textsIn(telegram, OWNER).find((text) => text.includes(marker));
}

describe("a household's second day", () => {
  before(async () => {
    [model, telegram, claw] = await Promise.all([startModel(), startTelegram(), installOpenClaw()]);
    subscribe(model, "Pro in credits");
    model.routes["/models"] = () => ({ data: ["gpt-4.1", "gpt-5-mini"].map(catalogEntry) });
    for (const [route, answer] of Object.entries(model.routes)) {
      model.routes[route] = (req) => (req && isRevoked(req) ? { $status: 401, message: "Bad credentials" } : answer());
    }
    model.intercept = rejectRevoked;
    claw.env.OPENCLAW_BUNDLED_SKILLS_DIR = claw.workspace;
    setToken(FIRST_TOKEN);
    claw.writeConfig(configure());
    gateway = await claw.startGateway({ busy: true });
    await until(() => telegram.listeners() === 1);
  });

  afterEach(() => {
    model.intercept = rejectRevoked;
    // These tests have more outages than an hour may bring.
    if (fs.existsSync(alertsFile())) fs.writeFileSync(alertsFile(), JSON.stringify({ ...stored(), sentAt: [] }));
  });

  after(async () => {
    if (claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, claw.log());
    await claw?.close();
    telegram?.close();
    model?.close();
  });

  test("a revoked token: the owner hears first and once, doctor and models fail, and a restart repeats nothing", async () => {
    const heard = listenToOwner();
    assert.equal(await say(CHILD, CHILD, "hello"), "ok");
    revoked.add(FIRST_TOKEN);
    const plain = `⚠️ The assistant cannot sign in to its AI service, so it cannot answer for now.${TOLD}`;
    assert.deepEqual(await everyoneSays("hello?"), [plain]);
    const [alert, ...more] = heard();
    assertIncludes(alert, "GitHub rejects the credential", "env:COPILOT_GITHUB_TOKEN", "openclaw gateway restart");
    assert.deepEqual(more, []);
    const order = telegram.log
      .filter(({ body }) => body.text?.startsWith("⚠️"))
      .map(({ body }) => Number(body.chat_id));
    assert.deepEqual(order.slice(0, 2), [OWNER, CHILD]);

    const [{ problems, findings }, models] = await Promise.all([
      doctor("--agent", "main"),
      cli("models", "--agent", "main"),
    ]);
    assert.deepEqual(problems, ["token-rejected", "outage"]);
    assert.ok(findings.some(({ check, message }) => check === "gateway" && /failed at .* AUTH_REJECTED/.test(message)));
    assert.deepEqual([models.code, /AUTH_REJECTED/.test(models.stderr)], [1, true], models.stdout);

    await restart();
    assert.equal(await say(CHILD, CHILD, "and now?"), plain);
    setToken(SECOND_TOKEN);
    const { failures } = await doctor("--agent", "main");
    assert.deepEqual(
      failures.map(({ code }) => code),
      ["outage", "credential-differs"],
    );
    assertIncludes(failures[1].message + failures[1].remedy, "env:COPILOT_GITHUB_TOKEN", "openclaw gateway restart");

    await restart();
    assert.deepEqual(await everyoneSays("at last?"), ["ok"]);
    assert.deepEqual(heard().slice(1), ["✅ GitHub accepts the credential again."]);
    assert.equal(fs.statSync(alertsFile()).mode & 0o777, 0o600);
    assertLacks(fs.readFileSync(alertsFile(), "utf8") + heard(), FIRST_TOKEN);
  });

  test("a spent quota gives everyone its date, though GitHub's refusal has none", async () => {
    const heard = listenToOwner();
    model.intercept = () => NO_QUOTA;
    const plain = "⚠️ The assistant's monthly quota is used up. It resets on 2999-01-01.";
    assert.deepEqual(await everyoneSays("hello?"), [plain + TOLD]);
    assert.equal(await command("hello?"), plain);
    model.intercept = undefined;
    assert.equal(await say(ADULT, ADULT, "hello"), "ok");
    const [alert, , over, ...more] = await until(() => heard().length > 2 && heard());
    assertIncludes(alert, "monthly quota at GitHub is used up", "reset on 2999-01-01", "fallback");
    assert.deepEqual([over, more], ["✅ GitHub has quota again.", []]);
  });

  test("on an auth profile, with a fallback on the same account, later turns still get the date", async () => {
    const login = ["models", "auth", "paste-token", "--agent", "profiled", "--provider", "github-copilot"];
    await claw.run(login, { input: "ghu_plantedProfileToken03\n" });
    await restart();
    const heard = listenToOwner();
    model.intercept = () => NO_QUOTA;
    assert.match((await gateway.chat("agent:profiled:web", "hello?")).error, /resets on 2999-01-01/);
    for (let n = 0; n < 2; n++)
      assert.match(await say(PROFILED_GROUP, CHILD, "hello?"), /quota is used up. It resets on 2999-01-01/);
    assert.deepEqual(
      heard().map((text) => /monthly quota.*auth profile/s.test(text)),
      [true],
    );
    model.intercept = undefined;
    assert.match(await say(PROFILED_GROUP, CHILD, "hello", /ok/), /ok/);
    assert.equal(await until(() => heard()[1]), "✅ GitHub has quota again.");
  });

  test("a provider that a fallback stands in for is reported once it stays down, and a blip is not", async () => {
    const heard = listenToOwner();
    const turn = async () => assert.match((await gateway.chat("agent:resilient:web", "hello")).text, /ok/);
    let failing = 0;
    model.intercept = () => (failing-- > 0 ? { status: 404 } : undefined);
    for (const outage of [
      [1, 0],
      [1, 1, 1, 1, 0],
    ]) {
      assert.deepEqual(heard(), []);
      for (failing of outage) await turn();
    }
    const [alert, over, ...more] = await until(() => heard().length > 1 && heard());
    assertIncludes(alert, "Calls to scripted keep failing", "HTTP 404");
    assert.deepEqual([over, more], ["✅ scripted answers again.", []]);
  });

  test("a job that a rule refuses is reported once, and again when it runs", async () => {
    const heard = listenToOwner();
    await enforce({ use: "rules", settings: { rules: [{ on: "turn", if: "trigger == 'cron'", refuse: "No jobs." }] } });
    const id = await addJob(gateway, "Tide [watch](https://example.com)", "hello");
    for (let n = 0; n < 3; n++) assert.equal((await runJob(gateway, id)).status, "error");
    await enforce();
    assert.equal((await runJob(gateway, id)).status, "ok");
    const [alert, over, ...more] = await until(() => heard().length > 1 && heard());
    assertIncludes(alert, "Policy rules refused job Tide [watch]", "No jobs.");
    assert.deepEqual([/^✅ Job Tide .* runs again\.$/.test(over), more], [true, []]);
  });

  test("a card names who asked, where and what matched, and /copilot why has who answered", async () => {
    const asks = { tool: "exec", arguments: { command: "\\bsudo\\b" }, action: "ask" };
    const night = { on: "turn", if: "prompt.contains('bedtime')", refuse: "Good night." };
    await enforce(
      { use: "tools", settings: { rules: [{ tool: "ls", arguments: { path: "diary" }, action: "deny" }, asks] } },
      { use: "rules", name: "house", settings: { rules: [night] } },
    );
    const run = (marker) =>
      script(call("exec", { command: `: ${"x".repeat(600)}; echo sudo ${marker}` }), { text: "done" });
    // It takes two minutes, so the tests that follow run meanwhile.
    const since = telegram.log.length;
    telegram.write(BOT, QUIET_GROUP, ADULT, { text: run("unheeded") });
    await until(() => telegram.log.slice(since).some(({ body }) => body.reply_markup));

    for (const [chat, user, marker, button, place] of [
      [CHILD, CHILD, "first-secret", /deny/i, "chat User5001"],
      [GROUP, ADULT, "second-secret", /once/i, "chat Family"],
      [BUILTIN_GROUP, CHILD, "third-secret", /deny/i, "chat Family"],
    ]) {
      const [card] = await Promise.all([answerCard(marker, button), say(chat, user, run(marker), /done/)]);
      assertIncludes(card, `For User${user} (telegram:${user}) in ${place}`, `echo «sudo» ${marker}`);
    }
    await say(CHILD, CHILD, script(call("ls", { path: "diary-secret" }), { text: "done" }), /done/);
    assert.equal(await say(CHILD, CHILD, "it is not bedtime"), "⚠️ Good night.");

    const undated = (text) =>
      text
        .replace(/\d{4}-\d\d-\d\d \d\d:\d\d, /g, "")
        .split("\n")
        .slice(1);
    const child = "• User5001 (telegram:5001) in chat User5001, agent main:";
    const ofChild = [
      `${child} the turn was refused.`,
      "Policy house, rules[0]: Good night.",
      `${child} ls was denied.`,
      "Policy tools, rules[0]: This call of ls is not allowed here.",
      "• User5001 (telegram:5001) in chat Family, agent builtin: exec was declined by telegram:5000.",
      "Policy tools, rules[1]",
      `${child} exec was declined by telegram:5000.`,
      "Policy tools, rules[1]",
    ];
    assert.deepEqual(undated(await say(OWNER, OWNER, "/copilot why user5001", /newest/)), ofChild);
    assertIncludes(
      await command("/copilot why"),
      "(telegram:5003) in chat Family, agent main: exec was approved by telegram:5000",
      "job Tide",
    );
    const { stdout } = await runShim(claw, ["policy", "log", "--sender", `${ADULT}`]);
    assert.match(
      stdout,
      /approved {2}check exec · rules\[1\] · from User5003 \(telegram:5003\) in Family · by telegram:5000/,
    );
    assertLacks(stdout, "User5001");
    assertLacks((await runShim(claw, ["policy", "log", "--json"])).stdout, "secret", "sudo");
  });

  test("/copilot is for an owner's own chat", async () => {
    for (const [chat, user] of [
      [CHILD, CHILD],
      [ADULT, ADULT],
      [GROUP, ADULT],
    ]) {
      assert.equal(await say(chat, user, "/copilot why"), "⚠️ Only an owner may use /copilot.");
    }
    for (const text of ["/copilot", "/copilot why", "/copilot cost"]) {
      assert.match(await say(GROUP, OWNER, text), /^Everyone here would read the answer/);
    }
    const events = [];
    const client = await gateway.connect(["operator.read", "operator.write"], (frame) => events.push(frame));
    await client.request("chat.send", { sessionKey: "agent:main:guest", message: "/copilot", idempotencyKey: "guest" });
    await until(() => JSON.stringify(events).includes("Only an owner may")).finally(() => client.stop());
  });

  test("a spent budget: a group reads no total, the owner does, and /copilot shows what is left of each", async () => {
    const senders = { [`telegram:${CHILD}`]: { creditsPerDay: 4 }, 5009: { tokensPerMonth: 1000 } };
    await enforce({ use: "budget", settings: { creditsPerDay: 10, senders } });
    await say(CHILD, CHILD, script({ credits: 1 }));
    assertIncludes(
      await command("/copilot"),
      "• budget: Today's budget has 9 of 10 credits left.",
      "• budget: Today's budget for heartbeats and jobs has 5 of 5 credits left.",
      "• sender User5001, budget: Today's budget has 3 of 4 credits left.",
      "• sender 5009, budget: This month's budget has 1000 of 1000 tokens left.",
    );
    assertIncludes(await command("/copilot Builtin"), "usage of agent builtin", "has 10 of 10 credits left");
    assertIncludes(await command("/copilot nobody"), "The agents are main, builtin, resilient, profiled.");

    const heard = listenToOwner();
    await say(ADULT, ADULT, script({ credits: 11 }));
    assert.match((await everyoneSays("hello?")).join(), /^⚠️ Today's budget is used up\. It renews at midnight \S+\.$/);
    const alerts = await until(() => heard().length > 0 && heard());
    assert.deepEqual(
      alerts.map((text) => text.includes("used up: 12 of 10 credits")),
      [true],
    );
    assertIncludes(await command("/copilot why"), "Policy budget, 12 of 10 credits: Today's budget is used up.");
    assert.equal(await say(GROUP, OWNER, "/copilot allow 5"), "Allowed.");
  });

  test("a misspelt setting is refused, and the last good config serves", async (t) => {
    const good = claw.config;
    const misspelt = structuredClone(good);
    misspelt.plugins.entries.copilot.config.policies[0].settings = { creditPerDay: 1 };
    claw.writeConfig(misspelt);
    t.after(() => claw.writeConfig(good));
    const { code, stdout, stderr } = await claw.run(["config", "validate"], { check: false });
    assert.deepEqual([code, /policies.0.*settings.*"creditPerDay"/.test(stdout + stderr)], [1, true], stdout + stderr);
    await until(() => claw.log().includes("creditPerDay"));
    assert.deepEqual(await everyoneSays("hello"), ["ok"]);
    assertIncludes(await command("/copilot"), "of 17 credits left");
  });

  test("doctor finds in a copy of the config what no schema can", async () => {
    const checks = [
      [{ on: "turn", if: "hour == '22'", refuse: "No." }, "bad-config"],
      [{ on: "turn", model: "nobody/m1" }, "unknown-model"],
    ].map(async ([rule, problem]) => {
      const config = structuredClone(claw.config);
      config.plugins.entries.copilot.config.policies = [{ use: "rules", settings: { rules: [rule] } }];
      const file = writeFile(path.join(claw.root, `${problem}.json`), JSON.stringify(config));
      const { problems, findings } = await doctor("--agent", "main", "--config", file);
      assert.deepEqual([problems, findings.filter(({ check }) => check === "gateway")], [[problem], []]);
    });
    await Promise.all(checks);
  });

  test("a policy that does not load: only the owner reads its path, and the commands still work", async () => {
    const [heard, file] = [listenToOwner(), path.join(claw.root, "house.wasm")];
    const alerts = () => heard().filter((text) => /^(⚠️ The|✅)/.test(text) && !text.includes("Copilot usage"));
    const calls = model.calls().length;
    await enforce({ path: file });
    assertIncludes(await until(() => alerts()[0]), "cannot start", file, "doctor --config");
    const plain = "⚠️ The assistant has a fault in its set-up, and cannot answer until that is mended.";
    assert.deepEqual(await everyoneSays("is anyone there?"), [plain + TOLD]);
    assert.equal(await say(BUILTIN_GROUP, CHILD, "is anyone there?"), plain);
    assertLacks(JSON.stringify(model.calls().slice(calls)), "is anyone there?");

    assertIncludes(await command("/copilot"), file, "Today (UTC): 12 credits");
    assertIncludes(await command("/copilot why"), "Policy budget");
    const [usage, status] = await Promise.all([cli("usage", "--agent", "main"), cli("status")]);
    assert.deepEqual([usage.code, status.code], [0, 0], usage.stderr + status.stderr);
    assertIncludes(usage.stdout + usage.stderr, "12 credits", file);
    assert.match(status.stdout, /^No turn can run: .*house\.wasm/);

    fs.copyFileSync(roguePath, file);
    assert.equal(await until(() => alerts()[1]), "✅ The copilot plugin runs again.");
    writeFile(file, "not a component");
    assertIncludes(await until(() => alerts()[2]), "The new file of policy house does not load");
    assert.deepEqual(await everyoneSays(script({})), ["ok"]);
    await enforce();
    assert.match(await until(() => alerts()[3]), /^✅ The file of policy house/);
    assert.equal(alerts().length, 4);
  });

  test("an approval that nobody answers is logged as expired", async () => {
    const audit = path.join(claw.stateDir, "copilot/policies/tools.audit.jsonl");
    await until(() => fs.readFileSync(audit, "utf8").includes("expired"), 240_000);
    assertIncludes(await say(OWNER, OWNER, "/copilot why 5003", /newest/), "exec was not approved in time");
    assert.match((await runShim(claw, ["policy", "log", "--policy", "tools"])).stdout, / expired {2}check exec/);
  });

  test("alerts past the hour's limit wait, even over a restart, and come as one message", async () => {
    const heard = listenToOwner();
    fs.writeFileSync(alertsFile(), JSON.stringify({ ...stored(), sentAt: Array(12).fill(Date.now()) }));
    model.intercept = () => NO_QUOTA;
    assertLacks(await say(CHILD, CHILD, "hello?"), TOLD);
    model.intercept = undefined;
    assert.equal(await say(CHILD, CHILD, "hello"), "ok");
    await gateway.stop();
    assert.deepEqual(heard(), []);
    fs.writeFileSync(alertsFile(), JSON.stringify({ ...stored(), sentAt: Array(12).fill(Date.now() - 3_600_000) }));
    await gateway.start();
    assert.match(await until(() => heard()[0]), /^⚠️ The monthly quota .*\n\n✅ GitHub has quota again\.$/s);
  });

  // It restarts the channel, so it comes after the tests in which a turn waits.
  test("a rule's model that does not exist is reported, and a presumed owner gets only the headline", async () => {
    const heard = listenToOwner();
    const { commands, channels } = claw.config;
    await enforce({ use: "rules", settings: { rules: [{ on: "turn", model: "nobody/m1" }] } });
    assert.equal(await say(GROUP, CHILD, "hello?"), "⚠️ A rule gives this turn to a model that cannot be used.");
    assertIncludes(heard()[0], "gives turns to nobody/m1", "Correct the name");
    await gateway.editConfig((config, plugin) => {
      [config.commands, config.channels.telegram.allowFrom] = [{}, [`${ADULT}`]];
      plugin.policies = [{ path: path.join(claw.root, "absent.wasm") }];
    });
    const brief = await until(() => textsIn(telegram, ADULT).find((text) => text.includes("cannot start")));
    assert.match(brief, /^⚠️ The copilot plugin cannot start, so its turns are refused\.\n\nIf you are the owner/);
    await gateway.editConfig(
      (config, plugin) => Object.assign(config, { commands, channels }) && delete plugin.policies,
    );
    assertIncludes(await until(() => heard()[1]), "for lack of nobody/m1", "runs again");
  });

  test("nobody but the owner has read a path, a credential's source or the agent's spend", () => {
    const texts = [CHILD, ADULT, GROUP, BUILTIN_GROUP, QUIET_GROUP, PROFILED_GROUP].flatMap((chat) =>
      textsIn(telegram, chat),
    );
    assertLacks(texts.join("\n"), claw.root, "env:", "GITHUB_TOKEN", "credits", "a few minutes", "scope");
  });
});
