import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as see from "../support/inspect.mjs";
import { assertIncludes, failed, lastCall, PNG, succeeded } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { BYOK_KEY, startWorld, textResult, tool } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);
const { shim, model } = world;
const bearer = { authorization: `Bearer ${BYOK_KEY}` };

const credentialsOf = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /^(authorization|(x-)?api-key)$/.test(name)));

async function turn(modelFields, fields) {
  model.log.length = 0;
  const attempt = world.byok({ model: world.byokModel(modelFields), ...fields });
  return { ...succeeded(await shim.run(attempt)), streamed: shim.streamed(attempt.runId) };
}

function toolTurn(modelFields, toolResult) {
  shim.handlers["tool/call"] = () => toolResult;
  const prompt = script({ tools: [{ name: "look", args: { value: "x" } }] }, { pieces: ["it ", "is ", "done"] });
  return turn(modelFields, { prompt, tools: [tool("look")] });
}

for (const [api, base, path, credentials, limitField] of [
  ["openai-completions", "/v1", "/v1/chat/completions", bearer, /^max_(completion_)?tokens$/],
  ["openai-responses", "/v1", "/v1/responses", bearer, /^max_output_tokens$/],
  ["ollama", "", "/v1/chat/completions", bearer, /^max_tokens$/],
  ["azure-openai-responses", "", "/openai/v1/responses", { "api-key": BYOK_KEY }, /^max_output_tokens$/],
  ["anthropic-messages", "", "/v1/messages", { "x-api-key": BYOK_KEY }, /^max_tokens$/],
]) {
  const endpoint = { api, baseUrl: model.url + base };

  test(`${api} streams a tool turn to its path, with its credential and the output limit`, async () => {
    const result = await toolTurn({ ...endpoint, maxTokens: 1234 }, textResult("TOOL-OUTPUT"));
    assert.deepEqual([result.text, result.streamed], ["it is done", "it is done"]);
    assert.deepEqual(shim.callsOf("tool/call").at(-1).args, { value: "x" });
    assert.deepEqual(
      model.log.map((call) => [call.url, credentialsOf(call), call.body.model, call.body.stream]),
      Array(2).fill([path, credentials, "acme-1", true]),
    );
    const { body } = lastCall(world);
    assertIncludes(JSON.stringify(body), "TOOL-OUTPUT");
    const limits = Object.keys(body).filter((field) => field.startsWith("max_"));
    assert.match(limits.join(), limitField);
    assert.equal(body[limits[0]], 1234);
  });

  test(`${api} carries an image in a tool result`, async () => {
    const content = [{ type: "image", data: PNG, mimeType: "image/png" }];
    await toolTurn({ ...endpoint, input: ["text", "image"] }, { content });
    assertIncludes(JSON.stringify(lastCall(world).body), PNG);
  });
}

for (const [api, base, path] of [
  ["openai-completions", "/v1/", "/v1/chat/completions"],
  ["openai-completions", "/api/paas/v4", "/api/paas/v4/chat/completions"],
  ["openai-completions", "/v1?tenant=a%20b&x=1", "/v1/chat/completions?tenant=a%20b&x=1"],
  ["ollama", "/", "/v1/chat/completions"],
  ["ollama", "/v1", "/v1/chat/completions"],
  ["anthropic-messages", "/v1", "/v1/messages"],
  ["anthropic-messages", "/anthropic/v1/", "/anthropic/v1/messages"],
  ["azure-openai-responses", "/openai", "/openai/v1/responses"],
  ["azure-openai-responses", "/openai/v1/", "/openai/v1/responses"],
  ["azure-openai-responses", "/openai?api-version=2025-04-01", "/openai/responses?api-version=2025-04-01"],
]) {
  test(`the ${api} base URL ${base} leads to ${path}`, async () => {
    await turn({ api, baseUrl: model.url + base });
    assert.equal(lastCall(world).url, path);
  });
}

for (const [name, modelFields, fields, expected] of [
  ["authHeader makes Anthropic's key a bearer token", { api: "anthropic-messages", authHeader: true }, {}, bearer],
  ["authHeader makes Azure's key a bearer token", { api: "azure-openai-responses", authHeader: true }, {}, bearer],
  [
    "a configured header replaces the key's",
    { headers: { Authorization: "Basic eDp5" } },
    {},
    { authorization: "Basic eDp5" },
  ],
  [
    "request.auth's token replaces the key, in any dialect",
    { api: "anthropic-messages", request: { auth: { mode: "authorization-bearer", token: " other " } } },
    {},
    { authorization: "Bearer other" },
  ],
  [
    "request.auth's header is the only credential sent",
    {
      headers: { Authorization: "Basic eDp5" },
      request: { auth: { mode: "header", headerName: "API-Key", prefix: "key=", value: "other" } },
    },
    {},
    { "api-key": "key=other" },
  ],
  ["request.auth may leave the key as it is", { request: { auth: { mode: "provider-default" } } }, {}, bearer],
  ["a server that needs no key gets none", { api: "ollama" }, { resolvedApiKey: undefined }, {}],
]) {
  test(name, async () => {
    await turn(modelFields, fields);
    assert.deepEqual(credentialsOf(lastCall(world)), expected);
  });
}

test("extra headers reach the provider", async () => {
  await turn({ headers: { "X-Team": "blue" } });
  assert.partialDeepStrictEqual(lastCall(world).headers, { "x-team": "blue", ...bearer });
});

test("request.headers outrank headers, in any letter case", async () => {
  await turn({ headers: { "x-team": "blue" }, request: { headers: { "X-Team": "red" } } });
  assert.equal(lastCall(world).headers["x-team"], "red");
});

test("a rejected request.auth secret is not quoted back", async () => {
  const value = "planted-override-3c9e";
  const request = { auth: { mode: "header", headerName: "x-token", prefix: "key=", value } };
  const prompt = script({ status: 401, body: { error: { message: `no such key: ${value}` } } });
  const result = await shim.run(world.byok({ model: world.byokModel({ request }), prompt }));
  assert.match(failed(result, "AUTH_REJECTED").message, /the API key of provider "acme".*no such key: \[redacted\]/);
});

test("a header value with a line break is refused and not sent", async () => {
  model.log.length = 0;
  const result = await shim.run(world.byok({ model: world.byokModel({ headers: { "x-team": "a\r\nx-other: b" } }) }));
  assertIncludes(failed(result, "INVALID_REQUEST").message, "x-team");
  assert.deepEqual(model.log, []);
});

test("compat chooses the field for the output limit", async () => {
  for (const maxTokensField of ["max_tokens", "max_completion_tokens"]) {
    await turn({ maxTokens: 77, compat: { maxTokensField } });
    const limits = Object.entries(lastCall(world).body).filter(([field]) => field.startsWith("max_"));
    assert.deepEqual(limits, [[maxTokensField, 77]]);
  }
});

test("a 100 KB tool result reaches the model whole", async () => {
  const text = Array.from({ length: 10_000 }, (_, n) => `line ${n}`.padEnd(9)).join("\n");
  await toolTurn({}, textResult(text));
  assert.equal(see.lastConversation(world).at(-1), `tool: ${text}`);
});

test("the upstream connection is reused from turn to turn", async () => {
  const ports = new Set();
  for (let n = 0; n < 5; n++) {
    await turn({}, { sessionId: "reused" });
    ports.add(lastCall(world).port);
  }
  assert.equal(ports.size, 1);
});
