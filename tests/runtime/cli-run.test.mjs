import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import * as see from "../support/inspect.mjs";
import { catalogEntry, script } from "../support/model.mjs";
import { BYOK_KEY, GITHUB_TOKEN, runtimes, until } from "../support/shim.mjs";

const signedIn = { env: { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN } };
const keySent = (desk) => see.lastCall(desk).headers.authorization;

async function byokDesk(t, config, provider) {
  const desk = await deskFor(t);
  desk.configure(desk.byok(config, provider));
  return desk;
}

test("run prints the reply while the model is still streaming", async (t) => {
  const desk = await byokDesk(t);
  const command = desk.start(["run", script({ pieces: ["early"], cut: "stall" })]);
  await until(() => command.stdout === "early");
  assert.equal(see.lastCall(desk).closedAt, undefined);
  command.child.kill("SIGTERM");
  exited(await command.done, 130);
});

for (const [name, runtime] of Object.entries(runtimes)) {
  test(`run answers a BYOK prompt with the ${name} runtime, offers no tool and leaves GitHub alone`, async (t) => {
    const desk = await byokDesk(t, { runtime: { path: runtime } });
    const { stdout, stderr } = exited(await desk.cli(["run", script({ pieces: ["Grüß ", "dich"] })], signedIn), 0);
    assert.deepEqual([stdout, stderr], ["Grüß dich\n", ""]);
    assert.deepEqual(
      desk.model.log.map(({ url, body }) => [url, body.model]),
      [["/v1/chat/completions", "acme-1"]],
    );
    assert.deepEqual(see.tokensSeen(desk.model.log), [BYOK_KEY]);
    assert.deepEqual(see.offeredTools(see.lastCall(desk)), []);
  });
}

test("run answers on a subscription with the token variable that ranks highest", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  const env = { OPENCLAW_GITHUB_TOKEN: " ", COPILOT_GITHUB_TOKEN: `${GITHUB_TOKEN}\n`, GH_TOKEN: "ghu_outranked" };
  assert.equal(exited(await desk.cli(["run", "hello"], { env }), 0).stdout, "ok\n");
  assert.deepEqual(see.tokensSeen(desk.model.log), [GITHUB_TOKEN]);
});

test("run reads a provider as OpenClaw does: completions by default, and its request block", async (t) => {
  const desk = await byokDesk(t, undefined, {
    api: undefined,
    headers: { "x-team": "blue" },
    models: [{ id: "acme-1", headers: { "X-Team": "red" } }],
    request: { auth: { mode: "authorization-bearer", token: "other" } },
  });
  exited(await desk.cli(["run", "hello"]), 0);
  const { url, headers } = see.lastCall(desk);
  assert.deepEqual([url, headers["x-team"], keySent(desk)], ["/v1/chat/completions", "red", "Bearer other"]);
});

test("run refuses a provider with a proxy of its own rather than go around it", async (t) => {
  const desk = await byokDesk(t, undefined, { request: { proxy: { mode: "env-proxy" } } });
  assert.match(exited(await desk.cli(["run", "hello"]), 2).stderr, /request\.proxy.*HTTPS_PROXY/);
  assert.deepEqual(desk.model.log, []);
});

test("run reads JSON5 with comments, a BOM, CRLF, stray spaces and any letter case", async (t) => {
  const desk = await deskFor(t);
  const text = `\uFEFF// Typed on Windows. Don't { panic.
  {
    agents: { entries: { Work: { model: { primary: ' ACME/acme-1 ' } } } }, /* no defaults */
    models: { providers: { Acme: {
      baseUrl: " ${desk.model.url.replace("http", "HTTP")}/v1/ ",
      api: " OpenAI-Completions ",
      apiKey: " ${BYOK_KEY} ",
      models: [{ id: "acme-1", maxTokens: 0x100, },],
    } } },
    plugins: ${JSON.stringify(desk.plugins({ byok: { allowOrigins: [` ${desk.model.url}/ `] } }))},
  }  `;
  desk.configure(text.replaceAll("\n", "\r\n"));
  exited(await desk.cli(["run", "--agent", "WORK", "hello"]), 0);
  const { url, body } = see.lastCall(desk);
  assert.deepEqual([url, body.model, body.max_tokens], ["/v1/chat/completions", "acme-1", 256]);
  assert.equal(keySent(desk), `Bearer ${BYOK_KEY}`);
  assert.ok(fs.existsSync(desk.homeOf("work")));
});

