import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { filesHolding as holding } from "../../support/inspect.mjs";
import { script } from "../../support/model.mjs";
import { sha256 } from "../../support/shim.mjs";
import { textOf, until } from "../gateway.mjs";
import {
  agentDir,
  gateway,
  heard,
  newChat,
  model,
  nextRequest,
  probe,
  requestsFor,
  say,
  sessionIdOf,
  timesSeen,
  toolResults,
  transcript,
} from "../stage.mjs";

const home = (agentId = "main") => path.join(agentDir(agentId), "copilot");
const useModel = (key, model) => gateway.request("sessions.patch", { key, model });

const filesHolding = (text, agentId) => holding(home(agentId), text);

const compactionEvents = (chat) =>
  gateway.events
    .filter(({ event, payload }) => event === "agent" && payload.sessionKey === chat && payload.stream === "compaction")
    .map(({ payload }) => payload.data);

/** Plays long turns, each slow enough for a background compaction to end within it. */
async function fillUntil(chat, isDone) {
  for (let turn = 1; turn <= 8; turn++) {
    if (isDone(await say(chat, script({ deltas: 1, perDelta: 8000, promptTokens: 12_000 + turn * 8000, waitMs: 500 }))))
      return;
  }
  assert.fail("the thread never filled up");
}

