// Foresees from the config alone what will become of a model's turns.
import { HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { findModelEntries } from "../common/model-choice.ts";
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { judgeRoute } from "./claims.ts";

export interface AgentModel {
  agentId: string;
  provider: string;
  modelId: string;
  /** The auth profile that the model's name asks for, as in `acme/m1@acme:work`. */
  authProfileId?: string;
}

/** What the config does not show. */
interface Surroundings {
  /** Another plugin owns the provider's id. */
  providerOwned: boolean;
  /** OpenClaw has an auth profile for the provider. */
  hasAuthProfile: boolean;
  /** Whether a policy that only this harness can enforce covers the model. */
  rewritesText: () => boolean;
}

export type Forecast =
  /** `unmet` names the settings that a subscription's turns go without. */
  { outcome: "runs"; unmet: string[] } | { outcome: "handed-over" | "refused"; reason: string };

/** A model's params that OpenClaw applies itself, before it chooses a runtime. */
const HOST_PARAMS = /^(thinking|fastMode|fast_mode|fast_?(auto_?on_?)?seconds)$/i;
/** These tell OpenClaw which think levels a model has. */
const EFFORT_COMPAT = ["supportsReasoningEffort", "supportedReasoningEfforts"];

const isSet = (value: unknown) =>
  value !== undefined && value !== null && (typeof value !== "object" || Object.keys(value).length > 0);
const keysSet = (section: object = {}) =>
  Object.entries(section).flatMap(([key, value]) => (isSet(value) ? [key] : []));

/** The settings for which OpenClaw tells `supports()` that a route has request overrides. */
function listRequestOverrides(config: Config, model: AgentModel): string[] {
  const { endpoint, listed } = findModelEntries(config, model);
  const scopes = [config.agents?.defaults, sdk.resolveAgentConfig(config, model.agentId)];
  const ofModel = scopes.flatMap((scope) => keysSet(scope?.models?.[`${model.provider}/${model.modelId}`]?.params));
  const params = [
    ...[...scopes, endpoint, listed].flatMap((scope) => keysSet(scope?.params)),
    ...ofModel.filter((key) => !HOST_PARAMS.test(key)),
  ];
  const { headers, request, authHeader, timeoutSeconds, localService } = endpoint ?? {};
  const settings = [
    ...params.map((key) => `params.${key}`),
    ...keysSet({ headers, authHeader, timeoutSeconds, localService }),
    ...keysSet({ headers: listed?.headers }),
    ...keysSet(listed?.compat).flatMap((key) => (EFFORT_COMPAT.includes(key) ? [] : [`compat.${key}`])),
    ...keysSet(request).map((key) => `request.${key}`),
  ];
  return [...new Set(settings)];
}

/** The settings that have no effect on a subscription's turn, since the Copilot runtime makes its requests. */
export function listUnmetSettings(config: Config, model: AgentModel): string[] {
  // This one names an enterprise's tenant for OpenClaw's login, as githubHost does for the plugin.
  const overrides = listRequestOverrides(config, model).filter((setting) => setting !== "params.githubDomain");
  return [...overrides, ...keysSet({ contextTokens: findModelEntries(config, model).listed?.contextTokens })];
}

/** For a model that the config routes to this plugin. */
export function forecastRoute(config: Config, model: AgentModel, surroundings: Surroundings): Forecast {
  const { endpoint, listed } = findModelEntries(config, model);
  const isSubscription = model.provider === SUBSCRIPTION_PROVIDER;
  const overrides = listRequestOverrides(config, model);
  const support = judgeRoute(
    {
      ...model,
      requestedRuntime: HARNESS_ID,
      providerOwnerStatus: surroundings.providerOwned ? "owned" : "unowned",
      modelProvider: {
        api: listed?.api ?? endpoint?.api,
        baseUrl: listed?.baseUrl ?? endpoint?.baseUrl,
        request: endpoint?.request,
        requestTransportOverrides: overrides.length > 0 ? "present" : "none",
        preparedAuth: { source: surroundings.hasAuthProfile ? "profile" : "none" },
      },
    },
    () => config,
    surroundings.rewritesText,
  );
  if (support.supported) return { outcome: "runs", unmet: isSubscription ? listUnmetSettings(config, model) : [] };
  const reason = isSubscription ? `${support.reason} (${overrides.join(", ")})` : support.reason!;
  return { outcome: support.fallbackRuntime ? "handed-over" : "refused", reason };
}
