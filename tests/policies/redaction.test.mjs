// Redaction hides a value, and destroys nothing.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertIncludes, assertLacks, lastCall, succeeded } from "../support/inspect.mjs";
import { chunksOf, script } from "../support/model.mjs";
import { startWorld, textResult, tool, worldFor } from "../support/shim.mjs";
import { call, callTools, labelled } from "./support.mjs";

const [ADDRESS, LABEL] = ["ada.lovelace@example.org", "[redacted email]"];
const KEY = ["ghp", "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5"].join("_");
const world = await startWorld({ config: { policies: [{ use: "redact" }] } });
world.model.extensions = ["reasoning_content"];
after(world.close);
const { shim } = world;

test("a call whose arguments hold a label does not run, and the model is told what to do", async () => {
  const edit = call("edit", { edits: [{ oldText: "PORT=1", newText: "PORT=2" }] });
  const { ran, read } = await callTools(world, [call("write", { content: "KEY=[redacted secret]\nPORT=2" }), edit]);
  assert.deepEqual(ran, ["edit"]);
  assertIncludes(read[0], "[redacted secret]", "edit only the lines that have no label");
});

test("a message that a tool sends is redacted, directly or behind another tool, and still goes where it was meant to", async (t) => {
  const args = { action: "send", target: "+1 415 555 0132", message: `Hello.\nWrite to ${ADDRESS}` };
  const redacted = { ...args, message: `Hello.\nWrite to ${LABEL}` };
  const { runId } = await callTools(world, [call("message", args), call("write", { content: ADDRESS })]);
  assert.deepEqual(
    shim.callsOf("tool/call", runId).map((made) => made.args),
    [redacted, { content: ADDRESS }],
  );

  let checked;
  t.mock.method(shim.handlers, "tool/call", async ({ runId }) => {
    checked = await shim.call("policy/check", { runId, callId: "inner", name: "message", args });
    return textResult("sent");
  });
  succeeded(await shim.run(world.byok({ prompt: script(call("t")), tools: [tool("t", { dispatches: true })] })));
  assert.deepEqual(checked, { allowed: true, args: redacted });
});

test("a reply that is cut short keeps its last line", async () => {
  const step = { pieces: ["One.\n", `Write to ${ADDRESS} to`], cut: "stall" };
  const attempt = world.byok({ prompt: script(step), timeoutMs: 2000 });
  const { text } = await shim.run(attempt);
  assert.deepEqual([text, shim.streamed(attempt.runId)], Array(2).fill(`One.\nWrite to ${LABEL} to`));
});

test("a key in reasoning is hidden though a piece of text or the output limit splits it", async (t) => {
  const [start, end] = [{ reasoning_content: `It is ${KEY.slice(0, 12)}` }, { reasoning_content: `${KEY.slice(12)}.` }];
  const byText = [[[start], [{ content: "Well" }], [end], [{ content: "." }, "stop"]]];
  const byLimit = [
    [[{ content: "Well" }], [start, "length"]],
    [[end], [{ content: "." }, "stop"]],
  ];
  t.after(() => (world.model.intercept = undefined));
  for (const calls of [byText, byLimit]) {
    world.model.intercept = (_, __, res) => {
      const chunks = calls.shift().map((chunk) => chunksOf({ id: `c${calls.length}`, model: "acme-1" })(...chunk));
      res.writeHead(200, { "content-type": "text/event-stream" }).end(`${chunks.join("")}data: [DONE]\n\n`);
      return true;
    };
    const attempt = world.byok();
    assert.equal(succeeded(await shim.run(attempt)).text, "Well.");
    assert.equal(shim.streamed(attempt.runId, "reasoning"), "It is [redacted secret].");
    assertLacks(
      JSON.stringify([shim.eventsOf(attempt.runId), shim.transcriptOf(attempt.sessionId)]),
      KEY.slice(0, 12),
      KEY.slice(12),
    );
  }
});

test("of a long chat, only what a recap has room for is rewritten", async (t) => {
  const own = await worldFor(t, { config: { policies: [{ use: "redact" }] } });
  const message = (at) => ({ role: at % 2 ? "assistant" : "user", content: `${at} ${ADDRESS} ${"word ".repeat(195)}` });
  const history = Array.from({ length: 14_000 }, (_, at) => message(at));
  succeeded(await own.shim.run(own.byok({ history })));
  const sent = labelled(JSON.stringify(lastCall(own).body));
  assertIncludes(sent, `13999 ${LABEL}`, "olderMessagesLeftOut");
  assertLacks(sent, "lovelace", "…");
  const { counts } = (await own.shim.call("status")).policies[0];
  assert.ok(counts.rewrite < 1000, `${counts.rewrite}`);
});

test("what a host's hook adds to a prompt is redacted", async (t) => {
  shim.handlers["hook/call"] = () => ({ output: { additionalContext: `hooked ${ADDRESS}` } });
  t.after(() => delete shim.handlers["hook/call"]);
  succeeded(await shim.run(world.byok({ hooksConfig: ["userPromptSubmitted"] })));
  assertIncludes(labelled(JSON.stringify(lastCall(world).body)), `hooked ${LABEL}`);
});

test("a result whose content is one block, and not a list, is redacted", async () => {
  shim.handlers["tool/call"] = () => ({ content: { type: "text", text: `from ${ADDRESS}` } });
  const { read } = await callTools(world, ["read"]);
  assertIncludes(labelled(read[0]), `from ${LABEL}`);
  assertLacks(JSON.stringify(lastCall(world).body), ADDRESS);
});