test("a whole number may be written with a point or an exponent, as OpenClaw allows", async (t) => {
  const desk = await deskFor(t);
  const config = desk.byok({ stallTimeoutMs: 300000 }, { models: [{ id: "acme-1", maxTokens: 256 }] });
  desk.configure(JSON.stringify(config).replace(":300000", ":3e5").replace(":256", ":256.0"));
  exited(await desk.cli(["run", "hello"]), 0);
  assert.equal(see.lastCall(desk).body.max_tokens, 256);
});

test("a variable comes from the process, else from .env, else from the config's env block", async (t) => {
  const desk = await deskFor(t);
  desk.configure({ ...desk.byok({}, { apiKey: "${ACME_KEY}" }), env: { vars: { ACME_KEY: "from-block" } } });
  const keyWith = async (env) => exited(await desk.cli(["run", "hello"], { env }), 0) && keySent(desk);
  assert.equal(await keyWith(), "Bearer from-block");
  desk.configure('\uFEFF# keys\r\nexport ACME_KEY="from-file"\r\n', ".env");
  assert.equal(await keyWith(), "Bearer from-file");
  assert.equal(await keyWith({ ACME_KEY: "from-process" }), "Bearer from-process");
});

test("a key written $VAR comes from a .env that a shell would misread, or else from gateway.env", async (t) => {
  const desk = await byokDesk(t, undefined, { apiKey: "$ACME_KEY" });
  see.writeFile(path.join(desk.home, ".config/openclaw/gateway.env"), "ACME_KEY=from-gateway");
  exited(await desk.cli(["run", "hello"]), 0);
  desk.configure("OWNER=O'Brien\nACME_KEY=ab$cd\n", ".env");
  exited(await desk.cli(["run", "hello"]), 0);
  assert.deepEqual(see.tokensSeen(desk.model.log), ["from-gateway", "ab$cd"]);
});

test("$include merges files relative to the one that names them", async (t) => {
  const desk = await deskFor(t);
  const { models, ...rest } = desk.byok({}, { apiKey: { source: "env", provider: "default", id: "ACME_KEY" } });
  desk.configure({ ...rest, models: { $include: "./parts/models.json5" } });
  desk.configure(
    "{ $include: ['acme.json5'], providers: { acme: { headers: { 'X-Team': 'a' } } } }",
    "parts/models.json5",
  );
  desk.configure(models, "parts/acme.json5");
  exited(await desk.cli(["run", "hello"], { env: { ACME_KEY: BYOK_KEY } }), 0);
  assert.deepEqual([keySent(desk), see.lastCall(desk).headers["x-team"]], [`Bearer ${BYOK_KEY}`, "a"]);
});

test("--config outranks OPENCLAW_CONFIG_PATH, which outranks the state folder's file", async (t) => {
  const desk = await byokDesk(t);
  const [flag, variable] = ["flag", "variable"].map((apiKey) => desk.configure(desk.byok({}, { apiKey }), apiKey));
  const env = { OPENCLAW_CONFIG_PATH: variable };
  exited(await desk.cli(["run", "hello"], { env }), 0);
  exited(await desk.cli(["run", "hello", "--config", flag], { env }), 0);
  assert.deepEqual(see.tokensSeen(desk.model.log), ["variable", "flag"]);
});

test("--model takes another model, by name or by alias", async (t) => {
  const desk = await deskFor(t);
  const config = desk.byok();
  config.agents.defaults.models = { "acme/org/acme-3": { alias: "Big" } };
  desk.configure(config);
  for (const name of ["acme/acme-2", "big"]) exited(await desk.cli(["run", "--model", name, "hello"]), 0);
  assert.deepEqual(
    desk.model.calls().map(({ body }) => body.model),
    ["acme-2", "org/acme-3"],
  );
});

test("a model may be a bare id, or name an auth profile, which run says that it cannot read", async (t) => {
  const desk = await deskFor(t);
  desk.configure({ ...desk.byok(), agents: { defaults: { model: "acme-1" } } });
  assert.equal(exited(await desk.cli(["run", "hello"]), 0).stderr, "");
  exited(await desk.cli(["run", "--model", "unlisted", "hello"]), 0);
  const { stderr } = exited(await desk.cli(["run", "--model", "acme/acme-1@acme:work", "hello"]), 0);
  see.assertIncludes(stderr, 'only OpenClaw can read auth profile "acme:work"', "openclaw copilot doctor");
  assert.deepEqual(
    desk.model.calls().map(({ body }) => body.model),
    ["acme-1", "unlisted", "acme-1"],
  );
});

