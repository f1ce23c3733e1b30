import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { succeeded, transcriptLines } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { tool, until, worldFor } from "../support/shim.mjs";
import { fakeRuntime, recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const counted = (count) => Array.from({ length: count }, (_, n) => `${n} `);

function assertSaid(shim, runId, result, text) {
  assert.ok(succeeded(result).text.trimEnd() === text.trimEnd(), "the final text differs");
  assert.ok(shim.streamed(runId) === text, "the streamed text differs");
}

test("events that arrive again, at once or turns later, count once", async (t) => {
  const world = await worldWith(t, (home) => recordingRuntime(home, { repeatEvents: true }));
  for (const runId of ["first", "second", "third"]) {
    const prompt = script({ tools: [{ name: "t" }] }, { pieces: ["ha", "ha", "ha"], gapMs: 5 });
    const result = await world.shim.run(world.byok({ sessionId: "s", runId, prompt, tools: [tool("t")] }));
    assertSaid(world.shim, runId, result, "hahaha");
    assert.deepEqual([world.shim.callsOf("tool/call", runId).length, result.usage.input], [1, 200]);
  }
  const turn = ["user: ", "assistant: <t>", "toolResult: t ran", "assistant: hahaha"];
  assert.deepEqual(transcriptLines(world.shim.transcript), [...turn, ...turn, ...turn]);
});

for (const api of ["openai-completions", "openai-responses", "anthropic-messages"]) {
  test(`a provider that gives all its ${api} replies one id is not taken for a repeat`, async (t) => {
    const world = await worldFor(t);
    for (const runId of ["first", "second"]) {
      const prompt = script({ id: "same", reasoning: ["h", "m"], pieces: ["ha", "ha"], gapMs: 100 });
      const params = world.byok({ sessionId: "s", runId, prompt });
      succeeded(await world.shim.run({ ...params, model: { ...params.model, api } }));
      const deltas = world.shim.eventsOf(runId).filter(({ type }) => type === "text");
      assert.ok(deltas.length > 1, "the text was not streamed");
      if (api === "openai-completions") assert.equal(world.shim.streamed(runId, "reasoning"), "hm");
    }
  });
}

test("a tool request that is announced twice runs once, and one that was not offered never", async (t) => {
  const world = await worldWith(t, fakeRuntime);
  const prompt = script({ tool: "t" }, { tool: "unoffered" }, { say: "end" });
  succeeded(await world.shim.run(world.byok({ prompt, tools: [tool("t")] })));
  assert.deepEqual(
    world.shim.callsOf("tool/call").map(({ name }) => name),
    ["t"],
  );
});

test("unknown and misshapen events are passed over", async (t) => {
  const world = await worldWith(t, fakeRuntime);
  const odd = [
    { type: "future.event", data: { content: "no", deltaContent: "no" } },
    { type: "assistant.message_delta", data: { messageId: 7 } },
    { type: "assistant.usage", data: null },
    { type: 12 },
  ];
  const prompt = script(...odd.map((emit) => ({ emit })), { say: "end" });
  assertSaid(world.shim, "r", await world.shim.run(world.byok({ runId: "r", prompt })), "end");
});

for (const kind of ["byok", "subscription"]) {
  test(`a ${kind} burst of 10,000 deltas arrives whole`, async (t) => {
    const world = await worldFor(t);
    const pieces = counted(10_000);
    world.model.intercept = () => ({ pieces });
    assertSaid(world.shim, "r", await world.shim.run(world[kind]({ runId: "r" })), pieces.join(""));
  });
}

test("a slow reader loses nothing, is no stall, and does not swell the shim", async (t) => {
  const world = await worldWith(t, fakeRuntime, { config: { stallTimeoutMs: 2000 } });
  const { shim } = world;
  succeeded(await shim.run(world.byok()));
  const before = (await shim.call("status")).rssBytes;
  shim.child.stdout.pause();
  const running = shim.run(world.byok({ runId: "r", prompt: script({ count: 50_000 }) }));
  await until(() => world.runtime.paramsOf("session.send").length === 2);
  await sleep(3000);
  shim.child.stdout.resume();
  assertSaid(shim, "r", await running, counted(50_000).join(""));
  const grown = (await shim.call("status")).rssBytes - before;
  // The shim grows by about 3 MiB. The events that it would otherwise queue come to 16 MB.
  assert.ok(grown < 8 << 20, `grew by ${grown} bytes`);
});
