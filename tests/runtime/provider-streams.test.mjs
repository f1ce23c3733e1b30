// Streams that OpenClaw's own runtime understands, and replies that end before the model had finished.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { gzipSync } from "node:zlib";
import { answerWith, chunk, DONE, ending } from "../support/answers.mjs";
import { failed, noticeKinds, succeeded, textOf } from "../support/inspect.mjs";
import { frame, script } from "../support/model.mjs";
import { startWorld, tool } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;
afterEach(() => (model.intercept = undefined));

const says = (...pieces) => pieces.map((content) => chunk({ role: "assistant", content })).join("");
const stop = ending("stop");
const lastStored = ({ sessionId }) => shim.transcriptOf(sessionId).at(-1).message;
const on = (api, fields) => world.byok({ model: world.byokModel({ api }), tools: [tool("look")], ...fields });

const item = {
  id: "m",
  type: "message",
  role: "assistant",
  content: [{ type: "output_text", text: "done", annotations: [] }],
};
const response = { id: "r", object: "response", model: "m", status: "completed", output: [item] };
const responseSays = [
  { type: "response.created", response: { ...response, status: "in_progress", output: [] } },
  { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
  { type: "response.output_text.delta", item_id: "m", output_index: 0, content_index: 0, delta: "done" },
  { type: "response.output_item.done", output_index: 0, item },
];
const usage = { input_tokens: 1, output_tokens: 1 };
const messageSays = (stop_reason) => [
  { type: "message_start", message: { id: "m", type: "message", role: "assistant", model: "m", content: [], usage } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "done" } },
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason }, usage },
  { type: "message_stop" },
];
const framed = (events) => events.map(frame).join("");
const text = (words) => ({ type: "text", text: words });
const whole = {
  id: "c",
  choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: "done" } }],
};

for (const [name, answer, { thought = "", api = "openai-completions" } = {}] of [
  ["a thought whose tag is split", says("<thi", "nk>musing", "</think>", "done") + stop, { thought: "musing" }],
  [
    "a thought whose opening tag was in the prompt",
    says("musing", "</think>\n\n", "done") + stop,
    { thought: "musing" },
  ],
  ["content as a list of text blocks", says([text("do")], [text("ne")]) + stop],
  [
    "Mistral's thinking blocks",
    says([{ type: "thinking", thinking: [text("musing")] }], "done") + stop,
    { thought: "musing" },
  ],
  ["a thought in `reasoning`", chunk({ reasoning: "musing" }) + says("done") + stop, { thought: "musing" }],
  ["[DONE] with no finish_reason", says("do", "ne") + DONE],
  ["a finish_reason with no [DONE]", says("done") + chunk({}, "stop")],
  ["another word for stop", says("done") + ending("eos")],
  ["a last event without its blank line", (says("done") + chunk({}, "stop")).trimEnd()],
  [
    "CRLF, comments and a byte-order mark",
    `\ufeff: hello\n\n${says("done")}: ping\n\n${stop}`.replaceAll("\n", "\r\n"),
  ],
  ["chunks with no choices", frame({ choices: [], prompt_filter_results: [] }) + says("done") + stop],
  ["chunks with a type", frame({ type: "message", choices: [{ index: 0, delta: { content: "done" } }] }) + stop],
  ["a refusal", chunk({ role: "assistant", refusal: "done" }) + stop],
  ["a whole answer to a request for a stream", { body: whole }],
  ["a stream that is labelled as JSON", { body: says("done") + stop }],
  ["a gzipped stream", { headers: { "content-encoding": "gzip" }, body: gzipSync(says("done") + stop) }],
  [
    "a last Responses event without the output",
    framed([...responseSays, { type: "response.completed", response: { ...response, output: [] } }]),
    { api: "openai-responses" },
  ],
  [
    "Messages events without names",
    framed(messageSays("end_turn")).replace(/^event.*\n/gm, ""),
    { api: "anthropic-messages" },
  ],
]) {
  test(`${name}: answered in one call`, async () => {
    answerWith(model, answer);
    const attempt = on(api);
    const result = succeeded(await shim.run(attempt));
    const { content } = lastStored(attempt);
    assert.deepEqual([result.text, shim.streamed(attempt.runId), textOf(content)], Array(3).fill("done"));
    const stored = content.find(({ type }) => type === "thinking")?.thinking ?? "";
    assert.deepEqual([shim.streamed(attempt.runId, "reasoning"), stored], [thought, thought]);
    assert.deepEqual([result.stopReason, result.notices, model.calls().length], ["stop", [], 1]);
  });
}

