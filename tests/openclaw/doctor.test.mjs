// `openclaw copilot doctor` in the real OpenClaw.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, beforeEach, test } from "node:test";
import manifest from "../../host-shim/openclaw/package.json" with { type: "json" };
import workspace from "../../package.json" with { type: "json" };
import { liveCheckStep } from "../support/answers.mjs";
import { assertIncludes, assertLacks, writeFile } from "../support/inspect.mjs";
import { startModel } from "../support/model.mjs";
import { ON_COPILOT } from "../support/shim.mjs";
import { runShim, withOpenClaw } from "./alone.mjs";
import { installOpenClaw, PROVIDER_KEY } from "./gateway.mjs";
import { nextHost } from "./next-host/control.mjs";

let model, claw;

before(async () => {
  model = await startModel();
  model.extensions = ["variables"];
  model.intercept = liveCheckStep;
  claw = await installOpenClaw();
});

beforeEach(() => fs.rmSync(path.join(claw.stateDir, ".env"), { force: true }));

after(async () => {
  await claw?.close();
  model?.close();
});

/** A config in which each of `providers` is the scripted model on Copilot, and its `m1` is a model of agent `main`. */
function configWith(providers) {
  const config = claw.scriptedConfig(model.url);
  const { scripted } = config.models.providers;
  config.models.providers = {};
  config.agents.defaults.models = {};
  for (const [id, settings] of Object.entries(providers)) {
    config.models.providers[id] = { ...scripted, ...ON_COPILOT, baseUrl: `${model.url}/${id}/v1`, ...settings };
    config.agents.defaults.models[`${id}/m1`] = {};
  }
  config.agents.defaults.model = Object.keys(config.agents.defaults.models)[0];
  return config;
}

/** The findings of a `doctor --json`, and the first request that each provider got from it. */
async function reportOf(run) {
  model.log.length = 0;
  const { code, stdout, stderr } = await run();
  assert.match(stdout, /"findings"/, stderr);
  const { ok, findings } = JSON.parse(stdout);
  assert.equal(code, ok ? 0 : 1);
  assertLacks(stdout + stderr, "sk-planted");
  const failures = findings.filter((finding) => !finding.ok).map(({ code, message }) => `${code}: ${message}`);
  const said = (check) => findings.filter((finding) => finding.check === check).map(({ message }) => message);
  const requests = Object.fromEntries(
    model
      .calls()
      .toReversed()
      .map((call) => [call.url.split("/")[1], call]),
  );
  return { failures, said, requests };
}

const inOpenClaw = (...args) => reportOf(() => claw.run(["copilot", "doctor", "--json", ...args], { check: false }));

const alone = (...args) => reportOf(() => runShim(claw, ["doctor", "--json", ...args]));

const keysSent = ({ requests }) =>
  Object.fromEntries(Object.entries(requests).map(([id, { headers }]) => [id, headers.authorization.split(" ")[1]]));

