// No chat is stuck on what its provider refuses.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { BAD_IMAGE, calling, Chat, FILTERED, OVERFLOWS } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { assertIncludes, assertLacks, failed, succeeded } from "../support/inspect.mjs";
import { startWorld, textResult } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);

let chats = 0;
/** A chat whose provider answers with the error `body` to each request whose text `objects` to. */
function picky(objects, body, fields) {
  world.model.intercept = (request) => objects(JSON.stringify(request)) && { status: 400, body };
  return new Chat(world, { sessionId: `picky-${++chats}`, ...fields });
}
const holding = (word) => (text) => text.includes(word);
const toolGives = (result) => (world.shim.handlers["tool/call"] = () => result);
const toldUser = ({ notices }) => notices.filter(({ forUser }) => forUser).map(({ kind }) => kind);

for (const [api, overflow] of Object.entries(OVERFLOWS)) {
  const model = world.byokModel({ api });
  const tooLong = (text) => text.length > 30_000;

  test(`on ${api}, an overflow, a compaction and the retry give an answer`, async () => {
    const chat = picky(() => false, overflow, { model });
    for (const words of ["one", "two", "three"]) await chat.say(words, [{ text: "word ".repeat(200) }]);
    const steps = [{ status: 400, body: overflow }];
    assert.equal(failed(await chat.say("RETRIED", steps), "CONTEXT_OVERFLOW").compactAndRetry, true);
    world.model.intercept = () => ({ text: "short" });
    assert.partialDeepStrictEqual(await chat.compact(), { compacted: true, summary: "short" });
    assert.equal(succeeded(await chat.say("again")).text, "short");
    assert.equal(see.occurrences(chat.seen, "RETRIED"), 1);
  });

  test(`on ${api}, a chat that outgrows an unstated window goes on from a recap`, async () => {
    const chat = picky(tooLong, overflow, { model });
    const step = { deltas: 1, perDelta: 400 };
    let turn = 0;
    while ((await chat.say(`turn ${++turn}.`, [step])).status === "ok") assert.ok(turn < 30);
    const compaction = await chat.compact();
    assert.equal(compaction.compacted, true);
    assert.match(compaction.freshThread, /^refused:/);
    const next = succeeded(await chat.say("again"));
    assert.deepEqual([next.thread.how, toldUser(next)], ["created", ["thread-replaced"]]);
    assertIncludes(chat.seen, `turn ${turn - 1}.`);
    assert.equal(succeeded(await chat.say("and on")).thread.id, next.thread.id);
  });

  test(`on ${api}, a tool result that overflows does not fail the next message`, async () => {
    const chat = picky(tooLong, overflow, { model });
    await chat.say("FIRST");
    toolGives(textResult(`RESULT ${"word ".repeat(20_000)}`));
    assert.equal(failed(await chat.say("go", [calling("t")]), "CONTEXT_OVERFLOW").replaySafe, false);
    assert.deepEqual(toldUser(succeeded(await chat.say("next"))), ["thread-replaced"]);
    assertIncludes(chat.seen, "FIRST", "called t", "RESULT");
  });
}

test("a host that never compacts is not stuck either", async () => {
  const chat = picky((text) => text.length > 12_000, OVERFLOWS["openai-completions"]);
  const outcomes = [];
  for (let turn = 0; turn < 20; turn++) outcomes.push((await chat.say("go", [{ deltas: 1, perDelta: 400 }])).status);
  assertIncludes(outcomes.join(), "error");
  assertLacks(outcomes.join(), "error,error,error");
});

for (const ephemeral of [false, true]) {
  test(`a filtered prompt is not shown again${ephemeral ? " in an incognito chat" : ""}`, async () => {
    const chat = picky(holding("POISON"), FILTERED, { ephemeral });
    const { thread } = await chat.say("FIRST");
    failed(await chat.say("POISON"), "CONTENT_FILTERED");
    const next = succeeded(await chat.say("next"));
    assert.deepEqual([next.thread.id === thread.id, toldUser(next)], [!ephemeral, ["message-withheld"]]);
    assertIncludes(chat.seen, "FIRST");

    if (!ephemeral) await world.restart();
    succeeded(await chat.say("elsewhere", [], { model: world.byokModel({ id: "other" }) }));
    assertIncludes(chat.seen, "FIRST", "next", "left out");
  });
}