test("a thought with no opening tag that runs past the output limit is no part of the answer", async () => {
  answerWith(
    model,
    says("musing") + ending("length"),
    says(" more</think>", "do") + ending("length"),
    says("ne") + stop,
  );
  const attempt = on("openai-completions");
  assert.deepEqual([succeeded(await shim.run(attempt)).text, shim.streamed(attempt.runId)], ["done", "done"]);
});

test("a subscription's thought in tags is reasoning too", async () => {
  const attempt = world.subscription({ prompt: script({ pieces: ["<think>mus", "ing</think>", "done"], gapMs: 5 }) });
  assert.equal(succeeded(await shim.run(attempt)).text, "done");
  assert.equal(shim.streamed(attempt.runId, "reasoning"), "musing");
});

test("a thought that is never closed is the answer, if there is no other", async () => {
  const attempt = world.byok({ prompt: script({ pieces: ["<think>\nAt ", "six."], gapMs: 5 }) });
  assert.deepEqual([succeeded(await shim.run(attempt)).text, shim.streamed(attempt.runId)], ["At six.", "At six."]);
});

for (const api of ["openai-completions", "openai-responses", "anthropic-messages"]) {
  test(`${api}: a reply can be made to end at the output limit, but a call that is cut there does not run`, async () => {
    const run = (...steps) => {
      answerWith(model);
      return shim.run({ ...on(api), stopAtOutputLimit: true, prompt: script(...steps) });
    };
    const { text, stopReason } = succeeded(await run({ text: "The tide", finish: "length" }));
    assert.deepEqual([text, stopReason, model.calls().length], ["The tide", "length", 1]);
    const before = shim.callsOf("tool/call").length;
    await run({ tools: [{ name: "look" }], finish: "length" });
    assert.equal(shim.callsOf("tool/call").length, before);
  });
}

const calls = (...pieces) => pieces.map((piece) => chunk({ role: "assistant", tool_calls: [piece] })).join("");
const look = (args, rest) => ({ function: { name: "look", arguments: args }, ...rest });
const [A, B] = ['{"value":"a"}', '{"value":"b"}'];
const called = ending("tool_calls");

for (const [name, answer, values] of [
  ["with no index", calls(look(A, { id: "1" }), look(B, { id: "2" })) + called, ["a", "b"]],
  ["with no id", calls(look(A, { index: 0 }), look(B, { index: 1 })) + called, ["a", "b"]],
  ["all at index 0", calls(look(A, { index: 0, id: "1" }), look(B, { index: 0, id: "2" })) + called, ["a", "b"]],
  [
    "whose name comes in every piece",
    calls(look('{"value"', { index: 0, id: "1" }), look(':"a"}', { index: 0 })) + called,
    ["a"],
  ],
  ["whose arguments are an object", calls(look({ value: "a" }, { index: 0, id: "1" })) + called, ["a"]],
  [
    "cut between two braces of a string",
    calls(look('{"value":"{a}', { index: 0, id: "1" }), look('{b}"}', { index: 0, id: "1" })) + called,
    ["{a}{b}"],
  ],
  ["with neither index nor id", calls(look(A), look(B)) + called, ["a", "b"]],
  ["that end with stop", calls(look(A, { index: 0, id: "1" })) + stop, ["a"]],
  ["that end with [DONE] alone", calls(look(A, { index: 0, id: "1" })) + DONE, ["a"]],
  ["in the older function_call", chunk({ function_call: look(A).function }) + ending("function_call"), ["a"]],
]) {
  test(`tool calls ${name} each run once`, async () => {
    answerWith(model, answer);
    const attempt = on("openai-completions");
    assert.equal(succeeded(await shim.run(attempt)).text, "ok");
    assert.deepEqual(
      shim
        .callsOf("tool/call", attempt.runId)
        .map(({ args }) => args.value)
        .sort(),
      values,
    );
  });
}

const dsml = (body) =>
  `<｜DSML｜tool_calls>\n<｜DSML｜invoke name="look">\n${body}\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>`;
const bracketed = (name) => `[${name}]\n${A}\n[END_TOOL_REQUEST]`;

