// Passing faults are waited out. The waits' lengths are in tests/cases/errors.mjs.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { calling, Chat } from "../support/chat.mjs";
import { dialectEntries, WEEKLY_LIMIT } from "../support/github.mjs";
import * as see from "../support/inspect.mjs";
import { failed, lastConversation, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { GITHUB_TOKEN, tool, until, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const SUBSCRIPTION = { model: "github-copilot/auto", resolvedApiKey: GITHUB_TOKEN };
const ROUTES = { byok: {}, subscription: SUBSCRIPTION };
const limited = (seconds, rest) => ({ status: 429, headers: { "retry-after": String(seconds) }, ...rest });
/** The runtime does not retry this by itself. */
const OUTAGE = { status: 503, headers: { "x-should-retry": "false" } };
const gapsOf = ({ model }) => model.calls().flatMap(({ at }, n, calls) => (n > 0 ? at - calls[n - 1].at : []));
const retrying = ({ shim }, runId) => until(() => shim.eventsOf(runId, "retrying").length > 0);

test("a weekly limit says when it resets even if the runtime is slow to tell", async (t) => {
  const world = await worldWith(t, (home) => recordingRuntime(home, { lateEvent: "session.error" }));
  const result = await new Chat(world, SUBSCRIPTION).say("hi", [WEEKLY_LIMIT]);
  assert.match(failed(result, "RATE_LIMITED").message, /weekly rate limit.* in 2 ?h/);
});

// These mostly wait, so they run side by side.
describe("passing faults", { concurrency: 6 }, () => {
  for (const [kind, route] of Object.entries(ROUTES)) {
    test(`${kind}: a Retry-After is waited for, even beyond the stall limit`, async (t) => {
      const world = await worldFor(t, { config: { stallTimeoutMs: 7000 } });
      const result = await new Chat(world, route).say("hi", [limited(8, { times: 1, text: "patient" })]);
      assert.equal(succeeded(result).text, "patient");
      assert.ok(gapsOf(world)[0] > 7900);
    });

    test(`${kind}: a turn goes on after the runtime has given up, and its tool runs once`, async (t) => {
      const world = await worldFor(t);
      world.shim.handlers["fallback/find"] = () => ({ found: true });
      const chat = new Chat(world, route);
      const result = succeeded(await chat.say("act", [calling("t"), { ...OUTAGE, times: 3, text: "done" }]));
      assert.deepEqual([result.text, result.notices, world.shim.callsOf("tool/call").length], ["done", [], 1]);
      assert.deepEqual(world.shim.callsOf("fallback/find"), []);
      await world.restart();
      assert.deepEqual(succeeded(await chat.say("next")).thread, { id: result.thread.id, how: "resumed" });
      const turn = ["user: act", "assistant: <t>", "tool: t ran", "assistant: done"];
      assert.deepEqual(lastConversation(world), [...turn, "user: next"]);
    });

    for (const when of ["first", "later"]) {
      test(`${kind}: connections that are refused for 5 s do not fail a chat's ${when} turn`, async (t) => {
        const world = await worldFor(t, {}, { keepsPort: true });
        const chat = new Chat(world, route);
        if (when === "later") succeeded(await chat.say("before"));
        await world.model.stopListening();
        const running = chat.say("hi", [{ text: "back" }], { runId: "r" });
        await retrying(world, "r");
        await sleep(5000);
        await world.model.listen();
        assert.equal(succeeded(await running).text, "back");
        assert.equal(see.occurrences(lastConversation(world).join(), "user: hi"), 1);
      });
    }

    test(`${kind}: a wait that would outlast the turn fails at once, with the time`, async (t) => {
      const world = await worldFor(t);
      const result = await new Chat(world, route).say("hi", [limited(600)], { timeoutMs: 300_000 });
      assert.match(failed(result, "RATE_LIMITED").message, /scripted 429.* in 10 ?m/);
      assert.equal(world.model.calls().length, 1);
    });

    test(`${kind}: a weekly limit is not waited for, and says when it resets`, async (t) => {
      const world = await worldFor(t);
      const result = await new Chat(world, route).say("hi", [WEEKLY_LIMIT]);
      assert.match(failed(result, "RATE_LIMITED").message, /weekly rate limit.* in 2 ?h/);
      assert.equal(world.model.calls().length, 1);
    });

    test(`${kind}: a long wait is left to a fallback, and otherwise can be aborted but not steered`, async (t) => {
      const world = await worldFor(t);
      const chat = new Chat(world, route);
      const running = chat.say("ABORTED", [limited(600)], { runId: "r" });
      await until(() => world.shim.eventsOf("r", "retrying").some(({ delayMs }) => delayMs === 600_000));
      // Steering is taken until the runtime gives the call up, which no event to the host marks.
      await sleep(2000);
      assert.deepEqual(await world.shim.call("attempt/steer", { runId: "r", text: "now" }), { accepted: false });
      await world.shim.call("attempt/abort", { runId: "r" });
      assert.equal((await running).status, "aborted");

      world.shim.handlers["fallback/find"] = ({ code }) => ({ found: code === "RATE_LIMITED" });
      assert.equal(failed(await chat.say("hi", [limited(600)]), "RATE_LIMITED").replaySafe, true);
      assert.equal(world.model.calls().length, 2);
    });

    test(`${kind}: with a fallback, an outage is given a few seconds`, async (t) => {
      const world = await worldFor(t);
      world.shim.handlers["fallback/find"] = () => ({ found: true });
      const chat = new Chat(world, route);
      assert.equal(succeeded(await chat.say("one", [{ ...OUTAGE, times: 1 }])).text, "ok");
      assert.equal(failed(await chat.say("two", [OUTAGE]), "PROVIDER_ERROR").failover.target, "model");
      assert.ok(world.model.calls().length <= 2 + 5);
    });

    test(`${kind}: the retries of a turn are counted across its rounds`, async (t) => {
      const world = await worldFor(t);
      const round = { ...calling("t"), ...limited(1, { times: 1 }) };
      failed(await new Chat(world, route).say("hi", [round, round, round], { maxRetries: 2 }), "RATE_LIMITED");
      assert.deepEqual([world.model.calls().length, world.shim.callsOf("tool/call").length], [5, 2]);
    });
  }

  for (const api of ["openai-completions", "openai-responses", "anthropic-messages"]) {
    for (const code of ["rate_limit_exceeded", "server_error"]) {
      test(`${api}: ${code} inside a stream is retried when its message says`, async (t) => {
        const world = await worldFor(t);
        const streamError = { code, message: "Please try again in 2.5s." };
        const prompt = script({ text: "half", streamError, times: 1, retry: { text: "whole" } });
        const attempt = world.byok({ model: world.byokModel({ api }), prompt });
        assert.equal(succeeded(await world.shim.run(attempt)).text, "whole");
        assert.equal(world.shim.streamed(attempt.runId), "whole");
        assert.ok(gapsOf(world)[0] > 2400);
      });
    }
  }

  test("a subscription's Responses stream that fails more often than the runtime tries is answered", async (t) => {
    const world = await worldFor(t);
    world.model.routes["/models"] = () => ({ data: dialectEntries() });
    const prompt = script({ streamError: { code: "server_error", message: "Oops." }, times: 7, text: "at last" });
    const result = await world.shim.run(world.subscription({ model: "github-copilot/gpt-5.2", prompt }));
    assert.equal(succeeded(result).text, "at last");
  });

  test("a spent quota says when it resets", async (t) => {
    const world = await worldFor(t);
    const headers = { "x-quota-snapshot-premium_interactions": "ent=1500&ov=0&rem=0&rst=2999-01-01T00:00:00Z" };
    const body = { error: { code: "quota_exceeded", message: "You have no quota" } };
    const { error } = await world.shim.run(world.subscription({ prompt: script({ status: 402, headers, body }) }));
    assert.match(error.message, /You have no quota \(the quota resets on 2999-01-01\)/);
    assert.equal(world.model.calls().length, 1);
  });

  for (const [name, headers, words] of [
    ["as a date", () => ({ "retry-after": new Date(Date.now() + 3_630_000).toUTCString() }), /in 1h \d+s/],
    ["in milliseconds", () => ({ "retry-after-ms": "90500", "retry-after": "91" }), /in 1m 30s 500ms/],
  ]) {
    test(`a provider's wait ${name} is in the error`, async (t) => {
      const world = await worldFor(t);
      world.model.intercept = () => ({ status: 429, headers: headers() });
      assert.match(failed(await world.shim.run(world.byok({ maxRetries: 0 })), "RATE_LIMITED").message, words);
    });
  }

  test("the time limit stands still while a person is asked, and then runs on", async (t) => {
    const timeoutMs = 6000;
    const policies = [{ use: "tools", settings: { rules: [{ tool: "asked", action: "ask" }] } }];
    const world = await worldFor(t, { config: { policies } });
    const { shim } = world;
    succeeded(await shim.run(world.byok()));
    shim.handlers["approval/ask"] = () => sleep(timeoutMs + 500, { approved: true });
    shim.handlers["tool/call"] = async ({ runId, name }) => {
      if (name === "asked") return {};
      await shim.call("attempt/pause", { runId, paused: true });
      await sleep(timeoutMs + 500);
      await shim.call("attempt/pause", { runId, paused: false });
    };
    const run = (name, last) =>
      shim.run(world.byok({ tools: [tool(name)], timeoutMs, prompt: script(calling(name), last) }));
    const [asked, paused, slow] = await Promise.all([run("asked", {}), run("t", {}), run("asked", { cut: "stall" })]);
    [asked, paused].forEach(succeeded);
    assert.equal(failed(slow, "TIMED_OUT").replaySafe, false);
  });
});
