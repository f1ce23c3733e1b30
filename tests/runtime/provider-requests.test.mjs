// What goes out to a provider for a host that gives only `params` and `compat`. The scripted model checks the dialect.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { answerWith, chunk, ending } from "../support/answers.mjs";
import { failed, lastCall, succeeded } from "../support/inspect.mjs";
import { frame, script } from "../support/model.mjs";
import { startWorld, tool } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { model } = world;
afterEach(() => Object.assign(model, { intercept: undefined, extensions: [] }));

const [COMPLETIONS, RESPONSES, MESSAGES] = ["openai-completions", "openai-responses", "anthropic-messages"];
const CONVERSATION = ["model", "messages", "input", "instructions", "system", "tools", "stream"];
const fieldsOf = ({ body }) => Object.fromEntries(Object.entries(body).filter(([key]) => !CONVERSATION.includes(key)));
const toolTurn = () => script({ tools: [{ name: "look" }] });

function chatOn(modelFields, fields) {
  model.log.length = 0;
  const first = world.byok({ model: world.byokModel(modelFields), tools: [tool("look")], ...fields });
  return { ...first, prompt: toolTurn() };
}

/** The request that follows a tool's result. */
async function sent(modelFields, fields) {
  succeeded(await world.shim.run(chatOn(modelFields, fields)));
  return lastCall(world);
}

for (const [api, expected] of [
  [COMPLETIONS, { stream_options: { include_usage: true } }],
  [RESPONSES, { store: false }],
  [MESSAGES, { max_tokens: 900 }],
]) {
  test(`${api} gets nothing unasked: attached, resumed, or in a compaction`, async () => {
    const chat = chatOn({ api, maxTokens: expected.max_tokens }, { thinkLevel: "off" });
    succeeded(await world.shim.run(chat));
    const shim = await world.restart();
    assert.equal(succeeded(await shim.run({ ...chat, prompt: toolTurn() })).thread.how, "resumed");
    assert.equal((await shim.call("session/compact", chat)).compacted, true);

    const calls = model.calls();
    assert.deepEqual(calls.slice(0, -1).map(fieldsOf), Array(4).fill(expected));
    assert.deepEqual({ ...fieldsOf(calls.at(-1)), tool_choice: "any" }, { ...expected, tool_choice: "any" });
    assert.doesNotMatch(JSON.stringify(calls.map(({ body }) => body)), /"refusal"|"_*copilot\w*":/);
    const vendors = calls
      .flatMap(({ headers }) => Object.keys(headers))
      .filter((name) => /^(x-|copilot|openai)/.test(name));
    assert.deepEqual([...new Set(vendors)].sort(), api === MESSAGES ? ["x-api-key", "x-initiator"] : ["x-initiator"]);
  });
}

// The runtime has ways of its own with each family that it knows.
const FAMILIES = [
  "gpt-4.1",
  "gpt-5.2",
  "gpt-5.3-codex",
  "o3",
  "claude-opus-4-6",
  "gemini-3-pro-preview",
  "grok-4",
  "kimi-k2.5",
];

for (const [api, expected] of [
  [COMPLETIONS, ["stream_options"]],
  [RESPONSES, ["store"]],
  [MESSAGES, ["max_tokens"]],
]) {
  test(`no model's name brings a field of the runtime's into ${api}`, async () => {
    for (const id of FAMILIES) assert.deepEqual([id, Object.keys(fieldsOf(await sent({ api, id })))], [id, expected]);
  });
}

const params = { temperature: 0.2, topP: 0.9, maxTokens: 777, stop: "END" };
const usage = { stream_options: { include_usage: true } };
const thinker = (compat) => ({ reasoning: true, compat: { supportsUsageInStreaming: false, ...compat } });

