import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { hold, lastConversation, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, tool, until, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const say = async (world, prompt, fields, shim = world.shim) =>
  succeeded(await shim.run(world.byok({ sessionId: "s", prompt, ...fields })));
const exchanges = (...prompts) => prompts.flatMap((prompt) => [`user: ${prompt}`, "assistant: ok"]).slice(0, -1);
const reset = (world, shim = world.shim) =>
  shim.call("session/reset", { sessionId: "s", agentId: "main", agentDir: world.agentDir });

test("a thread stays attached, and is reconfigured only when something changed", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  const { thread } = await say(world, "one");
  const sentBefore = world.runtime.received().length;
  assert.deepEqual((await say(world, "two")).thread, { id: thread.id, how: "attached" });
  const sent = world.runtime.received().map(({ method }) => method);
  assert.deepEqual(
    sent.slice(sentBefore).filter((method) => method !== "ping"),
    ["session.send"],
  );

  const changed = await say(world, "three", { systemPrompt: "New guidance.", tools: [tool("added")] });
  assert.equal(changed.thread.id, thread.id);
  assert.equal(see.lastCall(world).body.messages[0].content, "New guidance.");
  assert.deepEqual(see.offeredTools(see.lastCall(world)), ["added", "ask_user"]);
  assert.deepEqual(lastConversation(world), exchanges("one", "two", "three"));
});

test("a private binding on disk continues the thread after a restart", async (t) => {
  const world = await worldFor(t);
  const sessionId = "../agent:main:直接/x";
  const { thread } = await say(world, "one", { sessionId });
  const binding = world.bindingFile(sessionId);
  assert.equal(fs.statSync(binding).mode & 0o777, 0o600);
  assert.equal(JSON.parse(fs.readFileSync(binding, "utf8")).version, 1);
  await world.restart();
  assert.deepEqual((await say(world, "two", { sessionId })).thread, { id: thread.id, how: "resumed" });
  assert.deepEqual(lastConversation(world), exchanges("one", "two"));
});

test("another key, header, endpoint, workspace or provider starts a fresh thread", async (t) => {
  const world = await worldFor(t);
  const workspaceDir = fs.mkdtempSync(path.join(world.home, "workspace"));
  for (const [sessionId, change] of Object.entries({
    key: { resolvedApiKey: "sk-another" },
    header: { model: world.byokModel({ headers: { "x-team": "red" } }) },
    endpoint: { model: world.byokModel({ baseUrl: `${world.model.url}/v2` }) },
    workspace: { workspaceDir },
    provider: { model: "github-copilot/auto", resolvedApiKey: "ghu_token" },
  })) {
    await t.test(sessionId, async () => {
      const old = await say(world, "one", { sessionId });
      const { thread } = await say(world, "two", { sessionId, ...change });
      assert.notEqual(thread.id, old.thread.id);
      assert.match(`${thread.how} ${thread.reason}`, /^created settings-changed:/);
      assert.deepEqual(lastConversation(world), ["user: two"]);
    });
  }
});

for (const when of ["while attached", "after a restart"]) {
  test(`a reset ${when} erases the binding, the unsent entries and every thread of the chat`, async (t) => {
    const world = await worldFor(t);
    await say(world, "kept", { sessionId: "other" });
    await say(world, "FORGET one", { resolvedApiKey: "sk-earlier" });
    world.shim.handlers["transcript/append"] = () => Promise.reject(new Error("locked"));
    const old = await say(world, "FORGET two");
    if (when === "after a restart") await world.restart();
    assert.deepEqual(await reset(world), { compacted: false });
    assert.deepEqual(see.filesUnder(world.chatDir("s")), []);
    assert.deepEqual(see.filesHolding(world.home, "FORGET"), []);

    world.shim.handlers["transcript/append"] = () => ({});
    world.shim.transcript.length = 0;
    const { thread } = await say(world, "new", { history: [] });
    assert.deepEqual(thread, { id: thread.id, how: "created" });
    assert.notEqual(thread.id, old.thread.id);
    assert.deepEqual(lastConversation(world), ["user: new"]);
    assert.deepEqual(see.transcriptLines(world.shim.transcript), ["user: new", "assistant: ok"]);
    await say(world, "still", { sessionId: "other" });
    assert.deepEqual(lastConversation(world), exchanges("kept", "still"));
    await world.shim.stop();
    assert.deepEqual(see.filesHolding(world.home, "FORGET"), []);
  });
}

test("a reset aborts the chat's running turn, and is harmless for an unknown chat", async (t) => {
  const world = await worldFor(t);
  assert.deepEqual(await reset(world), { compacted: false });
  const prompt = `FORGET${script({ cut: "stall" })}`;
  const running = world.shim.run(world.byok({ sessionId: "s", runId: "r", prompt }));
  await until(() => world.shim.streamed("r"));
  await reset(world);
  assert.equal((await running).status, "aborted");
  await world.shim.stop();
  assert.deepEqual(see.filesHolding(world.home, "FORGET"), []);
});

