import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as see from "../support/inspect.mjs";
import { assertIncludes, lastCall, lastConversation, offeredTools, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { startWorld, textResult, tool, until } from "../support/shim.mjs";
import { fakeRuntime, recordingRuntime, worldWith } from "../support/stand-ins.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;
const calling = (...names) => script({ tools: names.map((name) => ({ name })) }, { text: "end" });

async function turn(fields, onToolCall = ({ name }) => textResult(`${name} ran`)) {
  model.log.length = 0;
  shim.handlers["tool/call"] = onToolCall;
  const attempt = world.byok(fields);
  const result = succeeded(await shim.run(attempt));
  return { ...result, ran: shim.callsOf("tool/call", attempt.runId).map(({ name }) => name) };
}

test("a tool reaches the model as it was declared, also under a built-in's name", async () => {
  const bash = tool("bash");
  const { ran } = await turn({ tools: [bash], askUser: false, prompt: calling("bash") });
  assert.deepEqual(ran, ["bash"]);
  assert.equal(lastCall(world).body.tools.length, 1);
  assert.partialDeepStrictEqual(lastCall(world).body.tools[0].function, bash);
});

test("512 tools are all offered", async () => {
  const tools = Array.from({ length: 512 }, (_, n) => tool(`t${n}`));
  await turn({ tools, askUser: false });
  assert.deepEqual(offeredTools(lastCall(world)), tools.map(({ name }) => name).sort());
});

test("tools override built-ins and skip the runtime's permission", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  succeeded(await world.shim.run(world.byok({ tools: [tool("t")] })));
  const [{ tools }] = world.runtime.paramsOf("session.create");
  assert.partialDeepStrictEqual(tools, [{ name: "t", overridesBuiltInTool: true, skipPermission: true }]);
});

for (const [name, answer] of [
  ["a result marked as an error", () => textResult("disk is full", { isError: true })],
  ["a JSON-RPC error", () => Promise.reject(new Error("disk is full"))],
]) {
  test(`${name} reaches the model and the transcript as a failure`, async () => {
    const { text } = await turn({ sessionId: name, tools: [tool("t")], prompt: calling("t") }, answer);
    assert.equal(text, "end");
    assert.match(lastConversation(world).at(-1), /^tool: .*disk is full/);
    assert.partialDeepStrictEqual(shim.transcriptOf(name)[2].message, { role: "toolResult", isError: true });
  });
}

test("a malformed tool result fails that call, not the turn", async () => {
  const { text } = await turn({ tools: [tool("t")], prompt: calling("t") }, () => ({ content: 7 }));
  assert.equal(text, "end");
});

test("details go to the transcript alone", async () => {
  const details = { note: "HOST-ONLY" };
  await turn({ sessionId: "details", tools: [tool("t")], prompt: calling("t") }, () => textResult("seen", { details }));
  see.assertLacks(JSON.stringify(lastCall(world).body), "HOST-ONLY");
  assert.deepEqual(shim.transcriptOf("details")[2].message.details, details);
});

test("a tool that was not offered, or no longer is, never reaches the host", async () => {
  const first = await turn({ sessionId: "withdrawn", tools: [tool("a"), tool("b")] });
  const second = await turn({ sessionId: "withdrawn", tools: [tool("b")], prompt: calling("a", "b", "never") });
  assert.deepEqual([second.ran, second.thread.id], [["b"], first.thread.id]);
  assert.deepEqual(offeredTools(lastCall(world)), ["ask_user", "b"]);
  const third = await turn({ sessionId: "withdrawn", tools: [], askUser: false, prompt: calling("b") });
  assert.deepEqual([third.ran, offeredTools(lastCall(world))], [[], []]);
});

test("tools run together", async () => {
  let started = 0;
  await turn({ tools: [tool("a"), tool("b")], prompt: calling("a", "b", "a") }, async () => {
    started++;
    await until(() => started === 3, 10_000);
    return textResult("met");
  });
  assert.deepEqual(lastConversation(world).slice(-3), Array(3).fill("tool: met"));
});

test("a sequential tool runs alone", async () => {
  const running = new Set();
  const overlaps = [];
  const tools = [tool("shared"), tool("alone", { sequential: true })];
  const names = ["shared", "alone", "alone", "shared", "shared"];
  const { ran } = await turn({ tools, prompt: calling(...names) }, async (call) => {
    running.add(call);
    if (running.size > 1) overlaps.push(...[...running].map(({ name }) => name));
    // Gives a call that was wrongly let through the time to arrive.
    await sleep(100);
    running.delete(call);
    return textResult("done");
  });
  assert.deepEqual(ran.sort(), names.sort());
  assert.ok(!overlaps.includes("alone"));
});

test("terminate ends the turn after its round, and the thread keeps the results", async () => {
  const chat = { sessionId: "yield", tools: [tool("yield"), tool("other")] };
  const { ran, notices } = await turn({ ...chat, prompt: calling("yield", "other") }, async ({ name }) => {
    if (name === "other") await sleep(100);
    return textResult(`${name} ran`, { terminate: name === "yield" });
  });
  assert.deepEqual([ran.sort(), notices, model.calls().length], [["other", "yield"], [], 1]);
  assert.deepEqual(see.transcriptLines(shim.transcriptOf("yield")).sort(), [
    "assistant: <yield><other>",
    "toolResult: other ran",
    "toolResult: yield ran",
    "user: ",
  ]);
  await turn({ ...chat, prompt: `go on${script()}` });
  assert.deepEqual(lastConversation(world).sort(), [
    "assistant: <yield><other>",
    "tool: other ran",
    "tool: yield ran",
    "user: ",
    "user: go on",
  ]);
});

