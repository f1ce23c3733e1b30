import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { runtimesOf, succeeded } from "../support/inspect.mjs";
import { catalogEntry, pricedEntry } from "../support/model.mjs";
import { worldFor } from "../support/shim.mjs";

const outsideChats = ({ agentId, agentDir, model, resolvedApiKey, authProfileId }) => ({
  agentId,
  agentDir,
  model,
  resolvedApiKey,
  authProfileId,
});

test("models/promptLimit sets the answer aside, and gives the limit that a turn's runtime enforces", async (t) => {
  const world = await worldFor(t);
  const limitOf = async (rest) =>
    (await world.shim.call("models/promptLimit", { model: world.byokModel(rest) })).tokens;
  const sized = { contextWindow: 100_000, maxTokens: 40_000 };
  const unsized = { contextWindow: undefined, maxTokens: undefined };
  const models = [sized, { ...sized, maxTokens: 90_000 }, { ...sized, contextTokens: 9000 }, unsized];
  assert.deepEqual(await Promise.all(models.map(limitOf)), [60_000, 50_000, 9000, null]);
  assert.equal((await world.shim.run(world.byok({ model: world.byokModel(sized) }))).tokenLimit, 60_000);
});

test("models/list gives the subscription's catalog without a model call", async (t) => {
  const world = await worldFor(t);
  const premium = { ...catalogEntry("gpt-5"), name: "GPT-5", billing: { is_premium: true, multiplier: 3 } };
  world.model.routes["/models"] = () => ({ data: [pricedEntry("gpt-5-mini", { efforts: ["low", "high"] }), premium] });
  const limits = { contextWindow: 128_000, contextTokens: 120_000, maxTokens: 8000, vision: true };
  const { models } = await world.shim.call("models/list", outsideChats(world.subscription()));
  assert.deepEqual(
    models.find(({ id }) => id === "gpt-5"),
    {
      id: "gpt-5",
      name: "GPT-5",
      multiplier: 3,
      enabled: true,
      ...limits,
      reasoningEfforts: ["low", "medium", "high"],
    },
  );
  assert.partialDeepStrictEqual(
    models.find(({ id }) => id === "gpt-5-mini"),
    {
      reasoningEfforts: ["low", "high"],
      prices: { input: 200, output: 800, cacheRead: 20 },
    },
  );
  assert.deepEqual(models.map(({ id }) => id).sort(), ["auto", "gpt-5", "gpt-5-mini"]);
  assert.deepEqual(world.model.calls(), []);
});

test("a model that the subscription has answers under its own name", async (t) => {
  const world = await worldFor(t);
  world.model.routes["/models"] = () => ({ data: ["gpt-4.1", "gpt-5-mini"].map(catalogEntry) });
  for (const [asked, answering] of [
    ["auto", "gpt-4.1"],
    ["gpt-5-mini", "gpt-5-mini"],
  ]) {
    const result = succeeded(await world.shim.run(world.subscription({ model: `github-copilot/${asked}` })));
    assert.deepEqual([result.model, see.lastCall(world).body.model, result.notices], [answering, answering, []]);
  }
});

for (const [kind, omitted] of [
  ["byok", { resolvedApiKey: undefined }],
  ["subscription", {}],
]) {
  test(`a warmed ${kind} runtime has called no model and serves the next attempt`, async (t) => {
    const world = await worldFor(t);
    const { shim } = world;
    assert.deepEqual(await shim.call("runtime/warm", outsideChats(world[kind](omitted))), { warmed: true });
    assert.deepEqual([world.model.calls(), shim.calls, shim.events], [[], [], []]);
    if (kind === "byok") assert.deepEqual(world.model.log, []);
    const [warmed] = await runtimesOf(shim);

    const { thread } = succeeded(await shim.run(world[kind]()));
    assert.deepEqual(see.lastConversation(world), ["user: hello"]);
    const { runtimes, usage } = await shim.call("status");
    assert.deepEqual(
      runtimes.map(({ pid, threads }) => [pid, threads]),
      [[warmed.pid, [thread.id]]],
    );
    assert.equal(usage.main.turns, 1);
    await shim.stop();
    const logs = see.filesUnder(world.copilotHome).filter((file) => file.endsWith("events.jsonl"));
    assert.deepEqual(logs, [path.join(world.threadDir(thread.id), "events.jsonl")]);
  });
}

test("warming without a runtime gives the reason", async (t) => {
  const world = await worldFor(t, { config: { runtime: { path: undefined } } });
  const { warmed, reason } = await world.shim.call("runtime/warm", outsideChats(world.byok()));
  assert.equal(warmed, false);
  assert.match(reason, /install/);
});

for (const id of ["thinker", "auto"]) {
  test(`thinking that is turned off on the subscription's ${id} leaves no effort, not even a blank one`, async (t) => {
    const world = await worldFor(t);
    const entry = { ...catalogEntry("thinker"), supported_endpoints: ["/responses"] };
    entry.capabilities.supports.reasoning_effort = ["low", "high"];
    const chosen = world.model.routes["/auto"]();
    world.model.routes["/models"] = () => ({ data: [entry] });
    world.model.routes["/auto"] = () => ({ ...chosen, selected_model: entry });
    const efforts = [];
    for (const thinkLevel of ["off", "high", "off"]) {
      succeeded(
        await world.shim.run(world.subscription({ sessionId: "s", model: `github-copilot/${id}`, thinkLevel })),
      );
      const { url, body } = world.model.calls().at(-1);
      assert.equal(url, "/responses");
      efforts.push(body.reasoning?.effort);
    }
    assert.deepEqual(efforts, [efforts[0], "high", efforts[0]]);
  });
}

test("an effort that few models have is sent only when the host names it", async (t) => {
  const world = await worldFor(t);
  const entry = pricedEntry("thinker", { efforts: ["none", "high", "xhigh", "max"] });
  world.model.routes["/models"] = () => ({ data: [{ ...entry, supported_endpoints: ["/responses"] }] });
  for (const [fields, sent] of [
    [{ thinkLevel: "max" }, "xhigh"],
    [{ reasoningEffort: "max" }, "max"],
    [{ reasoningEffort: "none" }, "none"],
  ]) {
    succeeded(await world.shim.run(world.subscription({ model: "github-copilot/thinker", ...fields })));
    assert.equal(see.lastCall(world).body.reasoning.effort, sent);
  }
});
