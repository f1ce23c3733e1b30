import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { script } from "../../support/model.mjs";
import { textOf, until } from "../gateway.mjs";
import { claw, gateway, newChat, nextRequest, probe, requestsFor, say } from "../stage.mjs";
import { toolNames, toolResults, toolStarts, transcript } from "../stage.mjs";

const call = (name, args) => ({ tools: [{ name, args }] });

/** Plays one call and gives the result that the model read. */
async function resultOf(chat, name, args) {
  const prompt = script(call(name, args));
  await say(chat, prompt);
  return toolResults(requestsFor(prompt).at(-1)).at(-1);
}

async function decideApproval(value, decision) {
  const result = resultOf(newChat(), "probe_echo", { value });
  const payload = await gateway.payloadOf("plugin.approval.requested", ({ request }) => request.description === value);
  assert.equal(await toolStarts(value), 0);
  await gateway.request("plugin.approval.resolve", { id: payload.id, decision });
  return result;
}

/** The order in which two calls of `name` in one round started and ended. */
async function overlapOf(name) {
  const args = { value: `overlap-${name}`, ms: 1000 };
  await say(
    newChat(),
    script({
      tools: [
        { name, args },
        { name, args: { ...args, ms: 1001 } },
      ],
    }),
  );
  return (await probe("seen")).filter(({ value }) => value === args.value).map((event) => event.name);
}

