import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { assertIncludes, succeeded } from "../support/inspect.mjs";
import { textResult, tool, worldFor } from "../support/shim.mjs";

const token = process.env.OPENCLAW_COPILOT_AGENT_LIVE_TOKEN;
const skip = !token && "OPENCLAW_COPILOT_AGENT_LIVE_TOKEN is not set";

test("GitHub's live service streams a tool turn", { skip, timeout: 180_000 }, async (t) => {
  const { HTTPS_PROXY, NO_PROXY, SSL_CERT_FILE } = process.env;
  const world = await worldFor(t, {
    env: { HTTPS_PROXY, NO_PROXY, SSL_CERT_FILE },
    config: { runtime: { env: { COPILOT_DEBUG_GITHUB_API_URL: undefined } } },
  });
  const word = randomUUID();
  world.shim.handlers["tool/call"] = () => textResult(word);
  const attempt = world.subscription({
    resolvedApiKey: token,
    tools: [tool("todays_word")],
    askUser: false,
    prompt: "Call the todays_word tool and reply with exactly what it returns.",
  });
  const result = succeeded(await world.shim.run(attempt));
  assertIncludes(result.text, word);
  assertIncludes(world.shim.streamed(attempt.runId), word);
  assert.ok(result.usage.total > 0);
});