test("doctor resolves a model's name as OpenClaw does", async () => {
  const listing = (...ids) => ({ models: ids.map((id) => ({ id, name: id })) });
  const config = configWith({
    acme: listing("m1", "both", "Cased", "org/deep"),
    other: listing("both", "cased", "m2"),
  });
  config.agents.defaults.models = { "acme/big-1": { alias: "Big" }, "other/m2": { alias: "m1-alias" } };
  const names = [
    "acme/m1@acme:work",
    " ACME/m1 @ acme:me@example.com ",
    "acme/m1@20250101",
    "acme/m1@20250101@acme:work",
    "acme/m1@2025",
    "acme/m1@Q4_K_M",
    "acme/m1@iq3_xxs@acme:work",
    "acme/m1@20250101@8bit",
    "acme/m1@q4_",
    "acme/@cf/org/m1",
    "acme/org/deep@acme:work",
    "m1",
    "M2",
    "cased",
    "Cased",
    "big",
    "BIG@acme:work",
    "acme/big",
    "other/big",
  ];
  const agents = [
    ...names.map((model) => ({ model })),
    { model: "both", models: { "other/both": {} } },
    { model: "big", models: { "other/m2": { alias: "big" } } },
    { model: { primary: "other/m2", fallbacks: ["m1", "big", "acme/m1@acme:work"] } },
    { model: "acme/m1", models: { "other/*": { agentRuntime: { id: "openclaw" } } } },
    { model: "acme/m1", models: { m1: { agentRuntime: { id: "openclaw" } } } },
  ];
  config.agents.ownership = "explicit";
  config.agents.entries = Object.fromEntries(agents.map((agent, at) => [`a${at}`, agent]));
  // The names alone are compared, so no route needs a credential.
  for (const provider of Object.values(config.models.providers)) provider.agentRuntime = { id: "elsewhere" };
  claw.writeConfig(config);

  const routes = (await inOpenClaw()).said("route");
  assertIncludes(routes.join("\n"), "a0: acme/m1 runs on elsewhere", "a11: acme/m1 runs on elsewhere");
});

test("doctor names the models of heartbeats, sub-agents and the memory flush that redact cannot rewrite in place", async () => {
  const config = configWith({ acme: {}, other: { agentRuntime: { id: "openclaw" } } });
  Object.assign(config.agents.defaults, {
    models: {},
    heartbeat: { model: "other/beat" },
    subagents: { model: { primary: "other/helper", fallbacks: ["other/spare"] } },
    compaction: { memoryFlush: { model: "other/flush" } },
  });
  config.agents.ownership = "explicit";
  config.agents.entries = {
    inherits: { heartbeat: { every: "1h" } },
    overrides: { heartbeat: { model: "acme/m1" }, subagents: { model: "acme/m1" } },
    partly: { heartbeat: { model: "m1" }, subagents: { model: { fallbacks: ["other/own"] } } },
  };
  config.plugins.entries.copilot.config.policies = [{ use: "redact" }];
  claw.writeConfig(config);

  const named = (await inOpenClaw()).said("policy").flatMap((line) => /^(.*) is not routed/.exec(line)?.[1] ?? []);
  assert.deepEqual(named, [
    "inherits: other/beat",
    "inherits: other/flush",
    "inherits: other/helper",
    "inherits: other/spare",
    "overrides: other/flush",
    "partly: other/flush",
    "partly: other/helper",
    "partly: other/own",
  ]);
});

