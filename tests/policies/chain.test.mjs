// How the answers of several policies combine, and what becomes of a turn and its calls.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertIncludes, failed, hold, lastCall, offeredTools, succeeded } from "../support/inspect.mjs";
import { transcriptLines } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { startWorld, textResult, tool, worldFor } from "../support/shim.mjs";
import { auditOf, call, callTools, rogue } from "./support.mjs";

const told = (name, rest) => rogue(name, { settings: { prefix: `${name}:` }, ...rest });
const world = await startWorld({ config: { policies: [told("a"), told("b"), told("watcher", { mode: "monitor" })] } });
after(world.close);
const { shim } = world;

const refusalOf = async (fields, attempt = world.byok) => failed(await shim.run(attempt(fields)), "POLICY_REFUSED");

test("a refused turn reaches no model, and the host is told to try no other", async () => {
  const before = world.model.log.length;
  assert.deepEqual(await refusalOf({ facts: { "b:admit": "refuse Not today." } }), {
    code: "POLICY_REFUSED",
    message: "Not today.",
    policy: "b",
    promptAccepted: false,
    replaySafe: true,
    compactAndRetry: false,
    failover: { target: "none" },
  });
  assert.equal(world.model.log.length, before);
});

test("admission sees the prompt and the tools that would really run", async () => {
  const tools = [tool("read"), tool("tool_call", { dispatches: true })];
  const { message } = await refusalOf({ prompt: "hi", tools, nestedTools: ["cron"], facts: { "a:admit": "echo" } });
  assert.equal(message, "hi read,cron");
});

test("a host adds facts, and cannot change those that the shim knows", async () => {
  const names = "agent chat run provider model date sender channel";
  const facts = { "a:admit": `facts ${names}`, sender: "77", agent: "other", date: "1999-01-01" };
  const days = [new Date()];
  const { message } = await refusalOf({ sessionId: "c", runId: "r", facts });
  const expected = [...days, new Date()].map((day) => `main c r acme acme-1 ${day.toISOString().slice(0, 10)} 77 -`);
  assert.ok(expected.includes(message), message);
});

test("withheld tools add up", async () => {
  const facts = { "a:admit": "withhold exec ask_user", "b:admit": "withhold write", "watcher:admit": "withhold read" };
  const attempt = world.byok({ tools: ["exec", "read", "write"].map((name) => tool(name)), facts });
  succeeded(await shim.run(attempt));
  assert.deepEqual(shim.eventsOf(attempt.runId, "accepted")[0].withheldTools, ["ask_user", "exec", "write"]);
  assert.deepEqual(offeredTools(lastCall(world)), ["read"]);
});

for (const [a, b, approved, ran, read] of [
  ["allow", "allow", false, ["t"], "t ran"],
  ["allow", "deny No.", true, [], "No."],
  ["ask Sure?", "deny No.", true, [], "No."],
  ["deny First.", "deny Second.", true, [], "First."],
  ["ask Sure?", "allow", true, ["t"], "t ran"],
  ["allow", "ask Sure?", false, [], "it was not given"],
  ["ask Sure?", "panic", true, [], "the rogue gave up"],
]) {
  test(`"${a}" and "${b}", where a person would say ${approved}, give "${read}"`, async () => {
    shim.handlers["approval/ask"] = () => ({ approved });
    const turn = await callTools(world, ["t"], { facts: { "a:check": a, "b:check": b } });
    succeeded(turn.result);
    assert.deepEqual(turn.ran, ran);
    assertIncludes(turn.read[0], read);
    assert.equal(shim.callsOf("approval/ask", turn.runId).length, /ask/.test(a + b) && !/deny|panic/.test(b) ? 1 : 0);
  });
}

test("two questions make one approval, and the audit has its answer for both", async () => {
  shim.handlers["approval/ask"] = () => ({ approved: true });
  const facts = { "a:check": "ask One?", "b:check": "ask Two?" };
  const { runId } = await callTools(world, [call("t", { value: "v" })], { facts });
  const [{ callId }] = shim.callsOf("tool/call", runId);
  assert.deepEqual(shim.callsOf("approval/ask", runId), [
    { runId, callId, name: "t", args: { value: "v" }, question: "One?\nTwo?" },
  ]);
  const recorded = auditOf(world, "--run", runId).map(({ policy, outcome }) => `${policy} ${outcome}`);
  assert.deepEqual(recorded, ["a ask", "b ask", "a approved", "b approved"]);
});

test("an approval that fails, is malformed or is not implemented denies", async () => {
  for (const handler of [() => Promise.reject(new Error("down")), () => ({ approved: "yes" }), undefined]) {
    shim.handlers["approval/ask"] = handler;
    const { ran, read } = await callTools(world, ["t"], { facts: { "a:check": "ask Sure?" } });
    assert.deepEqual(ran, []);
    assertIncludes(read[0], "nobody could be asked");
  }
});

test("an approval that comes after an abort runs nothing", async () => {
  const approval = hold(shim, "approval/ask");
  const turn = callTools(world, ["t"], { facts: { "a:check": "ask Sure?" } });
  await shim.call("attempt/abort", { runId: (await approval.reached()).runId });
  approval.release({ approved: true });
  const { result, ran } = await turn;
  assert.deepEqual([result.status, ran], ["aborted", []]);
});

