// Adds to a route the settings that OpenClaw's built-in runtime would apply to its model calls.
import { cacheFor } from "../common/cache.ts";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt, Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Route } from "../shim/protocol.ts";
import { dryRun } from "./dry-run.ts";
import type { StreamParams } from "./http-request.ts";
import { gainsByLongCache } from "./long-cache.ts";
import { resolveRoute, type ModelSelection } from "./route.ts";

export interface Call extends ModelSelection, Partial<Pick<Attempt, "thinkLevel" | "runtimePlan" | "workspaceDir">> {
  /** The caller's own values, which outrank the config's `params`. */
  streamParams?: StreamParams;
  trigger?: string;
}

function resolveParams({ config, provider, modelId, agentId, model, ...call }: Call, agentDir: string) {
  const { workspaceDir, thinkLevel } = call;
  const thinkingLevel = thinkLevel === "ultra" ? "max" : thinkLevel;
  const plan =
    call.runtimePlan ?? sdk.buildAgentRuntimePlan({ config, provider, modelId, model, agentDir, workspaceDir });
  const extraParamsOverride = { ...call.streamParams };
  const params = plan.transport.resolveExtraParams({ extraParamsOverride, thinkingLevel, agentId });
  // OpenClaw leaves these two of the caller's out of its answer, and adds them to each request later.
  const { stop, responseFormat } = extraParamsOverride;
  return { ...params, ...(stop && { stop }), ...(responseFormat && { response_format: responseFormat }) };
}

/** OpenClaw never frees a model that it has prepared, so each is cached by config and agent. */
const resolvedModels = new WeakMap<Config, Map<string, Call["model"]>>();

const cacheOf = ({ config = {}, agentId, provider, modelId }: Call) => ({
  cache: cacheFor(resolvedModels, config),
  key: `${agentId}/${provider}/${modelId}`,
});

/** Resolves the model for a call that OpenClaw passes without one, such as some compactions. */
export const resolveModel = (call: Call): Promise<Call["model"]> =>
  bestEffort("resolving the model", async () => {
    const { config: cfg = {}, agentId, provider, modelId } = call;
    const { cache, key } = cacheOf(call);
    const request = { cfg, agentId, modelRef: `${provider}/${modelId}` };
    if (!cache.get(key)) cache.set(key, (await sdk.prepareSimpleCompletionModelForAgent(request)).model);
    return cache.get(key);
  });

/** The model, if it has been resolved. The first question about it starts that. */
export function knownModel(call: Call): Call["model"] {
  const { cache, key } = cacheOf(call);
  if (cache.has(key)) return cache.get(key);
  cache.set(key, undefined);
  return void resolveModel(call);
}

export async function resolveCall(given: Call): Promise<Route> {
  if (given.provider === SUBSCRIPTION_PROVIDER) return resolveRoute(given);
  const call = { ...given, model: given.model ?? (await resolveModel(given)) };
  const route = await resolveRoute(call);
  const model = { ...route.model, reasoning: route.model.reasoning ?? false };
  const params: Record<string, unknown> = resolveParams(call, route.agentDir);
  const isCacheSet = Boolean(params.cacheRetention ?? params.cacheControlTtl);
  if (!isCacheSet && call.model && (await gainsByLongCache(call.model, call.agentId, call.trigger))) {
    params.cacheRetention = "long";
  }
  // OpenClaw uses Ollama's native API, so a dry run cannot show a request for its /v1 route. Like OpenClaw, the adapter
  // sends the model's params and no maxTokens.
  if (model.api === "ollama") {
    return { ...route, model: { ...model, maxTokens: undefined, params: { ...call.model?.params, ...params } } };
  }
  const defaults = call.model && (await dryRun(call.model, params, call.thinkLevel));
  const compat: Record<string, unknown> = { ...(model.compat as object), ...defaults?.compat };
  if (call.trigger === "heartbeat") compat.cachesBeforePrompt = true;
  // OpenClaw leaves this out for most hosts, whose calls would then have to be estimated.
  const asksForUsage = model.api === "openai-completions" && compat.supportsUsageInStreaming !== false;
  const requestFields = defaults && {
    ...(asksForUsage && { stream_options: { include_usage: true } }),
    ...defaults.fields,
  };
  return { ...route, model: { ...model, params, compat, requestFields } };
}
