// Every turn has an end.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chunk, ending } from "../support/answers.mjs";
import { calling, Chat } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { failed, hold, isCompaction, noticeKinds, runtimesOf, succeeded } from "../support/inspect.mjs";
import { textResult, until, worldFor } from "../support/shim.mjs";
import { fakeRuntime, worldWith } from "../support/stand-ins.mjs";

function brokenArguments(body, req, res) {
  const call = {
    index: 0,
    id: `c${body.messages.length}`,
    type: "function",
    function: { name: "t", arguments: "{no" },
  };
  res.writeHead(200, { "content-type": "text/event-stream" }).end(chunk({ tool_calls: [call] }) + ending("tool_calls"));
  return true;
}

test("calls that never run end the turn with a reason", async (t) => {
  const world = await worldFor(t);
  world.shim.handlers["tool/call"] = ({ args }) => textResult("said", { invalidArguments: args.value === "invalid" });
  const everyThird = ({ messages }) => calling(messages.length % 6 === 0 ? "nope" : "t");
  for (const [name, intercept, rounds] of [
    ["an unknown tool", () => calling("nope"), 10],
    ["another unknown tool each time", ({ messages }) => calling(`nope${messages.length}`), 10],
    ["arguments that are not JSON", brokenArguments, 10],
    ["arguments that the host refuses", () => ({ tools: [{ name: "t", args: { value: "invalid" } }] }), 10],
    ["a question that nobody can answer", () => ({ tools: [{ name: "ask_user", args: { question: "?" } }] }), 10],
    ["an unknown tool between good calls", everyThird, 40],
  ]) {
    await t.test(name, async () => {
      world.model.intercept = intercept;
      const chat = new Chat(world, { sessionId: name });
      const error = failed(await chat.say("go"), "LIMIT_EXCEEDED");
      see.assertIncludes(error.message, `after ${rounds} such rounds`);
      assert.equal(error.replaySafe, false);
      world.model.intercept = undefined;
      succeeded(await chat.say("something else"));
    });
  }

  await t.test("but many good calls, and a few bad ones, do not", async () => {
    const steps = [...Array(9).fill(calling("nope")), ...Array(60).fill(calling("t")), { text: "end" }];
    assert.equal(succeeded(await new Chat(world).say("go", steps)).text, "end");
  });
});

/** Five seconds is the product's promise, not a measure of its speed. */
async function assertAbortsInTime(world, running) {
  await world.shim.call("attempt/abort", { runId: "r" });
  const result = await Promise.race([running, sleep(5000, undefined, { ref: false })]);
  assert.ok(result, "there was no result after five seconds");
  return result;
}

async function freezeRuntime(t, world) {
  const [{ pid }] = await runtimesOf(world.shim);
  process.kill(pid, "SIGSTOP");
  t.after(() => see.isAlive(pid) && process.kill(pid, "SIGKILL"));
  return () => process.kill(pid, "SIGCONT");
}

for (const ephemeral of [false, true]) {
  test(`an abort ends ${ephemeral ? "an incognito" : "a first"} turn on a frozen runtime in time`, async (t) => {
    const world = await worldFor(t);
    const chat = new Chat(world, { ephemeral });
    const running = chat.say("FROZEN", [{ text: "half", cut: "stall" }], { runId: "r" });
    await until(() => world.shim.streamed("r"));
    const thaw = await freezeRuntime(t, world);
    assert.partialDeepStrictEqual(await assertAbortsInTime(world, running), { status: "aborted", text: "half" });
    thaw();
    succeeded(await chat.say("next"));
    assert.equal(see.occurrences(chat.seen, "FROZEN"), 1);
  });
}

test("an abort ends a requested compaction on a frozen runtime in time", async (t) => {
  const world = await worldFor(t);
  succeeded(await new Chat(world).say("one"));
  world.model.intercept = () => ({ cut: "stall" });
  const running = world.shim.call("session/compact", world.byok({ sessionId: "s", runId: "r" }));
  await until(() => isCompaction(see.lastCall(world).body));
  await freezeRuntime(t, world);
  assert.equal((await assertAbortsInTime(world, running)).compacted, false);
});

test("an abort does not wait for slow transcript writes, and the next turn makes them", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  const write = hold(world.shim, "transcript/append");
  const running = chat.say("go", [calling("t"), calling("t"), { text: "half", cut: "stall" }], { runId: "r" });
  await until(() => world.shim.streamed("r"));
  assert.partialDeepStrictEqual(await assertAbortsInTime(world, running), { status: "aborted", unsent: 3 });
  write.release({});
  succeeded(await chat.say("next"));
  const round = ["assistant: <t>", "toolResult: t ran"];
  assert.deepEqual(see.transcriptLines(chat.transcript), [
    "user: go",
    ...round,
    ...round,
    "user: next",
    "assistant: ok",
  ]);
});

test("an abort ends a turn that is stuck in a read of the disk in time", async (t) => {
  const world = await worldFor(t);
  const [chat, file] = [new Chat(world), world.bindingFile("s")];
  succeeded(await chat.say("one"));
  const binding = fs.readFileSync(file);
  fs.rmSync(file);
  execFileSync("mkfifo", [file]);
  const running = chat.say("stuck", [], { runId: "r" });
  // This returns once the shim has the other end open.
  const pipe = await fs.promises.open(file, "w");
  assert.equal((await assertAbortsInTime(world, running)).status, "aborted");
  fs.rmSync(file);
  fs.writeFileSync(file, binding);
  await pipe.writeFile(binding);
  await pipe.close();
  succeeded(await chat.say("two"));
  assert.deepEqual(see.lastConversation(world), ["user: one", "assistant: ok", "user: two"]);
});

for (const [type, data] of [
  ["session.compaction_complete", { success: true }],
  ["session.truncation", { messagesRemovedDuringTruncation: 3 }],
]) {
  test(`a ${type} event that comes just after an abort is reported by the next turn, once`, async (t) => {
    const world = await worldWith(t, fakeRuntime);
    const chat = new Chat(world);
    const running = chat.say("one", [{ say: "so far" }, { untilAbort: true }, { emit: { type, data } }], {
      runId: "r",
    });
    await until(() => world.shim.eventsOf("r", "message").length > 0);
    await assertAbortsInTime(world, running);
    const isReported = async () =>
      noticeKinds(succeeded(await chat.say("next", [{ say: "ok" }]))).includes("history-truncated");
    assert.deepEqual([await isReported(), await isReported()], [true, false]);
  });
}

test("an abort during automatic compaction is no failure of it", async (t) => {
  const infiniteSessionConfig = { backgroundCompactionThreshold: 0.1 };
  const world = await worldFor(t, { config: { infiniteSessionConfig } });
  const chat = new Chat(world, { model: world.byokModel({ contextWindow: 40_000 }) });
  const compactions = () => world.model.calls().filter(({ body }) => isCompaction(body)).length;
  world.model.intercept = (body) => (isCompaction(body) ? { cut: "stall" } : { text: "word ".repeat(3000) });
  for (const words of ["one", "two"]) succeeded(await chat.say(words));
  const running = chat.say("three", [], { runId: "r" });
  await until(() => compactions() === 1);
  assert.deepEqual(noticeKinds(await assertAbortsInTime(world, running)), []);

  world.model.intercept = () => ({ text: "short" });
  const { notices } = succeeded(await chat.say("four"));
  assert.deepEqual([notices.filter(({ forUser }) => forUser), compactions()], [[], 2]);
});
