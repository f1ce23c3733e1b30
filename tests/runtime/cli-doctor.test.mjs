import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deskFor, exited } from "../support/cli.mjs";
import { subscribe } from "../support/github.mjs";
import { assertIncludes, assertLacks, writeFile, writeProgram } from "../support/inspect.mjs";
import { BYOK_KEY, GITHUB_TOKEN, runtimes } from "../support/shim.mjs";
import { fakeRuntime } from "../support/stand-ins.mjs";

for (const [name, runtime] of Object.entries(runtimes)) {
  test(`doctor passes a sound set-up with the ${name} runtime, and contacts nobody`, async (t) => {
    const desk = await deskFor(t);
    desk.configure(desk.byok({ runtime: { path: runtime } }));
    const { stdout } = exited(await desk.cli(["doctor"]), 0);
    assert.deepEqual(stdout.replace(/runtime \d+\.\d+\.\d+/, "runtime N").split("\n"), [
      `ok    runtime   Copilot runtime N at ${runtime}`,
      "ok    route     main: acme/acme-1 runs on copilot",
      'ok    auth      main: acme/acme-1 uses the API key of provider "acme"',
      "ok    endpoint  main: acme/acme-1 has an endpoint that passes the address rules",
      `ok    home      ${desk.homeOf("main")} is writable`,
      "",
    ]);
    assert.deepEqual(desk.model.log, []);
  });
}

const brokenRuntimes = {
  COPILOT_SDK_MISSING: (file) => file,
  "non-zero-exit": (file) => writeProgram(file, "echo 'no such library' >&2; exit 3"),
  "empty-version": (file) => writeProgram(file, "exit 0"),
  "spawn-failed": (file) => writeFile(file, "not executable"),
  "spawn-error": (file) => {
    const answer = JSON.stringify({ jsonrpc: "2.0", id: 1, result: "not a handshake" });
    const reply = `printf 'Content-Length: ${answer.length}\\r\\n\\r\\n%s' '${answer}'`;
    return writeProgram(file, `read header; ${reply}; while read line; do :; done`);
  },
  "probe-timeout": (file) => writeProgram(file, "while read line; do :; done"),
  "runtime-incompatible": (file) => fakeRuntime(path.dirname(file), { protocolVersion: 99 }).path,
};

for (const [code, create] of Object.entries(brokenRuntimes)) {
  test(`doctor reports ${code} with a remedy, and checks the rest`, async (t) => {
    const desk = await deskFor(t);
    const stallTimeoutMs = code === "probe-timeout" ? 300 : undefined;
    desk.configure(desk.byok({ runtime: { path: create(path.join(desk.home, "runtime")) }, stallTimeoutMs }));
    const { problems, failures, said } = await desk.doctor();
    assert.deepEqual(problems, [code]);
    assertIncludes(failures[0].remedy, "openclaw copilot install");
    assert.equal(said("route").length, 1);
    assertIncludes(exited(await desk.cli(["doctor"]), 1).stdout, "FAIL  runtime", `[${code}]`, failures[0].remedy);
  });
}

test("doctor reports a home that cannot be written, with the system's error", async (t) => {
  const desk = await deskFor(t);
  // Under a file, because permissions do not stop root.
  desk.configure(desk.byok({ copilotHome: path.join(writeFile(path.join(desk.home, "file"), ""), "home") }));
  const { problems, failures } = await desk.doctor();
  assert.deepEqual(problems, ["copilothome-not-writable"]);
  assertIncludes(failures[0].details.rawError, "Not a directory");
});

test("doctor reports hooks in a home", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok());
  writeFile(path.join(desk.homeOf("main"), "hooks/hook.json"), "{}");
  assert.deepEqual((await desk.doctor()).problems, ["copilothome-has-hooks"]);
});

test("without openclaw, doctor probes the platform's config folder and says what is missing", async (t) => {
  const desk = await deskFor(t);
  const { problems, said } = await desk.doctor();
  assert.deepEqual(problems, ["openclaw-missing", "COPILOT_SDK_MISSING", "no-auth-source"]);
  assert.deepEqual(said("home"), [`${desk.home}/.config/copilot is writable`]);
});

