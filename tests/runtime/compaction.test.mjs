import assert from "node:assert/strict";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { assertIncludes, assertLacks, isCompaction, lastConversation, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { until, worldFor } from "../support/shim.mjs";

const compactions = (world) => world.model.calls().filter(({ body }) => isCompaction(body));
const onCompaction = (world, step) => (world.model.intercept = (body) => isCompaction(body) && step);
const compact = (world, fields, kind = "byok") =>
  world.shim.call("session/compact", world[kind]({ sessionId: "s", prompt: undefined, ...fields }));

async function talk(world, kind = "byok") {
  const prompt = script({ text: `VERBOSE ${"word ".repeat(500)}` });
  return succeeded(await world.shim.run(world[kind]({ sessionId: "s", prompt })));
}

for (const [kind, restart] of [
  ["byok", false],
  ["byok", true],
  ["subscription", true],
]) {
  test(`a ${kind} thread is compacted on request${restart ? " after a restart" : ""}`, async (t) => {
    const world = await worldFor(t);
    onCompaction(world, { text: "THE-SUMMARY" });
    const { thread } = await talk(world, kind);
    await talk(world, kind);
    if (restart) await world.restart();
    const written = world.shim.transcript.length;
    const outcome = await compact(world, { instructions: "KEEP-NAMES" }, kind);
    assert.partialDeepStrictEqual(outcome, { compacted: true, summary: "THE-SUMMARY", messagesRemoved: 3 });
    // Each of the two replies has 500 words.
    assert.ok(Math.abs(outcome.tokensRemoved - 1000) < 200 && outcome.tokensAfter > 0, JSON.stringify(outcome));
    assert.equal(compactions(world).length, 1);
    assertIncludes(lastConversation(world).join(), "KEEP-NAMES");
    assert.deepEqual([see.filesUnder(world.workspaceDir), world.shim.transcript.length], [[], written]);

    await world.restart();
    assert.equal((await talk(world, kind)).thread.id, thread.id);
    assertIncludes(lastConversation(world).join(), "THE-SUMMARY");
    assertLacks(lastConversation(world).join(), "VERBOSE");
  });
}

test("with nothing to compact the result says why", async (t) => {
  const world = await worldFor(t);
  assert.deepEqual(await compact(world), { compacted: false, reason: "missing_thread_binding" });
  await world.shim.run(world.byok({ sessionId: "s", prompt: script({ status: 400 }) }));
  assert.equal((await compact(world)).compacted, false);
  const { thread } = await talk(world);
  const stale = await compact(world, { resolvedApiKey: "sk-another" });
  assert.deepEqual(stale, { compacted: false, reason: "stale_thread_binding" });
  assert.deepEqual(compactions(world), []);
  assert.equal((await talk(world)).thread.id, thread.id);
});

test("a compaction that fails, never ends or is aborted leaves the thread whole", async (t) => {
  const world = await worldFor(t, { config: { compactionTimeoutMs: 2000 } });
  await talk(world);

  onCompaction(world, { status: 400 });
  assert.partialDeepStrictEqual(await compact(world), { compacted: false, error: { code: "COMPACTION_FAILED" } });

  onCompaction(world, { cut: "stall" });
  const endless = await compact(world);
  assert.equal(endless.compacted, false);
  assertIncludes(endless.error.message, "compactionTimeoutMs");

  const before = compactions(world).length;
  const running = compact(world, { runId: "c" });
  await until(() => compactions(world).length > before);
  assert.deepEqual(await world.shim.call("attempt/abort", { runId: "c" }), { found: true });
  assert.equal((await running).compacted, false);
  await until(() => compactions(world).every(({ closedAt }) => closedAt));

  await talk(world);
  assertIncludes(lastConversation(world).join(), "VERBOSE");
});

// Each turn adds about 1,500 tokens, so the fifth passes the first threshold.
const crowded = (world, fields) =>
  world.byok({
    sessionId: "s",
    model: world.byokModel({ contextWindow: 40_000, maxTokens: 1000 }),
    prompt: `go on${script({ deltas: 1, perDelta: 1500 })}`,
    ...fields,
  });
const eager = { enabled: true, backgroundCompactionThreshold: 0.15, bufferExhaustionThreshold: 0.9 };
const compactionEvents = (shim) => shim.events.filter(({ type }) => type === "compaction");

async function crowd(world, turns, fields) {
  const results = [];
  for (let n = 0; n < turns; n++) results.push(succeeded(await world.shim.run(crowded(world, fields))));
  return results;
}

test("automatic compaction is reported, works after a restart and can be turned off", async (t) => {
  const world = await worldFor(t, { config: { infiniteSessionConfig: eager } });
  onCompaction(world, { text: "THE-SUMMARY" });
  await crowd(world, 4, { infiniteSessionConfig: { enabled: false } });
  assert.deepEqual(compactions(world), []);

  const shim = await world.restart();
  await crowd(world, 3);
  const [start, end] = compactionEvents(shim);
  assert.deepEqual([start.phase, end.phase, end.success], ["start", "end", true]);
  assert.ok(end.messagesRemoved > 0);
  assertIncludes(JSON.stringify(world.model.calls().findLast(({ body }) => !isCompaction(body)).body), "THE-SUMMARY");
  assertLacks(JSON.stringify([shim.transcript, shim.events.filter(({ type }) => type === "text")]), "THE-SUMMARY");
});

test("a caller's limits on the answer do not cut or deform the summary", async (t) => {
  const world = await worldFor(t, { config: { infiniteSessionConfig: eager } });
  const params = { maxTokens: 5, stop: ["\n"], response_format: { type: "json_object" } };
  const model = world.byokModel({ contextWindow: 40_000, maxTokens: 1000, params });
  await crowd(world, 6, { model, stopAtOutputLimit: true });
  const fieldsOf = ({ body }) => [body.max_tokens ?? body.max_completion_tokens, body.stop, body.response_format];
  assert.deepEqual(fieldsOf(world.model.calls()[0]), Object.values(params));
  assert.deepEqual(fieldsOf(compactions(world)[0]), [1000, undefined, undefined]);

  // A host asks for this one after an overflow.
  const asked = { sessionId: "asked", model, stopAtOutputLimit: true };
  for (const prompt of ["One.", "Two."]) succeeded(await world.shim.run(world.byok({ ...asked, prompt })));
  const before = compactions(world).length;
  await compact(world, asked);
  assert.deepEqual(compactions(world).slice(before).map(fieldsOf), [[1000, undefined, undefined]]);
});

test("automatic compaction that keeps failing is shown each time and paused for twice as long", async (t) => {
  const world = await worldFor(t, { config: { infiniteSessionConfig: eager } });
  onCompaction(world, { status: 400 });
  const kinds = (await crowd(world, 12)).flatMap(see.noticeKinds);
  const failures = compactionEvents(world.shim).filter(({ success }) => success === false);
  const failureAndPause = (turns) => ["compaction-failed", ...Array(turns).fill("compaction-paused")];
  assert.deepEqual(kinds, [...failureAndPause(2), ...failureAndPause(4)]);
  assert.deepEqual([failures.length, compactions(world).length], [2, 2]);
});

test("automatic compaction that never ends holds no turn for ever", { timeout: 90_000 }, async (t) => {
  const infiniteSessionConfig = { ...eager, bufferExhaustionThreshold: 0.2 };
  const world = await worldFor(t, { config: { infiniteSessionConfig, compactionTimeoutMs: 1000 } });
  onCompaction(world, { cut: "stall" });
  const results = [];
  for (let n = 0; n < 7; n++) results.push(await world.shim.run(crowded(world)));
  const told = results.flatMap((result) => [result.error?.code, ...see.noticeKinds(result)]);
  assert.ok(told.includes("compaction-failed") || told.includes("COMPACTION_FAILED"), told.join());
  succeeded(results.at(-1));
});

test("after an overflow, compaction leaves the failed prompt out and the retry brings it once", async (t) => {
  const world = await worldFor(t);
  await talk(world);
  const overflow = { status: 400, body: { error: { code: "context_length_exceeded", message: "too long" } } };
  const attempt = world.byok({ sessionId: "s", prompt: `RETRIED${script({ ...overflow, times: 1 })}` });
  see.failed(await world.shim.run(attempt), "CONTEXT_OVERFLOW");
  assert.equal((await compact(world, { systemPrompt: undefined })).compacted, true);
  succeeded(await world.shim.run(attempt));
  assert.equal(see.occurrences(lastConversation(world).join(), "RETRIED"), 1);
  assert.equal(see.lastCall(world).body.messages[0].content, attempt.systemPrompt);
});
