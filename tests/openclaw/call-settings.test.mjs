// A call that comes without OpenClaw's resolved model, against OpenClaw's own resolver.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { writeFile } from "../support/inspect.mjs";

// OpenClaw reads these as it loads.
const home = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-calls-"));
Object.assign(process.env, { HOME: home, OPENCLAW_STATE_DIR: home });
after(() => fs.rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
const { resolveCall } = await import("../../host-shim/openclaw/src/routes/call-settings.ts");

test("two agents that define one model differently each get their own", async () => {
  const mine = { baseUrl: "https://llm.example.com/v1", api: "openai-completions", apiKey: "sk-planted", models: [] };
  const config = { agents: { entries: { a: {}, b: {} } }, models: { providers: { mine } } };
  for (const [agentId, maxTokens] of Object.entries({ a: 111, b: 222 })) {
    const providers = { mine: { ...mine, models: [{ id: "m", name: "m", maxTokens }] } };
    writeFile(path.join(home, "agents", agentId, "agent/models.json"), JSON.stringify({ providers }));
    const { model } = await resolveCall({ config, agentId, provider: "mine", modelId: "m" });
    assert.equal(model.maxTokens, maxTokens);
  }
});