test("doctor says which credential wins and which it hides, and prints none", async (t) => {
  const desk = await deskFor(t);
  const env = { GH_TOKEN: `${GITHUB_TOKEN}1`, GITHUB_TOKEN: `${GITHUB_TOKEN}2`, OPENCLAW_GITHUB_TOKEN: "" };
  const profile = { authProfileId: "github-copilot:work", resolvedApiKey: `${GITHUB_TOKEN}3` };
  const explicit = { gitHubToken: GITHUB_TOKEN, profileId: "ci", profileVersion: "1" };
  const variables = "env:GH_TOKEN, env:GITHUB_TOKEN";
  const cases = [
    [desk.subscription(), "env:GH_TOKEN, which hides env:GITHUB_TOKEN"],
    [desk.subscription({}, profile), `auth profile "github-copilot:work", which hides ${variables}`],
    [desk.subscription({ auth: explicit }), `auth.gitHubToken, which hides ${variables}`],
  ];
  for (const [config, winner] of cases) {
    desk.configure(config);
    const { said, stdout, stderr } = await desk.doctor([], { env: { ...env, COPILOT_HARNESS_LOG: "trace" } });
    assert.deepEqual(said("auth"), [`main: github-copilot/auto uses ${winner}`]);
    assertLacks(stdout + stderr, GITHUB_TOKEN);
  }

  desk.configure(desk.subscription({ auth: { useLoggedInUser: true } }));
  const { problems, said } = await desk.doctor([], { env });
  assert.deepEqual(problems, ["no-auth-source"]);
  assertIncludes(said("auth")[0], "auth.useLoggedInUser", `hides ${variables}`);

  desk.configure(desk.subscription({ auth: { gitHubToken: GITHUB_TOKEN } }));
  const { failures } = await desk.doctor();
  assertIncludes(failures[0].message, "auth.profileId");
});

test("doctor asks GitHub once about a token, and fails if it is rejected or its quota is spent", async (t) => {
  const desk = await deskFor(t);
  const { routes } = desk.model;
  desk.configure({ ...desk.subscription(), routes: ["main", "work"].map((agentId) => desk.route({ agentId })) });
  const doctor = () => desk.doctor([], { env: { GH_TOKEN: GITHUB_TOKEN } });
  const accepted = "main: github-copilot/auto: GitHub accepts env:GH_TOKEN";
  for (const [plan, problems, finding] of [
    ["Pro beyond its credits", [], accepted],
    ["Business with an empty pool", ["quota-spent"], `${accepted}, but its quota is used up until 2999-01-01`],
  ]) {
    subscribe(desk.model, plan);
    fs.rmSync(path.join(desk.home, ".cache/copilot"), { recursive: true, force: true });
    const report = await doctor();
    assert.deepEqual([report.problems, report.said("github")], [problems, [finding]]);
  }
  routes["/copilot_internal/user"] = () => ({ $status: 401, message: "Bad credentials" });
  const { problems, stdout } = await doctor();
  assert.deepEqual(problems, ["token-rejected"]);
  assertLacks(stdout, GITHUB_TOKEN);
  await desk.model.stopListening();
  fs.rmSync(path.join(desk.home, ".cache/copilot"), { recursive: true, force: true });
  const report = await doctor();
  assert.deepEqual([report.problems, /could not be asked/.test(report.said("github"))], [[], true]);
});

test("doctor reports no-auth-source, unless gh has a login to fall back on", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.subscription());
  writeProgram(path.join(desk.bin, "gh"), "exit 1");
  assert.deepEqual((await desk.doctor()).problems, ["no-auth-source"]);
  writeProgram(path.join(desk.bin, "gh"), `echo ${GITHUB_TOKEN}`);
  const { problems, said, stdout } = await desk.doctor();
  assert.deepEqual(problems, []);
  assertIncludes(said("auth")[0], "gh's login");
  assertLacks(stdout, GITHUB_TOKEN);
  desk.model.routes["/copilot_internal/user"] = () => ({ $status: 401, message: "Bad credentials" });
  assert.match((await desk.doctor()).problems.join(), /^(token-rejected|login-unconfirmed)$/);
});

test("doctor notes that no model is routed to copilot, and checks what a subscription would need", async (t) => {
  const desk = await deskFor(t);
  const routes = [{ agentId: "main", model: "acme/acme-1", runtime: "copilt", resolution: "skipped" }];
  desk.configure({ ...desk.subscription(), routes, prospective: desk.route() });
  const env = { GH_TOKEN: GITHUB_TOKEN };
  const { findings, problems, said } = await desk.doctor([], { env });
  assert.deepEqual(problems, []);
  assertIncludes(findings.find(({ message }) => message.includes("no model runs on copilot")).remedy, "agentRuntime");
  assertIncludes(said("auth")[0], "github-copilot/auto, once routed,", "env:GH_TOKEN");
  assert.match(exited(await desk.cli(["doctor"], { env }), 0).stdout, /^note .*no model runs on copilot/m);
  assert.deepEqual((await desk.doctor()).problems, ["no-auth-source"]);
});

