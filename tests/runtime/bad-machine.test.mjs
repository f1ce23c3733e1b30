// A bad machine costs no data, and each fault has its right name.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import { withDisk } from "../support/full-disk.mjs";
import * as see from "../support/inspect.mjs";
import { assertIncludes, failed, noticeKinds, runtimesOf, succeeded } from "../support/inspect.mjs";
import { runtimes, until, worldFor } from "../support/shim.mjs";

const locked = () => Promise.reject(new Error("locked"));
const exchanges = (...prompts) => prompts.flatMap((prompt) => [`user: ${prompt}`, "assistant: ok"]);

for (const [build, program] of Object.entries(runtimes)) {
  test(`on a full disk a chat is answered, and nothing is lost (${build} build)`, async (t) => {
    const world = await worldFor(t, (world) => {
      const options = withDisk(world);
      options.config.runtime.path = program;
      return options;
    });
    const chat = new Chat(world);
    const { thread } = succeeded(await chat.say("one"));
    world.disk.fill();
    world.shim.handlers["transcript/append"] = locked;
    const answered = succeeded(await chat.say("two", [calling("t")]));
    assert.deepEqual([noticeKinds(answered), answered.unsent], [["thread-not-saved", "binding-not-saved"], 3]);
    for (const { message } of answered.notices) assertIncludes(message, "is full");
    succeeded(await chat.say("three"));
    const refused = failed(await new Chat(world, { sessionId: "new" }).say("hello"), "HOME_UNUSABLE");
    assertIncludes(refused.message, "is full");

    world.disk.free();
    await until(() => see.filesUnder(path.join(world.chatDir("s"), "unsent")).length === 5);
    await world.restart();
    assert.equal(succeeded(await chat.say("four")).thread.id, thread.id);
    const [two, reply] = exchanges("two");
    const whole = [
      ...exchanges("one"),
      two,
      "assistant: <t>",
      "toolResult: t ran",
      reply,
      ...exchanges("three", "four"),
    ];
    assert.deepEqual(see.transcriptLines(chat.transcript), whole);
    const seen = see.lastConversation(world).join();
    for (const part of ["one", "two", "t ran", "three"])
      assert.equal(seen.match(new RegExp(`\\b${part}\\b`, "g")).length, 1);
  });
}

test("a thread that has to be resumed on a full disk fails with that reason, and goes on when there is room", async (t) => {
  const config = { pool: { maxThreads: 1 }, stallTimeoutMs: 30_000 };
  const world = await worldFor(t, (world) => withDisk(world, { config }));
  const chat = new Chat(world);
  const { thread } = succeeded(await chat.say("one"));
  succeeded(await new Chat(world, { sessionId: "other" }).say("hello"));
  world.disk.fill();
  for (const words of ["two", "three"])
    assertIncludes(failed(await chat.say(words), "HOME_UNUSABLE").message, "is full");
  world.disk.free();
  assert.equal(succeeded(await chat.say("four")).thread.id, thread.id);
  assert.deepEqual(see.lastConversation(world), [...exchanges("one"), "user: four"]);
});

test("a runtime that dies with turns that the full disk refused costs the model none of them", async (t) => {
  const world = await worldFor(t, withDisk);
  const chat = new Chat(world);
  await chat.say("FIRST");
  world.disk.fill();
  for (const words of ["SECOND", "THIRD"]) succeeded(await chat.say(words));
  const [{ pid }] = await runtimesOf(world.shim);
  process.kill(pid, "SIGKILL");
  await until(() => !see.isAlive(pid));
  world.disk.free();
  assert.match(succeeded(await chat.say("next")).thread.reason, /^thread-behind:/);
  for (const words of ["FIRST", "SECOND", "THIRD"]) assert.equal(see.occurrences(chat.seen, words), 1);
});

test("a provider's own full disk is the provider's error", async (t) => {
  const world = await worldFor(t);
  const step = { status: 500, headers: { "x-should-retry": "false" }, body: { error: "no space left on device" } };
  failed(await new Chat(world).say("hello", [step], { maxRetries: 0 }), "PROVIDER_ERROR");
});

test("a damaged compile cache is compiled again", async (t) => {
  const world = await worldFor(t, (world) => ({ env: { XDG_CACHE_HOME: path.join(world.home, "compiled") } }));
  const [file, ...others] = see.filesUnder(path.join(world.home, "compiled"));
  assert.deepEqual(others, []);
  const damaged = fs.readFileSync(file);
  damaged[damaged.length >> 2] ^= 1;
  fs.writeFileSync(file, damaged);
  const shim = await world.restart();
  succeeded(await shim.run(world.byok()));
  assertIncludes(shim.stderr, "compiled again");
  const { ino } = fs.statSync(file);
  await world.restart();
  assert.equal(fs.statSync(file).ino, ino, "a whole file is used as it is");
});

function limitDescriptors(pid, spare) {
  const open = fs.readdirSync(`/proc/${pid}/fd`).map(Number);
  const free = Array.from({ length: 1000 }, (_, fd) => fd).filter((fd) => !open.includes(fd));
  execFileSync("prlimit", ["--pid", pid, `--nofile=${free[spare]}:`]);
}

for (const state of ["cold", "warm"]) {
  test(`a ${state} shim with too few descriptors says so, at whichever step they run out`, async (t) => {
    const world = await worldFor(t);
    const chat = new Chat(world);
    const { thread } = succeeded(await chat.say("FIRST"));
    if (state === "cold") await world.restart();
    const answered = ["FIRST"];
    let refused = 0;
    for (let spare = 0; answered.length < 3; spare++) {
      limitDescriptors(world.shim.pid, spare);
      const result = await chat.say(`SPARE-${spare}.`);
      if (result.status === "ok") answered.push(`SPARE-${spare}.`);
      else assert.match(failed(result, "LIMIT_EXCEEDED").message, /open files.*ulimit -n/, `${++refused}`);
    }
    assert.ok(refused > 0);
    limitDescriptors(world.shim.pid, 500);
    assert.equal(succeeded(await chat.say("last")).thread.id, thread.id);
    for (const words of answered) {
      const counts = [chat.seen, JSON.stringify(chat.transcript)].map((text) => see.occurrences(text, words));
      assert.deepEqual(counts, [1, 1], words);
    }
  });
}

test("a runtime with too few descriptors says so, and costs no thread", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  const { thread } = await chat.say("FIRST");
  await world.restart();
  await new Chat(world, { sessionId: "other" }).say("hello");
  const [{ pid }] = await runtimesOf(world.shim);
  limitDescriptors(pid, 0);
  assert.match(failed(await chat.say("refused"), "LIMIT_EXCEEDED").message, /open files.*ulimit -n/);
  limitDescriptors(pid, 500);
  assert.equal(succeeded(await chat.say("next")).thread.id, thread.id);
});
