// The parts of the adapter that need no gateway.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { loadModelCatalog } from "../../host-shim/openclaw/src/routes/catalog.ts";
import { supports } from "../../host-shim/openclaw/src/routes/claims.ts";
import * as doctor from "../../host-shim/openclaw/src/doctor-contract-api.ts";
import { dryRun } from "../../host-shim/openclaw/src/routes/dry-run.ts";

const readJson = (file) => JSON.parse(fs.readFileSync(new URL(file, import.meta.url), "utf8"));
const endpoint = { api: "openai-completions", baseUrl: "https://llm.example.com/v1" };

for (const { name, provider, api, baseUrl, owned, claimed } of readJson("../cases/claims.json")) {
  test(name, () => {
    const providerOwnerStatus = { true: "owned", false: "unowned" }[owned];
    const answer = supports({
      requestedRuntime: "copilot",
      provider,
      providerOwnerStatus,
      modelProvider: { api, baseUrl },
    });
    assert.equal(answer.supported, claimed);
    assert.equal(Boolean(answer.reason), !claimed);
  });
}

test("nothing is claimed unless the config asks for the copilot runtime", () => {
  assert.equal(supports({ requestedRuntime: "auto", provider: "github-copilot" }).supported, false);
});

test("auto is listed as Copilot's own only for an agent that has it routed here", async () => {
  const routed = { models: { "github-copilot/auto": { agentRuntime: { id: "copilot" } } } };
  const config = { agents: { entries: { routed, plain: {} } } };
  assert.partialDeepStrictEqual(await loadModelCatalog({ config, agentId: "routed" }), [
    { provider: "github-copilot", id: "auto", nativeRuntime: "copilot" },
  ]);
  assert.deepEqual(await loadModelCatalog({ config, agentId: "plain" }), []);
});

test("an endpoint with a proxy of its own is declined rather than reached without it", () => {
  const modelProvider = { ...endpoint, request: { proxy: { mode: "explicit-proxy" } } };
  assert.match(supports({ requestedRuntime: "copilot", provider: "mine", modelProvider }).reason, /HTTPS_PROXY/);
});

// No test can reach these hosts, and OpenClaw knows each by name. For this dialect a dry run is a pure function.
for (const [baseUrl, id, expected] of [
  [
    "https://api.openai.com/v1",
    "gpt-5-mini",
    { fields: { store: false, max_completion_tokens: 99 }, compat: { supportsDeveloperRole: true } },
  ],
  [
    "https://api.mistral.ai/v1",
    "mistral-large-latest",
    { fields: { max_tokens: 99 }, compat: { supportsDeveloperRole: false } },
  ],
  ["https://api.deepseek.com", "deepseek-reasoner", { compat: { requiresReasoningContentOnAssistantMessages: true } }],
  [
    "https://openrouter.ai/api/v1",
    "anthropic/claude-sonnet-4.5",
    { fields: { reasoning: { effort: "high" } }, compat: { thinkingFormat: "openrouter" } },
  ],
]) {
  test(`a provider of one's own at ${baseUrl} gets OpenClaw's defaults for that host`, async () => {
    const model = { ...endpoint, provider: "mine", baseUrl, id, reasoning: true, input: ["text"], maxTokens: 99 };
    assert.partialDeepStrictEqual(await dryRun(model, {}, "high"), expected);
  });
}

test("the doctor contract repairs nothing and owns the subscription's route", () => {
  const cfg = { plugins: {} };
  assert.deepEqual(doctor.legacyConfigRules, []);
  assert.deepEqual(doctor.normalizeCompatibilityConfig({ cfg }), { config: cfg, changes: [] });
  const [owner, ...others] = readJson("../../host-shim/openclaw/openclaw.plugin.json").sessionRouteStateOwners;
  assert.deepEqual(
    [owner.providerIds, owner.runtimeIds, owner.cliSessionKeys, owner.authProfilePrefixes, others],
    [["github-copilot"], ["copilot"], ["copilot"], ["github-copilot:"], []],
  );
});