test("doctor says whether a BYOK endpoint would pass, without dialling it or printing its secrets", async (t) => {
  const desk = await deskFor(t);
  const { url } = desk.model;
  const cases = [
    [`${url}/v1?key=${BYOK_KEY}`, [], "is not HTTPS"],
    [`${url.replace("http", "https")}/v1`, [], "loopback address"],
    [url.replace("//", `//me:${BYOK_KEY}@`), [url], "user name or password"],
  ];
  for (const [baseUrl, allowOrigins, rule] of cases) {
    desk.configure(desk.byok({ byok: { allowOrigins } }, { baseUrl }));
    const { problems, failures, stdout } = await desk.doctor();
    assert.deepEqual(problems, ["endpoint-refused"]);
    assertIncludes(failures[0].message, rule);
    assertLacks(stdout, BYOK_KEY);
  }
  assert.deepEqual(desk.model.log, []);
});

test("doctor catches the package's name in plugins.allow, and a list without the plugin", async (t) => {
  const desk = await deskFor(t);
  const cases = [
    [["openclaw-copilot-wasm"], ["package-name-in-allow"]],
    [["@openclaw/copilot"], ["package-name-in-allow"]],
    [["github-copilot"], ["plugin-not-allowed"]],
    [["github-copilot", "copilot"], []],
  ];
  for (const [allow, problems] of cases) {
    desk.configure({ ...desk.byok(), allowedPlugins: allow });
    assert.deepEqual((await desk.doctor()).problems, problems);
  }
});

test("doctor notes a runtime that is not the pinned one", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok({ runtime: { path: fakeRuntime(desk.home, {}).path } }));
  const { problems, said } = await desk.doctor();
  assert.deepEqual(problems, []);
  assert.equal(said("runtime")[1], "this plugin is tested with Copilot runtime 1.0.89 and 1.0.102, not 0.0.1");
});

test("doctor checks nothing more if the plugin's own config lacks a variable", async (t) => {
  const desk = await deskFor(t);
  desk.configure({ ...desk.byok(), unset: [["plugins.entries.copilot.config.auth.gitHubToken", "TOKEN"]] });
  const { findings } = await desk.doctor(["--live"]);
  assert.deepEqual(
    findings.map(({ code }) => code),
    ["unset-variable"],
  );
});

test("doctor reports a route that OpenClaw could not resolve, and does not quote a survey that it refuses", async (t) => {
  const desk = await deskFor(t);
  const route = { agentId: "main", model: "acme/m1", runtime: "copilot", resolution: { failed: "no such profile" } };
  desk.configure({ ...desk.byok(), routes: [route] });
  const { problems, said } = await desk.doctor();
  assert.deepEqual([problems, said("route")], [["bad-route"], ["main: acme/m1: no such profile"]]);

  desk.configure({ ...desk.byok(), routes: BYOK_KEY });
  const { stderr } = exited(await desk.cli(["doctor"]), 2);
  assertIncludes(stderr, "handover is malformed: resolved.input.routes");
  assertLacks(stderr, BYOK_KEY);
});

test("doctor catches the official plugin installed beside this one", async (t) => {
  const desk = await deskFor(t);
  desk.configure(desk.byok());
  const place = (folder, name) => writeFile(path.join(desk.state, folder, "package.json"), JSON.stringify({ name }));
  place("extensions/copilot", "openclaw-copilot-wasm");
  assert.deepEqual((await desk.doctor()).problems, []);
  for (const folder of ["npm/projects/copilot/node_modules/@openclaw/copilot", "extensions/official"]) {
    const file = place(folder, "@openclaw/copilot");
    assert.deepEqual((await desk.doctor()).problems, ["official-plugin-installed"]);
    fs.rmSync(file);
  }
});

test("doctor reports a broken config as a finding, without quoting a secret", async (t) => {
  const desk = await deskFor(t);
  const cases = [
    [desk.byok({ copilothome: "~/x" }), "copilothome"],
    [desk.byok({ auth: BYOK_KEY }), "config.auth"],
    [desk.byok({ byok: { allowOrigins: [`${desk.model.url}/v1`] } }), "exact origin"],
    [desk.byok({ caFile: "~/absent.pem" }), "absent.pem"],
  ];
  for (const [config, cause] of cases) {
    desk.configure(config);
    const { problems, failures, stdout } = await desk.doctor();
    assert.deepEqual(problems, ["bad-config"]);
    assertIncludes(failures[0].message, cause);
    assertLacks(stdout, BYOK_KEY);
  }
});
