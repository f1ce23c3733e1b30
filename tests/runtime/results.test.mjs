// A tool call that ran is never hidden from the model.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { Chat } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { assertIncludes, failed, isCompaction, noticeKinds, succeeded } from "../support/inspect.mjs";
import { catalogEntry } from "../support/model.mjs";
import { startWorld, textResult, tool, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;

const TEXTS = {
  prose: (bytes) => "all work and no play ".repeat(bytes / 21),
  base64: (bytes) => randomBytes(bytes * 0.75).toString("base64"),
  "rare letters": (bytes) =>
    Array.from({ length: bytes / 4 }, (_, n) => String.fromCodePoint(0x10000 + n * 7)).join(""),
};

/** Plays a model that makes each call of `rounds` until it has seen its result, as itself or in a summary. */
async function play(attempt, rounds, output, onCompaction) {
  const ran = [];
  model.log.length = 0;
  shim.handlers["tool/call"] = ({ args: { value } }) => {
    ran.push(value);
    return textResult(`(did ${value}) ${output} END-${value}`, { details: { output } });
  };
  model.intercept = (body) => {
    const done = JSON.stringify(body).match(/\(did \w+\)/g) ?? [];
    if (isCompaction(body)) return onCompaction ?? { text: done.join() };
    const open = rounds.map((round) => round.filter((value) => !done.includes(`(did ${value})`)));
    const next = ran.length < 200 && open.find((round) => round.length > 0);
    return next ? { tools: next.map((value) => ({ name: "exec", args: { value } })) } : { text: "end" };
  };
  const result = await shim.run({ ...attempt, tools: [tool("exec")] });
  return { result, ran, shown: see.lastConversation(world).filter((line) => line.startsWith("tool: ")) };
}

const windowed = (contextWindow, fields) => world.byok({ model: world.byokModel({ contextWindow }), ...fields });
const named = (count) => Array.from({ length: count }, (_, n) => `c${n}`);

for (const [kind, text] of Object.entries(TEXTS)) {
  for (const [calls, window] of [
    [5, 200_000],
    [1, 32_000],
    [30, 32_000],
  ]) {
    test(`${calls} results of 190 KB of ${kind} are cut to a window of ${window}, and each call runs once`, async () => {
      const attempt = windowed(window);
      const { result, ran, shown } = await play(attempt, [named(calls)], text(190_000));
      assert.deepEqual([succeeded(result).text, result.notices, ran.sort()], ["end", [], named(calls).sort()]);
      assert.equal(shown.length, calls);
      for (const line of shown)
        assert.match(line, /^tool: \(did (\w+)\) .*output truncated: \d+ of \d+ bytes.* END-\1$/s);
      const bytes = Buffer.byteLength(shown.join());
      assert.ok(bytes > window * 0.7 && bytes <= window * 0.8, `${bytes} bytes`);
      if (calls <= 5) see.assertLacks(JSON.stringify(shim.transcriptOf(attempt.sessionId)), "output truncated");
    });
  }
}

test("the window of auto is that of the model that Copilot chose", async (t) => {
  const routes = { ...model.routes };
  t.after(() => Object.assign(model.routes, routes));
  const small = catalogEntry("gpt-4.1");
  small.capabilities.limits = { max_context_window_tokens: 16_000, max_prompt_tokens: 12_000, max_output_tokens: 4000 };
  model.routes["/models"] = () => ({ data: [small] });
  model.routes["/auto"] = () => ({ ...routes["/auto"](), selected_model: small });
  const { result, ran, shown } = await play(world.subscription(), [["a"]], TEXTS.base64(60_000));
  assert.deepEqual([succeeded(result).text, ran], ["end", ["a"]]);
  assert.ok(shown[0].length > 12_000 * 0.7 && shown[0].length <= 12_000 * 0.8, `${shown[0].length} characters`);
});

test("a long turn of large results goes on through its compactions", async () => {
  const rounds = named(25).map((value) => [value]);
  const { result, ran } = await play(windowed(16_000), rounds, TEXTS.base64(30_000));
  assert.deepEqual([succeeded(result).text, ran], ["end", named(25)]);
  assert.ok(model.calls().some(({ body }) => isCompaction(body)));
});

for (const [name, fields, onCompaction] of [
  ["is off", { infiniteSessionConfig: { enabled: false } }],
  ["fails", {}, { status: 400 }],
]) {
  test(`a turn that fills the window while compaction ${name} ends before a call runs twice`, async () => {
    const attempt = windowed(8000, fields);
    const rounds = named(60).map((value) => [value]);
    const { result, ran } = await play(attempt, rounds, TEXTS.base64(30_000), onCompaction);
    assertIncludes(failed(result, "CONTEXT_OVERFLOW").message, "no longer fit");
    assert.deepEqual(ran, named(ran.length));

    const history = see.asHistory(shim.transcriptOf(attempt.sessionId));
    const next = await play({ ...attempt, runId: `${attempt.runId}-next`, prompt: "go on", history }, [], "");
    assert.ok(noticeKinds(succeeded(next.result)).includes("thread-replaced"));
    assertIncludes(see.lastConversation(world)[0], `(did ${ran.at(-1)})`);
  });
}

test("a result of 30 MB is served, and the transcript keeps a marked megabyte of it", async () => {
  const attempt = world.byok({ tools: [tool("exec")] });
  shim.handlers["tool/call"] = () => textResult(`START ${"x\n".repeat(10e6)} END`);
  model.intercept = ({ messages }) => (messages.length > 2 ? { text: "end" } : { tools: [{ name: "exec" }] });
  assert.equal(succeeded(await shim.run(attempt)).text, "end");
  assert.match(see.lastConversation(world).at(-1), /^tool: START .*output truncated.* END$/s);
  const [stored] = shim.transcriptOf(attempt.sessionId)[2].message.content;
  assert.match(stored.text, /^START .*output truncated.* END$/s);
  assert.ok(stored.text.length > 1e6 && Buffer.byteLength(stored.text) <= 2 ** 20);
});

test("a result past the limit of a line is not taken for a tool that failed to run", async () => {
  shim.handlers["tool/call"] = () => textResult("x".repeat(33 << 20));
  model.intercept = ({ messages }) => (messages.length > 2 ? { text: "end" } : { tools: [{ name: "exec" }] });
  succeeded(await shim.run(world.byok({ tools: [tool("exec")] })));
  assertIncludes(see.lastConversation(world).at(-1), "The tool ran", "32 MiB");
});

for (const [contextWindow, isWhole] of [
  [12_000, true],
  [6000, false],
]) {
  test(`a summary that ${isWhole ? "covers the chat needs no" : "had no room for the first reply comes with a"} notice`, async (t) => {
    const world = await worldFor(t);
    const chat = new Chat(world, { model: world.byokModel({ contextWindow }) });
    let [replies, summarized, result] = [0];
    world.model.intercept = (body) => {
      if (!isCompaction(body)) return { text: `REPLY-${replies++}${" word".repeat(1030)}` };
      summarized = JSON.stringify(body);
      return { text: "a summary" };
    };
    while (!summarized) result = succeeded(await chat.say("go on"));
    assert.deepEqual(
      [summarized.includes("REPLY-0"), noticeKinds(result)],
      [isWhole, isWhole ? [] : ["history-truncated"]],
    );
  });
}

test("a chat without tool calls is summarized each time that it fills the window", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world, { model: world.byokModel({ contextWindow: 12_000 }) });
  world.model.intercept = (body) => ({ text: isCompaction(body) ? "a summary" : " word".repeat(1000) });
  for (let turn = 0; turn < 30; turn++) assert.deepEqual(noticeKinds(succeeded(await chat.say("go on"))), []);
  assert.equal(world.model.calls().filter(({ body }) => isCompaction(body)).length, 3);
});

