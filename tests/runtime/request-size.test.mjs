// What keeps a thread's requests short, and their prefix in the provider's cache.
import assert from "node:assert/strict";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import { assertIncludes, isCompaction, lastCall, lastConversation, succeeded } from "../support/inspect.mjs";
import { catalogEntry } from "../support/model.mjs";
import { PromptCache } from "../support/prompt-cache.mjs";
import { GITHUB_TOKEN, worldFor } from "../support/shim.mjs";

const HEARTBEAT = { silentReplies: ["NO_REPLY"], forgetIfSilent: true };
const SILENCE = { text: "NO_REPLY" };

const lastPrompt = (world) => lastConversation(world).at(-1);

test("standing context is told once, and again whenever the thread may lack it", async (t) => {
  const world = await worldFor(t);
  world.model.intercept = (body) => isCompaction(body) && { text: "summary" };
  const chat = new Chat(world, { standingContext: "HARBOUR" });
  const isTold = async (fields, place = "HARBOUR") => {
    succeeded(await chat.say("hi", [], fields));
    return lastPrompt(world).endsWith(`${place}\n\nhi`);
  };
  assert.deepEqual([await isTold(), await isTold()], [true, false]);
  await world.restart();
  assert.deepEqual([await isTold({ standingContext: undefined }), await isTold()], [false, false]);
  assert.deepEqual([await isTold({ standingContext: "QUAY" }, "QUAY"), await isTold()], [true, true]);

  await chat.say("hi", [{ status: 400 }], { standingContext: "QUAY" });
  assert.equal(await isTold({ standingContext: "QUAY" }, "QUAY"), true, "the failed turn was cut");
  assert.equal(await isTold(), true);
  assert.equal((await chat.compact()).compacted, true);
  assert.deepEqual([await isTold(), await isTold()], [true, false]);
  assert.equal(await isTold({ resolvedApiKey: "sk-another-key-000000" }), true, "the thread is fresh");
  assert.ok(!JSON.stringify(chat.transcript).includes("HARBOUR"));
});

for (const restart of [false, true]) {
  test(`silent turns leave the thread and stay in the transcript${restart ? ", over restarts" : ""}`, async (t) => {
    const world = await worldFor(t);
    const chat = new Chat(world);
    const { thread } = succeeded(await chat.say("first beat", [SILENCE], HEARTBEAT));
    for (const [words, step, fields] of [
      ["one", { text: "two" }],
      ["beat", SILENCE, HEARTBEAT],
      ["beat", SILENCE, HEARTBEAT],
      ["three", { text: "four" }],
    ]) {
      if (restart) await world.restart();
      const result = succeeded(await chat.say(words, [step], fields));
      assert.deepEqual([result.thread.id, result.notices], [thread.id, []]);
    }
    assert.deepEqual(lastConversation(world), ["user: one", "assistant: two", "user: three"]);
    assert.equal(chat.transcript.length, 10);
  });
}

test("each turn has its own system prompt, though a silent one before it has been cut", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  for (const [systemPrompt, isHeartbeat] of [["A"], ["B", true], ["B", true], ["C", true], ["C"], ["C"]]) {
    succeeded(await chat.say("go", isHeartbeat ? [SILENCE] : [], { systemPrompt, ...(isHeartbeat && HEARTBEAT) }));
    assert.equal(lastCall(world).body.messages[0].content, systemPrompt);
  }
});

test("with an hour's cache, a heartbeat reads what the last one sent, and a user's turn the part that all share", async (t) => {
  const world = await worldFor(t);
  const [cache, shared] = [new PromptCache(), "Be kind. ".repeat(2000)];
  const chat = new Chat(world, { systemPromptBreak: "## Own" });
  const sent = async (minute, own, cacheRetention, steps, fields) => {
    const model = world.byokModel({
      api: "anthropic-messages",
      params: { cacheRetention },
      compat: { cachesBeforePrompt: Boolean(fields) },
    });
    succeeded(await chat.say("go", steps, { model, systemPrompt: `${shared}\n\n## Own\n${own}`, ...fields }));
    const { cacheRead, cacheWrite, cacheWrite1h } = cache.use(lastCall(world).body, minute);
    return [cacheRead, cacheWrite + cacheWrite1h].map((tokens) => Math.round(tokens / 1000));
  };
  assert.deepEqual(await sent(0, "user", undefined, [{ deltas: 1, perDelta: 10_000 }]), [0, 5]);
  const beat = (minute) => sent(minute, "heartbeat", "long", [SILENCE], HEARTBEAT);
  assert.deepEqual(
    [await beat(30), await beat(60), await beat(90)],
    [
      [0, 15],
      [15, 0],
      [15, 0],
    ],
  );
  assert.deepEqual(await sent(100, "user", undefined, []), [5, 10]);
});

test("a silent turn stays if it ran a tool or brought a recap, and so do a user's and one with news", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  succeeded(await chat.say("RECAPPED"));
  const fields = { ...HEARTBEAT, resolvedApiKey: "sk-another-key-000000" };
  for (const steps of [[SILENCE], [calling("t"), SILENCE], [{ text: "NEWS" }], []]) {
    succeeded(await chat.say("beat", steps, fields));
  }
  succeeded(await chat.say("A USER", [SILENCE], { ...fields, forgetIfSilent: false }));
  succeeded(await chat.say("beat", [], fields));
  assertIncludes(chat.seen, "RECAPPED", "t ran", "NEWS", "A USER");
});

const onByok = (api) => (world) => ({ model: world.byokModel({ api, reasoning: true }) });
const onSubscription = (path) => (world) => {
  world.model.routes["/models"] = () => ({ data: [{ ...catalogEntry("claude-x"), supported_endpoints: [path] }] });
  return { model: "github-copilot/claude-x", resolvedApiKey: GITHUB_TOKEN };
};

for (const [name, route] of Object.entries({
  "chat completions": onByok("openai-completions"),
  Responses: onByok("openai-responses"),
  "Anthropic's messages": onByok("anthropic-messages"),
  "a subscription's Responses": onSubscription("/responses"),
  "a subscription's messages": onSubscription("/v1/messages"),
})) {
  test(`a resume changes no byte of the history in ${name}`, async (t) => {
    const world = await worldFor(t);
    world.model.extensions = ["reasoning_content"];
    const chat = new Chat(world, route(world));
    // A cache marker moves to the newest message, and is no part of what is cached.
    const text = (value) => JSON.stringify(value, (key, field) => (key === "cache_control" ? undefined : field));
    const partsOf = ({ body }) =>
      [body.tools, body.system, body.instructions, ...(body.messages ?? body.input)].map(text);
    const reasoning = ["Let me see."];
    succeeded(
      await chat.say("one", [
        { reasoning, ...calling("t") },
        { reasoning, text: "two" },
      ]),
    );
    succeeded(await chat.say("three"));
    const attached = partsOf(lastCall(world));
    await world.restart();
    assert.equal(succeeded(await chat.say("five")).thread.how, "resumed");
    assert.deepEqual(partsOf(lastCall(world)).slice(0, attached.length), attached);
  });
}