test("a prompt that every fallback model refuses counts as one refusal", async () => {
  const chat = picky(holding("POISON"), FILTERED);
  await chat.say("FIRST", [{ text: "REPLY" }]);
  for (const id of ["acme-1", "second", "third"]) {
    failed(await chat.say("", [], { prompt: "POISON", model: world.byokModel({ id }) }), "CONTENT_FILTERED");
  }
  succeeded(await chat.say("next"));
  assertIncludes(chat.seen, "FIRST", "REPLY");
});

test("a filtered call and its result are left out of a fresh thread, which still learns of the call", async () => {
  const chat = picky(holding("POISON"), FILTERED);
  await chat.say("FIRST");
  toolGives(textResult("a page of POISON"));
  failed(await chat.say("SECOND", [{ tools: [{ name: "t", args: { value: "POISON" } }] }]), "CONTENT_FILTERED");
  const next = succeeded(await chat.say("next"));
  assert.match(next.thread.reason, /^refused:.*content filter/);
  assert.deepEqual(toldUser(next), ["thread-replaced"]);
  assertIncludes(chat.seen, "FIRST", "SECOND", "[called t]", "left out");
});

for (const [what, word, refused, keeps] of [
  ["the model's last reply", "LAST-REPLY", 2, true],
  ["a message of long ago", "FIRST", 3, false],
]) {
  test(`a filter that starts to refuse ${what} costs ${refused} messages`, async () => {
    const chat = picky(() => false, FILTERED);
    await chat.say("FIRST");
    await chat.say("SECOND", [{ text: "LAST-REPLY" }]);
    picky(holding(word), FILTERED);
    for (let turn = 0; turn < refused; turn++) failed(await chat.say(`try ${turn}`), "CONTENT_FILTERED");
    assert.deepEqual(toldUser(succeeded(await chat.say("next"))), ["thread-replaced"]);
    assert.equal(chat.seen.includes("SECOND"), keeps);
    assert.deepEqual(toldUser(succeeded(await chat.say("and on"))), []);
  });
}

test("a bad image costs one message, whether a prompt or a tool brought it", async () => {
  const image = { data: see.PNG, mimeType: "image/png" };
  const chat = picky(holding(see.PNG), BAD_IMAGE, { model: world.byokModel({ input: ["text", "image"] }) });
  const { thread } = await chat.say("FIRST");
  failed(await chat.say("LOOK", [], { images: [image] }), "PROVIDER_ERROR");
  assert.equal(succeeded(await chat.say("next")).thread.id, thread.id);

  toolGives({ content: [{ type: "image", ...image }] });
  failed(await chat.say("go", [calling("t")]), "PROVIDER_ERROR");
  assert.deepEqual(toldUser(succeeded(await chat.say("next"))), ["thread-replaced"]);
  assertIncludes(chat.seen, "FIRST", "LOOK", "called t", "[an image]");
});

test("a refusal in unknown words costs two messages, and never the chat's past", async () => {
  const chat = picky(holding("POISON"), { error: { message: "nein" } });
  await chat.say("FIRST");
  toolGives(textResult("POISON"));
  failed(await chat.say("go", [calling("t")]), "PROVIDER_ERROR");
  failed(await chat.say("again"), "PROVIDER_ERROR");
  assert.deepEqual(toldUser(succeeded(await chat.say("next"))), ["thread-replaced"]);
  for (let turn = 0; turn < 6; turn++) failed(await chat.say("a bad setting", [{ status: 400 }]), "PROVIDER_ERROR");
  succeeded(await chat.say("mended"));
  assertIncludes(chat.seen, "FIRST");
});

test("an outage is no refusal", async () => {
  const chat = picky(() => false);
  const { thread } = await chat.say("FIRST");
  const outage = { status: 503, headers: { "x-should-retry": "false" }, body: { error: "the image server is down" } };
  for (let turn = 0; turn < 4; turn++)
    failed(await chat.say(`try ${turn}`, [outage], { maxRetries: 0 }), "PROVIDER_ERROR");
  assert.equal(succeeded(await chat.say("next")).thread.id, thread.id);
  assertIncludes(chat.seen, "try 0", "try 3");
});
