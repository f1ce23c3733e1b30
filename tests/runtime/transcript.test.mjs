import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { PNG, succeeded, transcriptLines } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { sha256, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { fakeRuntime, worldWith } from "../support/stand-ins.mjs";

const say = async (world, prompt, fields) =>
  succeeded(await world.shim.run(world.byok({ sessionId: "s", prompt, tools: [tool("t")], ...fields })));
const refuseWrites = (shim) => (shim.handlers["transcript/append"] = () => Promise.reject(new Error("locked")));
const keysOf = (entries) => entries.map(({ key }) => key);

function assertKeyed(entries) {
  for (const { sessionId, key, message } of entries) {
    const digestImages = (field, value) =>
      value?.type === "image" ? { ...value, data: `sha256:${sha256(value.data)}` } : value;
    const hash = sha256(JSON.stringify({ role: message.role, content: message.content }, digestImages));
    assert.equal(key.replace(/:[^:]+$/, ""), `copilot:${sessionId}:${message.role}:${hash.slice(0, 16)}`);
  }
  assert.equal(new Set(keysOf(entries)).size, entries.length);
}

test("a tool call is written together with its results, at the host's target", async (t) => {
  const world = await worldFor(t);
  const target = { store: "/somewhere", nested: [1, { a: null }] };
  const calls = ["a", "b"].map((value) => ({ name: "t", args: { value } }));
  world.shim.handlers["tool/call"] = ({ args }) => textResult(args.value);
  await say(world, `go${script({ text: "Both.", tools: calls }, { text: "Done." })}`, { runId: "r", target });

  const batches = world.shim.callsOf("transcript/append");
  for (const batch of batches) assert.deepEqual([batch.sessionId, batch.runId, batch.target], ["s", "r", target]);
  const lines = transcriptLines(world.shim.transcript);
  assert.deepEqual(
    [...lines.slice(0, 2), ...lines.slice(2, 4).sort(), ...lines.slice(4)],
    ["user: go", "assistant: Both.<t><t>", "toolResult: a", "toolResult: b", "assistant: Done."],
  );
  const round = world.shim.transcript.slice(1, 4);
  assert.ok(batches.some(({ entries }) => keysOf(round).every((key) => keysOf(entries).includes(key))));
  const ran = world.shim.callsOf("tool/call");
  const ids = calls.map((call) => ran.find(({ args }) => args.value === call.args.value).callId);
  assert.deepEqual(
    round[0].message.content.slice(1),
    calls.map(({ name, args }, n) => ({ type: "toolCall", id: ids[n], name, arguments: args })),
  );
  assert.deepEqual([round[1].message.toolCallId, round[2].message.toolCallId].sort(), ids.sort());
});

test("keys hold the hash that Node computes", async (t) => {
  const world = await worldFor(t);
  const text = 'naïve 日本語 😀 "quoted" \\ / \n\t\u0001\u007f\u2028';
  const args = { z: 1, 10: "ten", 2: "two", numbers: [0.1, 1.5e-7, 1e21, 123456789012, -3, 100.0], text, none: null };
  const image = { data: PNG, mimeType: "image/png" };
  world.shim.handlers["tool/call"] = () => ({
    content: [
      { type: "text", text },
      { type: "image", ...image },
    ],
  });
  await say(world, text + script({ tools: [{ name: "t", args }] }, { text }), { images: [image] });
  assert.equal(world.shim.transcript.length, 4);
  assert.deepEqual(world.shim.transcript[1].message.content.at(-1).arguments, args);
  assertKeyed(world.shim.transcript);
});

test("saying the same twice keeps both, and a retry's prompt collides with its key", async (t) => {
  const world = await worldFor(t);
  await say(world, "yes");
  await say(world, "yes");
  assert.deepEqual(transcriptLines(world.shim.transcript), [
    "user: yes",
    "assistant: ok",
    "user: yes",
    "assistant: ok",
  ]);
  assertKeyed(world.shim.transcript);

  const attempt = world.byok({ sessionId: "retried", prompt: script({ status: 400, times: 1 }) });
  see.failed(await world.shim.run(attempt), "PROVIDER_ERROR");
  succeeded(await world.shim.run(attempt));
  const prompts = world.shim.transcriptOf("retried").filter(({ message }) => message.role === "user");
  assert.equal(new Set(keysOf(prompts)).size, 1);
});

test("mirror and transcriptPrompt choose what is written", async (t) => {
  const world = await worldFor(t);
  for (const [sessionId, fields, expected] of [
    ["shown", { transcriptPrompt: "as typed" }, ["user: as typed", "assistant: ok"]],
    ["replies", { mirror: "replies" }, ["assistant: ok"]],
    ["none", { mirror: "none" }, []],
  ]) {
    await say(world, "as sent", { sessionId, ...fields });
    assert.deepEqual(transcriptLines(world.shim.transcriptOf(sessionId)), expected);
    assert.deepEqual(see.lastConversation(world), ["user: as sent"]);
  }
});

for (const [name, interrupt] of [
  ["by the next turn", (world) => (world.shim.handlers["transcript/append"] = () => ({}))],
  ["after a restart", (world) => world.restart()],
  ["after the shim was killed", (world) => world.shim.kill().then(() => world.restart())],
]) {
  test(`failed writes wait on disk and arrive in order ${name}`, async (t) => {
    const world = await worldFor(t);
    refuseWrites(world.shim);
    const target = { file: "first" };
    const one = await say(world, `one${script({ tools: [{ name: "t" }] })}`, { target, history: [] });
    const two = await say(world, "two", { target, history: [] });
    assert.deepEqual([one.unsent, two.unsent, two.thread.id], [3, 5, one.thread.id]);
    const files = see.filesUnder(path.join(world.chatDir("s"), "unsent"));
    assert.deepEqual(
      files.map((file) => fs.statSync(file).mode & 0o777),
      Array(5).fill(0o600),
    );
    await until(() => world.shim.stderr.includes("locked"));

    await interrupt(world);
    const three = await say(world, "three", { target, history: [] });
    assert.deepEqual([three.unsent, three.thread.id], [0, one.thread.id]);
    assert.deepEqual(keysOf(world.shim.transcript), keysOf([...one.entries, ...two.entries, ...three.entries]));
    const expected = ["user: one", "assistant: <t>", "tool: t ran", "assistant: ok", "user: two", "assistant: ok"];
    assert.deepEqual(see.lastConversation(world), [...expected, "user: three"]);
    for (const batch of world.shim.callsOf("transcript/append")) assert.deepEqual(batch.target, target);
  });
}

for (const [what, refused] of [
  ["a round of tools", "t ran"],
  ["a turn's answer", "FIRST-ANSWER"],
  ["a prompt", "one"],
]) {
  test(`${what} that the host keeps refusing is set aside, recapped in its place, and written when it can be`, async (t) => {
    const world = await worldFor(t);
    const refuse = ({ entries }) => {
      if (entries.some(({ message }) => see.textOf(message.content).startsWith(refused))) throw new Error("no");
    };
    world.shim.handlers["transcript/append"] = refuse;
    const chat = new Chat(world);
    const results = [await chat.say("one", [calling("t"), { text: "FIRST-ANSWER" }]), await chat.say("two")];
    assert.deepEqual([results.flatMap(see.noticeKinds), results[1].unsent], [["write-set-aside"], 0]);
    assert.deepEqual(transcriptLines(chat.transcript).slice(-2), ["user: two", "assistant: ok"]);

    await world.restart({ handlers: { "transcript/append": refuse } });
    assert.equal(succeeded(await chat.say("three")).thread.id, results[0].thread.id);
    assert.equal(see.occurrences(chat.seen, "FIRST-ANSWER"), 1);
    succeeded(await chat.say("four", [], { resolvedApiKey: "sk-other" }));
    const expected = ["one", "t ran", "FIRST-ANSWER", "two", "three", "four"];
    assert.deepEqual(chat.seen.match(/(one|two|three|four)(?=@@)|t ran|FIRST-ANSWER/g), expected);

    world.shim.handlers["transcript/append"] = () => ({});
    succeeded(await chat.say("five", [], { resolvedApiKey: "sk-other" }));
    assert.ok(transcriptLines(chat.transcript).some((line) => line.includes(`: ${refused}`)));
    assert.deepEqual(see.filesUnder(path.join(world.chatDir("s"), "set-aside")), []);
  });
}

test("a transcript that a hook redacted still matches its thread", async (t) => {
  const world = await worldFor(t);
  const { thread } = await say(world, "my password is hunter2", { history: [] });
  const history = see.asHistory(world.shim.transcript).map((message) => ({ ...message, content: "[redacted]" }));
  assert.deepEqual((await say(world, "next", { history })).thread, { id: thread.id, how: "attached" });
  assert.equal(see.lastConversation(world).at(-1), "user: next");
  assert.equal(world.shim.transcript.length, 4);
});

test("awkward characters round-trip, and the thread still resumes", async (t) => {
  const world = await worldFor(t);
  const sent = "a\0b\u0001\u001b[31m\r\n\u0085\u2028\u2029\ufeff👩‍👩‍👧 \ud83d lone \udc00 \\ud83d z";
  const whole = sent.toWellFormed();
  world.shim.handlers["tool/call"] = () => textResult(sent);
  const prompt = sent + script({ tools: [{ name: "t", args: { value: whole } }] }, { text: whole });
  const first = await say(world, prompt, { runId: "r" });
  assert.deepEqual([first.text, world.shim.streamed("r")], [whole, whole]);
  assert.deepEqual(world.shim.callsOf("tool/call")[0].args, { value: whole });
  const lines = (result) => [`user: ${whole}`, "assistant: <t>", `${result}: ${whole}`, `assistant: ${whole}`];
  assert.deepEqual(transcriptLines(world.shim.transcript), lines("toolResult"));
  assertKeyed(world.shim.transcript);

  await world.restart();
  assert.deepEqual((await say(world, "again")).thread, { id: first.thread.id, how: "resumed" });
  assert.deepEqual(see.lastConversation(world), [...lines("tool"), "user: again"]);
});

test("arguments with a lone surrogate, which the real runtime turns down, leave the thread usable", async (t) => {
  const world = await worldFor(t);
  const { thread } = await say(world, script({ tools: [{ name: "t", args: { value: "a\ud83dz" } }] }));
  assertKeyed(world.shim.transcript);
  await world.restart();
  assert.deepEqual((await say(world, "again")).thread, { id: thread.id, how: "resumed" });
});

test("a lone surrogate that a runtime does pass on arrives as U+FFFD", async (t) => {
  const world = await worldWith(t, fakeRuntime);
  const { text } = await say(world, script({ tool: "t", args: { value: "a\ud83dz" } }, { say: "b\udc00y" }));
  assert.deepEqual([world.shim.callsOf("tool/call")[0]?.args, text], [{ value: "a\ufffdz" }, "b\ufffdy"]);
});
