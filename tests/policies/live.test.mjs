// Loading policies, and replacing them while turns run.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertIncludes, failed, hold, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { embeddedComponent, sha256, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { call, callTools, policyFolder, rogue, roguePath, rogueVersion } from "./support.mjs";

const [A, B, X] = ["A", "B", "X"].map(rogueVersion);

async function watchedWorld(t, entry) {
  const fileIn = ({ home }) => path.join(home, "rules/house.wasm");
  const world = await worldFor(t, (own) => ({ config: { policies: [{ path: writeFile(fileIn(own), A), ...entry }] } }));
  const replace = (bytes) => fs.renameSync(writeFile(`${fileIn(world)}.new`, bytes), fileIn(world));
  const status = async () => (await world.shim.call("status")).policies[0];
  return { world, file: fileIn(world), replace, status };
}

test("a config whose policy cannot load fails, with the reason", async (t) => {
  const world = await worldFor(t);
  const file = (name, bytes) => ({ path: writeFile(path.join(world.home, name), bytes) });
  const renamed = (from, to) => Buffer.from(A.toString("latin1").replaceAll(from, to), "latin1");
  for (const [policies, message] of [
    [[rogue("r", { settings: { refuse: "I need a colour" } })], /policies\[0\]: .*was refused: I need a colour$/],
    [[{ path: "/absent.wasm" }], /absent\.wasm was refused: cannot read it/],
    [[file("engine.wasm", embeddedComponent())], /it is not a policy/],
    [[file("half.wasm", A.subarray(0, 5000))], /half written/],
    [[file("huge.wasm", Buffer.alloc(33 << 20))], /size limit of 32 MiB/],
    [[file("future.wasm", renamed("calls@1.0.0", "calls@2.0.0"))], /exports copilot:policy\/calls@2\.0\.0/],
    [[file("greedy.wasm", renamed("policy/host", "policy/boss"))], /copilot:policy\/boss/],
    [[rogue("r", { sha256: sha256(B) })], /its SHA-256 is \w+, and sha256 pins/],
    [[{ use: "budgets" }], /"budgets" is not one of budget, redact, rules, tools/],
    [[{ use: "redact", path: roguePath }], /either use or path/],
    [[{ use: "redact" }, rogue("Redact")], /policies\[1\]: another is named "Redact"/],
    [[{ use: "redact", mode: "watch" }], /policies\[0\]\.mode: unknown variant `watch`/],
    [[{ use: "redact", setting: {} }], /unknown field `setting`/],
    [Array(17).fill({ use: "redact" }), /over the limit of 16/],
  ]) {
    await assert.rejects(world.addShim({ config: { policies } }), { code: -32602, message });
  }
});

test("without policies nothing is listed or stored, and a name stays inside the folder", async (t) => {
  const world = await worldFor(t);
  succeeded(await world.shim.run(world.byok()));
  assert.deepEqual([(await world.shim.call("status")).policies, fs.existsSync(policyFolder(world.home))], [[], false]);

  await world.restart({ config: { policies: [{ use: " Redact " }, rogue("../up")] } });
  failed(await world.shim.run(world.byok({ facts: { admit: "count turns" } })), "POLICY_REFUSED");
  const files = fs.readdirSync(policyFolder(world.home));
  assert.deepEqual(files, ["..%2Fup.audit.jsonl", "..%2Fup.counters.jsonl", "..%2Fup.lock", "..%2Fup.spare.jsonl"]);
  for (const file of files) assert.equal(fs.statSync(path.join(policyFolder(world.home), file)).mode & 0o777, 0o600);
});

test("a new file serves new turns, with the same counters, and a running turn keeps the old one", async (t) => {
  const { world, file, replace, status } = await watchedWorld(t);
  const count = async () => (await world.shim.run(world.byok({ facts: { admit: "count turns" } }))).error.message;
  assert.equal(await count(), "1");
  const running = hold(world.shim, "tool/call");
  const turn = callTools(world, ["forbidden", "harmless", "forbidden"]);
  await running.reached();

  replace(B);
  await until(async () => (await status()).sha256 === sha256(B));
  assert.deepEqual((await callTools(world, ["forbidden"])).read, ["VERSION-B check 1"]);
  running.release(textResult("ran"));
  assert.deepEqual((await turn).read, ["VERSION-A check 1", "ran", "VERSION-A check 3"]);
  assert.equal(await count(), "2");
  assert.partialDeepStrictEqual(await status(), {
    name: "house",
    source: file,
    mode: "enforce",
    counts: { deny: 3, refuse: 2 },
    lastRefusal: null,
  });
});

