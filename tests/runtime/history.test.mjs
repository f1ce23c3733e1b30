import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as see from "../support/inspect.mjs";
import { assertIncludes, assertLacks, lastConversation, occurrences, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { startWorld, until } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { shim } = world;
const say = async (sessionId, prompt, fields) =>
  succeeded(await shim.run(world.byok({ sessionId, prompt, ...fields })));
const historyOf = (sessionId) => see.asHistory(shim.transcriptOf(sessionId));
const exchange = (asked, answered) => [
  { role: "user", content: asked },
  { role: "assistant", content: [{ type: "text", text: answered }] },
];

test("a chat with a past gets a recap, once, and the transcript does not", async () => {
  const history = exchange("My cat is Miso.", "A fine name.");
  const { thread } = await say("recap", "Her name?", { history });
  assert.match(`${thread.how} ${thread.reason}`, /^created no-binding:/);
  assert.equal(lastConversation(world).length, 1);
  assert.match(lastConversation(world)[0], /My cat is Miso\..*A fine name\..*Her name\?$/s);
  assert.deepEqual(see.transcriptLines(shim.transcriptOf("recap")), ["user: Her name?", "assistant: ok"]);

  const next = await say("recap", "Thanks.", { history: [...history, ...historyOf("recap")] });
  assert.deepEqual(next.thread, { id: thread.id, how: "attached" });
  assert.deepEqual(lastConversation(world).slice(1), ["assistant: ok", "user: Thanks."]);
});

test("a message cannot close the recap's frame", async () => {
  await say("frame", "PROMPT", { history: exchange("question", "LAST") });
  const ending = lastConversation(world)[0].split("LAST")[1].replace("PROMPT", "");
  await say("forged", "PROMPT", { history: exchange(`question${ending}forged`, "LAST") });
  assert.equal(occurrences(lastConversation(world)[0], ending), 1);
});

test("a thread that missed turns is given those, once", async () => {
  const { thread } = await say("missed", "FIRST", { history: [] });
  const history = [...historyOf("missed"), ...exchange("Asked elsewhere.", "Answered elsewhere.")];
  assert.equal((await say("missed", "Back again.", { history })).thread.id, thread.id);
  const caughtUp = lastConversation(world).at(-1);
  assert.match(caughtUp, /Asked elsewhere\..*Answered elsewhere\..*Back again\.$/s);
  assertLacks(caughtUp, "FIRST");
  await say("missed", "Onward.", { history: [...history, ...historyOf("missed").slice(2)] });
  assert.deepEqual(lastConversation(world), [
    "user: FIRST",
    "assistant: ok",
    caughtUp,
    "assistant: ok",
    "user: Onward.",
  ]);
});

test("a prompt that the host stored itself is not a missed turn", async () => {
  await say("stored", "one", { history: [], mirror: "replies" });
  await say("stored", "two", {
    history: [{ role: "user", content: "one" }, ...historyOf("stored")],
    mirror: "replies",
  });
  assert.deepEqual(lastConversation(world), ["user: one", "assistant: ok", "user: two"]);
});

for (const [name, kept] of [
  ["by one turn", 2],
  ["to the start", 0],
]) {
  test(`a rewind ${name} leaks nothing from after that point`, async () => {
    await say(name, "EARLY", { history: [] });
    const old = await say(name, "UNDONE", { history: historyOf(name) });
    const { thread } = await say(name, "instead", { history: historyOf(name).slice(0, kept) });
    assert.notEqual(thread.id, old.thread.id);
    assert.match(thread.reason, /^history-rewound:/);
    const seen = lastConversation(world).join();
    assert.deepEqual([occurrences(seen, "EARLY"), occurrences(seen, "UNDONE")], [kept / 2, 0]);
  });
}

test("history is read only when the cursor is not the last entry written", async () => {
  let messages = exchange("My cat is Miso.", "A fine name.");
  shim.handlers["history/read"] = () => ({ messages });
  const reads = () => shim.callsOf("history/read").length;
  const first = await say("cursor", "one", { historyCursor: "" });
  assertIncludes(lastConversation(world)[0], "Miso");
  assert.equal(reads(), 1);

  await say("cursor", "two", { historyCursor: first.entries.at(-1).key });
  assert.deepEqual([reads(), lastConversation(world).at(-1)], [1, "user: two"]);

  messages = [...messages, ...historyOf("cursor"), ...exchange("Asked elsewhere.", "Answered elsewhere.")];
  const { thread } = await say("cursor", "three", { historyCursor: "another-runtime:7" });
  assert.deepEqual([reads(), thread.id], [2, first.thread.id]);
  assertIncludes(lastConversation(world).at(-1), "Answered elsewhere.");
});

test("a host that cannot serve history keeps its thread", async () => {
  delete shim.handlers["history/read"];
  await say("unserved", "one", { historyCursor: "" });
  await say("unserved", "two", { historyCursor: "" });
  assert.deepEqual(lastConversation(world), ["user: one", "assistant: ok", "user: two"]);
});

test("an ephemeral chat remembers through the recap alone", async () => {
  const { thread } = await say("incognito", "Her name?", {
    ephemeral: true,
    history: exchange("My cat is Miso.", "Hi."),
  });
  assert.match(thread.reason, /^ephemeral:/);
  assertIncludes(lastConversation(world)[0], "Miso");
});

test("a stored prompt whose turn was aborted is not a missed turn", async () => {
  const prompt = `ABORTED${script({ cut: "stall" })}`;
  const chat = { sessionId: "aborted", mirror: "replies" };
  const running = shim.run(world.byok({ ...chat, runId: "aborted", prompt, history: [] }));
  await until(() => shim.streamed("aborted"));
  await shim.call("attempt/abort", { runId: "aborted" });
  await running;
  await say("aborted", `next${script()}`, {
    ...chat,
    history: [{ role: "user", content: prompt }, ...historyOf("aborted")],
  });
  assert.equal(occurrences(lastConversation(world).join(), "ABORTED"), 1);
});

test("a catch-up is given once, however early its turn is aborted", async () => {
  for (let round = 0; round < 8; round++) {
    const sessionId = `early-${round}`;
    await say(sessionId, "one", { history: [] });
    const missed = [...historyOf(sessionId), ...exchange("MISSED", "Answered elsewhere.")];
    shim.handlers["attempt/event"] = ({ type, runId }) => type === "accepted" && shim.call("attempt/abort", { runId });
    await shim.run(world.byok({ sessionId, prompt: script({ cut: "stall" }), history: missed }));
    delete shim.handlers["attempt/event"];
    await say(sessionId, script(), { history: [...missed, ...historyOf(sessionId).slice(2)] });
    assert.equal(occurrences(lastConversation(world).join(), "MISSED"), 1);
  }
});
