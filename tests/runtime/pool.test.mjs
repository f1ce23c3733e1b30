// The pool with real runtimes. Its order and its time limits are tested in host-shim/src/runtime/pool/tests.rs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import * as see from "../support/inspect.mjs";
import { hold, isAlive, runtimesOf, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, tool, until, worldFor } from "../support/shim.mjs";

const pooled = (t, pool) => worldFor(t, { config: { pool } });
const say = async (world, sessionId, fields) => succeeded(await world.shim.run(world.byok({ sessionId, ...fields })));
const toolTurn = () => ({ tools: [tool("t")], prompt: script({ tools: [{ name: "t" }] }) });

async function assertResumes(world, sessionId, { thread }, { earlier = ["user: hello"], ...fields } = {}) {
  assert.deepEqual((await say(world, sessionId, fields)).thread, { id: thread.id, how: "resumed" });
  assert.deepEqual(see.lastConversation(world), [...earlier, "assistant: ok", "user: hello"]);
}

test("past maxRuntimes the process that was used longest ago goes", async (t) => {
  const world = await pooled(t, { maxRuntimes: 2 });
  await say(world, "a", { agentId: "a" });
  const b = await say(world, "b", { agentId: "b" });
  const { pid } = (await runtimesOf(world.shim)).find(({ agentId }) => agentId === "b");
  await say(world, "a", { agentId: "a" });
  await say(world, "c", { agentId: "c" });
  assert.deepEqual((await runtimesOf(world.shim)).map(({ agentId }) => agentId).sort(), ["a", "c"]);
  await until(() => !isAlive(pid));
  await assertResumes(world, "b", b, { agentId: "b" });
});

test("with every process busy, an attempt waits for one", async (t) => {
  const world = await pooled(t, { maxRuntimes: 1 });
  const call = hold(world.shim, "tool/call");
  const busy = say(world, "a", { agentId: "a", ...toolTurn() });
  await call.reached();
  const waiting = say(world, "b", { agentId: "b" });
  await until(async () => (await world.shim.call("status")).attempts === 2);
  assert.partialDeepStrictEqual(await runtimesOf(world.shim), [{ agentId: "a", busy: 1 }]);
  assert.equal((await runtimesOf(world.shim)).length, 1);
  call.release(textResult("done"));
  await Promise.all([busy, waiting]);
  const agents = (await runtimesOf(world.shim)).map(({ agentId }) => agentId);
  assert.deepEqual(agents, ["b"]);
});

test("past maxThreads the thread that was used longest ago is detached", async (t) => {
  const world = await pooled(t, { maxThreads: 2 });
  const [a, b] = [await say(world, "a"), await say(world, "b")];
  await say(world, "a");
  const c = await say(world, "c");
  await until(async () => (await runtimesOf(world.shim))[0].threads.length === 2);
  assert.deepEqual((await runtimesOf(world.shim))[0].threads.sort(), [a.thread.id, c.thread.id].sort());
  await assertResumes(world, "b", b);
});

test("more busy chats than maxThreads all finish", async (t) => {
  const world = await pooled(t, { maxThreads: 2 });
  for (let round = 0; round < 3; round++) {
    await Promise.all(["a", "b", "c", "d", "e"].map((sessionId) => say(world, sessionId, toolTurn())));
    assert.equal(see.lastConversation(world).length, round * 4 + 3);
  }
  await until(async () => (await runtimesOf(world.shim))[0].threads.length <= 2);
});

for (const [name, pool] of [
  ["an idle runtime is dropped", { idleTtlMs: 300 }],
  ["a runtime over its memory budget is recycled", { maxMemoryMb: 16 }],
]) {
  test(`${name}, but never during a turn`, async (t) => {
    const world = await pooled(t, pool);
    const call = hold(world.shim, "tool/call");
    const busy = say(world, "s", toolTurn());
    await call.reached();
    const [{ pid }] = await runtimesOf(world.shim);
    await say(world, "other", { prompt: script({ waitMs: 1000 }) });
    assert.ok(isAlive(pid));
    call.release(textResult("done"));
    const first = await busy;
    await until(() => !isAlive(pid));
    await assertResumes(world, "s", first, { earlier: ["user: ", "assistant: <t>", "tool: done"] });
  });
}

for (const prewarm of [true, false]) {
  test(`after the idle time a warmed agent ${prewarm ? "still has" : "without prewarm has lost"} its runtime`, async (t) => {
    const world = await worldFor(t, { config: { pool: { idleTtlMs: 200, prewarm } } });
    await world.shim.call("runtime/warm", world.byok());
    const threads = [];
    while (threads.length < 5) threads.push(succeeded(await world.shim.run(world.byok())).thread.id);
    succeeded(await world.shim.run(world.byok({ agentId: "unwarmed" })));

    const kept = async () => (await runtimesOf(world.shim)).map((runtime) => [runtime.agentId, runtime.threads.sort()]);
    const expected = prewarm ? [["main", threads.slice(1).sort()]] : [];
    await until(async () => isDeepStrictEqual(await kept(), expected));
  });
}

test("a subscription keeps 16 threads past the idle time, since loading one may lose its cache", async (t) => {
  const world = await pooled(t, { idleTtlMs: 200 });
  await world.shim.call("runtime/warm", world.subscription());
  const threads = [];
  while (threads.length < 17) threads.push(succeeded(await world.shim.run(world.subscription())).thread.id);
  const attached = async () => (await runtimesOf(world.shim)).flatMap((runtime) => runtime.threads).sort();
  await until(async () => isDeepStrictEqual(await attached(), threads.slice(1).sort()));
});
