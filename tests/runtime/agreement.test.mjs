// The thread agrees with the transcript.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { failed, hold, noticeKinds, occurrences, runtimesOf, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, until, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

function assertSeenOnce(chat, ...parts) {
  const counts = parts.map((part) => [part, occurrences(chat.seen, part)]);
  assert.deepEqual(
    counts,
    parts.map((part) => [part, 1]),
  );
}

const callOf = (...values) => ({ tools: values.map((value) => ({ name: "t", args: { value } })) });
const echoing = { handlers: { "tool/call": ({ args }) => textResult(`RESULT-${args.value.toLowerCase()}`) } };

/** Ends the shim, and cuts the thread's file before the line that holds `text`. */
async function loseTail(world, thread, text) {
  await world.shim.stop();
  const file = path.join(world.threadDir(thread.id), "events.jsonl");
  const log = fs.readFileSync(file, "utf8");
  fs.writeFileSync(file, log.slice(0, log.lastIndexOf("\n", log.indexOf(text)) + 1));
  await world.restart();
}

test("a runtime killed just after a tool returned: the model learns of the call", async (t) => {
  const world = await worldFor(t, echoing);
  const chat = new Chat(world);
  const { thread } = succeeded(await chat.say("FIRST"));
  const [{ pid }] = await runtimesOf(world.shim);
  world.model.intercept = ({ messages }) => messages.at(-1).role === "tool" && process.kill(pid, "SIGKILL");
  failed(await chat.say("SECOND", [callOf("CALL-A")]), "RUNTIME_EXITED");
  world.model.intercept = undefined;
  assert.equal(succeeded(await chat.say("THIRD")).thread.id, thread.id);
  assertSeenOnce(chat, "FIRST", "SECOND", "CALL-A", "RESULT-call-a");
});

for (const [lost, text, isKept] of [
  ["the last reply", "LAST-REPLY", true],
  ["a tool's result", "RESULT-call-a", true],
  ["the last turn", "SECOND", true],
  ["more than a turn", "EARLY-REPLY", false],
]) {
  test(`a thread whose file lost ${lost} is caught up, and the result says why`, async (t) => {
    const world = await worldFor(t, echoing);
    const chat = new Chat(world);
    await chat.say("FIRST", [{ text: "EARLY-REPLY" }]);
    const { thread } = succeeded(await chat.say("SECOND", [callOf("CALL-A"), { text: "LAST-REPLY" }]));
    await loseTail(world, thread, text);
    const next = succeeded(await chat.say("THIRD"));
    assert.match(next.thread.reason, /^thread-behind:/);
    assert.equal(next.thread.id === thread.id, isKept);
    const everything = ["FIRST", "EARLY-REPLY", "SECOND", "CALL-A", "RESULT-call-a", "LAST-REPLY", "THIRD"];
    assertSeenOnce(chat, ...everything);
    await world.restart();
    assert.deepEqual(succeeded(await chat.say("FOURTH")).thread, { id: next.thread.id, how: "resumed" });
    assertSeenOnce(chat, ...everything);
  });
}

test("a compaction does not hide that a thread lost the turn before an unfinished one", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  succeeded(await chat.say("ZERO"));
  const { thread } = succeeded(await chat.say("FIRST"));
  const file = path.join(world.copilotHome, "session-state", thread.id, "events.jsonl");
  const early = fs.readFileSync(file);
  succeeded(await chat.say("LOST", [{ text: "LOST-ANSWER" }]));
  const running = chat.say("UNFINISHED", [calling("t"), { cut: "stall" }]);
  await until(() => chat.transcript.some(({ message }) => message.role === "toolResult"));
  process.kill((await see.runtimesOf(world.shim))[0].pid, "SIGKILL");
  await running;
  fs.writeFileSync(file, early);
  await chat.compact();
  succeeded(await chat.say("NEXT"));
  assertSeenOnce(chat, "LOST-ANSWER", "UNFINISHED");
});

test("with no history to catch up from, the user is told that the thread is behind", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world, { history: undefined });
  const { thread } = succeeded(await chat.say("FIRST", [{ text: "LAST-REPLY" }]));
  await loseTail(world, thread, "LAST-REPLY");
  const next = succeeded(await chat.say("SECOND"));
  assert.deepEqual([next.thread.id, noticeKinds(next)], [thread.id, ["history-missing"]]);
});

