import assert from "node:assert/strict";
import { test } from "node:test";
import { PNG } from "../../support/inspect.mjs";
import { script } from "../../support/model.mjs";
import { textOf, until } from "../gateway.mjs";
import { gateway, heard, newChat, nextRequest, probe, requestsFor, say, status } from "../stage.mjs";
import { timesSeen, toolNames, toolResults, toolStarts, transcript } from "../stage.mjs";

const COLOURS = { question: "Which colour?", choices: ["red", "green", "blue"], allow_freeform: true };

const questionIn = (chat) => gateway.payloadOf("question.requested", ({ sessionKey }) => sessionKey === chat);

/** The model asks, the user's next message answers. Gives what the model read. */
async function answerWith(reply, tool = { name: "ask_user", args: COLOURS }) {
  const chat = newChat();
  const prompt = script({ tools: [tool] });
  const { done } = await gateway.send(chat, prompt);
  await questionIn(chat);
  await gateway.send(chat, reply);
  assert.equal((await done).state, "final");
  return toolResults(requestsFor(prompt).at(-1))[0];
}

export default function () {
  test("the runtime's ask_user is answered by number, by label and freely", async () => {
    assert.match(await answerWith("2"), /green/);
    assert.match(await answerWith("Blue"), /blue/);
    assert.match(await answerWith("mauve, please"), /mauve, please/);
  });

  test("a question with more choices than buttons is still answered by number", async () => {
    const args = { ...COLOURS, choices: ["red", "green", "blue", "black", "white", "pink"] };
    assert.match(await answerWith("6", { name: "ask_user", args }), /pink/);
  });

  test("OpenClaw's own ask_user is answered by the next message", async () => {
    const questions = [
      { id: "colour", header: "Colour", question: "Which?", options: [{ label: "red" }, { label: "green" }] },
    ];
    const tool = { name: "tool_call", args: { id: "ask_user", args: { questions } } };
    assert.match(await answerWith("2", tool), /green/);
  });

  test("an abort cancels an open question", async () => {
    const chat = newChat();
    const { runId, done } = await gateway.send(chat, script({ tools: [{ name: "ask_user", args: COLOURS }] }));
    const { id } = await questionIn(chat);
    await gateway.request("chat.abort", { sessionKey: chat, runId });
    assert.equal((await done).state, "aborted");
    const payload = await gateway.payloadOf("question.resolved", (question) => question.id === id);
    assert.equal(payload.status, "cancelled");
  });

  test("a message sent during a turn steers it, and is stored once", async () => {
    const chat = newChat();
    const prompt = script(
      { tools: [{ name: "probe_wait", args: { value: "steered", ms: 5000 } }] },
      { text: "turned" },
    );
    const { done } = await gateway.send(chat, prompt);
    await until(() => toolStarts("steered"));
    await gateway.send(chat, "go left instead", { queueMode: "steer" });
    assert.equal((await done).text, "turned");
    assert.equal(requestsFor(prompt, { anywhere: true }).length, 2);
    assert.equal(timesSeen(await nextRequest(chat), "go left instead"), 1);
    const stored = (await transcript(chat)).map(textOf);
    assert.deepEqual(stored.slice(2, 5), ["waited steered", "go left instead", "turned"]);
    assert.equal(stored.length, 7);
  });

  test("an attached image reaches the model", async () => {
    const attachments = [{ type: "image", mimeType: "image/png", fileName: "pixel.png", content: PNG }];
    const { body } = await nextRequest(newChat(), "what is this?", { attachments });
    const images = body.messages.at(-1).content.filter(({ type }) => type === "image_url");
    assert.equal(images.length, 1);
    assert.match(images[0].image_url.url, /^data:image\/\w+;base64,/);
  });

  test("the think level becomes the reasoning effort", async () => {
    const { body } = await nextRequest(newChat("thinker"), "", { thinking: "high" });
    assert.equal(body.reasoning_effort, "high");
  });

  test("reasoning streams apart from the reply", async () => {
    const { runId, text } = await gateway.chat(
      newChat("thinker"),
      script({ reasoning: ["let me ", "see"], text: "seen" }),
    );
    assert.equal(text, "seen");
    assert.equal(gateway.streamed(runId, "thinking").at(-1).text, "let me see");
  });

  test("a chat channel gets reasoning and partial replies, then the reply once", async () => {
    const sessionKey = newChat("thinker");

    const text = script({ reasoning: ["hmm"], pieces: ["one ", "two"], gapMs: 500 });
    const { reasoning, partial, delivered } = await probe("inbound", { sessionKey, text });
    assert.deepEqual([reasoning, partial.at(-1), delivered], [["hmm"], "one two", ["one two"]]);
  });

  test("usage is the sum of the turn's model calls", async () => {
    const message = script({ tools: [{ name: "probe_echo" }], promptTokens: 700 }, { text: "ok", promptTokens: 900 });
    const { agentMeta } = (await gateway.agent({ sessionKey: newChat(), message })).result.meta;
    assert.equal(agentMeta.agentHarnessId, "copilot");
    assert.deepEqual([agentMeta.usage.input, agentMeta.usage.output, agentMeta.promptTokens], [1600, 10, 900]);
  });

  test("a second plugin hears every hook of a turn", async () => {
    const chat = newChat();
    await say(chat, "an earlier turn");
    await until(async () => (await heard(chat)).some(({ name }) => name === "agent_end"));
    const earlier = (await heard(chat)).length;
    await say(chat, script({ tools: [{ name: "probe_echo", args: { value: "hooked" } }] }, { text: "hooked" }));
    const hooks = await until(async () => {
      const byName = Object.fromEntries((await heard(chat)).slice(earlier).map((event) => [event.name, event]));
      return byName.agent_end && byName;
    });
    assert.deepEqual(Object.keys(hooks).sort(), [
      ...["after_tool_call", "agent_end", "before_agent_run", "before_message_write"],
      ...["before_prompt_build", "before_tool_call", "llm_input", "llm_output"],
    ]);
    assert.equal(hooks.before_prompt_build.messages, 2);
    assert.equal(hooks.after_tool_call.toolName, "probe_echo");
    assert.deepEqual(hooks.llm_output.assistantTexts, ["hooked"]);
    assert.deepEqual([hooks.agent_end.success, hooks.agent_end.messages], [true, 6]);
  });

  test("before_prompt_build adds context that is not stored, and narrows the tools", async () => {
    const chat = newChat();
    const enriched = await nextRequest(chat, "ENRICH");
    assert.match(textOf(enriched.body.messages[0]), /PROBE-SYSTEM/);
    assert.match(textOf(enriched.body.messages.at(-1)), /PROBE-CONTEXT/);
    assert.doesNotMatch(JSON.stringify(await transcript(chat)), /PROBE-CONTEXT/);
    assert.deepEqual(
      toolNames(await nextRequest(chat, "NARROW")).filter((name) => /^(read|exec|probe_)/.test(name)),
      ["read"],
    );
  });

  test("before_agent_run keeps a prompt from the model, in later turns too", async () => {
    const chat = newChat();
    const { text, error } = await gateway.chat(chat, "something FORBIDDEN");
    assert.match(text || error, /The probe says no/);
    await say(chat, "something else");
    assert.deepEqual(requestsFor("something FORBIDDEN", { anywhere: true }), []);
  });

  test("/btw is answered from the transcript, and the thread never hears of it", async () => {
    const chat = newChat();
    await say(chat, "the main topic");
    const { turns } = (await status()).usage.main;
    const question = script({ text: "an aside" });
    await gateway.send(chat, `/btw ${question}`);
    const payload = await gateway.payloadOf("chat.side_result", ({ sessionKey }) => sessionKey === chat);
    assert.equal(payload.text, "an aside");
    assert.equal((await status()).usage.main.turns, turns + 1);
    assert.equal(timesSeen(requestsFor(question).at(-1), "the main topic"), 1);
    assert.equal(timesSeen(await nextRequest(chat), "an aside"), 0);
  });

  test("/btw on a subscription is answered on the chat's account", async () => {
    const chat = newChat("github");
    const { authorization } = (await nextRequest(chat)).headers;
    const question = script({ text: "an aside" });
    await gateway.send(chat, `/btw ${question}`);
    assert.equal(
      (await gateway.payloadOf("chat.side_result", ({ sessionKey }) => sessionKey === chat)).text,
      "an aside",
    );
    assert.equal(requestsFor(question).at(-1).headers.authorization, authorization);
  });

  test("a scheduled job runs with its own tool allowlist", async () => {
    const message = script({ text: "the report" });
    const job = await gateway.cron("add", {
      name: "report",
      agentId: "main",
      schedule: { kind: "every", everyMs: 86_400_000 },
      sessionTarget: "isolated",
      payload: { kind: "agentTurn", message, toolsAllow: ["read"] },
      delivery: { mode: "none" },
    });
    await gateway.cron("run", { id: job.id, mode: "force" });
    const run = await until(async () => (await gateway.cron("runs", { id: job.id })).entries[0]);
    assert.deepEqual([run.status, run.summary], ["ok", "the report"]);
    const [request] = requestsFor(message);
    assert.deepEqual(toolNames(request), ["read", "tool_search", "tool_describe", "tool_call"]);
    assert.doesNotMatch(textOf(request.body.messages[0]), /^- web_fetch/m);
  });

  test("a title is made by an isolated call with no tools and no persona", async () => {
    const { turns } = (await status()).usage.titler ?? { turns: 0 };
    const message = script({ text: "Tide tables" });
    assert.equal(
      (await gateway.request("sessions.title.prepare", { agentId: "titler", message })).title,
      "Tide tables",
    );
    const [request] = requestsFor(message);
    assert.deepEqual(toolNames(request), []);
    assert.equal(timesSeen(request, "Quillon"), 0);
    assert.equal((await status()).usage.titler.turns, turns + 1);
  });
}