test("the shim's own doctor gets variables as OpenClaw resolves them, even where plugins.allow lacks the plugin", async () => {
  const lines = [
    "\uFEFFFIRST=after a BOM",
    "# it's a comment",
    "APOSTROPHE=it's",
    "DOLLAR=ab$cd${FIRST}",
    "export  EXPORTED = spaced out  # and a comment",
    "HASH=a#b",
    "QUOTED_HASH='a#b' # c",
    'ESCAPES="a\\nb\\tc\\\\d"',
    "SINGLE='a\\nb'",
    "BACKTICKS=`a'b\"c`",
    'INNER="a\\"b"',
    'JSON={"a": "b"}',
    'TRAILING="a" b',
    "COLON: value",
    "no assignment here",
    'LINES="one',
    "HIDDEN=two",
    'three"',
    "WINDOWS=C:\\new\\dir",
    "TWICE=first",
    "TWICE=last",
    "EMPTY=",
    "UNCLOSED='open",
    "UNICODE=Grüße 🎉",
    "ACME_KEY=sk-planted-ab$cd",
    "TEAM=blue",
  ];
  writeFile(path.join(claw.stateDir, ".env"), lines.join("\r\n"));
  const config = configWith({
    shorthand: { apiKey: "$ACME_KEY", headers: { "X-Team": "$TEAM", "X-Price": "$5", "X-Inside": "a $TEAM" } },
    template: { apiKey: "${ACME_KEY}-2" },
    reference: { apiKey: { source: "env", provider: "default", id: "ACME_KEY" } },
    request: {
      request: { auth: { mode: "authorization-bearer", token: "$ACME_KEY" }, headers: { "X-Team": "$TEAM" } },
    },
  });
  config.plugins.allow = ["openclaw-copilot-wasm"];
  config.env = { vars: { BLOCK: "from the block", TEAM: "outranked" } };
  const names = [...lines.join("\n").matchAll(/([A-Z_]{4,}) ?[=:]/g)].map(([, name]) => name);
  const variables = Object.fromEntries([...names, "BLOCK"].map((name) => [name, `\${${name}}`]));
  config.agents.defaults.params = { extra_body: { variables: { ...variables, bare: "$TEAM", escaped: "$${TEAM}" } } };
  claw.writeConfig(config);

  const report = await alone("--live");
  assertIncludes(report.failures.join("\n"), "package-name-in-allow");
  const headers = ["team", "price", "inside"].map((name) => report.requests.shorthand.headers[`x-${name}`]);
  assert.deepEqual(headers, ["blue", "$5", "a $TEAM"]);
  const sent = { keys: keysSent(report), variables: report.requests.shorthand.body.variables };
  assert.partialDeepStrictEqual(sent, {
    keys: { shorthand: "sk-planted-ab$cd", request: "sk-planted-ab$cd" },
    variables: { APOSTROPHE: "it's", TWICE: "last", HIDDEN: "${HIDDEN}" },
  });
});

test("the shim's own doctor and run use auth profiles, and secrets that are in files", async () => {
  const file = writeFile(path.join(claw.stateDir, "secrets.json"), JSON.stringify({ key: "sk-planted-file" }));
  fs.chmodSync(file, 0o600);
  const fromFile = { source: "file", provider: "vault", id: "/key" };
  const config = configWith({
    pinned: { apiKey: undefined },
    rotating: { apiKey: undefined },
    filed: { apiKey: fromFile },
    headed: { headers: { "X-Key": fromFile } },
  });
  config.secrets = { providers: { vault: { source: "file", path: file, mode: "json" } } };
  config.agents.defaults.model = "pinned/m1@pinned:second";
  config.auth = {
    order: { pinned: ["pinned:first", "pinned:second"], rotating: ["rotating:second", "rotating:first"] },
  };
  claw.writeConfig(config);
  for (const id of Object.values(config.auth.order).flat()) {
    const args = ["models", "auth", "paste-api-key", "--provider", id.split(":")[0], "--profile-id", id];
    await claw.run(args, { input: `sk-planted-${id}\n` });
  }
  claw.writeConfig(config);

  const report = await alone("--live");
  assert.deepEqual([report.failures, report.said("config")], [[], []]);
  assert.deepEqual(keysSent(report), {
    pinned: "sk-planted-pinned:second",
    rotating: "sk-planted-rotating:second",
    filed: "sk-planted-file",
    headed: PROVIDER_KEY,
  });
  assert.equal(report.requests.headed.headers["x-key"], "sk-planted-file");
  assertIncludes(report.said("auth").at(-1), "rotates among rotating:second, rotating:first");

  const { code, stderr } = await runShim(claw, ["run", "--model", "rotating/m1@rotating:first", "hello"]);
  assert.equal(code, 0, stderr);
  assert.equal(model.calls().at(-1).headers.authorization, "Bearer sk-planted-rotating:first");
});

