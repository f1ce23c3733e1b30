// A route, with all that OpenClaw's own runtime would apply to its model calls.
import { buildAgentRuntimePlan } from "openclaw/plugin-sdk/agent-harness-runtime";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import { loadSimpleCompletion } from "../sdk.ts";
import type { Route } from "../shim/protocol.ts";
import { dryRun } from "./dry-run.ts";
import { resolveRoute, type Choice } from "./route.ts";

export interface Call extends Choice, Partial<Pick<Attempt, "thinkLevel" | "runtimePlan" | "workspaceDir">> {
  /** The caller's own values, which outrank the config's `params`. */
  streamParams?: object;
}

function resolveParams({ config, provider, modelId, agentId, model, ...call }: Call, agentDir: string) {
  const { workspaceDir, thinkLevel } = call;
  const thinkingLevel = thinkLevel === "ultra" ? "max" : thinkLevel;
  const plan = call.runtimePlan ?? buildAgentRuntimePlan({ config, provider, modelId, model, agentDir, workspaceDir });
  return plan.transport.resolveExtraParams({ extraParamsOverride: { ...call.streamParams }, thinkingLevel, agentId });
}

/** OpenClaw holds on to each model that it prepares, so one is asked for once for each config and agent. */
const resolvedModels = new WeakMap<object, Map<string, Call["model"]>>();

/** For a call that comes without OpenClaw's resolved model, as some compactions do. */
async function resolveModel({ config: cfg = {}, agentId, provider, modelId }: Call) {
  const modelRef = `${provider}/${modelId}`;
  const key = `${agentId}/${modelRef}`;
  const known = resolvedModels.get(cfg) ?? new Map<string, Call["model"]>();
  resolvedModels.set(cfg, known);
  if (!known.get(key)) {
    const { prepareSimpleCompletionModelForAgent } = await loadSimpleCompletion();
    known.set(key, (await prepareSimpleCompletionModelForAgent({ cfg, agentId, modelRef })).model);
  }
  return known.get(key);
}

export async function resolveCall(given: Call): Promise<Route> {
  if (given.provider === SUBSCRIPTION_PROVIDER) return resolveRoute(given);
  const call = { ...given };
  if (!call.model) await bestEffort("resolving the model", async () => (call.model = await resolveModel(given)));
  const route = await resolveRoute(call);
  const model = { ...route.model, reasoning: route.model.reasoning ?? false };
  const params = resolveParams(call, route.agentDir);
  // OpenClaw calls Ollama's own API, so it has no request for the /v1 route. It sends the model's params, and no maxTokens.
  if (model.api === "ollama") {
    return { ...route, model: { ...model, maxTokens: undefined, params: { ...call.model?.params, ...params } } };
  }
  const found = call.model && (await dryRun(call.model, params, call.thinkLevel));
  const compat = { ...model.compat, ...found?.compat };
  return { ...route, model: { ...model, params, compat, requestFields: found?.fields } };
}