test("stop beats deny: the turn ends with the policy's words, and the chat goes on", async () => {
  const before = world.model.calls().length;
  const facts = { "a:check": "deny No.", "b:check": "stop Enough." };
  const { result, ran } = await callTools(world, ["t", "t"], { sessionId: "stopped", facts });
  assert.partialDeepStrictEqual(failed(result, "POLICY_REFUSED"), { message: "Enough.", failover: { target: "none" } });
  assert.deepEqual([ran, world.model.calls().length - before], [[], 1]);
  assert.deepEqual(transcriptLines(shim.transcriptOf("stopped")), ["user: ", "assistant: <t>", "toolResult: Enough."]);
  succeeded(await shim.run(world.byok({ sessionId: "stopped" })));
});

test("a model that keeps making a denied call is stopped", async () => {
  const { result, ran } = await callTools(world, Array(20).fill("forbidden"));
  assert.match(failed(result, "LIMIT_EXCEEDED").message, /after 10 such rounds/);
  assert.deepEqual(ran, []);
});

test("a policy that monitors changes nothing, even when it fails, and is recorded", async () => {
  const orders = { admit: "refuse No.", check: "stop No.", "rewrite-prompt": "replace gone", spent: "panic" };
  const facts = Object.fromEntries(Object.entries(orders).map(([name, order]) => [`watcher:${name}`, order]));
  const { result, ran, runId } = await callTools(world, ["t"], { facts });
  assert.deepEqual([result.status, ran], ["ok", ["t"]]);
  const recorded = auditOf(world, "--run", runId).map(({ mode, outcome }) => `${mode} ${outcome}`);
  assert.deepEqual(recorded, ["monitor refuse", "monitor rewrite", "monitor fault"]);
});

test("a nested call is checked under its own name, and the tool that carries it is not", async (t) => {
  const checked = [];
  const original = shim.handlers["tool/call"];
  t.after(() => (shim.handlers["tool/call"] = original));
  shim.handlers["approval/ask"] = ({ name }) => ({ approved: name === "t" });
  shim.handlers["tool/call"] = async ({ runId }) => {
    for (const name of ["harmless", "forbidden", "t", "u", "cron"]) {
      checked.push(await shim.call("policy/check", { runId, callId: name, name, args: {} }));
    }
    return textResult("done");
  };
  const facts = { "a:check": "ask Sure?", "b:admit": "withhold cron tool_call" };
  const fields = { tools: [tool("tool_call", { dispatches: true })], nestedTools: ["cron"], facts };
  const { ran, runId } = await callTools(world, ["tool_call"], fields);
  assert.deepEqual(ran, ["tool_call"]);
  assert.deepEqual(checked, [
    { allowed: true },
    { allowed: false, reason: "VERSION-A check 2" },
    { allowed: true },
    { allowed: false, reason: "This call needs a person's approval, and it was not given." },
    { allowed: false, reason: "Policy b withholds cron here." },
  ]);
  assert.equal((await shim.call("policy/check", { runId, callId: "late", name: "harmless", args: {} })).allowed, false);

  shim.handlers["tool/call"] = ({ runId }) => shim.call("policy/check", { runId, callId: "1", name: "t", args: {} });
  const stopped = await callTools(world, ["tool_call"], { ...fields, facts: { "a:check": "stop Enough." } });
  assert.equal(failed(stopped.result, "POLICY_REFUSED").message, "Enough.");
});

test("usage has all input tokens, and credits only on a subscription", async () => {
  const fields = { prompt: script({ text: "paid", promptTokens: 70, cachedTokens: 30, credits: 2.5 }) };
  const facts = { "a:spent": "echo" };
  assert.equal((await refusalOf({ ...fields, facts })).message, "acme-1 70 5 0");
  assert.equal((await refusalOf({ ...fields, facts }, world.subscription)).message, "gpt-4.1 70 5 2.5");
});

test("the answer on which a policy ends the turn is kept, and its tools are not run", async () => {
  const facts = { "a:spent": "echo" };
  const answered = await shim.run(world.byok({ sessionId: "paid", prompt: script({ text: "paid for" }), facts }));
  assert.deepEqual([answered.error.code, answered.text], ["POLICY_REFUSED", "paid for"]);
  assert.deepEqual(transcriptLines(shim.transcriptOf("paid")), ["user: ", "assistant: paid for"]);

  const before = world.model.calls().length;
  const { result, ran } = await callTools(world, ["t"], { facts });
  assert.deepEqual([result.error.code, ran, world.model.calls().length - before], ["POLICY_REFUSED", [], 1]);
});

test("while a policy is enforced, a broken installation does not send the turn to another runtime", async (t) => {
  for (const [mode, target] of [
    ["monitor", "runtime"],
    ["enforce", "none"],
  ]) {
    const broken = await worldFor(t, { config: { policies: [rogue("r", { mode })], runtime: { path: "/absent" } } });
    assert.equal(failed(await broken.shim.run(broken.byok()), "COPILOT_SDK_MISSING").failover.target, target);
  }
});