export default function () {
  test("the model is offered OpenClaw's tools and none of the runtime's", async () => {
    const names = toolNames(await nextRequest(newChat()));
    for (const name of ["read", "exec", "tool_search", "probe_echo"]) assert.ok(names.includes(name), name);
    for (const name of ["bash", "view", "task", "sql", "probe_hidden"]) assert.ok(!names.includes(name), name);
  });

  test("a tool that throws, or gets bad arguments, tells the model why", async () => {
    assert.match(await resultOf(newChat(), "read", { path: "absent.txt" }), /absent\.txt/);
    assert.match(await resultOf(newChat(), "probe_wait", { ms: "soon" }), /ms/);
  });

  test("a tool with an odd name runs under a safe one, and one with a bad schema is set aside", async () => {
    const chat = newChat("odd");
    const names = toolNames(await nextRequest(chat));
    assert.ok(names.includes("probe_echo") && !names.includes("probe_malformed"), names.join());
    const safeName = names.find((name) => /^mcp_files_read_\w+$/.test(name));
    assert.equal(await resultOf(chat, safeName, { value: "one" }), "odd one");
    assert.equal((await transcript(chat)).find(({ role }) => role === "toolResult").toolName, "mcp.files/read");
    await until(() => /tool-set-aside.*probe_malformed/.test(claw.log()));
  });

  test("another plugin's veto stops a call", async () => {
    assert.match(await resultOf(newChat(), "probe_echo", { value: "VETO" }), /vetoed by the probe/);
    assert.equal(await toolStarts("VETO"), 0);
  });

  test("a call waits for its approval, then runs", async () => {
    assert.equal(await decideApproval("APPROVAL-granted", "allow-once"), "echo APPROVAL-granted");
  });

  test("a call whose approval is denied does not run", async () => {
    assert.match(await decideApproval("APPROVAL-refused", "deny"), /denied/i);
    assert.equal(await toolStarts("APPROVAL-refused"), 0);
  });

  test("waiting for the approval of a command does not use up the turn's time", async () => {
    const [command, timeout] = ["echo approved-late", 20];
    const message = script({ tools: [{ name: "exec", args: { command } }] }, { text: "in time" });
    const { runId, done } = await gateway.send(newChat("careful"), message, { timeoutMs: timeout * 1000 });
    const { id } = await gateway.payloadOf("exec.approval.requested", ({ request }) => request.command === command);
    await sleep((timeout + 1) * 1000);
    await gateway.request("exec.approval.resolve", { id, decision: "allow-once" });
    assert.partialDeepStrictEqual(await done, { runId, state: "final", text: "in time" });
    assert.match(toolResults(requestsFor(message).at(-1))[0], /^approved-late/);
  });

  test("a sender who is not the owner gets no owner-only tool", async () => {
    const ownerOnly = /^- (gateway|nodes)\b/m;
    assert.match(textOf((await nextRequest(newChat())).body.messages[0]), ownerOnly);
    const guest = await gateway.connect(["operator.read", "operator.write"]);
    const message = "a guest speaks";
    await guest
      .request("chat.send", { sessionKey: newChat(), message, idempotencyKey: "guest" })
      .finally(() => guest.stop());
    const request = await until(() => requestsFor(message)[0]);
    assert.doesNotMatch(textOf(request.body.messages[0]), ownerOnly);
    assert.ok(toolNames(request).includes("read"));
  });

  test("tools.deny withholds a tool, from tool search too", async () => {
    const chat = newChat("denied");
    const names = toolNames(await nextRequest(chat));
    assert.deepEqual(
      names.filter((name) => ["read", "exec", "ask_user"].includes(name)),
      ["read"],
    );
    assert.match(await resultOf(chat, "tool_call", { id: "exec", args: { command: "echo ran" } }), /unknown tool/i);
  });

  test("a sandboxed agent's commands run in its sandbox, away from the workspace", async () => {
    const result = await resultOf(newChat("boxed"), "exec", { command: "echo $INSIDE; pwd" });
    assert.match(result, /^probe-sandbox\n/);
    assert.ok(!result.includes(claw.workspace));
  });

  test("tool search finds a hidden tool and calls it, under the same veto", async () => {
    const chat = newChat();
    assert.match(await resultOf(chat, "tool_search", { query: "probe_hidden" }), /probe_hidden/);
    assert.match(await resultOf(chat, "tool_call", { id: "probe_hidden", args: { value: "it" } }), /found it/);
    assert.match(await resultOf(chat, "tool_call", { id: "probe_hidden", args: { value: "VETO" } }), /vetoed/);
  });

  test("code mode offers its controls, and its code calls tools", async () => {
    const chat = newChat("coder");
    const names = toolNames(await nextRequest(chat));
    assert.ok(names.includes("wait") && !names.includes("read"));
    const code = 'return await read({ path: "note.txt" });';
    assert.match(await resultOf(chat, "exec", { code, title: "Read the note" }), /the tide turns at six/);
  });

  test("tools run together, unless they are marked sequential", async () => {
    assert.deepEqual(await overlapOf("probe_wait"), ["tool-start", "tool-start", "tool-end", "tool-end"]);
    assert.deepEqual(await overlapOf("probe_alone"), ["tool-start", "tool-end", "tool-start", "tool-end"]);
  });

  test("an abort reaches a running tool", async () => {
    const chat = newChat();
    const { runId, done } = await gateway.send(chat, script(call("probe_wait", { value: "endless", ms: 3_600_000 })));
    await until(() => toolStarts("endless"));
    await gateway.request("chat.abort", { sessionKey: chat, runId });
    assert.equal((await done).state, "aborted");
    await until(async () =>
      (await probe("seen")).some(({ name, value }) => name === "tool-end" && value === "endless"),
    );
  });

  test("a tool's media is delivered with the reply", async () => {
    const url = "https://media.example.com/picture.png";
    const message = script(call("probe_media", { value: url }), { text: "here" });
    const { result } = await gateway.agent({ sessionKey: newChat(), message });
    assert.deepEqual(
      result.payloads.map(({ text, mediaUrls }) => ({ text, mediaUrls })),
      [{ text: "here", mediaUrls: [url] }],
    );
  });

  test("a reply sent with the message tool is delivered once and ends the turn", async () => {
    const send = call("message", { action: "send", message: "sent by tool" });
    const message = script(send, { text: "sent by tool" });
    const sessionKey = newChat();
    const route = { channel: "webchat", sourceReplyDeliveryMode: "message_tool_only" };
    const { result } = await gateway.agent({ sessionKey, message, ...route });
    assert.deepEqual(
      result.payloads.map(({ text }) => text),
      ["sent by tool"],
    );
    assert.deepEqual(requestsFor(message).map(toolResults), [[]]);
  });

  test("a tool that terminates ends the turn without another model call", async () => {
    const chat = newChat();
    const prompt = script(call("probe_done"));
    await say(chat, prompt);
    assert.equal(requestsFor(prompt, { anywhere: true }).length, 1);
    assert.deepEqual(
      (await transcript(chat)).map(({ role }) => role),
      ["user", "assistant", "toolResult"],
    );
  });

  test("a turn spawns a subagent and yields, and the chat resumes with its result", async () => {
    const chat = newChat();
    const task = script({ text: "CHILD-RESULT", waitMs: 3000 });
    const spawn = call("tool_call", { id: "sessions_spawn", args: { task, context: "isolated" } });
    const message = script(spawn, call("sessions_yield", { message: "waiting for the child" }));
    const { result } = await gateway.agent({ sessionKey: chat, message });
    assert.equal(result.meta.yielded, true);
    assert.equal(requestsFor(message).length, 2);
    await until(() => requestsFor("CHILD-RESULT").some((request) => JSON.stringify(request.body).includes(message)));
  });

  test("a failed command that the model never mentions is still reported", async () => {
    const prompt = script(
      call("write", { path: "note.txt/below-a-file", content: "x" }),
      ...Array(4).fill({ text: " " }),
    );
    const { result } = await gateway.agent({ sessionKey: newChat(), message: prompt });
    assert.match(JSON.stringify(result.payloads), /write.*failed/i);
  });

  test("a turn that falls silent after its tools is asked once more, without tools", async () => {
    const chat = newChat();
    const prompt = script(call("probe_echo", { value: "settled" }), { text: " " }, { text: "the late answer" });
    assert.equal((await say(chat, prompt)).trim(), "the late answer");
    assert.deepEqual(toolNames(requestsFor(prompt, { anywhere: true }).at(-1)), []);
    assert.equal(await toolStarts("settled"), 1);
    assert.equal((await transcript(chat)).filter((message) => textOf(message) === "the late answer").length, 1);
  });
}
