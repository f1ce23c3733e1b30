// Whatever an error's shape, the user gets the provider's words and the host gets the right code.
import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { answerWith, chunk, DONE } from "../support/answers.mjs";
import { assertIncludes, assertLacks, failed, filesHolding } from "../support/inspect.mjs";
import { frame, script } from "../support/model.mjs";
import { startWorld, tool } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;
afterEach(() => (model.intercept = undefined));

const WORDS = "the fjord is closed";
const usual = (message = WORDS, rest) => ({ error: { message, ...rest } });
const typed = (type, body) => ({ headers: { "content-type": type }, body });
const packed = (encoding, pack) => ({ headers: { "content-encoding": encoding }, body: pack(JSON.stringify(usual())) });
const page = `<!DOCTYPE html><html><head><style>p { color: red }</style></head><body><p>${WORDS}</p></body></html>`;

async function errorOf(answer, code, api = "openai-completions", fields) {
  answerWith(model, ...Array(9).fill(answer));
  return failed(await shim.run(world.byok({ model: world.byokModel({ api }), ...fields })), code);
}

for (const api of ["openai-completions", "openai-responses", "anthropic-messages"]) {
  for (const [name, answer, code, words = [WORDS]] of [
    ["a 400 with a list", { status: 400, body: [usual()] }, "PROVIDER_ERROR"],
    ["a 400 with a string", { status: 400, body: { error: WORDS } }, "PROVIDER_ERROR"],
    [
      "a 422 with details",
      { status: 422, body: { detail: [{ loc: ["body", "stream_options"], msg: WORDS }] } },
      "PROVIDER_ERROR",
      [`body: stream_options: ${WORDS}`],
    ],
    [
      "a 400 that names its field apart",
      { status: 400, body: usual(WORDS, { param: "seed" }) },
      "PROVIDER_ERROR",
      ["seed"],
    ],
    ...[
      "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window` for this model",
      "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for this model",
      "max_tokens is too large: 32000. This model supports at most 16384 completion tokens",
    ].map((message) => [message, { status: 400, body: usual(message) }, "INVALID_REQUEST", ["maxTokens"]]),
    ...[
      [400, "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0"],
      [400, "ExceededBudget: User=ada over budget. Spend=10.2, Budget=10.0"],
      [403, "Key limit exceeded (monthly limit). Manage it in your settings"],
      [429, "Budget exceeded for this team"],
    ].map(([status, message]) => [`a ${status} "${message}"`, { status, body: usual(message) }, "BILLING", [message]]),
    ["a 400 of an unknown shape", { status: 400, body: { why: WORDS } }, "PROVIDER_ERROR"],
    [
      "a 400 with the words of another provider",
      { status: 400, body: usual("failed", { metadata: { raw: WORDS } }) },
      "PROVIDER_ERROR",
    ],
    [
      "a 404 in Latin-1",
      { status: 404, ...typed("text/plain; charset=iso-8859-1", Buffer.from("fermé", "latin1")) },
      "PROVIDER_ERROR",
      ["fermé"],
    ],
    ["a gzipped 401", { status: 401, ...packed("gzip", gzipSync) }, "AUTH_REJECTED"],
    ["a 403 in Brotli", { status: 403, ...packed("br", brotliCompressSync) }, "AUTH_REJECTED"],
    ["a 200 whose body is an error", { body: usual() }, "PROVIDER_ERROR"],
    ["a 200 whose body is a 401", { body: usual(WORDS, { code: 401 }) }, "AUTH_REJECTED"],
    ["a 200 that is a web page", typed("text/html", page), "PROVIDER_ERROR", ["baseUrl", WORDS]],
    ["a 200 of plain words", typed("text/plain", `error: ${WORDS}`), "PROVIDER_ERROR", ["baseUrl", WORDS]],
    ["an empty 200", { body: "" }, "PROVIDER_ERROR", ["baseUrl"]],
    ["a 200 that is other JSON", { body: { status: WORDS } }, "PROVIDER_ERROR", ["baseUrl", WORDS]],
    ["a 402", { status: 402, body: usual("Insufficient Balance") }, "BILLING", ["Insufficient Balance"]],
    ["a 429 for an empty account", { status: 429, body: usual(WORDS, { code: "insufficient_quota" }) }, "BILLING"],
    [
      "a 413 for tokens per minute",
      { status: 413, body: usual("Request too large on tokens per minute (TPM)") },
      "RATE_LIMITED",
      ["TPM"],
    ],
    ["a 400 of a filter", { status: 400, body: usual(WORDS, { code: "content_filter" }) }, "CONTENT_FILTERED"],
    [
      "a 400 of an overflow",
      { status: 400, body: usual("tokens in request more than max tokens allowed") },
      "CONTEXT_OVERFLOW",
      ["more than"],
    ],
  ]) {
    test(`${api}: ${name} is ${code} after one call, in the provider's words`, async () => {
      const { message } = await errorOf(answer, code, api);
      assertIncludes(message, ...words);
      assertLacks(message, "<", "color");
      assert.equal(model.calls().length, 1);
    });
  }
}

