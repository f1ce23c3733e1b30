import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { failed, hold, isAlive, lastConversation, occurrences, runtimesOf, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, tool, until, worldFor } from "../support/shim.mjs";
import { fakeRuntime, worldWith } from "../support/stand-ins.mjs";

const chat = (world, fields) => world.byok({ sessionId: "s", tools: [tool("t")], ...fields });
const gone = (pid) => until(() => !isAlive(pid), 5000);

/** The turn after a lost one. It brings the transcript, because a killed runtime may not have saved the lost turn. */
const nextTurn = (world, shim) => chat(world, { prompt: script(), history: see.asHistory(shim.transcript) });

/** After one whole turn, starts another and leaves it waiting in its stream or in a tool. */
async function park(world, where) {
  const { shim } = world;
  const { thread } = succeeded(await shim.run(chat(world, { prompt: "before" })));
  const call = hold(shim, "tool/call");
  const step = where === "mid-tool" ? { tools: [{ name: "t" }] } : { text: "half", cut: "stall", times: 1 };
  const attempt = chat(world, { prompt: `PARKED${script(step)}` });
  const result = shim.run(attempt).catch((error) => error);
  await (where === "mid-tool" ? call.reached() : until(() => shim.streamed(attempt.runId)));
  return { thread, attempt, result, call, pid: (await runtimesOf(shim))[0].pid };
}

test("a runtime killed mid-stream ends the turn at once, and the retry's prompt is seen once", async (t) => {
  const world = await worldFor(t);
  const { thread, attempt, result, pid } = await park(world, "mid-stream");
  const start = performance.now();
  process.kill(pid, "SIGKILL");
  const error = failed(await result, "RUNTIME_EXITED");
  assert.ok(performance.now() - start < 5000);
  assert.match(error.message, /SIGKILL|signal:? 9/);
  assert.partialDeepStrictEqual(error, { promptAccepted: true, replaySafe: true });
  assert.equal(world.model.calls().length, 2);
  assert.deepEqual(succeeded(await world.shim.run(attempt)).thread, { id: thread.id, how: "resumed" });
  assert.deepEqual(lastConversation(world), ["user: before", "assistant: ok", "user: PARKED"]);
});

test("a runtime killed mid-tool does not run the tool again", async (t) => {
  const world = await worldFor(t);
  const { thread, result, call, pid } = await park(world, "mid-tool");
  process.kill(pid, "SIGKILL");
  assert.equal(failed(await result, "RUNTIME_EXITED").replaySafe, false);
  call.release(textResult("late"));
  assert.equal(succeeded(await world.shim.run(nextTurn(world, world.shim))).thread.id, thread.id);
  assert.equal(world.shim.callsOf("tool/call").length, 1);
  assert.equal(occurrences(lastConversation(world).join(), "PARKED"), 1);
});

test("a runtime killed between turns costs no turn", async (t) => {
  const world = await worldFor(t);
  succeeded(await world.shim.run(chat(world, { prompt: "before" })));
  process.kill((await runtimesOf(world.shim))[0].pid, "SIGKILL");
  succeeded(await world.shim.run(chat(world, { prompt: "after" })));
  assert.deepEqual(lastConversation(world), ["user: before", "assistant: ok", "user: after"]);
});

test("a runtime's exit is reported with its status and last words", async (t) => {
  const world = await worldWith(t, fakeRuntime);
  const prompt = script({ exit: 42, stderr: "first words\nout of cheese" });
  const { message } = failed(await world.shim.run(world.byok({ prompt })), "RUNTIME_EXITED");
  see.assertIncludes(message, "42", "out of cheese");
  succeeded(await world.shim.run(world.byok()));
});

test("a runtime that dies on start gives its reason each time", async (t) => {
  const world = await worldWith(t, (home) => ({
    path: see.writeProgram(path.join(home, "broken"), "echo 'libfoo.so is missing' >&2\nexit 127"),
  }));
  for (let n = 0; n < 3; n++) {
    const error = failed(await world.shim.run(world.byok()), "RUNTIME_EXITED");
    see.assertIncludes(error.message, "127", "libfoo.so is missing");
    assert.equal(error.promptAccepted, false);
  }
});

for (const where of ["mid-stream", "mid-tool"]) {
  test(`a shim killed ${where} leaves no runtime, and the next one continues the thread`, async (t) => {
    const world = await worldFor(t);
    const { thread, attempt, pid } = await park(world, where);
    const killed = world.shim;
    await killed.kill();
    await gone(pid);
    const shim = await world.restart();
    const next = succeeded(await shim.run(where === "mid-stream" ? attempt : nextTurn(world, killed)));
    assert.partialDeepStrictEqual(next.thread, { id: thread.id, how: "resumed" });
    assert.deepEqual(lastConversation(world).slice(0, 2), ["user: before", "assistant: ok"]);
    assert.equal(occurrences(lastConversation(world).join(), "PARKED"), 1, lastConversation(world).join("\n"));
    assert.deepEqual(shim.callsOf("tool/call"), []);
  });
}

for (const [name, end] of [
  ["end of input", (shim) => shim.child.stdin.end()],
  ["SIGTERM", (shim) => shim.child.kill("SIGTERM")],
]) {
  test(`${name} aborts running turns and stops the runtime`, async (t) => {
    const world = await worldFor(t);
    const { result, pid } = await park(world, "mid-stream");
    end(world.shim);
    assert.equal((await result).status, "aborted");
    assert.deepEqual(await world.shim.exited, { code: 0, signal: null });
    await gone(pid);
  });
}

for (const [name, end] of [
  ["the shim stops", (shim) => shim.stop()],
  ["the shim is killed", (shim) => shim.kill()],
  ["the runtime is killed", (shim, pid) => process.kill(pid, "SIGKILL")],
]) {
  test(`no grandchild is left when ${name}`, async (t) => {
    const world = await worldWith(t, fakeRuntime);
    const pidFile = path.join(world.home, "grandchild");
    succeeded(await world.shim.run(world.byok({ prompt: script({ spawn: pidFile }, { say: "ok" }) })));
    const grandchild = Number(fs.readFileSync(pidFile, "utf8"));
    t.after(() => isAlive(grandchild) && process.kill(grandchild));
    assert.ok(isAlive(grandchild));
    await end(world.shim, (await runtimesOf(world.shim))[0].pid);
    await gone(grandchild);
  });
}