for (const [name, modelFields, thinkLevel, expected] of [
  [
    "params, with a zero-retention rule",
    { params: { ...params, seed: 7, extra_body: { provider: { zdr: true } } } },
    undefined,
    { ...usage, temperature: 0.2, top_p: 0.9, max_tokens: 777, stop: ["END"], seed: 7, provider: { zdr: true } },
  ],
  [
    "params on Responses",
    { api: RESPONSES, params },
    "off",
    { temperature: 0.2, top_p: 0.9, max_output_tokens: 777, store: false },
  ],
  [
    "params on Messages",
    { api: MESSAGES, params },
    "off",
    { temperature: 0.2, max_tokens: 777, stop_sequences: ["END"] },
  ],
  ["a think level", thinker(), "high", { reasoning_effort: "high" }],
  ["a think level for a model that does not reason", { api: RESPONSES, reasoning: false }, "high", { store: false }],
  ["supportsReasoningEffort: false", thinker({ supportsReasoningEffort: false }), "high", {}],
  ["reasoningEffortMap", thinker({ reasoningEffortMap: { high: "max" } }), "high", { reasoning_effort: "max" }],
  ["supportedReasoningEfforts", thinker({ supportedReasoningEfforts: ["low"] }), "high", { reasoning_effort: "low" }],
  [
    "DeepSeek's switch",
    { ...thinker(), id: "deepseek-v4-flash", reasoning: false },
    "off",
    { thinking: { type: "disabled" } },
  ],
  ["Qwen's thinkingFormat", thinker({ thinkingFormat: "qwen" }), "off", { enable_thinking: false }],
  [
    "a chat template's thinkingFormat",
    { ...thinker({ thinkingFormat: "qwen-chat-template" }), params: { chat_template_kwargs: { a: 1 } } },
    "low",
    { chat_template_kwargs: { enable_thinking: true, a: 1 } },
  ],
  ["OpenRouter's thinkingFormat", thinker({ thinkingFormat: "openrouter" }), "low", { reasoning: { effort: "low" } }],
  ["openRouterRouting", thinker({ openRouterRouting: { only: ["a"] } }), undefined, { provider: { only: ["a"] } }],
  ["supportsTemperature: false", { ...thinker({ supportsTemperature: false }), params: { temperature: 0 } }, "off", {}],
  [
    "a long cacheRetention",
    { ...thinker({ supportsPromptCacheKey: true }), params: { cacheRetention: "long" } },
    undefined,
    { prompt_cache_key: "the-chat", prompt_cache_retention: "24h" },
  ],
  ["the host's own requestFields", { requestFields: { top_p: 1 }, params }, "high", { top_p: 1 }],
]) {
  test(`the request's fields follow ${name}`, async () => {
    model.extensions = ["provider", "enable_thinking", "chat_template_kwargs", "reasoning", "thinking"];
    assert.deepEqual(fieldsOf(await sent(modelFields, { thinkLevel, sessionId: "the-chat" })), expected);
  });
}

const marksOf = ({ body }) => JSON.stringify(body).match(/"cache_control":\{[^}]*\}/g) ?? [];
const SHORT = '"cache_control":{"type":"ephemeral"}';

for (const [name, modelFields, expected] of [
  ["Messages", { api: MESSAGES }, Array(3).fill(SHORT)],
  [
    "a long cacheRetention",
    { api: MESSAGES, params: { cacheRetention: "long" } },
    Array(3).fill(SHORT.replace("}", ',"ttl":"1h"}')),
  ],
  ["no cacheRetention", { api: MESSAGES, id: "claude-sonnet-4-5", params: { cacheRetention: "none" } }, []],
  ["cacheControlFormat", { compat: { cacheControlFormat: "anthropic" } }, Array(3).fill(SHORT)],
  ["a Claude model on plain completions", { id: "claude-sonnet-4.5" }, []],
]) {
  test(`the cache marks for ${name}`, async () => {
    model.extensions = modelFields.compat ? ["cache_control"] : [];
    assert.deepEqual(marksOf(await sent(modelFields)), expected);
  });
}

test("compat reshapes the conversation and the tools", async () => {
  model.extensions = ["name"];
  const compat = {
    supportsDeveloperRole: true,
    requiresToolResultName: true,
    unsupportedToolSchemaKeywords: ["default", "description"],
  };
  const parameters = { type: "object", properties: { default: { type: "string", default: "a" } } };
  const { body } = await sent({ reasoning: true, compat }, { tools: [tool("look", { parameters })] });
  assert.deepEqual([body.messages[0].role, body.messages.at(-1).name], ["developer", "look"]);
  assert.deepEqual(body.tools.at(-1).function.parameters.properties, { default: { type: "string" } });
});

test("an output limit that is most of the window shrinks as the prompt grows", async () => {
  const limitFor = async (systemPrompt) =>
    (await sent({ contextWindow: 32_768, maxTokens: 30_000 }, { systemPrompt })).body.max_tokens;
  assert.equal(await limitFor("short"), 30_000);
  const limit = await limitFor("word ".repeat(6000));
  // The proxy counts three bytes as a token, and may edit a few fields after it has counted.
  const room = 32_768 - JSON.stringify(lastCall(world).body).length / 3;
  assert.ok(Math.abs(limit - room) < 50, `a limit of ${limit} for room of ${room}`);
});