test("run refuses a secret that needs OpenClaw rather than send the reference", async (t) => {
  const desk = await deskFor(t);
  const program = { source: "exec", provider: "vault", id: "acme" };
  const cases = [
    [{ headers: { "X-Key": program } }, "headers.X-Key"],
    [{ request: { auth: { mode: "authorization-bearer", token: program } } }, "request.auth.token"],
    [{ apiKey: "acme:work" }, "apiKey"],
    [{ apiKey: "OPENROUTER_API_KEY" }, "apiKey"],
  ];
  for (const [provider, field] of cases) {
    desk.configure({ ...desk.byok({}, provider), auth: { profiles: { "acme:work": { provider: "acme" } } } });
    const { stderr } = exited(await desk.cli(["run", "hello"], { env: { OPENROUTER_API_KEY: BYOK_KEY } }), 2);
    see.assertIncludes(stderr, `models.providers.acme.${field} is`, "needs OpenClaw", "openclaw copilot doctor");
  }
  assert.deepEqual(desk.model.log, []);
});

test("the prompt comes from stdin when it is absent or -", async (t) => {
  const desk = await byokDesk(t);
  for (const args of [["run"], ["run", "-"]]) {
    exited(await desk.cli(args, { input: "\uFEFFtwo\nlines 🎉\r\n" }), 0);
    assert.deepEqual(see.lastConversation(desk), ["user: two\nlines 🎉"]);
  }
});

test("--session continues a chat, and without it nothing is stored", async (t) => {
  const desk = await byokDesk(t);
  exited(await desk.cli(["run", "off the record"]), 0);
  assert.deepEqual(see.filesHolding(desk.home, "off the record"), []);
  for (const prompt of ["one", "two"]) exited(await desk.cli(["run", "--session", "../my chat", prompt]), 0);
  assert.deepEqual(see.lastConversation(desk), ["user: one", "assistant: ok", "user: two"]);
  exited(await desk.cli(["run", "--session", "other", "three"]), 0);
  assert.deepEqual(see.lastConversation(desk), ["user: three"]);
  assert.deepEqual(see.filesHolding(desk.homeOf("main"), BYOK_KEY), []);
});

test("--json prints the result alone, for an answer and for a failure", async (t) => {
  const desk = await byokDesk(t);
  const answer = JSON.parse(exited(await desk.cli(["run", "--json", script({ text: "hi" })]), 0).stdout);
  assert.deepEqual([answer.status, answer.text, answer.usage.total], ["ok", "hi", 105]);
  const failure = JSON.parse(exited(await desk.cli(["run", "--json", script({ status: 400 })]), 1).stdout);
  see.failed(failure, "PROVIDER_ERROR");
});

test("a failed turn exits 1 with its code, and without the key even in debug logs", async (t) => {
  const desk = await byokDesk(t);
  const prompt = script({ status: 401, body: { error: { message: `Incorrect key ${BYOK_KEY}` } } });
  const { stdout, stderr } = exited(await desk.cli(["run", prompt], { env: { COPILOT_HARNESS_LOG: "debug" } }), 1);
  assert.equal(stdout, "");
  see.assertIncludes(stderr, "error: AUTH_REJECTED: ", 'provider "acme"');
  see.assertLacks(stderr, BYOK_KEY);
});

test("a subscription turn with no credential says how to get one", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  const { stderr } = exited(await desk.cli(["run", "hello"]), 1);
  see.assertIncludes(stderr, "AUTH_REJECTED", "the logged-in user");
  assert.match(stderr, /login|COPILOT_GITHUB_TOKEN/);
});

