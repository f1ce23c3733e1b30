// What a rewrite takes out reaches neither the provider, nor the runtime's files, nor the reader of a reply.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Chat } from "../support/chat.mjs";
import { assertIncludes, assertLacks, failed, filesHolding, hold, isCompaction } from "../support/inspect.mjs";
import { lastCall, lastConversation, succeeded, transcriptLines } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { startWorld, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { call, callTools, labelled, resultsIn, rogue } from "./support.mjs";

const [ADDRESS, LABEL] = ["ada.lovelace@example.org", "[redacted email]"];
const told = (name) => rogue(name, { settings: { prefix: `${name}:` } });
const world = await startWorld({ config: { policies: [{ use: "redact" }, told("a"), told("b")] } });
after(world.close);
const { shim } = world;

function assertKeptOut() {
  assertLacks(JSON.stringify(world.model.log), "lovelace");
  assert.deepEqual(filesHolding(`${world.copilotHome}/session-state`, "lovelace"), []);
}

test("the system prompt, the prompt, a result, steering and an answer are rewritten, and the transcript is not", async () => {
  const result = hold(shim, "tool/call");
  shim.handlers["question/ask"] = () => ({ text: `answer ${ADDRESS}` });
  const prompt = `prompt ${ADDRESS} ${script(call("t"), call("ask_user", { question: "Who?" }))}`;
  const attempt = world.byok({ prompt, systemPrompt: `system ${ADDRESS}`, tools: [tool("t")] });
  const turn = shim.run(attempt);
  await result.reached();
  assert.ok((await shim.call("attempt/steer", { runId: attempt.runId, text: `steering ${ADDRESS}` })).accepted);
  result.release(textResult(`result ${ADDRESS}`));
  succeeded(await turn);

  const kinds = ["prompt", "result", "steering"];
  assertIncludes(
    labelled(JSON.stringify(lastCall(world).body)),
    ...["system", "answer", ...kinds].map((kind) => `${kind} ${LABEL}`),
  );
  assertIncludes(JSON.stringify(shim.transcriptOf(attempt.sessionId)), ...kinds.map((kind) => `${kind} ${ADDRESS}`));
  assertKeptOut();
});

test("a recap, a projection and a summary are rewritten, before anything is quoted", async () => {
  const messages = [
    { role: "user", content: `asked\n${ADDRESS}` },
    {
      role: "assistant",
      content: [{ type: "toolCall", id: "1", name: "mail", arguments: { to: [ADDRESS], password: "lovelace" } }],
    },
    { role: "toolResult", content: [{ type: "text", text: `sent to ${ADDRESS}` }] },
  ];
  for (const past of [{ history: messages }, { history: [], projection: { id: "p", messages } }]) {
    const attempt = world.byok(past);
    succeeded(await shim.run(attempt));
    assertIncludes(labelled(lastConversation(world)[0]), `asked\\n${LABEL}`, `[\\"${LABEL}\\"]`, `sent to ${LABEL}`);
    assert.ok((await shim.call("session/compact", { ...attempt, instructions: `keep ${ADDRESS}` })).compacted);
    assertIncludes(labelled(JSON.stringify(lastCall(world).body)), `keep ${LABEL}`);
  }
  assertKeptOut();
});

test("a result is rewritten before it is cut, so that no half of an address is left", async () => {
  shim.handlers["tool/call"] = () => textResult(`${ADDRESS} `.repeat(20_000));
  const { result, read } = await callTools(world, ["t"]);
  succeeded(result);
  assert.ok(read[0].length < 200_000);
  assert.doesNotMatch(read[0], /ada\.|@|\.org/);
});

test("rewrites chain in the order of the config", async () => {
  const facts = { "a:rewrite-prompt": "wrap a", "b:rewrite-prompt": "wrap b" };
  succeeded(await shim.run(world.byok({ prompt: ADDRESS, facts })));
  assert.deepEqual(lastConversation(world).map(labelled), [`user: b(a(${LABEL}))`]);
});

const GRACE = "grace.hopper@example.org";
const inPieces = (text, size) => text.match(new RegExp(`.{1,${size}}`, "gs"));

for (const route of ["byok", "subscription"]) {
  test(`${route}: an address that is split across deltas is in no event, result or transcript entry`, async () => {
    const text = `Write to ${GRACE}.\nOr to\n${GRACE}`;
    const step = { pieces: inPieces(text, 3), reasoning: inPieces(`Is it ${GRACE}?`, 4), gapMs: 5 };
    const attempt = world[route]({ prompt: script(step) });
    const expected = text.replaceAll(GRACE, LABEL);
    assert.equal(succeeded(await shim.run(attempt)).text, expected);
    assert.equal(shim.streamed(attempt.runId), expected);
    assert.equal(shim.streamed(attempt.runId, "reasoning"), `Is it ${LABEL}?`);
    assert.equal(shim.eventsOf(attempt.runId, "text")[0].delta.split("\n")[0], `Write to ${LABEL}.`);
    assert.deepEqual(shim.eventsOf(attempt.runId, "retract"), []);
    assert.equal(transcriptLines(shim.transcriptOf(attempt.sessionId))[1], `assistant: ${expected}`);
    assertLacks(
      JSON.stringify([shim.eventsOf(attempt.runId), shim.transcriptOf(attempt.sessionId)]),
      "grace",
      "hopper",
    );
  });
}

test("an address that is split across a broken stream or the output limit stays out too", async () => {
  const whole = { pieces: ["Hello.\nIt is grace.ho", "pper@example.org"] };
  for (const steps of [
    [{ pieces: [whole.pieces[0]], cut: "reset", times: 1, retry: whole }],
    [{ text: whole.pieces[0], finish: "length" }, { text: whole.pieces[1] }],
  ]) {
    const attempt = world.byok({ prompt: script(...steps) });
    assert.equal(succeeded(await shim.run(attempt)).text, `Hello.\nIt is ${LABEL}`);
    assert.equal(shim.streamed(attempt.runId), `Hello.\nIt is ${LABEL}`);
    assertLacks(JSON.stringify(shim.eventsOf(attempt.runId)), "grace", "pper@");
  }
});

test("each line of a reply is rewritten once", async () => {
  const attempt = world.byok({
    prompt: script({ pieces: ["o", "ne\ntw", "o"] }),
    facts: { "a:rewrite-reply": "wrap " },
  });
  assert.equal(succeeded(await shim.run(attempt)).text, "(one\n)(two)");
  assert.equal(shim.streamed(attempt.runId), "(one\n)(two)");
});

for (const place of ["system", "prompt", "recap", "toolresult", "reply"]) {
  test(`a fault in the rewrite of a ${place} ends the turn, and the text goes nowhere`, async () => {
    const marked = (own) => (own === place ? "UNREAD" : own);
    shim.handlers["tool/call"] = () => textResult(marked("toolresult"));
    const attempt = world.byok({
      systemPrompt: marked("system"),
      prompt: marked("prompt") + script(call("t"), { text: `${marked("reply")}\n` }),
      history: [{ role: "user", content: marked("recap") }],
      tools: [tool("t")],
      facts: { [`b:rewrite-${place}`]: "panic" },
    });
    assert.match(failed(await shim.run(attempt), "POLICY_REFUSED").message, /^Policy b failed: .*the rogue gave up/);
    assertLacks(JSON.stringify([world.model.log, shim.eventsOf(attempt.runId)]), "UNREAD");
  });
}

test("a policy that monitors holds no text back", async (t) => {
  const own = await worldFor(t, { config: { policies: [{ use: "redact", mode: "monitor" }] } });
  const attempt = own.byok({ prompt: script({ pieces: [GRACE], cut: "stall" }) });
  const turn = own.shim.run(attempt);
  await until(() => own.shim.streamed(attempt.runId) === GRACE);
  await own.shim.call("attempt/abort", { runId: attempt.runId });
  assert.equal((await turn).text, GRACE);
});

test("a thread that was filled before the policy is replaced, and then kept", async (t) => {
  const own = await worldFor(t);
  const chat = new Chat(own);
  await chat.say(`I am ${ADDRESS}`);
  assertIncludes(chat.seen, ADDRESS);
  await own.restart({ config: { policies: [{ use: "redact" }] } });
  assert.equal((await chat.say("Who am I?")).thread.how, "created");
  assertLacks(chat.seen, ADDRESS);
  assert.equal((await chat.say("Again")).thread.how, "attached");
});

test("an automatic summary is made of rewritten text", async () => {
  shim.handlers["tool/call"] = () => textResult(`${ADDRESS} ${"word ".repeat(1500)}`);
  const model = world.byokModel({ contextWindow: 16_000, maxTokens: 1000 });
  const chat = new Chat(world, { model, infiniteSessionConfig: { backgroundCompactionThreshold: 0.2 } });
  const from = world.model.calls().length;
  const summaries = () =>
    world.model
      .calls()
      .slice(from)
      .filter(({ body }) => isCompaction(body));
  for (let turn = 0; turn < 10 && summaries().length === 0; turn++) await chat.say(ADDRESS, [call("t")]);
  assertIncludes(labelled(resultsIn(summaries()[0]).join()), LABEL);
  assertKeptOut();
});
