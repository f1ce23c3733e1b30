// The parts of the adapter that need no gateway.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { loadModelCatalog } from "../../host-shim/openclaw/src/routes/catalog.ts";
import { supports } from "../../host-shim/openclaw/src/routes/claims.ts";
import * as doctor from "../../host-shim/openclaw/src/doctor-contract-api.ts";
import { dryRun } from "../../host-shim/openclaw/src/routes/dry-run.ts";
import { forecastRoute } from "../../host-shim/openclaw/src/routes/forecast.ts";
import { ClientTools } from "../../host-shim/openclaw/src/tools/client-tools.ts";
import { checkAttempt } from "../../host-shim/openclaw/src/turn/refusals.ts";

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
  // OpenClaw runs no context engine for a model of a harness's catalog.
  const plugins = { slots: { contextEngine: "daybook" } };
  assert.deepEqual(await loadModelCatalog({ config: { ...config, plugins }, agentId: "routed" }), []);
});

const forecast = (config, ref, surroundings) => {
  const [provider, modelId] = ref.split("/");
  return forecastRoute(config, { agentId: "main", provider, modelId }, surroundings ?? {});
};

for (const [name, provider, providerOwned, outcome, reason] of [
  ["a proxy of its own", { request: { proxy: { mode: "env-proxy" } } }, false, "handed-over", /HTTPS_PROXY/],
  ["an api that the runtime lacks", { api: "google-generative-ai" }, false, "handed-over", /google-generative-ai/],
  ["no baseUrl", { baseUrl: "" }, false, "refused", /no baseUrl/],
  ["another plugin's id", { request: { proxy: { mode: "env-proxy" } } }, true, "refused", /another plugin owns/],
]) {
  test(`a provider with ${name} is ${outcome}`, () => {
    const config = { models: { providers: { mine: { ...endpoint, ...provider } } } };
    const foreseen = forecast(config, "mine/m1", { providerOwned });
    assert.equal(foreseen.outcome, outcome);
    assert.match(foreseen.reason, reason);
  });
}

test("a subscription with request parameters is handed over only if that keeps its account", () => {
  const withPlugin = (config) => ({
    agents: { entries: { main: { params: { temperature: 0.2 } } } },
    plugins: { entries: { copilot: { config } } },
  });
  const profile = { hasAuthProfile: true };
  const { outcome, reason } = forecast(withPlugin({}), "github-copilot/gpt-5", profile);
  assert.equal(outcome, "handed-over");
  assert.match(reason, /params\.temperature/);
  const enforcedInPlace = withPlugin({ policies: [{ use: "redact", mode: "monitor" }, { use: "budget" }] });
  assert.equal(forecast(enforcedInPlace, "github-copilot/gpt-5", profile).outcome, "handed-over");

  const stays = { outcome: "runs", unmet: ["params.temperature"] };
  assert.deepEqual(forecast(withPlugin({}), "github-copilot/gpt-5"), stays);
  assert.deepEqual(forecast(withPlugin({}), "github-copilot/auto", profile), stays);
  for (const own of [
    { auth: { useLoggedInUser: true } },
    { auth: { gitHubToken: "t" } },
    { githubHost: "a.ghe.com" },
  ]) {
    assert.deepEqual(forecast(withPlugin(own), "github-copilot/gpt-5", profile), stays);
  }
});

test("a subscription stays for settings that are not part of a request", () => {
  const config = {
    agents: { defaults: { models: { "github-copilot/gpt-5": { params: { thinking: "high", fastMode: true } } } } },
    models: { providers: { "github-copilot": { models: [{ id: "gpt-5", contextTokens: 50_000 }] } } },
  };
  const foreseen = forecast(config, "github-copilot/gpt-5", { hasAuthProfile: true });
  assert.deepEqual(foreseen, { outcome: "runs", unmet: ["contextTokens"] });
});

const subscriptionAttempt = { runId: "helper-1", provider: "github-copilot", modelId: "auto", model: {} };

for (const field of [
  "providerReviewAcknowledgment",
  "expectedRuntimeArtifact",
  "expectedSessionRuntimeOwnership",
  "scheduledRuntimeAuthority",
]) {
  test(`an attempt with ${field} is refused, with a reason for the user`, () => {
    assert.throws(() => checkAttempt({ ...subscriptionAttempt, [field]: {} }, "main"), {
      name: "AgentHarnessPreflightError",
      userMessage: /this turn cannot run here: it/,
    });
  });
}

test("a subscription refuses an HTTP client's sampling, but takes a helper run's as a hint", () => {
  const attempt = { ...subscriptionAttempt, streamParams: { maxTokens: 9, topP: 0.5, seed: 0, presencePenalty: 0 } };
  assert.doesNotThrow(() => checkAttempt(attempt, "main"));
  assert.throws(() => checkAttempt({ ...attempt, runId: "resp_1" }, "main"), {
    status: 400,
    message: /does not take top_p, seed, because/,
  });
});

test("a client's tools are refused for a model that takes none", () => {
  const model = { compat: { supportsTools: false } };
  const attempt = { ...subscriptionAttempt, model, clientTools: [{ function: { name: "get_tide" } }] };
  assert.throws(() => checkAttempt(attempt, "main"), { status: 400, message: /does not take tools/ });
});

test("without a catalog a client's tools are offered directly, as far as a prompt hook allows", () => {
  const clientTools = ["get_tide", "get_time"].map((name) => ({ type: "function", function: { name } }));
  const tools = new ClientTools({ clientTools, hostCapabilities: { bindToolSurface: (bound) => bound } });
  const offered = { tools: [{ name: "read" }], callableToolNames: ["read"] };
  const namesFor = (toolsAllow) => tools.addTo(offered, { hostTools: [], toolsAllow }).tools.map(({ name }) => name);
  assert.deepEqual(namesFor(undefined), ["read", "get_tide", "get_time"]);
  assert.deepEqual(namesFor(["read", "get_time"]), ["read", "get_time"]);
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