for (const [name, written, prose = ""] of [
  ["in brackets", bracketed("look")],
  ["after a thought", `<think>hm</think>\n${bracketed("look")}`],
  ["in Harmony's tokens", `<|channel|>commentary to=look code<|message|>${A}<|call|>`],
  [
    "in Harmony's whole form",
    `<|start|>assistant<|channel|>commentary to=functions.look <|constrain|>json<|message|>${A}`,
  ],
  ["in Harmony with no space", `<|channel|>commentary to=look<|constrain|>json<|message|>${A}<|call|>`],
  ["in Harmony with the recipient first", `to=functions.look<|channel|>commentary json<|message|>${A}<|call|>`],
  ["in Harmony with no channel", `to=look<|constrain|>json<|message|>${A}`],
  ["in Harmony without its tokens", `commentary to=functions.look json${A}`],
  ["as a function element", "<function=look>\n<parameter=value>\na\n</parameter>\n</function>"],
  [
    "in DeepSeek's markup",
    `Looking.\n\n${dsml('<｜DSML｜parameter name="value" string="true">a</｜DSML｜parameter>')}`,
    "Looking.",
  ],
]) {
  test(`a call that is written ${name} runs, and its text is not left with the user`, async () => {
    answerWith(model, says(...written.match(/.{1,7}/gs)) + stop);
    const attempt = on("openai-completions");
    succeeded(await shim.run(attempt));
    assert.deepEqual(
      shim.callsOf("tool/call", attempt.runId).map(({ name, args }) => [name, args]),
      [["look", { value: "a" }]],
    );
    assert.equal(shim.streamed(attempt.runId), `${prose}ok`);
    assert.equal(textOf(shim.transcriptOf(attempt.sessionId)[1].message.content), prose);
  });
}

for (const [name, written] of [
  ["is quoted in prose", `Write this:\n${bracketed("look")}`],
  ["stands in a code block", `\`\`\`\n${dsml("")}\n\`\`\``],
  ["names a tool that was not offered", bracketed("exec")],
]) {
  test(`a written call that ${name} stays text`, async () => {
    answerWith(model, says(written) + stop);
    const attempt = on("openai-completions");
    assert.equal(succeeded(await shim.run(attempt)).text, written);
    assert.deepEqual([shim.callsOf("tool/call", attempt.runId), model.calls().length], [[], 1]);
  });
}

const incomplete = (reason) => ({
  type: "response.incomplete",
  response: { ...response, status: "incomplete", incomplete_details: { reason } },
});

for (const [name, api, answer, stopReason, words] of [
  ["a filter", "openai-completions", says("done") + ending("content_filter"), "error", /content filter/],
  [
    "a reason of the provider's own",
    "openai-completions",
    says("done") + ending("insufficient_system_resource"),
    "error",
    /an error/,
  ],
  ["an error", "openai-completions", says("done") + ending("error"), "error", /an error/],
  ["the output limit", "openai-completions", says("done") + ending("length"), "length", /maxTokens/],
  ["a filter", "openai-responses", framed([...responseSays, incomplete("content_filter")]), "error", /content filter/],
  [
    "the output limit",
    "openai-responses",
    framed([...responseSays, incomplete("max_output_tokens")]),
    "length",
    /maxTokens/,
  ],
  ["a filter", "anthropic-messages", framed(messageSays("refusal")), "error", /content filter/],
  ["the output limit", "anthropic-messages", framed(messageSays("max_tokens")), "length", /maxTokens/],
]) {
  test(`an ${api} reply cut by ${name} says so to the user, and in its stopReason`, async () => {
    answerWith(model, ...Array(9).fill(answer));
    const attempt = on(api);
    const result = succeeded(await shim.run(attempt));
    assert.match(result.text, /^(done)+$/);
    assert.deepEqual([result.stopReason, lastStored(attempt).stopReason], [stopReason, stopReason]);
    assert.deepEqual([noticeKinds(result), result.notices[0].forUser], [["reply-cut"], true]);
    assert.match(result.notices[0].message, words);
  });
}

test("a subscription's reply that a filter cut says so too", async () => {
  answerWith(model, says("half") + ending("content_filter"));
  assert.deepEqual(noticeKinds(succeeded(await shim.run(world.subscription()))), ["reply-cut"]);
});

test("a filter that leaves nothing fails the turn", async () => {
  answerWith(model, ending("content_filter"));
  assert.equal(failed(await shim.run(world.byok()), "CONTENT_FILTERED").replaySafe, true);
});

test("a tool call that the output limit cut is not run", async () => {
  answerWith(model, ...Array(9).fill(calls(look('{"value":"a', { index: 0, id: "1" })) + ending("length")));
  const attempt = on("openai-completions");
  assert.match(failed(await shim.run(attempt), "PROVIDER_ERROR").message, /tool call.*maxTokens/);
  assert.deepEqual(shim.callsOf("tool/call", attempt.runId), []);
});

for (const [api, events] of [
  ["openai-responses", responseSays],
  ["anthropic-messages", messageSays("end_turn").slice(0, 3)],
]) {
  test(`an ${api} stream that ends half way is not taken for the answer`, async () => {
    answerWith(model, framed(events));
    const attempt = on(api, { prompt: script({ text: "whole" }) });
    assert.deepEqual([succeeded(await shim.run(attempt)).text, shim.streamed(attempt.runId)], ["whole", "whole"]);
  });
}
