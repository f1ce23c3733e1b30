// Downloading GitHub's runtime: the real npm and the real archive, from a registry on loopback.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import digests from "../../host-shim/src/runtime/digests.json" with { type: "json" };
import lock from "../../package-lock.json" with { type: "json" };
import { deskFor, exited } from "../support/cli.mjs";
import { assertIncludes, assertLacks, failed, succeeded, writeFile } from "../support/inspect.mjs";
import { packArchive, provideNpm, registryFor, runtimeArchive } from "../support/npm-registry.mjs";
import { platform, until, worldFor } from "../support/shim.mjs";

const BUNDLED = `@github/copilot-sdk-${platform}`;
const versionOf = (name) => lock.packages[`node_modules/${name}`].version;
const installDir = (home) => path.join(home, ".openclaw/npm-runtime/copilot");
const manifestIn = (home) => path.join(installDir(home), "node_modules", BUNDLED, "package.json");
const leftIn = (home) => fs.readdirSync(installDir(home)).filter((name) => name !== "lock");

/** Makes the registry stop halfway through its next archive, until the returned function is called. */
function pauseHalfway(registry) {
  const { promise, resolve } = Promise.withResolvers();
  const { send } = registry;
  registry.send = (bytes, response) => {
    registry.send = send;
    response.write(bytes.subarray(0, bytes.length / 2));
    promise.then(() => response.end(bytes.subarray(bytes.length / 2)));
  };
  return resolve;
}

/** A package of this name at the pinned version, with other contents. The registry vouches for it. */
function publishForgery(registry, name, folder) {
  writeFile(path.join(folder, "package/package.json"), JSON.stringify({ name, version: versionOf(name) }));
  registry.publish(packArchive(folder));
}

async function machineFor(t, start) {
  const [registry, machine] = await Promise.all([registryFor(t, runtimeArchive()), start]);
  provideNpm(registry.url, machine.home);
  return [registry, machine];
}
const worldWithoutRuntime = (t) => worldFor(t, { config: { runtime: { path: undefined } } });

test("the pinned digests are those of the runtimes that the tests run", () => {
  const packages = Object.entries(lock.packages).filter(([key]) => /@github\/copilot.*-(linux|darwin)/.test(key));
  const locked = packages.map(([key, { integrity }]) => [key.replace("node_modules/", ""), integrity]);
  assert.deepEqual(digests, Object.fromEntries(locked));
});

test("first turns say why they wait, share one download that outlasts a timeout, and answer", async (t) => {
  const [registry, world] = await machineFor(t, worldWithoutRuntime(t));
  const resume = pauseHalfway(registry);
  failed(await world.shim.run(world.byok({ timeoutMs: 1_000 })), "TIMED_OUT");

  const attempts = [world.byok(), world.subscription()];
  const results = Promise.all(attempts.map((attempt) => world.shim.run(attempt)));
  for (const { runId } of attempts) {
    const { message } = await until(() => world.shim.eventsOf(runId, "waiting")[0]);
    assert.match(message, /^Downloading GitHub's Copilot runtime, about \d+ MB/);
  }
  resume();
  for (const result of await results) assert.equal(succeeded(result).text, "ok");
  assert.deepEqual([registry.downloads.length, leftIn(world.home)], [1, ["node_modules"]]);

  const later = world.byok();
  succeeded(await world.shim.run(later));
  assert.deepEqual(world.shim.eventsOf(later.runId, "waiting"), []);
});

test("a download that is cut fails the turn with what to do, leaves nothing, and the next turn tries again", async (t) => {
  const [registry, world] = await machineFor(t, worldWithoutRuntime(t));
  const { send } = registry;
  registry.send = (bytes, response) => response.write(bytes.subarray(0, 1 << 20), () => response.destroy());
  const { message } = failed(await world.shim.run(world.byok()), "COPILOT_SDK_MISSING");
  assertIncludes(message, "check the network", "`openclaw copilot install`");
  assertLacks(message, registry.url);
  assert.deepEqual(leftIn(world.home), []);

  registry.send = send;
  assert.equal(succeeded(await world.shim.run(world.byok())).text, "ok");
});

for (const [flags, name] of [
  [[], BUNDLED],
  [["--full"], `@github/copilot-${platform}`],
]) {
  test(`${name} is refused if it lacks the pinned digest, whatever the registry says`, async (t) => {
    const [registry, desk] = await machineFor(t, deskFor(t));
    publishForgery(registry, name, desk.home);
    assertIncludes(exited(await desk.cli(["install", ...flags]), 1).stderr, "does not have the pinned digest");
    assert.deepEqual(leftIn(desk.home), []);
  });
}

test("install shows progress, survives a kill, replaces an older version, and then has nothing to do", async (t) => {
  const [registry, desk] = await machineFor(t, deskFor(t));
  const installed = () => JSON.parse(fs.readFileSync(manifestIn(desk.home))).version;
  writeFile(manifestIn(desk.home), JSON.stringify({ version: "0.0.1" }));

  for (const [signal, left] of [
    ["SIGINT", ["node_modules"]],
    ["SIGKILL", ["node_modules", "staging"]],
  ]) {
    pauseHalfway(registry);
    const install = desk.start(["install"]);
    await until(() => /: [1-9]\d of about \d+ MB/.test(install.stderr), 120_000);
    install.child.kill(signal);
    await install.done;
    assert.deepEqual([installed(), leftIn(desk.home)], ["0.0.1", left]);
  }

  for (let i = 0; i < 2; i++) assertIncludes(exited(await desk.cli(["install"]), 0).stderr, "is installed in");
  assert.deepEqual([installed(), leftIn(desk.home)], [versionOf(BUNDLED), ["node_modules"]]);
  assert.equal(registry.downloads.length, 3);
});

test("install exits 1 when npm is missing", async (t) => {
  const desk = await deskFor(t);
  assertIncludes(exited(await desk.cli(["install"]), 1).stderr, "npm is not on PATH");
});
