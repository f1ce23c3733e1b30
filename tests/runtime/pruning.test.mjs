// Nothing piles up, and what we did not make stays.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Chat } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { filesHolding, succeeded } from "../support/inspect.mjs";
import { until, worldFor } from "../support/shim.mjs";

const namesIn = (world, folder) =>
  fs.readdirSync(path.join(world.copilotHome, folder)).filter((name) => name[0] !== ".");

/** Makes every file of the home so many days older. */
function age(world, days) {
  for (const name of fs.readdirSync(world.copilotHome, { recursive: true })) {
    const file = path.join(world.copilotHome, name);
    const then = fs.statSync(file).mtimeMs / 1000 - days * 86_400;
    fs.utimesSync(file, then, then);
  }
}

test("a session that takes over a key erases the one before, and no other", async (t) => {
  const world = await worldFor(t);
  const say = (sessionId, sessionKey, agentId = "main") =>
    new Chat(world, { sessionId, sessionKey, agentId }).say("hi");
  const kept = [await say("chat", "agent:main:main"), await say("other-agent", "heartbeat", "other")];
  for (let beat = 0; beat < 5; beat++) {
    if (beat === 3) await world.restart();
    const { thread } = succeeded(await say(`beat-${beat}`, "heartbeat"));
    assert.deepEqual(namesIn(world, "session-state").sort(), [...kept.map((it) => it.thread.id), thread.id].sort());
    assert.deepEqual([namesIn(world, "harness/chats").length, namesIn(world, "harness/locks").length], [3, 3]);
  }
});

test("what has been unused for 90 days is erased, and such a chat goes on from a recap", async (t) => {
  const world = await worldFor(t);
  const [old, active, unsent] = ["old", "active", "unsent"].map((sessionId) => new Chat(world, { sessionId }));
  const gone = [await old.say("My cat is Miso."), await active.say("on an earlier key")];
  world.shim.handlers["transcript/append"] = () => Promise.reject(new Error("locked"));
  gone.push(await unsent.say("NOT-YET-STORED"));
  const foreign = [`session-state/${randomUUID()}/events.jsonl`, "harness/chats/notes/mine.txt", "harness/locks/mine"];
  for (const file of foreign) see.writeFile(path.join(world.copilotHome, file), "FOREIGN");
  await world.restart();
  age(world, 2);
  const { thread } = await active.say("on a later key", [], { resolvedApiKey: "sk-later" });
  await world.shim.stop();
  age(world, 89);

  await world.restart();
  await new Chat(world, { sessionId: "trigger" }).say("hello");
  await until(() => gone.every((result) => !fs.existsSync(world.threadDir(result.thread.id))));
  await until(() => !fs.existsSync(world.chatDir("old")) && !fs.existsSync(world.bindingFile("unsent")));
  assert.ok(fs.existsSync(world.threadDir(thread.id)));
  assert.equal(filesHolding(world.copilotHome, "FOREIGN").length, foreign.length);

  assert.match(succeeded(await old.say("Her name?")).thread.reason, /^no-binding:/);
  see.assertIncludes(old.seen, "Miso");
  await unsent.say("back");
  assert.equal(see.transcriptLines(unsent.transcript)[0], "user: NOT-YET-STORED");
});

for (const [threadRetentionDays, days, isErased] of [
  [7, 8, true],
  [0, 1000, false],
]) {
  test(`with threadRetentionDays ${threadRetentionDays}, a thread of ${days} days is ${isErased ? "erased" : "kept"}`, async (t) => {
    const world = await worldFor(t, { config: { threadRetentionDays } });
    const { thread } = await new Chat(world).say("hello");
    await world.shim.stop();
    age(world, days);
    await world.restart();
    await new Chat(world, { sessionId: "trigger" }).say("hello");
    await until(() => fs.existsSync(world.threadDir(thread.id)) !== isErased);
  });
}

for (const [name, damage] of Object.entries({
  "a binding of zeros": (world) => fs.writeFileSync(world.bindingFile("s"), Buffer.alloc(300)),
  "a torn binding of the first release": (world) => {
    fs.truncateSync(world.bindingFile("s"), 80);
    for (const file of see.filesUnder(world.chatDir("s"))) if (file.includes("/thread-")) fs.rmSync(file);
  },
})) {
  for (const turns of [0, 1]) {
    test(`a reset ${turns} turns after ${name} erases the old thread too`, async (t) => {
      const world = await worldFor(t);
      const chat = new Chat(world);
      await chat.say("FORGET");
      damage(world);
      if (turns) succeeded(await chat.say("next"));
      await world.shim.call("session/reset", chat.attempt());
      await world.shim.stop();
      assert.deepEqual([filesHolding(world.home, "FORGET"), namesIn(world, "session-state")], [[], []]);
    });
  }
}

test("chats that the host no longer has are erased, but not a newer one or another host's", async (t) => {
  const world = await worldFor(t);
  const say = (sessionId, sessionKey = `key-${sessionId}`) => new Chat(world, { sessionId, sessionKey }).say(sessionId);
  const kept = [await say("live"), await say("from-the-terminal", null)];
  await say("DELETED");
  age(world, 1 / 1440);
  const listedAt = Date.now() - 1000;
  kept.push(await say("newer"));
  const params = { agentId: "main", agentDir: world.agentDir, sessionIds: ["live"], listedAt };
  assert.deepEqual(await world.shim.call("session/retain", params), { erased: 1 });
  assert.deepEqual(namesIn(world, "session-state").sort(), kept.map(({ thread }) => thread.id).sort());
  assert.deepEqual(filesHolding(world.home, "DELETED"), []);
});

test("the runtime's logs are bounded in age, number and size, even when threads are kept for ever", async (t) => {
  const world = await worldFor(t, { config: { threadRetentionDays: 0 } });
  const write = (name, minutes, bytes) => {
    const [file, then] = [path.join(world.copilotHome, "logs", name), Date.now() / 1000 - minutes * 60];
    see.writeFile(file, Buffer.alloc(bytes, "x"));
    fs.utimesSync(file, then, then);
  };
  write("huge.log", 0, 17 << 20);
  for (let n = 1; n <= 25; n++) write(`process-${n}.log`, n, 1 << 20);
  write("notes.txt", 60 * 24 * 8, 1);
  write("old.log", 60 * 24 * 8, 1);
  succeeded(await world.shim.run(world.byok()));
  await until(() => !namesIn(world, "logs").includes("old.log"));
  const sizes = namesIn(world, "logs").map((name) => fs.statSync(path.join(world.copilotHome, "logs", name)).size);
  assert.deepEqual([sizes.length, sizes.reduce((a, b) => a + b)], [21, (16 << 20) + 1]);
});