test("a bad or missing file is refused, and the old one keeps enforcing", async (t) => {
  const { world, file, replace, status } = await watchedWorld(t);
  for (const [change, reason] of [
    [() => replace("not wasm"), "not a WebAssembly component"],
    [() => replace(X), "X"],
    [() => (fs.rmSync(file), world.shim.call("policy/reload")), "cannot read it"],
  ]) {
    await change();
    await until(async () => (await status()).lastRefusal?.reason.includes(reason));
    assert.deepEqual((await callTools(world, ["forbidden"])).read, ["VERSION-A check 1"]);
  }
  replace(B);
  await until(async () => (await status()).lastRefusal === null);
});

test("a pinned policy takes no other file", async (t) => {
  const { replace, status } = await watchedWorld(t, { sha256: ` sha256:${sha256(A).toUpperCase()}` });
  replace(B);
  assertIncludes((await until(async () => (await status()).lastRefusal)).reason, "sha256 pins");
  assert.equal((await status()).sha256, sha256(A));
});

test("10,000 swaps under load fail no turn, and let no denied call through", async (t) => {
  const { world, replace } = await watchedWorld(t);
  const { shim } = world;
  const versions = new Set();
  let [swaps, turns] = [0, 0];
  const chat = async () => {
    while (swaps < 10_000) {
      const prompt = script(call("forbidden"), call("harmless"), call("forbidden"));
      const attempt = world.byok({ prompt, tools: [tool("forbidden"), tool("harmless")] });
      succeeded(await shim.run(attempt));
      const seen = JSON.stringify(shim.transcriptOf(attempt.sessionId)).match(/VERSION-./g);
      assert.deepEqual(seen, [seen[0], seen[0]]);
      versions.add(seen[0]);
      turns++;
      // Without a pause, the runtime would take most of the machine from the swaps.
      await sleep(200);
    }
  };
  const load = Promise.all([chat(), chat()]);
  load.catch(() => (swaps = Infinity));
  for (; swaps < 10_000; swaps++) {
    const next = swaps % 2 ? A : B;
    replace(next);
    assert.equal((await shim.call("policy/reload")).policies[0].sha256, sha256(next));
  }
  await load;
  const { rssBytes } = await shim.call("status");
  t.diagnostic(`${turns} turns; shim RSS ${rssBytes}`);
  assert.deepEqual([...versions].sort(), ["VERSION-A", "VERSION-B"]);
  assert.deepEqual(new Set(shim.callsOf("tool/call").map(({ name }) => name)), new Set(["harmless"]));
  // Keeping even a tenth of the compiled policies would pass this.
  assert.ok(rssBytes < 150e6);
});

test("a folder that is removed is named by status, and the policy that is built in it again serves", async (t) => {
  const { file, status } = await watchedWorld(t);
  for (const version of [B, A]) {
    fs.rmSync(path.dirname(file), { recursive: true });
    assertIncludes((await until(async () => (await status()).lastRefusal)).reason, "cannot read it");
    writeFile(file, version);
    await until(async () => (await status()).sha256 === sha256(version));
    assert.equal((await status()).lastRefusal, null);
  }
});

test("a new file for a policy that rewrites text gives a chat a fresh thread", async (t) => {
  const { world, replace } = await watchedWorld(t);
  const turn = async () => succeeded(await world.shim.run(world.byok({ sessionId: "s" }))).thread.how;
  const hows = [await turn(), await turn()];
  replace(B);
  await world.shim.call("policy/reload");
  assert.deepEqual([...hows, await turn()], ["created", "attached", "created"]);
});

test("a policy covers only its agents, and not the models that it excepts", async (t) => {
  const entry = { use: "budget", settings: { tokensPerDay: 0 }, agents: [" Main"], exceptModels: ["ACME/free-*"] };
  const world = await worldFor(t, { config: { policies: [entry] } });
  failed(await world.shim.run(world.byok()), "POLICY_REFUSED");
  succeeded(await world.shim.run(world.byok({ agentId: "other" })));
  succeeded(await world.shim.run(world.byok({ model: world.byokModel({ id: "free-1" }) })));
});