test("bad usage or a bad config exits 2, names the cause and calls no model", async (t) => {
  const desk = await deskFor(t);
  const cases = [
    [desk.byok(), ["run"], "there is no prompt"],
    [desk.byok(), ["run", "--bogus", "hello"], "--bogus"],
    [desk.byok(), ["run", "--agent", "nobody", "hello"], 'no agent "nobody"; it has main'],
    [desk.byok(), ["run", "--config", "absent.json", "hello"], "absent.json"],
    ["{\n  agents: {,\n}", ["run", "hello"], "line 2"],
    ["[]", ["run", "hello"], "one JSON5 object"],
    [{ $include: "openclaw.json" }, ["run", "hello"], "in a circle"],
    [desk.byok({ stallTimeout: 5 }), ["run", "hello"], "stallTimeout"],
    [desk.byok({ pool: { maxRuntimes: 0 } }), ["run", "hello"], "pool.maxRuntimes"],
    [desk.byok({}, { apiKey: "${ACME_KEY}" }), ["run", "hello"], "acme.apiKey uses ${ACME_KEY}, which is not set"],
    [desk.byok({}, { apiKey: "$ACME_KEY" }), ["run", "hello"], "acme.apiKey uses ${ACME_KEY}, which is not set"],
    [desk.byok({}, { apiKey: { source: "file", id: "/acme" } }), ["run", "hello"], "only a gateway can resolve"],
  ];
  for (const [config, args, cause] of cases) {
    desk.configure(config);
    const { stdout, stderr } = exited(await desk.cli(args), 2);
    assert.equal(stdout, "");
    see.assertIncludes(stderr, cause);
  }
  assert.deepEqual(desk.model.log, []);
});

test("Ctrl-C aborts the turn, exits 130, leaves no process, and the chat goes on", async (t) => {
  const desk = await byokDesk(t);
  const prompt = script({ pieces: ["so far"], cut: "stall" });
  const command = desk.start(["run", "--session", "chat", prompt], { detached: true });
  await until(() => command.stdout);
  const children = see.childrenOf(command.child.pid);
  assert.ok(children.length > 0);
  // A terminal signals the whole foreground group.
  process.kill(-command.child.pid, "SIGINT");
  const { stdout, stderr } = exited(await command.done, 130);
  assert.deepEqual([stdout, stderr], ["so far\n", ""]);
  await until(() => !children.some(see.isAlive) && see.lastCall(desk).closedAt, 5000);
  assert.equal(exited(await desk.cli(["run", "--session", "chat", script({ text: "on" })]), 0).stdout, "on\n");
});

test("a reader that leaves early ends the turn quietly and leaves no process or thread", async (t) => {
  const desk = await byokDesk(t);
  const command = desk.start(["run", script({ deltas: 2000, gapMs: 20 })]);
  await until(() => command.stdout);
  const children = see.childrenOf(command.child.pid);
  command.child.stdout.destroy();
  assert.equal(exited(await command.done, 0).stderr, "");
  await until(() => !children.some(see.isAlive), 5000);
  const threadFiles = see.filesUnder(path.join(desk.homeOf("main"), "session-state"));
  assert.deepEqual(
    threadFiles.filter((file) => file.endsWith("events.jsonl")),
    [],
  );
});

test("run refuses a model which the account lacks", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  const { stdout, stderr } = exited(await desk.cli(["run", "--model", "github-copilot/no-such", "hi"], signedIn), 1);
  assert.equal(stdout, "");
  see.assertIncludes(stderr, 'has no model "no-such"');
});

test("models lists what the account may use, for people and as JSON", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  desk.model.routes["/models"] = () => ({
    data: [{ ...catalogEntry("claude-sonnet-4.6"), name: "Sonnet", billing: { is_premium: true, multiplier: 3 } }],
  });
  assert.match(exited(await desk.cli(["models"], signedIn), 0).stdout, /claude-sonnet-4\.6 +Sonnet +3x premium$/m);
  const { models } = JSON.parse(exited(await desk.cli(["models", "--json"], signedIn), 0).stdout);
  assert.deepEqual(models.map(({ id }) => id).sort(), ["auto", "claude-sonnet-4.6"]);
  assert.deepEqual(desk.model.calls(), []);
});

test("models exits 1 and names the source of a token that GitHub refuses", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  desk.model.routes["/copilot_internal/user"] = () => ({ $status: 401, message: "Bad credentials" });
  const { stderr } = exited(await desk.cli(["models"], signedIn), 1);
  see.assertIncludes(stderr, "env:COPILOT_GITHUB_TOKEN");
  see.assertLacks(stderr, GITHUB_TOKEN);
});
