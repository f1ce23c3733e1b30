// OpenClaw judges: an error must be of the same kind here as it is to its own runtime.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { describeFailoverError } from "openclaw/plugin-sdk/image-generation-core";
import { script } from "../support/model.mjs";
import { startWorld } from "../support/shim.mjs";

const CODES = {
  context_overflow: "CONTEXT_OVERFLOW",
  rate_limit: "RATE_LIMITED",
  billing: "BILLING",
  auth: "AUTH_REJECTED",
  auth_permanent: "AUTH_REJECTED",
  format: "PROVIDER_ERROR",
  model_not_found: "PROVIDER_ERROR",
};

const ERRORS = [
  [400, "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens."],
  [400, "Your input exceeds the context window of this model."],
  [400, "prompt is too long: 210000 tokens > 200000 maximum"],
  [400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"],
  [400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."],
  [400, "the request exceeds the available context size, try increasing it"],
  [400, "tokens in request more than max tokens allowed"],
  [400, "Invalid request: Your request exceeded model token limit: 262144"],
  [400, "This model's maximum prompt length is 131072 but the request contains 140000 tokens."],
  [400, "Please reduce the length of the messages or completion."],
  [400, "Input is too long for requested model."],
  [400, "Prompt exceeds max length"],
  [400, "上下文过长"],
  [413, "request_too_large: Request exceeds the maximum size"],
  [413, "Request too large for model on tokens per minute (TPM): Limit 6000, Requested 9000"],
  [429, "Rate limit reached for requests"],
  [429, "Resource has been exhausted (e.g. check quota)."],
  [429, "Too many tokens per day"],
  [402, "Insufficient Balance"],
  [402, "This request requires more credits, or fewer max_tokens."],
  [402, "This request requires more credits, or fewer max_tokens. Create a key with a higher monthly limit"],
  [402, "Monthly spend limit reached"],
  [402, "Your daily usage limit is reached, and resets tomorrow"],
  [400, "Your credit balance is too low to access the API."],
  [429, "insufficient_quota: You exceeded your current quota, please check your plan and billing details."],
  [403, "Your team has used all available credits or reached its monthly spending limit."],
  [401, "Incorrect API key provided"],
  [401, "invalid x-api-key"],
  [400, "API key not valid. Please pass a valid API key."],
  [403, "Your key has been revoked"],
  [400, "Unrecognized request argument supplied: thinking"],
  [400, "Reasoning is mandatory for this endpoint and cannot be disabled."],
  [404, "The model `m` does not exist or you do not have access to it."],
];

const world = await startWorld();
after(world.close);

for (const [status, message] of ERRORS) {
  test(`${status} ${message}`, async () => {
    const { reason } = describeFailoverError(Object.assign(new Error(message), { status }));
    const prompt = script({ status, body: { error: { message } }, headers: { "x-should-retry": "false" } });
    const { error } = await world.shim.run(world.byok({ prompt, maxRetries: 0 }));
    assert.equal(error.code, CODES[reason] ?? reason);
  });
}
