import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { assertIncludes, assertLacks, failed, runtimesOf, succeeded, tokensSeen } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { BYOK_KEY, GITHUB_TOKEN, tool, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const variables = ["OPENCLAW_GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const envFrom = (first) => Object.fromEntries(variables.map((name, n) => [name, n < first ? "" : `ghu_${name}`]));
const explicit = { gitHubToken: "ghu_explicit", profileId: "work", profileVersion: "1" };
const noKey = { resolvedApiKey: undefined, authProfileId: undefined };

function storeLogin(copilotHome) {
  const user = { host: "https://github.com", login: "tester" };
  const copilotTokens = { "https://github.com:tester": "gho_stored" };
  const config = { lastLoggedInUser: user, loggedInUsers: [user], copilotTokens };
  see.writeFile(path.join(copilotHome, "config.json"), JSON.stringify(config));
}

const installGh = (home) => see.writeProgram(path.join(home, "bin/gh"), "echo gho_fromGh");

for (const { name, env = envFrom(0), config, fields, token, profileId } of [
  {
    name: "useLoggedInUser beats every token",
    fields: { auth: { useLoggedInUser: true, ...explicit } },
    token: "gho_stored",
  },
  {
    name: "an explicit token beats the host's key",
    fields: { auth: explicit },
    token: "ghu_explicit",
    profileId: "work",
  },
  { name: "the config's token beats the host's key", config: { auth: explicit }, token: "ghu_explicit" },
  { name: "the host's key beats the environment", token: GITHUB_TOKEN, profileId: "github-copilot:test" },
  {
    name: "a key that only repeats COPILOT_GITHUB_TOKEN counts as that variable",
    fields: { ...noKey, resolvedApiKey: "ghu_COPILOT_GITHUB_TOKEN" },
    token: "ghu_OPENCLAW_GITHUB_TOKEN",
  },
  ...variables.map((variable, n) => ({
    name: `${variable} is used when those before it are empty`,
    env: envFrom(n),
    fields: noKey,
    token: `ghu_${variable}`,
    profileId: `env:${variable}`,
  })),
  { name: "the stored login comes last", env: envFrom(4), fields: noKey, token: "gho_stored" },
]) {
  test(name, async (t) => {
    const world = await worldFor(t, { env, config });
    storeLogin(world.copilotHome);
    succeeded(await world.shim.run(world.subscription(fields)));
    assert.deepEqual(tokensSeen(world.model.log), [token]);
    if (profileId) assert.equal((await runtimesOf(world.shim))[0].profileId, profileId);
  });
}

test("a new login, to gh or under the home, is used from the next turn on", async (t) => {
  const world = await worldFor(t);
  const nextToken = async () => {
    succeeded(await world.shim.run(world.subscription({ ...noKey, sessionId: "s" })));
    return tokensSeen([see.lastCall(world)])[0];
  };
  installGh(world.home);
  assert.equal(await nextToken(), "gho_fromGh");
  see.writeProgram(path.join(world.home, "bin/gh"), "echo gho_switched");
  see.writeFile(path.join(world.home, ".config/gh/hosts.yml"), "github.com:\n  user: another\n");
  assert.equal(await nextToken(), "gho_switched");
  storeLogin(world.copilotHome);
  assert.deepEqual([await nextToken(), await nextToken()], ["gho_stored", "gho_stored"]);
  assert.equal((await runtimesOf(world.shim)).length, 1);
});

test("a logged-in turn falls back on gh's login", async (t) => {
  const world = await worldFor(t);
  installGh(world.home);
  succeeded(await world.shim.run(world.subscription(noKey)));
  assert.deepEqual(tokensSeen(world.model.log), ["gho_fromGh"]);
});

test("with no credential at all the turn says how to get one", async (t) => {
  const world = await worldFor(t);
  assert.match(failed(await world.shim.run(world.subscription(noKey)), "AUTH_REJECTED").message, /login|log in/i);
  assert.deepEqual(world.model.calls(), []);
});

test("an explicit token needs a profile id and version", async (t) => {
  const world = await worldFor(t);
  for (const missing of ["profileId", "profileVersion"]) {
    const result = await world.shim.run(world.subscription({ auth: { ...explicit, [missing]: undefined } }));
    assertIncludes(failed(result, "INVALID_REQUEST").message, missing);
  }
  assert.deepEqual(world.model.log, []);
});

test("a tenant's key goes to no other GitHub, and hinders no credential that wins over it", async (t) => {
  const world = await worldFor(t);
  const tenant = { resolvedApiKeyHost: "ACME.ghe.com" };
  const { message } = failed(await world.shim.run(world.subscription(tenant)), "INVALID_REQUEST");
  assertIncludes(message, "acme.ghe.com", "githubHost");
  assert.deepEqual(world.model.log, []);
  succeeded(await world.shim.run(world.subscription({ ...tenant, auth: explicit })));
  assert.deepEqual(tokensSeen(world.model.log), ["ghu_explicit"]);
  succeeded(await world.shim.run(world.subscription({ resolvedApiKeyHost: "github.com" })));
});

test("a rejected token is named by its source and never swapped for another", async (t) => {
  const world = await worldFor(t, { env: { GH_TOKEN: "ghu_revoked", GITHUB_TOKEN: "ghu_good" } });
  storeLogin(world.copilotHome);
  installGh(world.home);
  world.model.routes["/copilot_internal/user"] = () => ({ $status: 401, message: "Bad credentials" });
  const error = failed(await world.shim.run(world.subscription(noKey)), "AUTH_REJECTED");
  assertIncludes(error.message, "GH_TOKEN");
  assertLacks(error.message + world.shim.stderr, "ghu_revoked");
  assert.equal(error.promptAccepted, false);
  assert.deepEqual(tokensSeen(world.model.log), ["ghu_revoked"]);
});

test("the session gets the token on create and on resume, and none with a login", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  storeLogin(world.copilotHome);
  for (let round = 0; round < 2; round++) {
    succeeded(await world.shim.run(world.subscription({ sessionId: "token" })));
    succeeded(await world.shim.run(world.subscription({ sessionId: "login", ...noKey })));
    await world.restart();
  }
  for (const method of ["session.create", "session.resume"]) {
    const tokens = world.runtime.paramsOf(method).map(({ gitHubToken }) => gitHubToken ?? "none");
    assert.deepEqual(tokens, [GITHUB_TOKEN, "none"], method);
  }
});

test("processes are pooled by agent, home, profile and token", async (t) => {
  const world = await worldFor(t);
  for (const [name, fields, processes] of [
    ["the first chat", {}, 1],
    ["another chat", {}, 1],
    ["another agent", { agentId: "other" }, 2],
    ["another home", { copilotHome: path.join(world.home, "elsewhere") }, 3],
    ["another profile", { authProfileId: "github-copilot:second" }, 4],
    ["the first again", {}, 4],
  ]) {
    succeeded(await world.shim.run(world.subscription(fields)));
    assert.equal((await runtimesOf(world.shim)).length, processes, name);
  }
});

for (const [name, before, after] of [
  ["the host's", { resolvedApiKey: "ghu_old" }, { resolvedApiKey: "ghu_new" }],
  [
    "an explicit",
    { auth: { ...explicit, gitHubToken: "ghu_old" } },
    { auth: { ...explicit, gitHubToken: "ghu_new", profileVersion: "2" } },
  ],
]) {
  test(`rotating ${name} token never reuses a process or a thread`, async (t) => {
    const world = await worldFor(t);
    const turn = async (fields) => {
      const { thread } = succeeded(await world.shim.run(world.subscription({ sessionId: "s", ...fields })));
      const { pid } = (await runtimesOf(world.shim)).find(({ threads }) => threads.includes(thread.id));
      return { thread, pid, token: tokensSeen([see.lastCall(world)]) };
    };
    const [old, rotated] = [await turn(before), await turn(after)];
    assert.deepEqual([old.token, rotated.token], [["ghu_old"], ["ghu_new"]]);
    assert.notEqual(rotated.pid, old.pid);
    assert.equal(rotated.thread.how, "created");
    assert.match(rotated.thread.reason, /^settings-changed:/);
  });
}

test("the home is the explicit one, else under the agent's folder, else under OpenClaw's", async (t) => {
  const world = await worldFor(t);
  const at = (...parts) => path.join(world.home, ...parts);
  const homeOf = async (shim, fields) => {
    const { thread } = succeeded(await shim.run(world.byok(fields)));
    const { home } = (await runtimesOf(shim)).find(({ threads }) => threads.includes(thread.id));
    assert.ok(fs.existsSync(path.join(home, "session-state", thread.id)));
    return home;
  };
  assert.equal(await homeOf(world.shim, {}), at("agent/copilot"));
  assert.equal(await homeOf(world.shim, { agentId: "ops", agentDir: undefined }), at(".openclaw/agents/ops/copilot"));
  const configured = await world.restart({ config: { copilotHome: at("configured") } });
  assert.equal(await homeOf(configured, {}), at("configured"));
  assert.equal(await homeOf(configured, { copilotHome: at("given") }), at("given"));
});

test("an unusable agent id is an error, not a shared home", async (t) => {
  const world = await worldFor(t);
  for (const agentId of ["", " ", ".", "..", "../other", "a/b", "a\0b"]) {
    const result = await world.shim.run(world.byok({ agentId, agentDir: undefined }));
    assert.match(failed(result, "INVALID_REQUEST").message, /agent/i);
  }
  assert.equal(fs.existsSync(path.join(world.home, ".openclaw")), false);
});

test("the runtime's environment is an allowlist", async (t) => {
  const ambient = [
    "AWS_SECRET_ACCESS_KEY",
    "OPENAI_API_KEY",
    "COPILOT_PROVIDER_API_KEY",
    "OTEL_SERVICE_NAME",
    ...variables,
  ];
  const world = await worldFor(t, {
    env: { ...Object.fromEntries(ambient.map((name) => [name, "ambient-value"])), LANG: "C.UTF-8" },
    config: { runtime: { env: { EXTRA: "passed", GH_TOKEN: "ambient-value" } } },
  });
  succeeded(await world.shim.run(world.subscription()));
  succeeded(await world.shim.run(world.byok()));
  const launches = (await runtimesOf(world.shim)).map(({ pid }) => see.launchOf(pid));
  for (const { args, env } of launches) {
    assertLacks(JSON.stringify(env), "ambient-value", BYOK_KEY);
    assert.partialDeepStrictEqual(env, { EXTRA: "passed", LANG: "C.UTF-8", COPILOT_HOME: world.copilotHome });
    assertIncludes(args.join(" "), "--no-auto-update", "--no-auto-login");
    assertLacks(args.join(" "), GITHUB_TOKEN);
  }
  const holdsToken = launches.map(({ env }) => Object.values(env).includes(GITHUB_TOKEN));
  assert.deepEqual(holdsToken.sort(), [false, true]);
});

test("no secret reaches a file, a log or an error, even one that the provider echoes", async (t) => {
  const world = await worldFor(t, { env: { COPILOT_HARNESS_LOG: "trace" } });
  const { shim } = world;
  const header = "planted-header-value";
  const model = world.byokModel({ headers: { "x-secret": header } });
  const prompt = script({ tools: [{ name: "t" }] });
  succeeded(await shim.run(world.byok({ model, prompt, tools: [tool("t")] })));
  succeeded(await shim.run(world.subscription({ prompt, tools: [tool("t")] })));
  world.model.intercept = () => ({ status: 400, body: { error: { message: `bad key ${BYOK_KEY} or ${header}` } } });
  const error = failed(await shim.run(world.byok({ model })), "PROVIDER_ERROR");
  const told = JSON.stringify([error, await shim.call("status"), shim.events, shim.calls]);
  await shim.stop();
  for (const secret of [BYOK_KEY, GITHUB_TOKEN, header]) {
    assertLacks(told, secret);
    assertLacks(shim.stderr, secret);
    assert.deepEqual(see.filesHolding(world.home, secret), []);
  }
});