test("odd names are mapped to stable, distinct, safe ones and back", async () => {
  const names = ["mcp.files/read", "mcp/files.read", "mcp_files_read", "读取", "a b", "x".repeat(90), "x".repeat(91)];
  const tools = names.map((name) => tool(name, { description: name }));
  const aliases = () =>
    Object.fromEntries(lastCall(world).body.tools.map(({ function: f }) => [f.description, f.name]));
  await turn({ tools, askUser: false });
  const first = aliases();
  assert.equal(new Set(Object.values(first)).size, names.length);
  for (const alias of Object.values(first)) assert.match(alias, /^[\w-]{1,64}$/);
  assert.equal(first.mcp_files_read, "mcp_files_read");

  const prompt = calling(...Object.values(first));
  const { ran } = await turn({ sessionId: "odd", tools: tools.toReversed(), askUser: false, prompt });
  assert.deepEqual(aliases(), first);
  assert.deepEqual(ran.sort(), names.toSorted());
  const stored = shim.transcriptOf("odd").flatMap(({ message }) => message.toolName ?? []);
  assert.deepEqual(stored.sort(), names.toSorted());
});

test("an unusable schema is set aside and named, and the turn goes on", async () => {
  const tools = [tool("good"), tool("text", { parameters: "nope" }), tool("list", { parameters: { type: "array" } })];
  const { ran, notices } = await turn({ tools, prompt: calling("good") });
  assert.deepEqual([ran, offeredTools(lastCall(world))], [["good"], ["ask_user", "good"]]);
  assert.deepEqual([...new Set(notices.map(({ kind }) => kind))], ["tool-set-aside"]);
  assertIncludes(JSON.stringify(notices), "text", "list");
});

test("permissionPolicy answers the runtime's requests by kind", async (t) => {
  const kinds = ["shell", "write", "read", "url", "mcp", "memory", "hook"];
  const asked = [...kinds, "teleport"];
  const world = await worldWith(t, fakeRuntime);
  const approvedUnder = async (shim, permissionPolicy) => {
    const prompt = script(...asked.map((permission) => ({ permission })), { say: "ok" });
    succeeded(await shim.run(world.byok({ prompt, permissionPolicy })));
    const answers = world.runtime.paramsOf("session.permissions.handlePendingPermissionRequest").slice(-asked.length);
    assert.ok(answers.every(({ result }) => ["approve-once", "reject"].includes(result.kind)));
    return asked.filter((kind, n) => answers[n].result.kind === "approve-once");
  };
  assert.deepEqual(await approvedUnder(world.shim), []);
  assert.deepEqual(await approvedUnder(world.shim, "allow"), kinds);
  for (const kind of kinds) assert.deepEqual(await approvedUnder(world.shim, { [kind]: "allow" }), [kind]);

  const runtime = { path: world.runtime.path };
  const configured = await world.restart({ config: { runtime, permissionPolicy: { url: "allow" } } });
  assert.deepEqual(await approvedUnder(configured), ["url"]);
  assert.deepEqual(await approvedUnder(configured, "reject"), []);
});

test("an open permissionPolicy enables no tool", async () => {
  await turn({ permissionPolicy: "allow" });
  assert.deepEqual(offeredTools(lastCall(world)), ["ask_user"]);
});

test("hooksConfig brings the named hooks, and only those, to the host", async () => {
  shim.handlers["hook/call"] = ({ name, input }) => {
    if (name === "userPromptSubmitted") return { output: { additionalContext: "HOOK-CONTEXT" } };
    if (input.toolName !== "risky") return {};
    return { output: { permissionDecision: "deny", permissionDecisionReason: "HOOK-VETO" } };
  };
  const chat = { sessionId: "hooks", tools: [tool("safe"), tool("risky")] };
  const hooksConfig = ["onPreToolUse", "userPromptSubmitted"];
  const { ran } = await turn({ ...chat, runId: "hooked", hooksConfig, prompt: calling("safe", "risky") });
  assert.deepEqual(ran, ["safe"]);
  assertIncludes(JSON.stringify(lastCall(world).body), "HOOK-CONTEXT", "HOOK-VETO");
  const hooks = shim.callsOf("hook/call", "hooked").map(({ name }) => name);
  assert.deepEqual(hooks, ["userPromptSubmitted", "preToolUse", "preToolUse"]);

  assert.deepEqual((await turn({ ...chat, runId: "plain", prompt: calling("risky") })).ran, ["risky"]);
  assert.deepEqual(shim.callsOf("hook/call", "plain"), []);
});

test("a host without hook/call does not hold up the turn", async () => {
  delete shim.handlers["hook/call"];
  const { ran } = await turn({ tools: [tool("t")], hooksConfig: ["preToolUse", "agentStop"], prompt: calling("t") });
  assert.deepEqual(ran, ["t"]);
});

test("a preToolUse hook that fails allows no call", async () => {
  shim.handlers["hook/call"] = () => Promise.reject(new Error("broken"));
  const { ran } = await turn({ tools: [tool("t")], hooksConfig: ["preToolUse"], prompt: calling("t") });
  assert.deepEqual(ran, []);
  assertIncludes(lastConversation(world).at(-1), "was not run");
});
