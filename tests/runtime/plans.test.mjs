// Subscriptions differ: in their plan's quota, and in each model's tiers and dialect.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat } from "../support/chat.mjs";
import { DIALECT_MODELS, dialectEntries, PLANS, subscribe, tieredEntry } from "../support/github.mjs";
import { assertIncludes, lastCall, noticeKinds, succeeded } from "../support/inspect.mjs";
import { catalogEntry, script } from "../support/model.mjs";
import { GITHUB_TOKEN, worldFor } from "../support/shim.mjs";
import { formatUsage } from "../../host-shim/openclaw/src/commands/usage-text.ts";

const on = (id) => ({ model: `github-copilot/${id}`, resolvedApiKey: GITHUB_TOKEN });

const QUOTAS = {
  free: "20 of 50 chat requests left (40%)",
  "Pro in credits": "600 of 1,500 credits left (40%)",
  "Pro in premium requests": "75 of 300 premium requests left (25%)",
  "Pro beyond its credits": "0 of 1,500 credits left (0%), GitHub bills for more, 40 used beyond it",
  "Business on its pool": "the organisation's pool has credits left (GitHub does not say how many)",
  "Business with an empty pool": "the organisation's pool is used up",
  "Enterprise with a budget of its own": "1,000 of 4,000 credits left (25%)",
  "Enterprise billed beyond its pool": "the organisation's pool is used up, GitHub bills for more",
};

for (const plan of Object.keys(PLANS)) {
  test(`the quota of the plan "${plan}" is told as it is`, async (t) => {
    const world = await worldFor(t);
    subscribe(world.model, plan);
    const { quotas } = await world.shim.call("quota/read", world.subscription());
    const line = formatUsage({ agents: [{ agentId: "main", days: [], quotas }] })
      .split("\n")
      .at(-1);
    assert.equal(line, `Quota for main: ${QUOTAS[plan] ? `${QUOTAS[plan]}, resets on 2999-01-01` : "no limit"}`);
  });
}

test("the owner is told when an answer says that the organisation's pool is used up", async (t) => {
  const world = await worldFor(t);
  const noticesWith = async (hasQuota) => {
    const snapshot = `ent=-1&ov=0&ovPerm=true&rem=100&rst=2999-01-01T00:00:00Z&hasQuota=${hasQuota}`;
    world.model.intercept = (_, __, res) => void res.setHeader("x-quota-snapshot-premium_interactions", snapshot);
    return succeeded(await world.shim.run(world.subscription({ forOwner: true }))).notices.map((it) => it.message);
  };
  assert.deepEqual(await noticesWith(true), []);
  const warning = "your organisation's Copilot credits are used up until 2999-01-01; GitHub bills for more";
  assert.deepEqual(await noticesWith(false), [warning]);
});

test("credits are counted in each of GitHub's dialects", async (t) => {
  const world = await worldFor(t);
  world.model.routes["/models"] = () => ({ data: dialectEntries() });
  for (const [id, endpoint] of Object.entries(DIALECT_MODELS)) {
    const { usage } = succeeded(
      await world.shim.run(world.subscription({ ...on(id), prompt: script({ credits: 2.5 }) })),
    );
    assert.deepEqual([lastCall(world).url, usage.credits], [endpoint, 2.5]);
  }
});

test("the listed limit is the one that the runtime enforces, also for a thread from the other tier", async (t) => {
  const world = await worldFor(t);
  const data = [tieredEntry("gpt-5.4", 200_000, 900_000), tieredEntry("gpt-5.5", 272_000), catalogEntry("gpt-5-mini")];
  world.model.routes["/models"] = () => ({ data });
  for (const [contextTier, limits, price] of [
    [undefined, [200_000, 272_000, 120_000], 250],
    ["long_context", [900_000, 936_000, 120_000], 500],
    [undefined, [200_000, 272_000, 120_000], 250],
  ]) {
    const shim = await world.restart({ config: { contextTier } });
    const { models } = await shim.call("models/list", world.subscription());
    for (const [n, { id }] of data.entries()) {
      const { tokenLimit } = succeeded(await shim.run(world.subscription({ ...on(id), sessionId: id })));
      assert.deepEqual([tokenLimit, models.find((model) => model.id === id).contextTokens], [limits[n], limits[n]]);
    }
    assert.equal(models.find(({ id }) => id === "gpt-5.4").prices.input, price);
  }
});

test("a chat that is longer than the default tier moves with its end, which later requests still hold", async (t) => {
  const world = await worldFor(t);
  world.model.routes["/models"] = () => ({ data: [tieredEntry("gpt-5.4", 40_000, 900_000)] });
  const chat = new Chat(world, on("gpt-5.4"));
  const earlier = Array.from({ length: 200 }, (_, n) => ({
    role: n % 2 ? "assistant" : "user",
    content: `NOTE-${n}. ${"The tide turns at six. ".repeat(60)}`,
  }));
  const say = (words) => chat.say(words, [], { history: [...earlier, ...chat.attempt().history] });
  assert.deepEqual(noticeKinds(succeeded(await say("first"))), ["recap-shortened"]);
  assert.deepEqual(noticeKinds(succeeded(await say("second"))), []);
  assertIncludes(chat.seen, "NOTE-170.", "NOTE-199.", "first", "second");
});
