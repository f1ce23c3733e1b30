// A host may give the model its own version of a chat's earlier messages.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Chat } from "../support/chat.mjs";
import { assertIncludes, assertLacks, failed, occurrences, succeeded } from "../support/inspect.mjs";
import { startWorld } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);

const projecting = (id, content, continues) => ({
  projection: { id, continues, messages: [{ role: "user", content }] },
});

/** A chat whose thread holds the projection "a" in place of its first turn. */
async function projectedChat(sessionId) {
  const chat = new Chat(world, { sessionId });
  await chat.say("STORED");
  const { thread } = succeeded(await chat.say("SECOND", [], projecting("a", "PROJECTED")));
  return { chat, thread };
}

test("a new projection gets a fresh thread, which reads it and not the transcript", async () => {
  const { chat, thread } = await projectedChat("new");
  assert.match(`${thread.how} ${thread.reason}`, /^created context-changed:/);
  assertIncludes(chat.seen, "PROJECTED");
  assertLacks(chat.seen, "STORED");
  await chat.say("third", [], projecting("b", "ANOTHER"));
  assertIncludes(chat.seen, "ANOTHER");
  assertLacks(chat.seen, "PROJECTED", "SECOND");
});

test("a thread goes on under the same projection or one that continues it, even after a restart", async () => {
  const { chat, thread } = await projectedChat("kept");
  assert.equal((await chat.say("third", [], projecting("a", "UNUSED"))).thread.id, thread.id);
  await world.restart();
  assert.equal((await chat.say("fourth", [], projecting("b", "UNUSED", ["a"]))).thread.id, thread.id);
  assert.equal(occurrences(chat.seen, "PROJECTED"), 1);
  assertLacks(chat.seen, "UNUSED");
  assert.notEqual((await chat.say("fifth", [], projecting("a", "outdated"))).thread.id, thread.id);
});

test("the model reads the transcript again once a turn gives it with no projection", async () => {
  const { chat, thread } = await projectedChat("ended");
  assert.equal((await chat.say("silent on history", [], { history: undefined })).thread.id, thread.id);
  await chat.say("fourth");
  assertIncludes(chat.seen, "STORED", "SECOND");
  assertLacks(chat.seen, "PROJECTED");
});

test("a projection that was cut with a failed turn is given again", async () => {
  const chat = new Chat(world, { sessionId: "failed" });
  await chat.say("STORED");
  failed(await chat.say("second", [{ status: 403 }], projecting("a", "PROJECTED")), "AUTH_REJECTED");
  succeeded(await chat.say("again", [], projecting("a", "PROJECTED")));
  assert.equal(occurrences(chat.seen, "PROJECTED"), 1);
  assertLacks(chat.seen, "STORED");
});
