import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as see from "../support/inspect.mjs";
import { failed, lastConversation, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { runtimes, textResult, tool, until, worldFor } from "../support/shim.mjs";

const overflow = (message, code) => ({ status: 400, body: { error: { message, code } } });
const faults = [
  ["a 429 with no retry left", { status: 429 }, "RATE_LIMITED", { maxRetries: 0 }],
  [
    "a 429 that outlasts the turn",
    { status: 429, headers: { "retry-after": "600" } },
    "RATE_LIMITED",
    { timeoutMs: 60_000 },
  ],
  ["a 401", { status: 401 }, "AUTH_REJECTED"],
  ["a 400", { status: 400 }, "PROVIDER_ERROR"],
  [
    "OpenAI's overflow",
    overflow("This model's maximum context length is 8192 tokens.", "context_length_exceeded"),
    "CONTEXT_OVERFLOW",
  ],
  ["Anthropic's overflow", overflow("prompt is too long: 210000 tokens > 200000 maximum"), "CONTEXT_OVERFLOW"],
  [
    "Copilot's overflow",
    overflow("prompt token count of 130000 exceeds the limit of 120000", "model_max_prompt_tokens_exceeded"),
    "CONTEXT_OVERFLOW",
  ],
  // The runtime has words of its own. It gives these to the turn after one whose abort crossed an overflow.
  [
    "the runtime's overflow",
    overflow("The provider rejected the prompt as too long, but automatic recovery could not reduce it."),
    "CONTEXT_OVERFLOW",
  ],
  [
    "the runtime's oversized request",
    overflow("The request is too large to send. Try shortening the conversation or prompt."),
    "CONTEXT_OVERFLOW",
  ],
];

// These mostly wait on the runtime's retries, so the two kinds run side by side.
describe("provider faults", { concurrency: 2 }, () => {
  for (const kind of ["byok", "subscription"]) {
    test(kind, { concurrency: 1 }, async (t) => {
      const world = await worldFor(t);
      const { shim, model } = world;

      for (const [name, step, code, fields] of faults) {
        await t.test(`${name} is ${code}, and the retry's prompt is seen once`, async () => {
          model.intercept = undefined;
          succeeded(await shim.run(world[kind]({ sessionId: name, prompt: "before" })));
          const attempt = world[kind]({ sessionId: name, prompt: "again", ...fields });
          model.intercept = () => step;
          const error = failed(await shim.run(attempt), code);
          assert.partialDeepStrictEqual(error, { promptAccepted: true, replaySafe: true, status: step.status });
          assert.equal(error.compactAndRetry, code === "CONTEXT_OVERFLOW");
          model.intercept = undefined;
          succeeded(await shim.run(attempt));
          // Not compared whole: after some overflows the runtime compacts first, and quotes the prompts in its summary.
          assert.deepEqual(
            lastConversation(world)
              .join()
              .match(/before|again/g),
            ["before", "again"],
          );
        });
      }

      for (const [name, step, text, retractions] of [
        ["reset and repeated", { cut: "reset", pieces: ["one ", "two"] }, "one two", 0],
        ["ended early and continued", { cut: "eof", text: "one ", retry: { pieces: ["on", "e two"] } }, "one two", 0],
        ["reset and reworded", { cut: "reset", text: "first try", retry: { text: "second try" } }, "second try", 1],
      ]) {
        await t.test(`a stream that is ${name} is seen once`, async () => {
          const attempt = world[kind]({ prompt: script({ ...step, times: 1, gapMs: 100 }) });
          const result = succeeded(await shim.run(attempt));
          assert.deepEqual([result.text, shim.streamed(attempt.runId)], [text, text]);
          assert.equal(shim.eventsOf(attempt.runId, "retract").length, retractions);
          assert.deepEqual(see.transcriptLines(shim.transcriptOf(attempt.sessionId)), ["user: ", `assistant: ${text}`]);
        });
      }
    });
  }
});

test("a chat's failed first turn is cut too, also across a restart", async (t) => {
  const world = await worldFor(t);
  const attempt = world.byok({ prompt: `once${script({ status: 400, times: 1 })}`, history: [] });
  failed(await world.shim.run(attempt), "PROVIDER_ERROR");
  succeeded(await (await world.restart()).run(attempt));
  assert.deepEqual(lastConversation(world), ["user: once"]);
});

test("a recap that was cut with a failed turn is given again", async (t) => {
  const world = await worldFor(t);
  const history = [{ role: "user", content: "My cat is Miso." }];
  const attempt = world.byok({ prompt: script({ status: 400, times: 1 }), history });
  failed(await world.shim.run(attempt), "PROVIDER_ERROR");
  succeeded(await world.shim.run(attempt));
  assert.equal(see.occurrences(lastConversation(world).join(), "Miso"), 1);
});

test("a turn that fails after a tool ran is not safe to replay, and stays in the thread", async (t) => {
  const world = await worldFor(t);
  const chat = { sessionId: "s", tools: [tool("t")] };
  const prompt = `act${script({ tools: [{ name: "t" }] }, { status: 400 })}`;
  assert.equal(failed(await world.shim.run(world.byok({ ...chat, prompt })), "PROVIDER_ERROR").replaySafe, false);
  succeeded(await world.shim.run(world.byok({ ...chat, prompt: `next${script()}` })));
  assert.deepEqual(lastConversation(world), ["user: act", "assistant: <t>", "tool: t ran", "user: next"]);
});

test("the stall watchdog", async (t) => {
  const stallTimeoutMs = 1500;
  const world = await worldFor(t, { config: { stallTimeoutMs } });
  const { shim } = world;
  // A cold runtime on a busy machine can be silent for longer than this watchdog allows.
  await shim.call("runtime/warm", world.byok());
  succeeded(await shim.run(world.byok({ sessionId: "s" })));

  await t.test("ends a silent stream, naming the last event, and the next turn works", async () => {
    const start = performance.now();
    const result = await shim.run(world.byok({ sessionId: "s", prompt: script({ text: "half", cut: "stall" }) }));
    assert.ok(performance.now() - start >= stallTimeoutMs);
    assert.match(failed(result, "STALLED").message, /\b(assistant|model)\.\w+/);
    await until(() => see.lastCall(world).closedAt);
    succeeded(await shim.run(world.byok({ sessionId: "s", prompt: "next" })));
    assert.deepEqual(lastConversation(world), ["user: hello", "assistant: ok", "user: next"]);
  });

  await t.test("leaves a slow tool, question, hook or stream alone", async () => {
    const slowly = (answer) => () => sleep(stallTimeoutMs * 1.5, answer);
    shim.handlers["tool/call"] = slowly(textResult("done"));
    shim.handlers["question/ask"] = slowly({ text: "yes" });
    shim.handlers["hook/call"] = slowly({});
    const attempts = [
      { tools: [tool("t")], prompt: script({ tools: [{ name: "t" }] }) },
      { prompt: script({ tools: [{ name: "ask_user", args: { question: "Sure?" } }] }) },
      { hooksConfig: ["userPromptSubmitted"] },
      { prompt: script({ deltas: 10, gapMs: stallTimeoutMs / 6 }) },
    ];
    (await Promise.all(attempts.map((fields) => shim.run(world.byok(fields))))).forEach(succeeded);
  });
});

for (const [build, path] of Object.entries(runtimes)) {
  test(`a prompt that waits for GitHub or a hook is not taken for a dropped one (${build} build)`, async (t) => {
    const world = await worldFor(t, { config: { runtime: { path } } });
    const slowly = (answer) => () => sleep(1500).then(answer);
    for (const [route, answer] of Object.entries(world.model.routes)) world.model.routes[route] = slowly(answer);
    world.shim.handlers["hook/call"] = slowly(() => ({}));
    succeeded(await world.shim.run(world.subscription({ hooksConfig: ["userPromptSubmitted"] })));
  });
}
