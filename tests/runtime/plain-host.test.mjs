// A host that uses none of the protocol's optional fields: no cursor, no keys, a new run id for every try.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import {
  assertIncludes,
  assertLacks,
  failed,
  filesHolding,
  lastConversation,
  occurrences,
  succeeded,
} from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { startWorld, tool, until, worldFor } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;

/** The chat as a store that drops a repeated key would hold it. */
const stored = (sessionId) => [
  ...new Map(
    shim.transcriptOf(sessionId).map(({ key, message: { role, content } }) => [key, { role, content }]),
  ).values(),
];
const say = (sessionId, prompt, rest) =>
  shim.run(world.byok({ sessionId, prompt, history: stored(sessionId), ...rest }));

test("a retry under a new run id is stored once and seen once, and the thread goes on", async () => {
  model.intercept = () => ({ status: 401 });
  const { thread } = await say("retry", "the question");
  model.intercept = undefined;
  succeeded(await say("retry", "the question"));
  assert.equal(succeeded(await say("retry", "next")).thread.id, thread.id);
  assert.deepEqual(
    stored("retry").map(({ role }) => role),
    ["user", "assistant", "user", "assistant"],
  );
  assert.equal(occurrences(lastConversation(world).join(), "the question"), 1);
});

test("a prompt that was aborted and is said again keeps the thread", async () => {
  const { thread } = succeeded(await say("again", "first"));
  model.intercept = () => ({ cut: "stall" });
  const aborted = say("again", "go on", { runId: "aborted" });
  await until(() => shim.eventsOf("aborted", "text").length);
  await shim.call("attempt/abort", { runId: "aborted" });
  await aborted;
  model.intercept = undefined;
  assert.deepEqual(succeeded(await say("again", "go on")).thread, { id: thread.id, how: "attached" });
});

test("a history of only the last few messages keeps the thread", async () => {
  const hows = [];
  for (let turn = 0; turn < 6; turn++) {
    hows.push(succeeded(await say("window", `turn ${turn}`, { history: stored("window").slice(-4) })).thread.how);
  }
  assert.deepEqual(hows, ["created", ...Array(5).fill("attached")]);
});

test("a turn that fails after a question is not safe to replay", async () => {
  shim.handlers["question/ask"] = () => ({ text: "yes" });
  const prompt = script({ tools: [{ name: "ask_user", args: { question: "Sure?" } }] }, { status: 401 });
  assert.equal(failed(await say("asked", prompt), "AUTH_REJECTED").replaySafe, false);
});

test("an incognito chat remembers without a history and without a file, until it is reset", async () => {
  const whisper = (prompt) => shim.run(world.byok({ sessionId: "incognito", ephemeral: true, prompt }));
  succeeded(await whisper("the word is quince"));
  succeeded(await whisper("what is the word?"));
  assertIncludes(lastConversation(world).join(), "quince");
  assert.deepEqual(filesHolding(world.home, "quince"), []);
  await shim.call("session/reset", world.byok({ sessionId: "incognito" }));
  succeeded(await whisper("and now?"));
  assertLacks(lastConversation(world).join(), "quince");
});

test("an answer without a result fails its tool call instead of hanging it", async (t) => {
  const world = await worldFor(t, { handlers: { "tool/call": () => new Promise(() => {}) } });
  const attempt = world.byok({ tools: [tool("void")], mirror: "none", prompt: script({ tools: [{ name: "void" }] }) });
  const running = world.shim.run(attempt);
  await until(() => world.shim.callsOf("tool/call").length);
  // With nothing mirrored, the tool call is the shim's first.
  world.shim.writeLine('{"jsonrpc":"2.0","id":1}');
  succeeded(await running);
  assertIncludes(lastConversation(world).join(), "The tool failed");
});

test("a prompt that reached the thread but not the binding, as in a crash between the two, is seen once", async (t) => {
  const world = await worldFor(t);
  const say = (prompt) => world.shim.run(world.byok({ sessionId: "chat", prompt }));
  const file = world.bindingFile("chat");
  succeeded(await say("the first"));
  const binding = fs.readFileSync(file);
  succeeded(await say("the second"));
  await world.restart();
  fs.writeFileSync(file, binding);
  assert.equal(succeeded(await say("the second")).thread.how, "resumed");
  assert.deepEqual(
    lastConversation(world)
      .join()
      .match(/first|second/g),
    ["first", "second"],
  );
});