for (const [api, stream, code] of [
  ["openai-completions", chunk({ content: "half" }) + frame({ error: `${WORDS}: rate limit` }), "RATE_LIMITED"],
  ["openai-completions", frame({ choices: [{ delta: {}, ...usual(WORDS, { code: 402 }) }] }), "BILLING"],
  [
    "openai-completions",
    `${chunk({ content: "half" })}error: {"message":"${WORDS}: context size"}\n\n${DONE}`,
    "CONTEXT_OVERFLOW",
  ],
  ["openai-completions", chunk({ content: "half" }) + JSON.stringify(usual(WORDS, { code: 401 })), "AUTH_REJECTED"],
  ["openai-responses", frame({ type: "response.failed", response: usual() }), "PROVIDER_ERROR"],
  ["openai-responses", frame({ type: "error", code: "context_length_exceeded", message: WORDS }), "CONTEXT_OVERFLOW"],
  ["anthropic-messages", frame({ type: "error", ...usual(WORDS, { type: "rate_limit_error" }) }), "RATE_LIMITED"],
]) {
  test(`${api}: an error inside a stream is ${code}`, async () => {
    assertIncludes((await errorOf(stream, code, api, { maxRetries: 0 })).message, WORDS);
  });
}

for (const kind of ["byok", "subscription"]) {
  test(`no status costs a ${kind} turn the provider's words`, async () => {
    for (const status of [400, 401, 402, 403, 404, 405, 408, 409, 410, 413, 422, 429, 451, 500, 502, 503, 529]) {
      model.intercept = () => ({ status, body: usual(), headers: { "x-should-retry": "false", "retry-after": "0" } });
      assertIncludes((await shim.run(world[kind]({ maxRetries: 0 }))).error.message, WORDS, `HTTP ${status}`);
    }
  });
}

test("the provider's words arrive after a tool has run", async () => {
  const prompt = script({ tools: [{ name: "t" }] }, { status: 400, body: [usual()] });
  const error = failed(await shim.run(world.byok({ prompt, tools: [tool("t")] })), "PROVIDER_ERROR");
  assert.deepEqual([error.message.includes(WORDS), error.replaySafe], [true, false]);
});

test("a compaction that the provider refuses fails in its words", async () => {
  const chat = world.byok();
  await shim.run(chat);
  await shim.run(chat);
  answerWith(model, ...Array(9).fill({ body: usual() }));
  assertIncludes((await shim.call("session/compact", chat)).error.message, WORDS);
});

test("guidance and tools that are larger than the window name contextWindow", async () => {
  const attempt = world.byok({ model: world.byokModel({ contextWindow: 4000 }), systemPrompt: "word ".repeat(9000) });
  assertIncludes(failed(await shim.run(attempt), "LIMIT_EXCEEDED").message, "contextWindow");
});

test("a key that the provider echoes in another spelling is blanked", async () => {
  const key = "sk/planted+key=%41";
  for (const echo of [encodeURIComponent(key), encodeURI(key).toLowerCase(), "sk\\/planted\\u002bkey=%41", key]) {
    const answer = { status: 401, ...typed("text/plain", `no such key: ${echo}.`) };
    const { message } = await errorOf(answer, "AUTH_REJECTED", undefined, { resolvedApiKey: key });
    assertIncludes(message, "no such key: [redacted].");
  }
  assertLacks(shim.stderr, "planted");
  assert.deepEqual(filesHolding(world.home, "planted"), []);
});
