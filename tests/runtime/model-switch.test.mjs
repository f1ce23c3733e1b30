// When a chat that changes its model keeps its thread.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import {
  assertIncludes,
  assertLacks,
  isCompaction,
  lastCall,
  lastConversation,
  succeeded,
} from "../support/inspect.mjs";
import { pricedEntry } from "../support/model.mjs";
import { GITHUB_TOKEN, worldFor } from "../support/shim.mjs";

test("a subscription's thread goes on under each of its models, whatever their dialect", async (t) => {
  const world = await worldFor(t);
  const endpoints = { first: "/chat/completions", second: "/responses", "claude-third": "/v1/messages" };
  const data = Object.entries(endpoints).map(([id, path]) => ({
    ...pricedEntry(id, { efforts: ["high"] }),
    supported_endpoints: [path],
  }));
  world.model.routes["/models"] = () => ({ data });
  const chat = new Chat(world, { resolvedApiKey: GITHUB_TOKEN });
  const { thread } = succeeded(
    await chat.say("ONE", [calling("t"), { text: "TWO" }], { model: "github-copilot/auto" }),
  );
  for (const [id, thinkLevel] of [["first"], ["second", "high"], ["claude-third"], ["auto", "low"], ["first"]]) {
    const result = succeeded(await chat.say("next", [], { model: `github-copilot/${id}`, thinkLevel }));
    const answering = id === "auto" ? "gpt-4.1" : id;
    assert.deepEqual(
      [result.thread, result.notices, lastCall(world).body.model],
      [{ id: thread.id, how: "resumed" }, [], answering],
    );
    assertIncludes(chat.seen, "ONE", "t ran", "TWO");
    assertLacks(chat.seen, "earlier_messages");
  }
});

test("another model of a provider continues the thread, also after a restart, and can compact it", async (t) => {
  const world = await worldFor(t);
  world.model.intercept = (body) => isCompaction(body) && { text: "summary" };
  const { thread } = succeeded(await new Chat(world).say("one", [{ text: "two" }]));
  await world.restart();
  const next = (id) => world.byok({ sessionId: "s", model: world.byokModel({ id }), prompt: "three" });
  assert.deepEqual(succeeded(await world.shim.run(next("acme-2"))).thread, { id: thread.id, how: "resumed" });
  assert.deepEqual(lastConversation(world), ["user: one", "assistant: two", "user: three"]);
  assert.equal(lastCall(world).body.model, "acme-2");
  assert.equal((await world.shim.call("session/compact", next("acme-3"))).compacted, true);
  assert.equal(lastCall(world).body.model, "acme-3");
});

test("a model whose listed window is too small for the thread gets a fresh one", async (t) => {
  const world = await worldFor(t);
  world.model.routes["/models"] = () => ({ data: [pricedEntry("wide"), pricedEntry("narrow", { window: 16_000 })] });
  const chat = new Chat(world, { resolvedApiKey: GITHUB_TOKEN });
  succeeded(await chat.say("word ".repeat(10_000), [], { model: "github-copilot/wide" }));
  assert.equal(succeeded(await chat.say("next", [], { model: "github-copilot/narrow" })).thread.how, "created");
});

for (const [what, model, fields] of [
  ["another key", {}, { resolvedApiKey: "sk-another-key-000000" }],
  ["another dialect", { api: "anthropic-messages" }],
  ["no eye for images", { input: ["text"] }],
  ["too small a window", { contextWindow: 4000 }],
]) {
  test(`a model with ${what} gets a fresh thread`, async (t) => {
    const world = await worldFor(t);
    const input = ["text", "image"];
    const chat = new Chat(world, { model: world.byokModel({ input }) });
    succeeded(await chat.say("word ".repeat(4000)));
    const { thread } = await chat.say("next", [], {
      model: world.byokModel({ id: "acme-2", input, ...model }),
      ...fields,
    });
    assert.deepEqual([thread.how, thread.reason.split(":")[0]], ["created", "settings-changed"]);
  });
}

test("a binding that names no account goes on under its own model, and from then on under any", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  const { thread } = succeeded(await chat.say("one"));
  const binding = JSON.parse(fs.readFileSync(world.bindingFile("s")));
  fs.writeFileSync(world.bindingFile("s"), JSON.stringify({ ...binding, accountKey: undefined, tokens: undefined }));
  for (const id of ["acme-1", "acme-2"]) {
    assert.equal(succeeded(await chat.say("next", [], { model: world.byokModel({ id }) })).thread.id, thread.id);
  }
});
