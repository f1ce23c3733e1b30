// Decides whether a route runs here, is handed over to OpenClaw's built-in runtime, or is refused.
//
// OpenClaw asks synchronously, so the adapter repeats the component's rule for which providers it accepts.
// tests/cases/claims.json checks that both give the same answers.
import type { AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness";
import { AUTO_MODEL, BUILT_IN_RUNTIME, HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { warnOnce } from "../common/log.ts";
import { enforcesPolicies, pluginConfigOf, type Subject } from "../common/plugin-config.ts";
import type { Config, ParamsOf } from "../common/types.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Config as PluginConfig } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";

type RouteQuery = ParamsOf<"supports">;
type Support = ReturnType<AgentHarnessV2["supports"]>;

const NATIVE_PROVIDERS = ["openai", "anthropic", "google", "ollama"];
const BYOK_APIS = ["openai-responses", "openai-completions", "ollama", "azure-openai-responses", "anthropic-messages"];

const refuse = (reason: string): Support => ({ supported: false, reason });
const handOver = (reason: string): Support => ({ supported: false, reason, fallbackRuntime: BUILT_IN_RUNTIME });

/** Whether the plugin's config names a subscription's credential, which outranks every profile of OpenClaw's. */
export function hasOwnCredential(config: Config): boolean {
  const { auth } = (pluginConfigOf(config) ?? {}) as PluginConfig;
  return Boolean(auth?.useLoggedInUser || auth?.gitHubToken);
}

/** Whether the built-in runtime could run this subscription's turn, and would do so on the same account. */
function builtInSharesAccount({ modelId, modelProvider }: RouteQuery, readConfig: () => Config): boolean {
  // Only the Copilot runtime can choose the model behind `auto`.
  if (modelId?.trim().toLowerCase() === AUTO_MODEL || modelProvider?.preparedAuth?.source !== "profile") return false;
  const config = readConfig();
  // Only the plugin reads githubHost.
  return !hasOwnCredential(config) && !pluginConfigOf(config)?.githubHost;
}

function judgeSubscription(route: RouteQuery, readConfig: () => Config): Support {
  const hasOverrides = route.modelProvider?.requestTransportOverrides === "present";
  if (!hasOverrides || !builtInSharesAccount(route, readConfig)) return { supported: true };
  return handOver("the config or the caller sets request parameters, which the Copilot runtime cannot send to GitHub");
}

function judgeOwnProvider({ providerOwnerStatus = "unowned", modelProvider }: RouteQuery, provider: string): Support {
  // These are mistakes in the config. Running such a model elsewhere would hide them.
  if (!provider) return refuse("the model names no provider");
  if (NATIVE_PROVIDERS.includes(provider) || providerOwnerStatus !== "unowned") {
    return refuse(`another plugin owns provider "${provider}"; give the endpoint a provider id of its own`);
  }
  const { baseUrl, api, request } = modelProvider ?? {};
  if (!baseUrl?.trim()) return refuse(`provider "${provider}" has no baseUrl`);

  // The built-in runtime calls the same endpoint with the same key.
  if (api !== undefined && !BYOK_APIS.includes(api))
    return handOver(`api "${api}" is not among ${BYOK_APIS.join(", ")}`);
  // The protocol cannot pass proxy or TLS settings to the shim, and a request must not be sent without them.
  if (request?.proxy || request?.tls) {
    return handOver(`provider "${provider}" sets request.proxy or request.tls; use HTTPS_PROXY or the plugin's caFile`);
  }
  return { supported: true };
}

/**
 * `readConfig` is rarely called, as OpenClaw asks many times for each turn. `rewritesText` says whether a policy that only
 * this harness can enforce covers the model.
 */
export function judgeRoute(route: RouteQuery, readConfig: () => Config, rewritesText = () => false): Support {
  const isRouted = route.requestedRuntime === HARNESS_ID;
  if (!isRouted && !(route.requestedRuntime === "auto" && route.modelId && rewritesText())) {
    return refuse(`only a model with agentRuntime.id "copilot" uses it`);
  }
  const provider = route.provider.trim().toLowerCase();
  if (provider !== SUBSCRIPTION_PROVIDER) {
    const support = judgeOwnProvider(route, provider);
    return isRouted || support.supported ? support : refuse(support.reason!);
  }
  // A subscription's turn can run without its request parameters, and the turn then names them in the log.
  const support = judgeSubscription(route, readConfig);
  return support.supported || rewritesText() ? { supported: true } : support;
}

/** OpenClaw does not say whose turn it is, so only a policy that covers every agent counts. */
export function rewritesText(shim: Shim, config: Config, { provider, modelId }: Subject): boolean {
  if (!enforcesPolicies(config, { provider, modelId })) return false;
  try {
    return shim.callNow("policy/coverage", { model: `${provider}/${modelId}` }).result.rewrites;
  } catch {
    // The turn is refused wherever it runs, and says why.
    return false;
  }
}

export function supports(route: RouteQuery, shim: Shim): Support {
  const support = judgeRoute(route, currentConfig, () => rewritesText(shim, currentConfig(), route));
  if (!support.supported && support.fallbackRuntime) {
    warnOnce(`${route.provider}/${route.modelId} is handed over to OpenClaw's built-in runtime: ${support.reason}`);
  }
  return support;
}
