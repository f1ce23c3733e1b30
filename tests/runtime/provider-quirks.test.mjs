// What real providers do and a well-behaved script does not.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { answerWith, chunk, ending } from "../support/answers.mjs";
import { failed, filesHolding, lastCall, succeeded, textOf } from "../support/inspect.mjs";
import { frame, script } from "../support/model.mjs";
import { BYOK_KEY, startWorld, textResult, tool } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;
afterEach(() => (model.intercept = undefined));

for (const kind of ["byok", "subscription"]) {
  test(`a ${kind} reply that hits the output limit is continued, and kept whole`, async () => {
    const part = (content, reason) => chunk({ role: "assistant", content }) + ending(reason);
    answerWith(model, part("one, tw", "length"), part("o, thr", "length"), part("ee", "stop"));
    const attempt = world[kind]();
    const { text } = succeeded(await shim.run(attempt));
    const stored = textOf(shim.transcriptOf(attempt.sessionId).at(-1).message.content);
    assert.deepEqual([text, shim.streamed(attempt.runId), stored], Array(3).fill("one, two, three"));
    assert.deepEqual(shim.eventsOf(attempt.runId, "retract"), []);
  });
}

test("of two calls under one id, which the runtime makes the same, one runs and the other is refused", async () => {
  const call = (index) => ({
    index,
    id: "call_0",
    type: "function",
    function: { name: "echo", arguments: `{"value":"${index}"}` },
  });
  answerWith(model, chunk({ role: "assistant", tool_calls: [call(0), call(1)] }) + ending("tool_calls"));
  shim.handlers["tool/call"] = ({ args }) => textResult(`echo ${args.value}`);
  const attempt = world.byok({ tools: [tool("echo")] });
  succeeded(await shim.run(attempt));
  const results = shim.transcriptOf(attempt.sessionId).filter(({ message }) => message.role === "toolResult");
  assert.deepEqual(results.map(({ message }) => textOf(message.content)).sort(), [
    "This call shared its id with another and was not run. Make it again.",
    "echo 0",
  ]);
  assert.equal(shim.callsOf("tool/call", attempt.runId).length, 1);
});

test("a key quoted inside a stream that began well is a typed error and reaches no file", async () => {
  const event = frame({ error: { message: `Incorrect API key provided: ${BYOK_KEY}` } });
  const middle = event.indexOf(BYOK_KEY) + 5;
  model.intercept = (body, req, res) => {
    res.writeHead(200, { "content-type": "text/event-stream" }).write(event.slice(0, middle));
    void sleep(50).then(() => res.end(event.slice(middle)));
    return true;
  };
  assert.match(failed(await shim.run(world.byok()), "AUTH_REJECTED").message, /provided: \[redacted\]/);
  assert.deepEqual(filesHolding(world.home, BYOK_KEY), []);
});

test("a rate limit inside a stream that began well is a typed error", async () => {
  answerWith(model, frame({ error: { message: "Rate limit reached, slow down" } }));
  failed(await shim.run(world.byok({ maxRetries: 0 })), "RATE_LIMITED");
});

test("the model may say what a header says", async () => {
  const text = 'An "error" in OpenClaw';
  const attempt = world.byok({
    model: world.byokModel({ headers: { "x-title": "OpenClaw" } }),
    prompt: script({ text }),
  });
  assert.equal(succeeded(await shim.run(attempt)).text, text);
});

test("Anthropic's thinking budget stays below the output limit", async () => {
  for (const [maxTokens, budget] of [
    [1024, undefined],
    [4096, 2048],
    [8192, 4096],
  ]) {
    const model = world.byokModel({ api: "anthropic-messages", id: "claude-sonnet-4-5", maxTokens });
    succeeded(await shim.run(world.byok({ model, reasoningEffort: "high" })));
    const { max_tokens, thinking } = lastCall(world).body;
    assert.deepEqual([max_tokens, thinking?.budget_tokens], [maxTokens, budget]);
  }
});
