import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { assertIncludes, failed, hold, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { runtimes, Shim, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { fakeRuntime, worldWith } from "../support/stand-ins.mjs";

test("initialize comes first and once, and a refused one can be tried again", async (t) => {
  const { home } = await worldFor(t);
  const shim = new Shim({ home });
  t.after(() => shim.stop());
  await assert.rejects(shim.call("status"), { code: -32002 });
  await assert.rejects(shim.call("initialize", { protocolVersion: 99 }), /99/);
  for (const [config, cause] of [
    [{ stallTimeout: 5 }, /stallTimeout/],
    [{ pool: { maxRuntime: 1 } }, /maxRuntime/],
    [{ stallTimeoutMs: "soon" }, /stallTimeoutMs/],
    [{ permissionPolicy: { shell: "maybe" } }, /permissionPolicy/],
    [{ byok: { allowOrigins: ["not an origin"] } }, /allowOrigins/],
  ]) {
    await assert.rejects(shim.call("initialize", { protocolVersion: 1, config }), cause);
  }
  const { protocolVersion, component } = await shim.call("initialize", { protocolVersion: 1 });
  assert.equal(protocolVersion, 1);
  assert.match(`${component.version} ${component.sha256}`, /^\d+\.\d+\.\d+ [0-9a-f]{64}$/);
  await assert.rejects(shim.call("initialize", { protocolVersion: 1 }), /already|once/);
});

test("bad input gets an error that names the cause, and harms nothing", async (t) => {
  const world = await worldFor(t);
  const { shim } = world;
  const first = succeeded(await shim.run(world.byok({ sessionId: "kept", prompt: "before" })));
  const binding = () => fs.readFileSync(world.bindingFile("kept"), "utf8");
  const stored = binding();

  for (const [name, line, code] of [
    ["a line that is not JSON", "{nope", -32700],
    ["a line that is not UTF-8", Buffer.from([0x22, 0xff, 0xfe]), -32700],
    ["JSON that is not a request", "42", -32600],
    ["an object without a method", '{"jsonrpc":"2.0"}', -32600],
    ["a line over 32 MiB", `{"id":"big","method":"status","params":{"pad":"${"x".repeat(33 << 20)}"}}`, -32600],
    ["nesting past 100", `{"id":"deep","method":"status","params":{"a":${"[".repeat(101)}${"]".repeat(101)}}}`, -32600],
    [
      "nesting past any stack",
      `{"id":"deeper","method":"status","params":${"[".repeat(1e6)}${"]".repeat(1e6)}}`,
      -32600,
    ],
  ]) {
    await t.test(name, async () => {
      shim.child.stdin.write(line);
      shim.writeLine("");
      assert.equal((await until(() => shim.strays.shift())).error.code, code);
    });
  }

  await t.test("nesting within the limit, and unknown params, are accepted", async () => {
    const status = await shim.call("status", { deep: JSON.parse("[".repeat(90) + "]".repeat(90)) });
    assert.equal(status.pid, shim.pid);
  });

  await t.test("the refusal of deep nesting answers its request", () =>
    assert.rejects(shim.call("status", { deep: JSON.parse("[".repeat(200) + "]".repeat(200)) }), { code: -32600 }),
  );

  await t.test("a tool result nested too deep fails that call alone", async () => {
    shim.handlers["tool/call"] = () => textResult("x", { details: JSON.parse("[".repeat(200) + "]".repeat(200)) });
    const prompt = script({ tools: [{ name: "t" }] });
    succeeded(await shim.run(world.byok({ prompt, tools: [tool("t")], timeoutMs: 20_000 })));
  });

  await t.test("an unknown method", () =>
    assert.rejects(shim.call("attempt/fly"), { code: -32601, message: /attempt\/fly/ }),
  );

  for (const [field, value] of [
    ["runId", undefined],
    ["prompt", 7],
    ["sessionId", null],
    ["tools", "all"],
  ]) {
    await t.test(`a wrong ${field}`, () =>
      assert.rejects(shim.run(world.byok({ sessionId: "kept", [field]: value })), {
        code: -32602,
        message: new RegExp(field),
      }),
    );
  }

  const notAFolder = path.join(world.home, "file");
  fs.writeFileSync(notAFolder, "");
  const tooManyTools = Array.from({ length: 513 }, (_, n) => tool(`t${n}`));
  for (const [name, fields, code, cause] of [
    ["an unwritable home", { copilotHome: path.join(notAFolder, "home") }, "HOME_UNUSABLE", notAFolder],
    ["a model without a provider", { model: "gpt" }, "UNSUPPORTED_PROVIDER", "provider/id"],
    ["an owned provider", { model: world.byokModel({ provider: "openai" }) }, "UNSUPPORTED_PROVIDER", "openai"],
    ["another plugin's provider", { providerOwned: true }, "UNSUPPORTED_PROVIDER", "acme"],
    ["an unknown api", { model: world.byokModel({ api: "smoke-signals" }) }, "UNSUPPORTED_PROVIDER", "smoke-signals"],
    ["no base URL", { model: world.byokModel({ baseUrl: "" }) }, "UNSUPPORTED_PROVIDER", "baseUrl"],
    ["513 tools", { tools: tooManyTools }, "LIMIT_EXCEEDED", "512"],
  ]) {
    await t.test(name, async () => {
      const error = failed(await shim.run(world.byok({ sessionId: "kept", ...fields })), code);
      assertIncludes(error.message, cause);
      assert.equal(error.promptAccepted, false);
    });
  }

  assert.equal(binding(), stored);
  const next = succeeded(await shim.run(world.byok({ sessionId: "kept", prompt: "after" })));
  assert.equal(next.thread.id, first.thread.id);
  assert.deepEqual(see.lastConversation(world), ["user: before", "assistant: ok", "user: after"]);
  assert.deepEqual(shim.strays, []);
});

test("a missing runtime is one error with the command that installs it", async (t) => {
  const world = await worldFor(t, { config: { runtime: { path: undefined } } });
  const error = failed(await world.shim.run(world.byok()), "COPILOT_SDK_MISSING");
  assert.match(error.message, /(openclaw copilot|copilot-harness) install/);

  const absent = path.join(world.home, "absent");
  const shim = await world.restart({ config: { runtime: { path: absent } } });
  assertIncludes(failed(await shim.run(world.byok()), "COPILOT_SDK_MISSING").message, absent);
});

test("the runtime is found beside the plugin, in OpenClaw's folder or on PATH", async (t) => {
  const packages = runtimes.bundled.slice(0, runtimes.bundled.indexOf("/@github/"));
  for (const [name, link, target] of [
    ["beside the plugin", "plugin/node_modules", packages],
    ["in OpenClaw's folder", ".openclaw/npm-runtime/copilot/node_modules", packages],
    ["on PATH", "bin/copilot"],
  ]) {
    await t.test(name, async (t) => {
      const world = await worldFor(t, ({ home }) => {
        fs.mkdirSync(path.dirname(path.join(home, link)), { recursive: true });
        fs.symlinkSync(target ?? fakeRuntime(home).path, path.join(home, link));
        return { pluginRoot: path.join(home, "plugin"), config: { runtime: { path: undefined } } };
      });
      assert.equal(succeeded(await world.shim.run(world.byok())).text, "ok");
    });
  }
});

test("a runtime of another protocol version is refused with both versions and its path", async (t) => {
  const world = await worldWith(t, (home) => fakeRuntime(home, { protocolVersion: 77 }));
  const { message } = failed(await world.shim.run(world.byok()), "RUNTIME_INCOMPATIBLE");
  assertIncludes(message, world.runtime.path);
  assert.match(message.replace(world.runtime.path, ""), /\b77\b.*\b3\b|\b3\b.*\b77\b/);
  await until(() => see.childrenOf(world.shim.pid).length === 0);
});

test("many attempts are in flight at once, each with its own tools and text", async (t) => {
  const world = await worldFor(t);
  const { shim } = world;
  const names = Array.from({ length: 20 }, (_, n) => `chat${n}`);
  shim.handlers["tool/call"] = async ({ name }) => {
    await until(() => shim.callsOf("tool/call").length === names.length);
    return textResult(name);
  };
  const attempts = names.map((name) =>
    world.byok({ runId: name, tools: [tool(name)], prompt: script({ tools: [{ name }] }, { pieces: [name, "!"] }) }),
  );
  const results = await Promise.all(attempts.map((attempt) => shim.run(attempt)));
  assert.deepEqual(
    results.map((result, n) => [succeeded(result).text, shim.streamed(names[n])]),
    names.map((name) => [`${name}!`, `${name}!`]),
  );
  assert.ok(shim.callsOf("tool/call").every(({ runId, name }) => runId === name));
  assert.equal((await see.runtimesOf(shim)).length, 1);
});

test("attempts of one chat run in the order they arrived", async (t) => {
  const world = await worldFor(t);
  const prompts = ["a", "b", "c", "d", "e", "f"];
  const results = await Promise.all(prompts.map((prompt) => world.shim.run(world.byok({ sessionId: "s", prompt }))));
  results.forEach(succeeded);
  const expected = prompts.flatMap((prompt) => [`user: ${prompt}`, "assistant: ok"]);
  assert.deepEqual(see.transcriptLines(world.shim.transcript), expected);
  assert.deepEqual(see.lastConversation(world), expected.slice(0, -1));
});

test("an attempt past the limit, or with a run id in use, is refused alone", async (t) => {
  const world = await worldFor(t, { config: { pool: { maxAttempts: 2 } } });
  const { shim } = world;
  const call = hold(shim, "tool/call");
  const attempt = world.byok({ sessionId: "s", tools: [tool("t")], prompt: script({ tools: [{ name: "t" }] }) });
  const running = shim.run(attempt);
  await call.reached();
  const twin = await shim.run(world.byok({ runId: attempt.runId })).catch((error) => ({ error }));
  assert.match(twin.error.message, /runId|run id/);
  const waiting = shim.run(world.byok({ sessionId: "s" }));
  assertIncludes(failed(await shim.run(world.byok()), "LIMIT_EXCEEDED").message, "maxAttempts");
  call.release(textResult("done"));
  (await Promise.all([running, waiting])).forEach(succeeded);
  succeeded(await shim.run(world.byok()));
});

test("status shows the runtimes, the usage and recent errors, and no secret", async (t) => {
  const world = await worldFor(t, { env: { GH_TOKEN: "ghu_statusToken" } });
  const { shim } = world;
  const attempt = (fields) =>
    world.subscription({ sessionId: "s", resolvedApiKey: undefined, authProfileId: undefined, ...fields });
  const { thread, component } = succeeded(await shim.run(attempt()));
  failed(await shim.run(attempt({ runId: "bad", prompt: script({ status: 400 }) })), "PROVIDER_ERROR");

  const { rssBytes, version, runtimes: running, recentErrors, usage, ...rest } = await shim.call("status");
  assert.deepEqual(rest, {
    pid: shim.pid,
    attempts: 0,
    component,
    componentSource: "embedded",
    draining: [],
    lastRefusal: null,
    lastRollback: null,
    policies: [],
  });
  assert.deepEqual(component, shim.initialized.component);
  assert.match(version, /^\d+\.\d+\.\d+/);
  assert.ok(rssBytes > 1e6 && running[0].rssBytes > 1e6);
  assert.deepEqual(running, [
    {
      pid: see.childrenOf(shim.pid).find((pid) => see.launchOf(pid).args[0] === runtimes.bundled),
      version: "1.0.89",
      agentId: "main",
      home: world.copilotHome,
      authMode: "gitHubToken",
      profileId: "env:GH_TOKEN",
      rssBytes: running[0].rssBytes,
      threads: [thread.id],
      busy: 0,
    },
  ]);
  assert.equal(recentErrors.length, 1);
  assert.partialDeepStrictEqual(recentErrors[0], { runId: "bad", agentId: "main", code: "PROVIDER_ERROR" });
  assert.partialDeepStrictEqual(usage, { main: { input: 100, output: 5 } });
  see.assertLacks(JSON.stringify(recentErrors), "ghu_statusToken");
});

test("logs are JSON lines, with the run id inside an attempt", async (t) => {
  const world = await worldFor(t, { env: { COPILOT_HARNESS_LOG: "debug" } });
  await world.shim.run(world.byok({ runId: "logged", prompt: script({ status: 400 }) }));
  await until(() => world.shim.stderr.includes("logged"));
  const lines = world.shim.stderr
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  assert.ok(lines.every(({ level, message }) => typeof level === "string" && typeof message === "string"));
  assert.ok(lines.some(({ runId }) => runId === "logged"));
});
