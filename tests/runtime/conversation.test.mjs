import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as see from "../support/inspect.mjs";
import { assertIncludes, hold, lastCall, lastConversation, PNG, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { startWorld, textResult, tool, until } from "../support/shim.mjs";
import { fakeRuntime, worldWith } from "../support/stand-ins.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;
const image = { data: PNG, mimeType: "image/png" };
const run = async (fields) => succeeded(await shim.run(world.byok(fields)));
const mirrored = (sessionId) => see.transcriptLines(shim.transcriptOf(sessionId));
const question = { question: "Which colour?", choices: ["Red", "Dark green"] };
const asking = () => script({ tools: [{ name: "ask_user", args: question }] }, { text: "noted" });

test("a turn is accepted, streamed, completed and summed up", async () => {
  shim.handlers["tool/call"] = () => textResult("done");
  const prompt = script(
    { text: "Looking.", tools: [{ name: "t" }], promptTokens: 100 },
    { pieces: ["Found ", "it."], gapMs: 5, promptTokens: 150, cachedTokens: 40 },
  );
  const result = await run({ runId: "whole", sessionId: "whole", prompt, tools: [tool("t")] });
  assert.deepEqual(result, {
    status: "ok",
    text: "Found it.",
    stopReason: "stop",
    thread: { id: result.thread.id, how: "created" },
    usage: {
      input: 210,
      output: 10,
      cacheRead: 40,
      cacheWrite: 0,
      reasoning: 0,
      total: 260,
      credits: 0,
      premiumRequests: 0,
      contextTokens: 155,
    },
    tokenLimit: 128_000,
    model: "acme-1",
    entries: shim.transcriptOf("whole").map(({ key, message }) => ({ key, role: message.role })),
    unsent: 0,
    notices: [],
    component: shim.initialized.component,
  });
  const events = shim.eventsOf("whole");
  const types = events.map(({ type }) => type).filter((type, n, all) => type !== all[n - 1]);
  assert.deepEqual(types, ["accepted", "text", "message", "text", "message"]);
  assert.deepEqual(events[0].thread, result.thread);
  assert.equal(shim.streamed("whole"), "Looking.Found it.");
});

test("reasoning streams apart from the answer", async () => {
  const { text } = await run({ runId: "thinks", prompt: script({ reasoning: ["Let me ", "think."], text: "42" }) });
  assert.deepEqual(
    [shim.streamed("thinks", "reasoning"), shim.streamed("thinks"), text],
    ["Let me think.", "42", "42"],
  );
});

test("reasoning effort follows the attempt from turn to turn", async () => {
  const chat = { sessionId: "effort", model: world.byokModel({ reasoning: true }) };
  for (const [fields, effort] of [
    [{ thinkLevel: "high" }, "high"],
    [{ thinkLevel: "minimal" }, "low"],
    [{ thinkLevel: "low", reasoningEffort: "xhigh" }, "xhigh"],
    [{ thinkLevel: "medium" }, "medium"],
    [{ thinkLevel: "off" }, undefined],
  ]) {
    await run({ ...chat, ...fields });
    assert.equal(lastCall(world).body.reasoning_effort, effort, JSON.stringify(fields));
  }
  assert.equal(lastConversation(world).length, 9);
});

test("an image reaches the model and the transcript", async () => {
  await run({ sessionId: "image", model: world.byokModel({ input: ["text", "image"] }), images: [image] });
  assertIncludes(JSON.stringify(lastCall(world).body), `data:image/png;base64,${PNG}`);
  assert.deepEqual(shim.transcriptOf("image")[0].message.content, [
    { type: "text", text: "hello" },
    { type: "image", ...image },
  ]);
});

test("an empty reply is an error, or a notice where the runtime lets it pass", async (t) => {
  see.failed(await shim.run(world.byok({ prompt: script(...Array(5).fill({ pieces: [] })) })), "PROVIDER_ERROR");
  const silent = await worldWith(t, fakeRuntime);
  const result = succeeded(await silent.shim.run(silent.byok({ prompt: script() })));
  assert.deepEqual([result.text, see.noticeKinds(result)], ["", ["empty-reply"]]);
});

for (const [how, reply, told] of [
  ["by number", " 2 ", "User selected: Dark green"],
  ["by label", "dark GREEN", "User selected: Dark green"],
  ["freely", "Mauve, please", "User responded: Mauve, please"],
  ["with a number that is no choice", "3", "User responded: 3"],
]) {
  test(`ask_user is answered ${how}`, async () => {
    shim.handlers["question/ask"] = () => ({ text: reply });
    assert.equal((await run({ runId: how, prompt: asking() })).text, "noted");
    assert.deepEqual(shim.callsOf("question/ask", how), [{ runId: how, ...question, allowFreeform: true }]);
    assert.equal(lastConversation(world).at(-1), `tool: ${told}`);
  });
}

test("a question that the host cannot ask does not hold up the turn", async () => {
  delete shim.handlers["question/ask"];
  assert.equal((await run({ prompt: asking() })).text, "noted");
});

test("the host's own ask_user replaces the runtime's", async () => {
  shim.handlers["tool/call"] = () => textResult("from the host");
  await run({ runId: "own", prompt: asking(), tools: [tool("ask_user")] });
  assert.deepEqual(see.offeredTools(lastCall(world)), ["ask_user"]);
  assert.equal(lastConversation(world).at(-1), "tool: from the host");
  assert.deepEqual(shim.callsOf("question/ask", "own"), []);
});

for (const [during, method, prompt] of [
  ["a question", "question/ask", asking()],
  ["a tool call", "tool/call", script({ tools: [{ name: "t" }] })],
]) {
  test(`abort ends a turn during ${during}, and a late answer is void`, async () => {
    const call = hold(shim, method);
    const chat = { sessionId: during, tools: [tool("t")] };
    const running = shim.run(world.byok({ ...chat, runId: during, prompt }));
    await call.reached();
    assert.deepEqual(await shim.call("attempt/abort", { runId: during }), { found: true });
    assert.equal((await running).status, "aborted");
    call.release({ text: "LATE", ...textResult("LATE") });
    await run({ ...chat, prompt: script() });
    see.assertLacks(JSON.stringify([lastCall(world).body, shim.transcriptOf(during)]), "LATE");
    const roles = shim.transcriptOf(during).map(({ message }) => message.role);
    assert.deepEqual(roles, ["user", "assistant", "toolResult", "user", "assistant"]);
  });
}

test("abort keeps the text so far and cancels the provider's stream", async () => {
  const prompt = script({ text: "So far", cut: "stall" });
  const running = shim.run(world.byok({ sessionId: "stream", runId: "stream", prompt }));
  await until(() => shim.streamed("stream"));
  await shim.call("attempt/abort", { runId: "stream" });
  const { status, text, thread } = await running;
  assert.deepEqual([status, text], ["aborted", "So far"]);
  await until(() => lastCall(world).closedAt);
  assert.deepEqual(await shim.call("attempt/abort", { runId: "stream" }), { found: false });
  assert.equal((await run({ sessionId: "stream", prompt: script() })).thread.id, thread.id);
});

test("an attempt aborted while it waits its turn never reaches the model", async () => {
  const call = hold(shim, "tool/call");
  const first = run({ sessionId: "queue", tools: [tool("t")], prompt: script({ tools: [{ name: "t" }] }) });
  await call.reached();
  const waiting = shim.run(world.byok({ sessionId: "queue", runId: "waiting", prompt: "NEVER-SENT" }));
  assert.deepEqual(await shim.call("attempt/abort", { runId: "waiting" }), { found: true });
  assert.equal((await waiting).status, "aborted");
  call.release(textResult("done"));
  await first;
  see.assertLacks(JSON.stringify(model.log), "NEVER-SENT");
});

test("timeoutMs ends a turn", async () => {
  await run({ sessionId: "slow" });
  const result = await shim.run(world.byok({ sessionId: "slow", timeoutMs: 1000, prompt: script({ cut: "stall" }) }));
  assert.equal(see.failed(result, "TIMED_OUT").promptAccepted, true);
  await until(() => lastCall(world).closedAt);
});

test("steering during a tool call joins the next model call", async () => {
  const call = hold(shim, "tool/call");
  const prompt = `start${script({ tools: [{ name: "t" }] }, { text: "steered" })}`;
  const running = run({ sessionId: "steer", runId: "steer", tools: [tool("t")], prompt });
  await call.reached();
  assert.deepEqual(await shim.call("attempt/steer", { runId: "steer", text: "turn left" }), { accepted: true });
  call.release(textResult("done"));
  assert.equal((await running).text, "steered");
  assert.deepEqual(lastConversation(world).slice(0, 3), ["user: start", "assistant: <t>", "tool: done"]);
  assert.match(lastConversation(world).slice(3).join(), /^user: .*turn left/s);
  assert.deepEqual(mirrored("steer"), [
    "user: start",
    "assistant: <t>",
    "toolResult: done",
    "user: turn left",
    "assistant: steered",
  ]);
  assert.deepEqual(await shim.call("attempt/steer", { runId: "steer", text: "too late" }), { accepted: false });
});

test("steering during the last model call is answered in the same attempt", async () => {
  model.intercept = async () => {
    model.intercept = undefined;
    await shim.call("attempt/steer", { runId: "follow", text: `and this${script({ text: "second" })}` });
  };
  const { text } = await run({ sessionId: "follow", runId: "follow", prompt: `start${script({ text: "first" })}` });
  assert.match(text, /^first\s+second$/);
  assert.deepEqual(mirrored("follow"), ["user: start", "assistant: first", "user: and this", "assistant: second"]);
});

test("steering that races the end of a turn is either answered or handed back", async () => {
  for (let round = 0; round < 12; round++) {
    const runId = `race-${round}`;
    const trigger = ["accepted", "text", "message"][round % 3];
    let steered;
    shim.handlers["attempt/event"] = ({ type }) => {
      if (type === trigger) steered ??= shim.call("attempt/steer", { runId, text: `steer ${round}.` });
    };
    await run({ sessionId: "race", runId });
    const { accepted } = await steered;
    const answered = lastConversation(world).join().includes(`steer ${round}.`);
    assert.deepEqual([answered, mirrored("race").includes(`user: steer ${round}.`)], [accepted, accepted]);
  }
  delete shim.handlers["attempt/event"];
});

test("steering that an abort discards is pointed out, and cannot start in the next turn", async () => {
  const call = hold(shim, "tool/call");
  const running = shim.run(
    world.byok({ runId: "drop", sessionId: "drop", tools: [tool("t")], prompt: script({ tools: [{ name: "t" }] }) }),
  );
  await call.reached();
  await shim.call("attempt/steer", { runId: "drop", text: "unheard" });
  await shim.call("attempt/abort", { runId: "drop" });
  assert.deepEqual(see.noticeKinds(await running), ["steering-dropped"]);
  // An abort can miss a queued message, and only a reload is sure to remove it.
  const next = await shim.run(world.byok({ sessionId: "drop", tools: [tool("t")] }));
  assert.equal(next.thread.how, "resumed");
  assert.doesNotMatch(lastConversation(world).join(), /unheard/);
});