export default function () {
  test("a chat that comes from the built-in runtime gets a recap, without the new prompt in it", async () => {
    const chat = newChat();
    await useModel(chat, "scripted/builtin");
    await say(chat, "my boat is the Petrel");
    await useModel(chat, "scripted/m1");
    const request = await nextRequest(chat, "name my boat");
    assert.deepEqual([timesSeen(request, "is the Petrel"), timesSeen(request, "name my boat")], [1, 1]);
  });

  test("a thread catches up on the turns that it missed, and the built-in runtime reads ours", async () => {
    const chat = newChat();
    await say(chat, `first on copilot ${script({ tools: [{ name: "probe_echo", args: { value: "shared" } }] })}`);
    await useModel(chat, "scripted/builtin");
    await say(chat, "second on the built-in runtime");
    assert.deepEqual(toolResults(requestsFor("second on the built-in", { anywhere: true })[0]), ["echo shared"]);
    await useModel(chat, "scripted/m1");
    const request = await nextRequest(chat);
    assert.deepEqual([timesSeen(request, "first on copilot"), timesSeen(request, "second on the built-in")], [1, 1]);
    assert.ok(
      request.body.messages.some(({ role }) => role === "tool"),
      "the thread was kept",
    );
  });

  test("a recap holds nothing from before a reset", async () => {
    const chat = newChat();
    await say(chat, "an old secret");
    await say(chat, "/reset");
    await say(chat, "a new fact");
    await useModel(chat, "scripted/spare");
    const request = await nextRequest(chat);
    assert.deepEqual([timesSeen(request, "an old secret"), timesSeen(request, "a new fact")], [0, 1]);
  });

  test("a rewind makes the model forget what was cut, and only that", async () => {
    const chat = newChat();
    await say(chat, "a kept remark");
    await say(chat, "a regretted remark");
    const { entryId } = (await transcript(chat)).find((message) => textOf(message) === "a regretted remark");
    await gateway.request("sessions.rewind", { sessionKey: chat, entryId });
    const request = await nextRequest(chat);
    assert.deepEqual([timesSeen(request, "a kept remark"), timesSeen(request, "a regretted remark")], [1, 0]);
    assert.deepEqual(filesHolding("a regretted remark"), []);
  });

  test("a manual compaction shrinks the thread and fires both hooks", async () => {
    const chat = newChat();
    await say(chat, script({ text: "a long-winded reply" }));
    await say(chat, "and more");
    assert.equal((await gateway.request("sessions.compact", { key: chat })).compacted, true);
    assert.equal(timesSeen(await nextRequest(chat), "a long-winded reply"), 0);
    const hooks = (await heard(chat)).map(({ name }) => name).filter((name) => name.endsWith("_compaction"));
    assert.deepEqual(hooks, ["before_compaction", "after_compaction"]);
  });

  test("an automatic compaction is announced and fires the hooks", async () => {
    const chat = newChat("small");
    await fillUntil(chat, () => compactionEvents(chat).some(({ completed }) => completed));
    await until(async () => (await heard(chat)).some(({ name }) => name === "after_compaction"));
  });

  test("the user is told of a compaction that failed, and no hook fires", async (t) => {
    const chat = newChat("small");
    model.intercept = (body) => (body.tool_choice === "none" || !body.stream ? { status: 400 } : undefined);
    t.after(() => (model.intercept = undefined));
    await fillUntil(chat, (reply) => /⚠️ .*compact/i.test(reply));
    assert.deepEqual(
      (await heard(chat)).filter(({ name }) => name.endsWith("_compaction")),
      [],
    );
  });

  test("a reply that cannot be stored fails no turn, and is stored once by the next", async () => {
    const chat = newChat();
    await probe("breakWrites", { broken: true });
    assert.equal(await say(chat, script({ text: "hard to store" })), "hard to store");
    assert.equal((await transcript(chat)).length, 1);
    await probe("breakWrites", { broken: false });
    assert.equal(timesSeen(await nextRequest(chat), "hard to store"), 1);
    const replies = (await transcript(chat)).filter(({ role }) => role === "assistant");
    assert.deepEqual(replies.map(textOf), ["hard to store", "ok"]);
  });

  test("deleting a chat removes its binding and its thread's files", async () => {
    const chat = newChat();
    await say(chat, "words to be deleted");
    const folder = sha256(await sessionIdOf(chat));
    const binding = path.join(home(), "harness/chats", folder, "binding.json");
    assert.ok(fs.existsSync(binding));
    await until(() => filesHolding("words to be deleted").length > 0);
    await gateway.request("sessions.delete", { key: chat });
    assert.ok(!fs.existsSync(binding));
    assert.deepEqual(filesHolding("words to be deleted"), []);
  });

  test("deleting a chat erases its thread though its last turn ran on the built-in runtime", async () => {
    const chat = newChat();
    await say(chat, "words from before the switch");
    await useModel(chat, "scripted/builtin");
    await say(chat, "on the built-in runtime");
    assert.notDeepEqual(filesHolding("words from before the switch"), []);
    await gateway.request("sessions.delete", { key: chat });
    await until(() => filesHolding("words from before the switch").length === 0);
  });

  test("each isolated heartbeat erases the thread of the one before", async () => {
    const threads = () => filesHolding("heartbeat monitor", "beating").filter((file) => file.endsWith("events.jsonl"));
    const met = new Set();
    for (let beats = 0; beats < 3; beats++) {
      const woken = Date.now();
      await gateway.request("wake", { mode: "now", text: "a beat", sessionKey: "agent:beating:main" });
      await until(async () => (await gateway.request("last-heartbeat", {}))?.ts >= woken);
      assert.equal(threads().length, 1);
      met.add(threads()[0]);
    }
    assert.equal(met.size, 3);
  });

  test("each run of a scheduled job erases the thread of the one before", async () => {
    const threads = () => new Set(filesHolding("a recurring errand").map((file) => path.dirname(file)));
    const job = await gateway.cron("add", {
      name: "errand",
      agentId: "main",
      schedule: { kind: "every", everyMs: 86_400_000 },
      sessionTarget: "isolated",
      payload: { kind: "agentTurn", message: "a recurring errand" },
      delivery: { mode: "none" },
    });
    for (let runs = 1; runs <= 3; runs++) {
      await gateway.cron("run", { id: job.id, mode: "force" });
      await until(async () => (await gateway.cron("runs", { id: job.id })).entries.length === runs);
    }
    assert.equal(requestsFor("a recurring errand").length, 3);
    assert.ok(threads().size <= 1, [...threads()].join());
  });

  test("a fresh thread gets a recap of a chat with over 32 MiB of screenshots", async () => {
    const chat = newChat();
    await say(chat, "before the screenshots");
    await probe("screenshots", { sessionKey: chat, sessionId: await sessionIdOf(chat), agentId: "main" });
    await useModel(chat, "scripted/spare");
    const request = await nextRequest(chat);
    assert.deepEqual([timesSeen(request, "before the screenshots"), timesSeen(request, "[an image]")], [1, 9]);
  });

  test("an incognito chat remembers, and leaves no file", async () => {
    const { key } = await gateway.request("sessions.create", { agentId: "main", incognito: true });
    await say(key, "an incognito confession");
    assert.equal(timesSeen(await nextRequest(key), "an incognito confession"), 1);
    assert.deepEqual(filesHolding("an incognito confession"), []);
  });

  test("an incognito chat that overflows is tried again with a shorter recap", async (t) => {
    const { key } = await gateway.request("sessions.create", { agentId: "main", incognito: true });
    await say(key, "word ".repeat(30_000));
    const overflow = { status: 400, body: { error: { code: "context_length_exceeded", message: "too long" } } };
    model.intercept = (body) => JSON.stringify(body).includes("word ".repeat(30_000)) && overflow;
    t.after(() => (model.intercept = undefined));
    assert.match(await say(key, script({ text: "it fits" })), /^it fits/);
  });
}
