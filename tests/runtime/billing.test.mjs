// No model call is free: what each route is charged, and what counts when a provider reports nothing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { calling, Chat } from "../support/chat.mjs";
import { assertIncludes, failed, isCompaction, succeeded } from "../support/inspect.mjs";
import { catalogEntry, pricedEntry, script } from "../support/model.mjs";
import { GITHUB_TOKEN, tool, until, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const budget = (settings) => ({ config: { policies: [{ use: "budget", settings }] } });
const onGitHub = (id) => ({ model: `github-copilot/${id}`, resolvedApiKey: GITHUB_TOKEN });
const premium = { ...catalogEntry("premium"), billing: { is_premium: true, multiplier: 3 } };

async function worldWithModels(t, options) {
  const world = await worldFor(t, options);
  world.model.routes["/models"] = () => ({ data: [premium, pricedEntry("small"), pricedEntry("large")] });
  return world;
}

/** The same whether or not the test runs over midnight. */
async function stored({ shim, agentDir }, field) {
  const { days } = await shim.call("usage/read", { agentId: "main", agentDir });
  return days.reduce((sum, day) => sum + (day[field] ?? 0), 0);
}

async function abortAfterText(world, attempt) {
  const turn = world.shim.run(attempt);
  await until(() => world.shim.streamed(attempt.runId));
  await world.shim.call("attempt/abort", { runId: attempt.runId });
  return (await turn).usage;
}

test("an own key is charged at the model's cost, until the day's credits are gone", async (t) => {
  const world = await worldFor(t, budget({ creditsPerDay: 200 }));
  const turn = () =>
    world.shim.run(
      world.byok({ model: world.byokModel({ cost: { input: 3 } }), prompt: script({ promptTokens: 500_000 }) }),
    );
  assert.equal(succeeded(await turn()).usage.credits, 150);
  assert.equal((await turn()).text, "ok");
  assertIncludes(failed(await turn(), "POLICY_REFUSED").message, "300 of 200 credits");
  assert.deepEqual([world.model.calls().length, await stored(world, "credits")], [2, 300]);
});

test("cached tokens and a long prompt have their own rates", async (t) => {
  const world = await worldFor(t);
  const rates = { input: 10, output: 2000, cacheRead: 1 };
  const tieredPricing = [
    { ...rates, range: [0, 50_000] },
    { ...rates, input: 20, range: [50_000] },
  ];
  const model = world.byokModel({ cost: { ...rates, tieredPricing } });
  const creditsOf = async (step) => (await world.shim.run(world.byok({ model, prompt: script(step) }))).usage.credits;
  assert.equal(await creditsOf({ promptTokens: 30_000, cachedTokens: 20_000 }), 10 + 2 + 1);
  assert.equal(await creditsOf({ promptTokens: 50_000 }), 100 + 1);
});

test("a premium request costs four cents, and the tool rounds after it nothing", async (t) => {
  const world = await worldWithModels(t, budget({ creditsPerDay: 20 }));
  const chat = new Chat(world, onGitHub("premium"));
  const { usage } = succeeded(await chat.say("go", [calling("t"), { text: "done" }]));
  assert.deepEqual([usage.premiumRequests, usage.credits], [3, 12]);
  await chat.say("again");
  assertIncludes(failed(await chat.say("more"), "POLICY_REFUSED").message, "24 of 20 credits");
});

test("under a cap in credits, only a model at a public address needs a price", async (t) => {
  const world = await worldFor(t, budget({ creditsPerDay: 1 }));
  const begin = (baseUrl, cost) => {
    const turn = { turnId: "t", runId: "r", sessionId: "s", prompt: "", tools: [], hooks: true };
    const model = { provider: "acme", id: "m", baseUrl, cost };
    return world.shim.call("external/begin", { agentId: "main", agentDir: world.agentDir, model, ...turn });
  };
  for (const cost of [undefined, { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }]) {
    assertIncludes(
      (await begin("https://api.example.com/v1", cost)).refusal.message,
      "acme/m has no price",
      "exceptModels",
    );
  }
  const local = ["localhost:1", "192.168.1.5", "[::1]", "ollama", "nas.local", "host.docker.internal"];
  for (const host of local) assert.deepEqual(await begin(`http://${host}/v1`), { policed: true }, host);
  assert.deepEqual(await begin("https://api.example.com/v1", { output: 1 }), { policed: true });
});

test("usage is asked for, unless the operator has turned that off", async (t) => {
  const world = await worldFor(t);
  const usageWith = async (fields) =>
    succeeded(await world.shim.run(world.byok({ model: world.byokModel(fields) }))).usage;
  const asked = await usageWith({});
  assert.deepEqual([asked.input, asked.estimatedCalls], [100, undefined]);
  const unasked = await usageWith({ compat: { supportsUsageInStreaming: false } });
  assert.equal(world.model.calls().at(-1).body.stream_options, undefined);
  assert.equal(unasked.estimatedCalls, 1);
});

test("a stream with no usage counts as an estimate, in the transcript too", async (t) => {
  const world = await worldFor(t);
  const chat = new Chat(world);
  const { usage } = succeeded(await chat.say("word ".repeat(4000), [{ text: "four".repeat(500), usage: false }]));
  assert.ok(usage.input > 4000 && usage.input < 8000, `${usage.input}`);
  assert.deepEqual([usage.output, usage.estimatedCalls, await stored(world, "estimatedCalls")], [500, 1, 1]);
  assert.partialDeepStrictEqual(chat.transcript.at(-1).message.usage, { input: usage.input, output: 500 });
});

test("a call whose usage overtakes its start counts once, with all of its output and the reason for its end", async (t) => {
  const world = await worldWith(t, (home) => recordingRuntime(home, { usageFirst: true }));
  const run = async (route, ...steps) =>
    succeeded(await world.shim.run(world[route]({ tools: [tool("t")], prompt: script(...steps) })));
  for (const route of ["byok", "subscription"]) {
    const { usage } = await run(route, calling("t"), { text: "done" });
    assert.deepEqual([usage.input, usage.output, usage.estimatedCalls], [200, 10, undefined], route);
  }
  const { usage } = await run("byok", { text: "four".repeat(500), usage: false });
  assert.deepEqual([usage.output, usage.estimatedCalls], [500, 1]);
  const { notices } = await run("byok", { text: "half", finish: "content_filter" });
  assert.partialDeepStrictEqual(notices, [{ kind: "reply-cut" }]);
});

test("a call that is aborted counts with what the provider had reported", async (t) => {
  const world = await worldFor(t);
  const prompt = script({ text: "four".repeat(10), promptTokens: 50_000, cut: "stall" });
  const usage = await abortAfterText(
    world,
    world.byok({ model: world.byokModel({ api: "anthropic-messages" }), prompt }),
  );
  assert.deepEqual([usage.input, usage.output, usage.estimatedCalls], [50_000, 10, 1]);
});

test("an aborted call on a subscription is priced by the catalog", async (t) => {
  const world = await worldWithModels(t);
  const attempt = (id) => world.subscription({ ...onGitHub(id), prompt: script({ text: "four", cut: "stall" }) });
  const { input, credits } = await abortAfterText(world, attempt("small"));
  assert.equal(credits, Math.round((input * 200 + 800) * 1e3) / 1e9);
  assert.partialDeepStrictEqual(await abortAfterText(world, attempt("premium")), { premiumRequests: 3, credits: 12 });
});

test("a call that times out or breaks off counts, and one that the provider refuses does not", async (t) => {
  const world = await worldFor(t);
  const usageOf = async (step, fields) => (await world.shim.run(world.byok({ prompt: script(step), ...fields }))).usage;
  assert.equal((await usageOf({ waitMs: 5000 }, { model: world.byokModel({ timeoutSeconds: 1 }) })).estimatedCalls, 1);
  assert.equal((await usageOf({ waitMs: 5000 }, { timeoutMs: 1000 })).estimatedCalls, 1);
  const retried = await usageOf({ text: "half", cut: "reset", times: 1 });
  assert.ok(retried.estimatedCalls === 1 && retried.input > 100);
  assert.equal((await usageOf({ status: 400 })).total, 0);
});

test("a shim that is killed in a turn's third call loses none of the three", async (t) => {
  const world = await worldFor(t, budget({ tokensPerDay: 2100 }));
  const round = { ...calling("t"), promptTokens: 1000 };
  const attempt = world.byok({ prompt: script(round, round, { text: "third", cut: "stall" }), tools: [tool("t")] });
  world.shim.run(attempt).catch(() => {});
  await until(() => world.shim.streamed(attempt.runId));
  await world.shim.kill();
  await world.restart();
  failed(await world.shim.run(world.byok()), "POLICY_REFUSED");
  assert.deepEqual(
    [await stored(world, "turns"), await stored(world, "output"), await stored(world, "estimatedCalls")],
    [1, 10, 1],
  );
  assert.ok((await stored(world, "input")) > 2100);
});

test("a turn's limit spans the attempts of one run", async (t) => {
  const world = await worldFor(t, budget({ tokensPerTurn: 150 }));
  const attempt = world.byok();
  succeeded(await world.shim.run(attempt));
  const again = await world.shim.run({ ...attempt, model: world.byokModel({ id: "acme-2" }) });
  assertIncludes(failed(again, "POLICY_REFUSED").message, "210 of 150 tokens");
  succeeded(await world.shim.run(world.byok({ sessionId: attempt.sessionId })));
});

test("status and the stored usage agree after a compaction", async (t) => {
  const world = await worldFor(t);
  world.model.intercept = (body) => (isCompaction(body) ? { text: "summary", credits: 10 } : undefined);
  const chat = new Chat(world, onGitHub("auto"));
  succeeded(await chat.say("go", [{ text: "done", credits: 106 }]));
  assert.ok((await chat.compact()).compacted);
  assert.deepEqual([(await world.shim.call("status")).usage.main.credits, await stored(world, "credits")], [116, 116]);
});

test("a misspelt model is refused with the near names, and no other is billed", async (t) => {
  const world = await worldWithModels(t);
  const refused = await world.shim.run(world.subscription(onGitHub("smal")));
  assertIncludes(failed(refused, "INVALID_REQUEST").message, '"smal"; the nearest are small, ');
  assert.deepEqual(world.model.calls(), []);
});