test("each route that OpenClaw cannot use is a finding, and the others are still checked", async () => {
  const config = configWith({
    lost: {},
    sound: {},
    "dotted.id": { apiKey: "$ABSENT_KEY" },
    braced: { apiKey: "${ABSENT_TOO}" },
    templated: { baseUrl: `${model.url}/\${ABSENT_PATH}` },
    unfiled: { apiKey: { source: "file", provider: "vault", id: "/key" } },
    proxied: { request: { proxy: { mode: "env-proxy" } } },
    litellm: {},
  });
  config.secrets = {
    providers: { vault: { source: "file", path: path.join(claw.root, "absent.json"), mode: "json" } },
  };
  config.agents.defaults.model = "lost/m1@lost:gone";
  config.agents.defaults.compaction = { keepRecentTokens: 9000, notifyUser: true };
  config.channels = { telegram: { enabled: false, dms: { 42: { historyLimit: 5 } } } };
  claw.writeConfig(config);

  const report = await inOpenClaw("--live");
  assert.deepEqual(keysSent(report), { sound: PROVIDER_KEY });
  const expected = [
    /^unset-variable: .*dotted\.id.*apiKey uses \$\{ABSENT_KEY\}/,
    /^unset-variable: models\.providers\.braced\.apiKey uses \$\{ABSENT_TOO\}/,
    /^unset-variable: models\.providers\.templated\.baseUrl uses \$\{ABSENT_PATH\}/,
    /^provider-declined: main: litellm\/m1: another plugin owns/,
    /^bad-route: main: lost\/m1: .*"lost:gone"/,
    /^bad-route: main: unfiled\/m1: .*models\.providers\.unfiled\.apiKey/,
  ];
  assert.equal(report.failures.length, expected.length, report.failures.join("\n"));
  expected.forEach((pattern, at) => assert.match(report.failures[at], pattern));
  assert.match(report.said("route").at(-1), /^main: proxied\/m1 is handed over .*request\.proxy/);
  assert.deepEqual(
    report.said("settings").map((note) => note.split(" ")[0]),
    ["agents.defaults.compaction.keepRecentTokens"],
  );
});

test("doctor names the OpenClaw that it runs in", async () => {
  claw.writeConfig(configWith({ acme: {} }));
  const { stdout } = await claw.run(["copilot", "doctor"]);
  // The scheduled workflow runs this on a later release.
  const installed = workspace.devDependencies.openclaw;
  const isTested = installed === manifest.openclaw.build.openclawVersion;
  assertIncludes(stdout, `${isTested ? "ok    openclaw " : "note  openclaw  this is"} OpenClaw ${installed}`);
});

test("in an OpenClaw that has dropped exports, their features say so and a turn still runs a tool", async () => {
  const config = configWith({ acme: {} });
  claw.writeConfig(config);
  writeFile(path.join(claw.workspace, "note.txt"), "the tide turns at six");
  const host = nextHost(claw.root);
  host.set({ lacks: ["agent-runtime", "agent-sessions", "agent-harness-tool-runtime", "provider-http"] });
  const env = host.envFor(claw);
  const { failures, said } = await reportOf(() => claw.run(["copilot", "doctor", "--json"], { env, check: false }));
  assert.deepEqual([failures, said("route")], [[], ["main: acme/m1 runs on copilot"]]);
  for (const note of said("openclaw")) assert.match(note, /OpenClaw 2027\.1\.0-stand-in\b.* OpenClaw 2026\.9\.6$/);
  assertIncludes(said("openclaw").join(), "Tool search", "a chat's history", "defaults for a provider", "aliases");

  const steps = [{ tools: [{ name: "read", args: { path: "note.txt" } }] }, { text: "at six" }];
  model.intercept = () => steps.shift();
  const { stdout } = await claw.run(["agent", "--local", "--agent", "main", "--json", "-m", "When?"], { env });
  model.intercept = liveCheckStep;
  assert.match(JSON.parse(stdout).payloads[0].text, /^at six/);
  assert.equal(model.calls().at(-1).body.messages.at(-1).content, "the tide turns at six");
  assertIncludes(claw.log(), "Tool search is unavailable");
});

