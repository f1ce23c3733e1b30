// A route, with all that OpenClaw's own runtime would apply to its model calls.
import { buildAgentRuntimePlan } from "openclaw/plugin-sdk/agent-harness-runtime";
import { SUBSCRIPTION_PROVIDER } from "./claims.ts";
import { dryRun } from "./dry-run.ts";
import type { Attempt } from "./host.ts";
import type { Route } from "./protocol.ts";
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

export async function resolveCall(call: Call): Promise<Route> {
  const route = await resolveRoute(call);
  if (call.provider === SUBSCRIPTION_PROVIDER) return route;
  const { model } = route;
  const params = resolveParams(call, route.agentDir);
  // OpenClaw calls Ollama's own API, so it has no request for the /v1 route. It sends the model's params, and no maxTokens.
  if (model.api === "ollama") {
    return { ...route, model: { ...model, maxTokens: undefined, params: { ...call.model?.params, ...params } } };
  }
  const found = call.model && (await dryRun(call.model, params, call.thinkLevel));
  const compat = { ...model.compat, ...found?.compat };
  return { ...route, model: { ...model, params, compat, requestFields: found?.fields } };
}
