// Where a reply ends under an HTTP client's limits, and when a round of tools ends a turn.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Round } from "../../host-shim/openclaw/src/tools/round.ts";
import { sendWithinLimits } from "../../host-shim/openclaw/src/turn/reply-limit.ts";

const reply = (messageId, deltas) => [
  ...deltas.map((delta) => ({ type: "text", messageId, delta })),
  { type: "message", messageId, message: {} },
];

/** Plays a turn's events. Gives the deltas that were shown, and the turn's text and stop reason if it was cut. */
async function play(streamParams, events, attempt) {
  const shown = [];
  const handlers = { "attempt/event": ({ delta }) => delta && shown.push(delta) };
  const request = { runId: "chatcmpl_1", provider: "github-copilot", streamParams, ...attempt };
  const { status, text, stopReason } = await sendWithinLimits(
    request,
    handlers,
    new AbortController().signal,
    async (limited, signal) => {
      events.forEach(limited["attempt/event"]);
      return { status: signal.aborted ? "aborted" : "ok" };
    },
  );
  assert.equal(status, "ok");
  return { shown, cut: stopReason && [text, stopReason] };
}

test("no part of a stop sequence is shown, wherever the deltas split it", async () => {
  const text = "tide 🌊 at six<end>more";
  const letters = [...text];
  for (let at = 1; at < letters.length; at++) {
    const deltas = [letters.slice(0, at).join(""), letters.slice(at).join("")];
    const { shown, cut } = await play({ stop: ["more", "<end>"] }, reply("m", deltas));
    assert.deepEqual([shown.join(""), cut], ["tide 🌊 at six", ["tide 🌊 at six", "stop"]]);
    assert.ok(shown.every((delta) => delta.isWellFormed()));
  }
});

test("text that only begins like a stop sequence is shown when its message ends", async () => {
  const { shown, cut } = await play({ stop: ["<end>"] }, reply("m", ["six <en"]));
  assert.deepEqual([shown.join(""), cut], ["six <en", undefined]);
});

const TWENTY = "x".repeat(20);

test("a reply may fill max_tokens, and is cut between two characters beyond that", async () => {
  assert.equal((await play({ maxTokens: 4 }, reply("m", [TWENTY]))).cut, undefined);
  assert.deepEqual((await play({ maxTokens: 4 }, reply("m", [TWENTY.slice(1), "🌊"]))).cut, [
    TWENTY.slice(1),
    "length",
  ]);
});

test("one token has room for a word", async () => {
  assert.equal((await play({ maxTokens: 1 }, reply("m", ["positive"]))).cut, undefined);
});

test("max_tokens counts each model call by itself", async () => {
  const events = [...reply("a", [TWENTY]), ...reply("b", [TWENTY])];
  assert.deepEqual(await play({ maxTokens: 4 }, events), { shown: [TWENTY, TWENTY], cut: undefined });
});

test("nothing is cut for a helper run, or for a provider that is sent the limit", async () => {
  for (const attempt of [{ runId: "title-1" }, { provider: "mine" }]) {
    assert.equal((await play({ maxTokens: 1 }, reply("m", [TWENTY]), attempt)).cut, undefined);
  }
});

test("a round ends the turn with its last result, if every result asks for that", () => {
  const round = new Round();
  const finishAll = (...terminates) => {
    round.open({ content: terminates.map((_, at) => ({ type: "toolCall", id: `c${at}` })) });
    return terminates.map((terminate, at) => round.finish(`c${at}`, terminate));
  };
  assert.deepEqual(finishAll(true, false), [false, false]);
  assert.deepEqual(finishAll(false, true), [false, false]);
  assert.deepEqual(finishAll(true, true), [false, true]);
});

test("a call through tool search stands where the model made it, whenever it arrives", () => {
  const round = new Round();
  round.open({ content: ["a", "b"].map((id) => ({ type: "toolCall", id })) });
  round.nest("in-b", "b");
  round.nest("in-a", "a");
  assert.deepEqual([round.placeOf("in-a"), round.placeOf("in-b")], [0, 1]);
});
