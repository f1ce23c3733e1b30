// A policy that misbehaves costs only its own turn.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { after, test } from "node:test";
import { assertIncludes, failed, succeeded, writeFile } from "../support/inspect.mjs";
import { root, startWorld, until, worldFor } from "../support/shim.mjs";
import { auditOf, call, callTools, policyFolder, rogue } from "./support.mjs";

const world = await startWorld({ config: { policies: [rogue(), { use: "redact" }] } });
after(world.close);

for (const [facts, reason] of [
  [{ admit: "allocate" }, /more than 256 MiB of memory/],
  [{ admit: "panic" }, /panicked at .*lib\.rs.*the rogue gave up/],
  [{ admit: "flood-notes" }, /more than 32 notes/],
  [{ spent: "flood-counters" }, /counted more than 100 times/],
  [{ admit: "huge-key" }, /key of more than 256 bytes/],
  [{ admit: "not-a-number" }, /not a finite number/],
  [{ admit: "withhold 1" }, /name of more than 256 bytes/],
  [{ admit: "refuse 50" }, /^x{2000}…$/],
  [{ "rewrite-prompt": "replace 2" }, /by more than 1 MiB/],
  [{ "rewrite-reply": "replace 100" }, /too much data/],
]) {
  test(`${JSON.stringify(facts)} ends its turn, and the chat goes on`, async () => {
    const attempt = world.byok({ facts });
    assert.match(failed(await world.shim.run(attempt), "POLICY_REFUSED").message, reason);
    succeeded(await world.shim.run(world.byok({ sessionId: attempt.sessionId })));
  });
}

test("a fault in a check denies that call, and the policy goes on with a fresh instance", async () => {
  const { result, ran, read } = await callTools(world, ["t", "harmless", "forbidden"], { facts: { check: "panic" } });
  succeeded(result);
  assert.deepEqual([ran, read[2]], [["harmless"], "VERSION-A check 2"]);
  assert.match(read[0], /^Policy rogue failed: .*the rogue gave up/);
});

test("other chats go on while more policies spin than the machine has cores, and the engine is not blamed", async () => {
  let ended = 0;
  const spinning = ["admit", "admit", "spent", "rewrite-reply", "rewrite-reply"].map(async (where) => {
    const result = await world.shim.run(world.byok({ facts: { [where]: "loop" } }));
    ended++;
    assert.match(failed(result, "POLICY_REFUSED").message, /deadline of 5s/);
  });
  succeeded(await world.shim.run(world.byok()));
  assert.equal(ended, 0);
  await Promise.all(spinning);
});

test("a policy that is slow in call after call runs out of time for its turn", async () => {
  const { result, read } = await callTools(world, Array(5).fill("t"), { facts: { check: "loop" } });
  assertIncludes(read[0], "deadline of 5s");
  assertIncludes(failed(result, "POLICY_REFUSED").message, "more than 15s in this turn");
});

test("a flooded audit stays within its size, and pushes out no other policy's records", async () => {
  const { runId } = world.byok();
  succeeded(await world.shim.run(world.byok({ runId, prompt: "me@example.org" })));
  const history = Array.from({ length: 280 }, () => ({ role: "user", content: "hi" }));
  succeeded(await world.shim.run(world.byok({ history, facts: { "rewrite-recap": "long-notes" } })));
  const folder = policyFolder(world.home);
  const sizes = ["rogue.audit.jsonl", "rogue.audit.old.jsonl"].map((name) => fs.statSync(path.join(folder, name)).size);
  assert.ok(Math.max(...sizes) <= 8 << 20, `${sizes}`);
  assert.equal(auditOf(world, "--run", runId)[0].policy, "redact");
});

test("a policy in Python loads, has clocks and a log, and reaches no file, variable or socket", async (t) => {
  let connections = 0;
  const server = net.createServer((socket) => (connections++, socket.destroy())).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());

  const own = await worldFor(t, ({ home }) => {
    fs.cpSync(path.join(import.meta.dirname, "python"), home, { recursive: true });
    fs.cpSync(path.join(root, "wit/policy"), path.join(home, "wit/deps"), { recursive: true });
    fs.cpSync(path.join(root, "host-shim/templates/world.wit"), path.join(home, "wit/world.wit"));
    const args = ["--wit-path", "wit", "--world", "rules", "componentize", "app", "--output", "snake.wasm"];
    execFileSync(path.join(root, ".dev/python/bin/componentize-py"), args, { cwd: home, env: { HOME: home } });
    return { env: { PLANTED: "variable" }, config: { policies: [{ path: path.join(home, "snake.wasm") }] } };
  });
  const [secret, target] = [writeFile(path.join(own.home, "secret"), "planted"), path.join(own.home, "target")];
  const orders = [
    ["read", secret, /^(FileNotFound|Permission)Error$/],
    ["write", target, /^(FileNotFound|Permission)Error$/],
    ["connect", `${server.address().port}`, /^PermissionError$/],
    ["sleep", "", /^None$|deadline/],
    ["flood", "", /printed more than 64 KiB/],
    ["fail", "", /ValueError: the snake gave up/],
    ["clock", "", /^True$/],
    ["agent", "", /^'main'$/],
    ["print", "hello from Python", /^None$/],
  ];
  const { result, read } = await callTools(
    own,
    orders.map(([name, value]) => call(name, { value })),
  );
  succeeded(result);
  orders.forEach(([, , expected], index) => assert.match(read[index], expected));
  assert.doesNotMatch((await callTools(own, [call("variables", { value: "" })])).read[0], /PLANTED|TMPDIR|failed/);
  assert.deepEqual([connections, fs.existsSync(target)], [0, false]);
  await until(() => own.shim.stderr.includes("hello"));
  assertIncludes(own.shim.stderr, "policy snake: hello from Python");
});