test("a shim killed while a tool runs: the transcript and the model both learn of the call", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  await chat.say("FIRST");
  const call = hold(world.shim, "tool/call");
  chat.say("SECOND", [callOf("CALL-A")]).catch(() => {});
  await call.reached();
  const [{ pid }] = await runtimesOf(world.shim);
  await world.shim.kill();
  await until(() => !see.isAlive(pid));
  await world.restart();
  succeeded(await chat.say("THIRD"));
  assertSeenOnce(chat, "FIRST", "SECOND", "CALL-A", "It may have run");
  assert.deepEqual(see.transcriptLines(chat.transcript).slice(2, 6), [
    "user: SECOND",
    "assistant: <t>",
    "toolResult: The turn ended before this call did. It may have run.",
    "user: THIRD",
  ]);
});

test("an abort between two results of a round keeps the first before the model, also after a restart", async (t) => {
  const never = new Promise(() => {});
  const handlers = { "tool/call": ({ args }) => (args.value === "FAST" ? textResult("RESULT-fast") : never) };
  const world = await worldFor(t, { handlers });
  const chat = new Chat(world);
  const running = chat.say("FIRST", [callOf("FAST", "SLOW")], { runId: "r" });
  await until(() => world.shim.callsOf("tool/call").length === 2);
  // A whole turn of another chat gives the first result time to arrive.
  await new Chat(world, { sessionId: "other" }).say("aside");
  await world.shim.call("attempt/abort", { runId: "r" });
  await running;
  await world.restart();
  succeeded(await chat.say("SECOND"));
  assertSeenOnce(chat, "FIRST", "FAST", "SLOW", "RESULT-fast");
});

for (const [during, first] of [
  ["a stream", { deltas: 10, gapMs: 100 }],
  ["a tool", calling("t")],
]) {
  test(`two steering messages during ${during}, then an abort: the model has what the transcript has`, async (t) => {
    const world = await worldFor(t);
    const chat = new Chat(world);
    const call = hold(world.shim, "tool/call");
    const running = chat.say("FIRST", [first], { runId: "r" });
    await until(() => world.shim.streamed("r") || world.shim.callsOf("tool/call").length);
    for (const text of ["STEER-1", "STEER-2"]) {
      await world.shim.call("attempt/steer", { runId: "r", text: text + script({ cut: "stall" }) });
    }
    call.release(textResult("done"));
    await until(() => JSON.stringify(chat.transcript).includes("STEER-2"));
    await world.shim.call("attempt/abort", { runId: "r" });
    await running;
    assert.deepEqual(noticeKinds(succeeded(await chat.say("SECOND"))), ["thread-reloaded"]);
    assertSeenOnce(chat, "FIRST", "STEER-1", "STEER-2");
  });
}

test("steering that comes before the runtime has the prompt reaches the model and the transcript in one order", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  const running = chat.say("FIRST", [{ deltas: 3, gapMs: 50 }], { runId: "r" });
  await Promise.all(["STEER-1", "STEER-2"].map((text) => world.shim.call("attempt/steer", { runId: "r", text })));
  succeeded(await running);
  assert.deepEqual(chat.seen.match(/STEER-\d/g).sort(), ["STEER-1", "STEER-2"]);
  assert.deepEqual(JSON.stringify(chat.transcript).match(/STEER-\d/g), chat.seen.match(/STEER-\d/g));
});

test("a failed prompt that reaches the transcript late does not make the model see the next one twice", async (t) => {
  for (const isRead of [false, true]) {
    const world = await worldFor(t);
    const chat = new Chat(world);
    // The host's view is taken before the attempt, and so before the late write.
    const view = () => {
      const history = see.asHistory(chat.transcript);
      world.shim.handlers["history/read"] = () => ({ messages: history });
      return isRead ? { history: undefined, historyCursor: history.at(-1).idempotencyKey } : {};
    };
    await chat.say("FIRST");
    world.shim.handlers["transcript/append"] = () => Promise.reject(new Error("locked"));
    failed(await chat.say("FAILED", [{ status: 429 }], { maxRetries: 0 }), "RATE_LIMITED");
    world.shim.handlers["transcript/append"] = () => ({});
    const running = chat.say("ABORTED", [{ text: "half", cut: "stall" }], { runId: "r", ...view() });
    await until(() => world.shim.streamed("r"));
    await world.shim.call("attempt/abort", { runId: "r" });
    await running;
    succeeded(await chat.say("LAST", [], view()));
    assertSeenOnce(chat, "FIRST", "FAILED", "ABORTED");
  }
});

