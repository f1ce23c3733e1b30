// OpenClaw asks synchronously which routes the harness supports, so the adapter repeats this one decision of the
// component. tests/cases/claims.json checks that both give the same answers.
import type { AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness";
import { HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";

const NATIVE_PROVIDERS = ["openai", "anthropic", "google", "ollama"];
const BYOK_APIS = ["openai-responses", "openai-completions", "ollama", "azure-openai-responses", "anthropic-messages"];

const decline = (reason: string) => ({ supported: false as const, reason });

export const supports: AgentHarnessV2["supports"] = (route) => {
  if (route.requestedRuntime !== HARNESS_ID) return decline(`only a model with agentRuntime.id "copilot" uses it`);
  const provider = route.provider.trim().toLowerCase();
  if (provider === SUBSCRIPTION_PROVIDER) return { supported: true };
  if (!provider) return decline("the model names no provider");
  if (NATIVE_PROVIDERS.includes(provider) || (route.providerOwnerStatus ?? "unowned") !== "unowned") {
    return decline(`another plugin owns provider "${provider}"; give the endpoint a provider id of its own`);
  }
  const { baseUrl, api, request } = route.modelProvider ?? {};
  if (!baseUrl?.trim()) return decline(`provider "${provider}" has no baseUrl`);
  if (api !== undefined && !BYOK_APIS.includes(api))
    return decline(`api "${api}" is not among ${BYOK_APIS.join(", ")}`);
  // The protocol cannot pass proxy or TLS settings to the shim, and a request must not be sent without them.
  if (request?.proxy || request?.tls) {
    return decline(`provider "${provider}" sets request.proxy or request.tls; use HTTPS_PROXY or the plugin's caFile`);
  }
  return { supported: true };
};