test("a model that takes no tools is offered none", async () => {
  succeeded(await world.shim.run({ ...chatOn({ compat: { supportsTools: false } }), prompt: "hello" }));
  assert.equal(lastCall(world).body.tools, undefined);
});

test("a provider that requires reasoning_content gets it within a turn, and after a resume", async () => {
  model.extensions = ["reasoning_content"];
  const chat = chatOn({ compat: { requiresReasoningContentOnAssistantMessages: true } });
  const thoughts = () =>
    lastCall(world).body.messages.flatMap((it) => (it.role === "assistant" ? [it.reasoning_content] : []));
  succeeded(await world.shim.run({ ...chat, prompt: script({ reasoning: ["hm"], tools: [{ name: "look" }] }) }));
  assert.deepEqual(thoughts(), ["hm"]);
  succeeded(await (await world.restart()).run({ ...chat, prompt: script() }));
  assert.deepEqual(thoughts(), ["", ""]);
});

test("Gemini gets its thought signature back with the call", async () => {
  model.extensions = ["extra_content"];
  const extra_content = { google: { thought_signature: "signed" } };
  const call = { index: 0, id: "c1", type: "function", function: { name: "look", arguments: "{}" }, extra_content };
  const chat = chatOn({});
  answerWith(model, chunk({ role: "assistant", tool_calls: [call] }) + ending("tool_calls"));
  succeeded(await world.shim.run(chat));
  assert.deepEqual(lastCall(world).body.messages.at(-2).tool_calls[0].extra_content, extra_content);
});

test("Anthropic gets its signed thinking back with the call, whatever the model is called", async () => {
  const block = (index, content_block, ...deltas) =>
    frame({ type: "content_block_start", index, content_block }) +
    deltas.map((delta) => frame({ type: "content_block_delta", index, delta })).join("") +
    frame({ type: "content_block_stop", index });
  const message = {
    id: "m",
    type: "message",
    role: "assistant",
    model: "m",
    content: [],
    usage: { input_tokens: 1, output_tokens: 1 },
  };
  const requestFields = { max_tokens: 8192, thinking: { type: "adaptive" } };
  const chat = chatOn({ api: MESSAGES, reasoning: true, requestFields }, { thinkLevel: "adaptive" });
  answerWith(
    model,
    frame({ type: "message_start", message }) +
      block(
        0,
        { type: "thinking", thinking: "" },
        { type: "thinking_delta", thinking: "hm" },
        { type: "signature_delta", signature: "signed" },
      ) +
      block(1, { type: "tool_use", id: "t1", name: "look", input: {} }) +
      frame({ type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 5 } }) +
      frame({ type: "message_stop" }),
  );
  succeeded(await world.shim.run(chat));
  const { thinking, messages } = lastCall(world).body;
  assert.deepEqual(thinking, requestFields.thinking);
  assert.deepEqual(messages.at(-2).content[0], { type: "thinking", thinking: "hm", signature: "signed" });
});

for (const [when, step] of [
  ["before it answers", { waitMs: 5000 }],
  ["in the middle of a stream", { text: "half", cut: "stall" }],
]) {
  test(`timeoutSeconds ends a provider's silence ${when}`, async () => {
    const result = await world.shim.run({ ...chatOn({ timeoutSeconds: 0.3 }), prompt: script(step) });
    assert.match(failed(result, "STALLED").message, /300ms \(timeoutSeconds\)/);
    assert.equal(model.calls().length, 1);
  });
}

test("a timeoutSeconds above stallTimeoutMs gives a slow provider its time", async () => {
  const shim = await world.addShim({ config: { stallTimeoutMs: 1500 } });
  const chat = chatOn({ timeoutSeconds: 60 });
  succeeded(await shim.run({ ...chat, prompt: script({ waitMs: 2500 }) }));
});

test("a setting that has no effect is named to the operator, once for a thread", async () => {
  const chat = chatOn({ params: { temperature: 1, top_k: 3 } });
  const [notice, ...others] = succeeded(await world.shim.run(chat)).notices;
  assert.deepEqual([notice.kind, notice.forUser, others], ["setting-unmet", false, []]);
  assert.match(notice.message, /^params\.top_k: .*extra_body/);
  assert.deepEqual(succeeded(await world.shim.run({ ...chat, prompt: "again" })).notices, []);
});