test("doctor fails, and says why, on an OpenClaw that lacks what a turn or doctor itself needs", async () => {
  claw.writeConfig(configWith({ acme: {} }));
  const host = nextHost(claw.root);
  const options = { env: host.envFor(claw), check: false };
  for (const [name, feature] of [
    ["SILENT_REPLY_TOKEN", "Running a turn"],
    ["readConfigFileSnapshot", "Reading the config for doctor"],
  ]) {
    host.set({ lacks: [name] });
    const { failures, said } = await reportOf(() => claw.run(["copilot", "doctor", "--json"], options));
    assert.equal(failures.length, 1, failures.join("\n"));
    for (const text of [failures[0], said("openclaw").join()]) assertIncludes(text, feature, name);
  }
});

test("with nothing routed, doctor checks the subscription, and it takes the shim's options", async () => {
  const config = claw.baseConfig();
  config.plugins = claw.scriptedConfig(model.url).plugins;
  config.agents.entries = { main: { default: true }, work: {} };
  claw.writeConfig(config);
  await claw.run(["models", "auth", "paste-token", "--agent", "work", "--provider", "github-copilot"], {
    input: "ghu_sk-planted\n",
  });
  const { said, failures } = await inOpenClaw("--agent=WORK");
  assert.deepEqual(failures, []);
  assert.match(
    said("auth").join("\n"),
    /^work: github-copilot\/auto, once routed, uses auth profile "github-copilot:\w+"$/,
  );

  const other = writeFile(path.join(claw.root, "other.json"), JSON.stringify(configWith({ elsewhere: {} })));
  const withOther = () => claw.run(["copilot", "doctor", "--json", "--config", other], { env: withOpenClaw(claw) });
  assert.deepEqual((await reportOf(withOther)).said("route"), ["main: elsewhere/m1 runs on copilot"]);
  for (const [args, cause] of [
    [["--agent", "nobody"], "it has main, work"],
    [["--bogus"], "--bogus"],
  ]) {
    const { code, stderr } = await claw.run(["copilot", "doctor", ...args], { check: false });
    assert.equal(code, 2);
    assertIncludes(stderr, cause);
  }
});

test("the shim's own doctor takes a key that only the running gateway's environment holds", async () => {
  // A gateway that starts on a config without OpenClaw's `meta` block restores the backup that an earlier test left.
  await claw.close();
  claw = await installOpenClaw();
  const config = configWith({ shorthand: { apiKey: "$GATEWAY_KEY" } });
  config.agents.defaults.models["shorthand/*"] = {};
  claw.writeConfig(config);
  const gateway = await claw.startGateway({ env: { GATEWAY_KEY: "sk-planted-in-gateway" } });
  const report = await alone("--live").finally(() => gateway.stop());
  assert.deepEqual(report.failures, []);
  assert.deepEqual(keysSent(report), { shorthand: "sk-planted-in-gateway" });
  // A wildcard is checked, but names no model to call.
  assert.deepEqual([report.said("route").length, report.said("live").length], [2, 2]);
});

test("doctor foresees that redact keeps a subscription with params from being handed over", async () => {
  const config = claw.baseConfig();
  config.plugins = claw.scriptedConfig(model.url).plugins;
  config.agents.entries = { tuned: { model: "github-copilot/gpt-5", params: { temperature: 0.2 } } };
  config.agents.defaults.models = { "github-copilot/gpt-5": ON_COPILOT };
  claw.writeConfig(config);
  await claw.run(["models", "auth", "paste-token", "--agent", "tuned", "--provider", "github-copilot"], {
    input: "ghu_sk-planted\n",
  });
  const routesUnder = async (policy) => {
    config.plugins.entries.copilot.config.policies = [policy];
    claw.writeConfig(config);
    return (await inOpenClaw()).said("route").join("\n");
  };
  assertIncludes(
    await routesUnder({ use: "tools", settings: { default: "ask" } }),
    "tuned: github-copilot/gpt-5 is handed over",
  );
  assert.equal(await routesUnder({ use: "redact" }), "tuned: github-copilot/gpt-5 runs on copilot");
});
