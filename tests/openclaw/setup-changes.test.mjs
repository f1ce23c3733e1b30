import assert from "node:assert/strict";
import { test } from "node:test";
import {
  applyChange,
  capChanges,
  describeChange,
  modelChange,
  routeChanges,
} from "../../host-shim/openclaw/src/commands/setup-changes.ts";
import { setPluginApi } from "../../host-shim/openclaw/src/sdk/runtime.ts";
import { ON_COPILOT } from "../support/shim.mjs";

const AUTO = { agentId: "main", provider: "github-copilot", modelId: "auto" };
const setHostRuntime = (id) =>
  setPluginApi({ runtime: { modelConfig: { resolveModelRuntimePolicy: () => ({ policy: id && { id } }) } } });
const withPolicies = (policies, id = "copilot") => ({ plugins: { entries: { [id]: { config: { policies } } } } });
const budget = (settings, rest) => ({ use: "budget", settings, ...rest });

function changed(config, changes) {
  for (const change of changes) applyChange(config, change);
  return config;
}

test("an empty config gets the README's route", () => {
  setHostRuntime();
  const changes = [...routeChanges({}, AUTO), modelChange({}, "main", "github-copilot/auto")];
  const defaults = { model: "github-copilot/auto", models: { "github-copilot/*": ON_COPILOT } };
  assert.deepEqual(changed({}, changes), { agents: { defaults } });
  assert.deepEqual(changes.map(describeChange), [
    '  agents.defaults.models["github-copilot/*"].agentRuntime.id: "copilot"',
    '  agents.defaults.model: "github-copilot/auto"',
  ]);
});

test("an agent's own model and runtime are changed where they are set", () => {
  const own = { model: "acme/m1", models: { "github-copilot/auto": { agentRuntime: { id: "openclaw" } } } };
  const config = { agents: { defaults: { model: "acme/m2" }, entries: { main: own } } };
  setHostRuntime("openclaw");
  const route = routeChanges(config, AUTO);
  assert.deepEqual(changed(config, [...route, modelChange(config, "main", "github-copilot/auto")]).agents, {
    defaults: { model: "acme/m2" },
    entries: { main: { model: "github-copilot/auto", models: { "github-copilot/auto": ON_COPILOT } } },
  });
});

test("a cap changes a general budget in place, and keeps its other limits", () => {
  const config = withPolicies([{ use: "redact" }, budget({ creditsPerDay: 50, creditsPerTurn: 5 })]);
  const expected = withPolicies([{ use: "redact" }, budget({ creditsPerDay: 200, creditsPerTurn: 5 })]);
  assert.deepEqual(changed(config, capChanges(config, 200)), expected);
  assert.deepEqual(capChanges(config, 200), []);
});

for (const [kind, narrow] of Object.entries({
  "for each sender": budget({ creditsPerDay: 5, by: "sender" }),
  "for one agent": budget({ creditsPerDay: 5 }, { agents: ["kid"] }),
  "that exempts a model": budget({ creditsPerDay: 5 }, { exceptModels: ["acme/*"] }),
  "that only monitors": budget({ creditsPerDay: 5 }, { mode: "monitor" }),
})) {
  test(`a cap leaves a budget ${kind} alone, and joins it under a name of its own`, () => {
    const config = withPolicies([structuredClone(narrow)]);
    const expected = withPolicies([narrow, budget({ creditsPerDay: 200 }, { name: "daily-cap" })]);
    assert.deepEqual(changed(config, capChanges(config, 200)), expected);
  });
}

test("a cap joins the rules that are under another spelling of the plugin's id", () => {
  const config = withPolicies([{ use: "redact" }], "Copilot");
  const expected = withPolicies([{ use: "redact" }, budget({ creditsPerDay: 200 })], "Copilot");
  assert.deepEqual(changed(config, capChanges(config, 200)), expected);
});
