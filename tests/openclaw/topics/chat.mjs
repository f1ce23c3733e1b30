import assert from "node:assert/strict";
import { test } from "node:test";
import { script } from "../../support/model.mjs";
import { PROVIDER_KEY, textOf, until } from "../gateway.mjs";
import { claw, gateway, model, newChat, nextRequest, requestsFor, say, sessionIdOf } from "../stage.mjs";
import { startStreaming, status, timesSeen, toolResults, transcript } from "../stage.mjs";

export default function () {
  test("a runtime is warmed when the gateway starts, without a model request, and serves the first turn", async () => {
    const agents = Object.keys(claw.config.agents.entries).filter((agentId) => !agentId.endsWith("-builtin"));
    await until(() => agents.every((agentId) => claw.log().includes(`warmed a runtime for agent ${agentId}`)), 180_000);
    const runtimes = async () => (await status()).runtimes.filter(({ agentId }) => agentId === "main");
    // Another runtime may still be listing the account's models.
    await until(async () => (await runtimes()).length === 1);
    const [warmed] = await runtimes();
    assert.deepEqual(
      model.log.filter(({ body }) => body.messages),
      [],
    );
    await say(newChat(), "the first turn");
    const serving = (await runtimes()).filter(({ authMode }) => authMode === "byok");
    assert.deepEqual(
      serving.map(({ pid }) => pid),
      [warmed.pid],
    );
  });

  test("a reply streams, piece by piece, through the proxy that adds the provider's key", async () => {
    const prompt = script({ deltas: 12, gapMs: 60 });
    const { runId, text } = await gateway.chat(newChat(), prompt);
    const updates = gateway.streamed(runId, "assistant");
    assert.equal(text.trim(), "tok ".repeat(12).trim());
    assert.ok(updates.length > 1);
    assert.equal(
      updates
        .map(({ delta }) => delta)
        .join("")
        .trim(),
      text.trim(),
    );
    assert.deepEqual(
      requestsFor(prompt).map(({ headers }) => headers.authorization),
      [`Bearer ${PROVIDER_KEY}`],
    );
  });

  test("the model gets OpenClaw's guidance, the persona and the skills, the same on every turn", async () => {
    const chat = newChat();
    const [first, second] = [await nextRequest(chat), await nextRequest(chat)];
    const system = textOf(first.body.messages[0]);
    for (const part of [/running inside OpenClaw/, /Quillon/, /Ties a bowline/, /memory_search/])
      assert.match(system, part);
    assert.equal(textOf(second.body.messages[0]), system);
    assert.deepEqual(second.body.tools, first.body.tools);
  });

  test("OpenClaw's read and exec run, and each message is in the transcript once", async () => {
    const chat = newChat();
    const prompt = script(
      { tools: [{ name: "read", args: { path: "note.txt" } }] },
      { tools: [{ name: "exec", args: { command: "echo $((6 * 7))" } }] },
      { text: "done" },
    );
    const { runId, text } = await gateway.chat(chat, prompt);
    assert.equal(text, "done");
    assert.deepEqual(
      toolResults(requestsFor(prompt).at(-1)).map((result) => result.trim()),
      ["the tide turns at six", "42"],
    );
    assert.deepEqual(
      gateway.streamed(runId, "tool").flatMap(({ name, phase }) => (phase === "update" ? [] : `${name} ${phase}`)),
      ["read start", "read result", "exec start", "exec result"],
    );
    const messages = await transcript(chat);
    assert.deepEqual(
      messages.map(({ role }) => role),
      ["user", "assistant", "toolResult", "assistant", "toolResult", "assistant"],
    );
    const key = new RegExp(`^copilot:${await sessionIdOf(chat)}:(assistant|toolResult):[0-9a-f]{16}:`);
    for (const { idempotencyKey } of messages.slice(1)) assert.match(idempotencyKey, key);
  });

  test("a chat remembers its turns, and saying yes twice is stored twice", async () => {
    const chat = newChat();
    await say(chat, "yes");
    await say(chat, "yes");
    const { body } = await nextRequest(chat);
    assert.deepEqual(
      body.messages.map(({ role }) => role),
      ["system", "user", "assistant", "user", "assistant", "user"],
    );
    assert.deepEqual((await transcript(chat)).slice(0, 4).map(textOf), ["yes", "ok", "yes", "ok"]);
  });

  test("a hook may redact what is stored, but not change its key", async () => {
    const chat = newChat();
    await say(chat, script({ text: "the password is hunter2" }));
    const [, reply] = await transcript(chat);
    assert.equal(textOf(reply), "the password is [redacted]");
    assert.match(reply.idempotencyKey, /^copilot:/);
  });

  test("line separators and emoji survive the pipe in both directions", async () => {
    const odd = "a\u2028b\u2029c 🦞";
    const prompt = script({ tools: [{ name: "probe_echo", args: { value: odd } }] }, { text: odd });
    assert.equal(await say(newChat(), prompt), odd);
    assert.deepEqual(toolResults(requestsFor(prompt).at(-1)), [`echo ${odd}`]);
  });

  test("an abort closes the provider's stream, and the chat goes on with the prompt seen once", async () => {
    const chat = newChat();
    await say(chat, "before");
    const prompt = script({ deltas: 2000, gapMs: 50 });
    const { runId, done } = await startStreaming(chat, prompt);
    await gateway.request("chat.abort", { sessionKey: chat, runId });
    assert.equal((await done).state, "aborted");
    const [request] = requestsFor(prompt);
    await until(() => request.closedAt);
    assert.equal(request.finished, false);
    assert.equal(timesSeen(await nextRequest(chat, script({})), prompt), 1);
  });

  test("after /reset the model knows nothing of what came before", async () => {
    const chat = newChat();
    await say(chat, "the safe's code is 4711");
    assert.equal(timesSeen(await nextRequest(chat), "code is 4711"), 1);
    await say(chat, "/reset");
    assert.equal(timesSeen(await nextRequest(chat), "code is 4711"), 0);
  });
}