/** A chat whose window has no room left for the runtime's request for a summary. */
async function fullChat(world) {
  const model = world.byokModel({ contextWindow: 6000 });
  const chat = new Chat(world, { model, infiniteSessionConfig: { enabled: false } });
  for (let n = 0; n < 5; n++) succeeded(await chat.say("go on", [{ deltas: 1, perDelta: 1000 }]));
  return chat;
}

test("the turn after a requested compaction says once that its summary had no room for everything", async (t) => {
  const world = await worldFor(t);
  const chat = await fullChat(world);
  await world.restart();
  assert.equal((await chat.compact()).compacted, true);
  assert.equal(see.occurrences(chat.seen, "tok "), 4000, "one of the five replies is left out");
  assert.deepEqual(noticeKinds(await chat.say("next")), ["history-truncated"]);
  assert.deepEqual(noticeKinds(await chat.say("and next")), []);
});

test("it says so too if the compaction broke off once the runtime had stored that summary", async (t) => {
  const world = await worldWith(t, (home) => recordingRuntime(home, { crashAfter: "sessions.save" }));
  const chat = await fullChat(world);
  assert.equal((await chat.compact()).error.code, "RUNTIME_EXITED");
  const told = noticeKinds(succeeded(await chat.say("next")));
  assert.deepEqual([see.occurrences(chat.seen, "tok "), told], [0, ["history-truncated"]]);
});

test("with compaction off no summary is bought, and the user is told when early turns fall out", async () => {
  model.log.length = 0;
  model.intercept = () => ({ text: TEXTS.prose(9000) });
  const chat = { sessionId: "off", infiniteSessionConfig: { enabled: false } };
  const told = [];
  for (let turn = 0; turn < 8; turn++) {
    const { notices } = succeeded(await shim.run(windowed(8000, { ...chat, prompt: `turn ${turn}` })));
    const isWhole = see.lastConversation(world).length === turn * 2 + 1;
    told.push(notices.filter(({ forUser }) => forUser).map(({ kind }) => kind));
    assert.deepEqual(told.at(-1), isWhole ? [] : ["history-truncated"]);
  }
  assert.deepEqual([told.at(-1), model.calls().length], [["history-truncated"], 8]);
});

test("the turn after one that was aborted as early turns fell out says so too", async (t) => {
  const world = await worldFor(t);
  const model = world.byokModel({ contextWindow: 6000 });
  const chat = new Chat(world, { model, infiniteSessionConfig: { enabled: false } });
  succeeded(await chat.say("go on", [{ text: `EARLY${" word".repeat(500)}` }]));
  world.model.intercept = (body) => {
    if (JSON.stringify(body).includes("EARLY")) return { text: " word".repeat(500) };
    void world.shim.call("attempt/abort", { runId: "filling" });
    return { text: "never finished", cut: "stall" };
  };
  for (let turn = 0; (await chat.say("go on", [], { runId: "filling" })).status === "ok"; turn++) assert.ok(turn < 30);
  world.model.intercept = () => ({ text: "short" });
  assert.ok(noticeKinds(succeeded(await chat.say("next"))).includes("history-truncated"));
});