test("an ephemeral turn leaves nothing behind and does not touch the chat's thread", async (t) => {
  const world = await worldFor(t);
  const { thread } = await say(world, "one");
  world.shim.handlers["transcript/append"] = () => Promise.reject(new Error("locked"));
  for (const sessionId of ["s", "incognito"]) {
    const result = await say(world, "FORGET", { sessionId, ephemeral: true });
    assert.deepEqual([lastConversation(world), result.unsent], [["user: FORGET"], 0]);
    await until(() => !fs.existsSync(world.threadDir(result.thread.id)));
  }
  await world.shim.run(world.byok({ ephemeral: true, prompt: `FORGET${script({ status: 400 })}` }));
  assert.equal((await say(world, "two")).thread.id, thread.id);
  assert.deepEqual(lastConversation(world), exchanges("one", "two"));
  await world.shim.stop();
  assert.equal(fs.existsSync(world.chatDir("incognito")), false);
  assert.deepEqual(see.filesHolding(world.home, "FORGET"), []);
});

const eventLog = (world, id) => path.join(world.threadDir(id), "events.jsonl");
const zeros = Buffer.alloc(4096);

for (const { name, damage, slug = "thread-lost", kept } of [
  { name: "an emptied thread file", damage: (world, id) => fs.truncateSync(eventLog(world, id)) },
  {
    name: "a thread file of zeros",
    damage: (world, id) => fs.writeFileSync(eventLog(world, id), zeros),
    kept: (world, id) => assert.deepEqual(fs.readFileSync(eventLog(world, id)), zeros),
  },
  { name: "a missing thread folder", damage: (world, id) => fs.rmSync(world.threadDir(id), { recursive: true }) },
  {
    name: "a torn binding",
    damage: (world) => fs.writeFileSync(world.bindingFile("s"), '{"version":1,"thr'),
    slug: "binding-damaged",
    kept: (world) => assert.equal(fs.readFileSync(`${world.bindingFile("s")}.damaged`, "utf8"), '{"version":1,"thr'),
  },
]) {
  test(`${name} leads to a fresh thread with the recap and the reason`, async (t) => {
    const world = await worldFor(t);
    const old = await say(world, "My cat is Miso.");
    const history = see.asHistory(world.shim.transcript);
    await world.shim.stop();
    damage(world, old.thread.id);
    await world.restart();
    const { thread } = await say(world, "Her name?", { history });
    assert.match(`${thread.how} ${thread.reason}`, new RegExp(`^created ${slug}:`));
    assert.notEqual(thread.id, old.thread.id);
    assert.match(lastConversation(world).join("|"), /^user: [^|]*My cat is Miso\.[^|]*Her name\?$/);
    assert.deepEqual((await say(world, "Thanks.")).thread, { id: thread.id, how: "attached" });
    await world.shim.stop();
    kept?.(world, old.thread.id);
  });
}

test("a thread whose resume crashes the runtime is tried once", async (t) => {
  const world = await worldWith(t, (home) => recordingRuntime(home, { crashOn: "session.resume" }));
  const old = await say(world, "My cat is Miso.");
  const history = see.asHistory(world.shim.transcript);
  await world.restart();
  const { thread } = await say(world, "Her name?", { history });
  assert.match(`${thread.how} ${thread.reason}`, /^created thread-lost:/);
  see.assertIncludes(lastConversation(world)[0], "My cat is Miso.");
  assert.equal(world.runtime.paramsOf("session.resume").length, 1);
  see.assertIncludes(fs.readFileSync(eventLog(world, old.thread.id), "utf8"), "Miso");
});

test("two shims take turns on one thread, and each sees the other's", async (t) => {
  const world = await worldFor(t);
  const [gateway, local] = [world.shim, await world.addShim()];
  const { thread } = await say(world, "one");
  await say(world, "two", {}, local);
  await say(world, "three");
  assert.deepEqual(lastConversation(world), exchanges("one", "two", "three"));

  const call = hold(gateway, "tool/call");
  const first = say(world, `four${script({ tools: [{ name: "t" }] })}`, { tools: [tool("t")] });
  await call.reached();
  const second = say(world, "five", {}, local);
  // A whole turn of another chat gives the waiting one time to jump the lock, if it can.
  await say(world, "aside", { sessionId: "other" }, local);
  see.assertLacks(JSON.stringify(world.model.log), "five");
  call.release(textResult("done"));
  assert.deepEqual([(await first).thread.id, (await second).thread.id], [thread.id, thread.id]);
  assert.deepEqual(lastConversation(world), [
    ...exchanges("one", "two", "three", "four"),
    "assistant: <t>",
    "tool: done",
    "assistant: ok",
    "user: five",
  ]);
});

test("a shim gives up on a chat that another keeps, and harms nothing", async (t) => {
  const world = await worldFor(t, { config: { lockTimeoutMs: 200 } });
  const local = await world.addShim();
  const call = hold(world.shim, "tool/call");
  const first = say(world, `one${script({ tools: [{ name: "t" }] })}`, { tools: [tool("t")] });
  await call.reached();

  const refused = see.failed(await local.run(world.byok({ sessionId: "s", prompt: "two" })), "THREAD_BUSY");
  assert.partialDeepStrictEqual(refused, { promptAccepted: false, replaySafe: true });
  see.assertIncludes(refused.message, "200ms", "lockTimeoutMs");
  assert.equal((await local.call("session/compact", world.byok({ sessionId: "s" }))).error.code, "THREAD_BUSY");
  await assert.rejects(reset(world, local), /lockTimeoutMs/);

  call.release(textResult("done"));
  assert.equal((await first).thread.id, (await say(world, "two", {}, local)).thread.id);
  assert.deepEqual(lastConversation(world), [
    "user: one",
    "assistant: <t>",
    "tool: done",
    "assistant: ok",
    "user: two",
  ]);
});