for (const then of ["goes on", "is killed"]) {
  test(`a turn whose binding could not be written is seen once when the shim ${then}`, async (t) => {
    const world = await worldFor(t);
    const [chat, file] = [new Chat(world), world.bindingFile("s")];
    await chat.say("FIRST");
    let binding;
    world.shim.handlers["tool/call"] = () => {
      binding = fs.readFileSync(file);
      fs.rmSync(file);
      fs.mkdirSync(file);
      return textResult("RESULT");
    };
    const second = succeeded(await chat.say("SECOND", [calling("t"), { text: "REPLY" }]));
    assert.deepEqual(noticeKinds(second), ["binding-not-saved"]);
    if (then === "is killed") await world.shim.kill();
    fs.rmdirSync(file);
    fs.writeFileSync(file, binding);
    if (then === "is killed") await world.restart();
    assert.equal(succeeded(await chat.say("THIRD")).thread.id, second.thread.id);
    assertSeenOnce(chat, "FIRST", "SECOND", "RESULT", "REPLY");
  });
}

test("the user is told of a history that cannot be read, and of one that a recap has no room for", async (t) => {
  const world = await worldFor(t, { handlers: { "history/read": () => Promise.reject(new Error("locked")) } });
  const unread = await world.shim.run(world.byok({ historyCursor: "k" }));
  assert.partialDeepStrictEqual(succeeded(unread).notices, [{ kind: "history-missing", forUser: true }]);
  const history = Array.from({ length: 1000 }, () => ({ role: "user", content: "word ".repeat(200) }));
  const long = await world.shim.run(world.byok({ history }));
  assert.partialDeepStrictEqual(succeeded(long).notices, [{ kind: "recap-shortened", forUser: true }]);
});

test("a resume that fails in unknown words keeps the thread, unless it goes on failing", async (t) => {
  const world = await worldWith(t, (home) => recordingRuntime(home, { refuseWhile: path.join(home, "refuse") }));
  const chat = new Chat(world);
  const refuse = () => see.writeFile(path.join(world.home, "refuse"), "session.resume");
  const { thread } = await chat.say("FIRST");
  await world.restart();
  const flag = refuse();
  failed(await chat.say("refused"), "RUNTIME_ERROR");
  fs.rmSync(flag);
  assert.deepEqual(succeeded(await chat.say("SECOND")).thread, { id: thread.id, how: "resumed" });

  await world.restart();
  refuse();
  for (let turn = 0; turn < 3; turn++) failed(await chat.say("refused"), "RUNTIME_ERROR");
  assert.match(succeeded(await chat.say("THIRD")).thread.reason, /^thread-lost:/);
  assertSeenOnce(chat, "FIRST", "SECOND");
});

for (const [name, file, damage] of [
  ["no start", "events.jsonl", (text) => text.slice(text.indexOf("\n") + 1)],
  ["an event of the wrong shape", "events.jsonl", (text) => `${text}{"type":"user.message","id":"x","data":7}\n`],
  ["a broken workspace file", "workspace.yaml", () => "{{{"],
]) {
  test(`a thread with ${name} is given up at once`, async (t) => {
    const world = await worldFor(t);
    const chat = new Chat(world);
    const damaged = path.join(world.threadDir((await chat.say("FIRST")).thread.id), file);
    await world.shim.stop();
    fs.writeFileSync(damaged, damage(fs.readFileSync(damaged, "utf8")));
    await world.restart();
    assert.match(succeeded(await chat.say("SECOND")).thread.reason, /^thread-lost:/);
    assertSeenOnce(chat, "FIRST");
  });
}
