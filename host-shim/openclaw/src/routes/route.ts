// Collects the model and the credential that OpenClaw chose.
//
// The harness declares `authBootstrap: "harness"`, or OpenClaw would fail a turn that has no token of its own before
// the component could turn to the environment or the login. OpenClaw then names the profile but leaves reading it to us.
import { resolveAgentDir } from "openclaw/plugin-sdk/agent-scope-runtime";
import { findNormalizedProviderValue, isNonSecretApiKeyMarker } from "openclaw/plugin-sdk/provider-auth";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import type { Attempt, Config } from "../common/types.ts";
import { isProviderAuthError, resolveApiKeyForProvider } from "../sdk.ts";
import type { Model, Route } from "../shim/protocol.ts";

/** OpenClaw wraps the token of an enterprise OAuth profile, together with its tenant, behind this prefix. */
const TENANT_ENVELOPE = "openclaw-github-copilot-oauth:v1:";
/** What OpenClaw takes a configured provider to speak when it does not say. */
const DEFAULT_API = "openai-completions";

export interface Choice {
  config?: Config;
  agentId: string;
  agentDir?: string;
  provider: string;
  modelId: string;
  model?: Attempt["model"];
  resolvedApiKey?: string;
  authProfileId?: string;
  authProfileStore?: Attempt["authProfileStore"];
}

const inLowerCase = (headers: object = {}) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

// A compaction or a warm-up comes without OpenClaw's resolved model. So that it still finds the thread of a turn,
// the endpoint is always taken from the config where the config has one.
function describeModel({ config, provider, modelId, model: resolved }: Choice): Model {
  if (provider === SUBSCRIPTION_PROVIDER) return { provider, id: modelId };
  const endpoint = findNormalizedProviderValue(config?.models?.providers, provider);
  const listed = endpoint?.models?.find(({ id }) => id === modelId);
  const facts = resolved ?? listed;
  const headers = endpoint ? { ...inLowerCase(endpoint.headers), ...inLowerCase(listed?.headers) } : resolved?.headers;
  return {
    provider,
    id: modelId,
    api: endpoint ? (listed?.api ?? endpoint.api ?? DEFAULT_API) : resolved?.api,
    baseUrl: listed?.baseUrl ?? endpoint?.baseUrl ?? resolved?.baseUrl,
    // The running config holds secret references already resolved to strings.
    headers: headers as Model["headers"],
    request: endpoint?.request && { headers: endpoint.request.headers, auth: endpoint.request.auth },
    authHeader: endpoint?.authHeader,
    contextWindow: facts?.contextWindow,
    contextTokens: facts?.contextTokens,
    maxTokens: facts?.maxTokens,
    input: facts?.input,
    reasoning: facts?.reasoning,
    compat: facts?.compat,
    thinkingLevelMap: facts?.thinkingLevelMap,
    timeoutSeconds: endpoint?.timeoutSeconds,
    localService: endpoint?.localService && true,
  };
}

async function readCredential(choice: Choice, agentDir: string): Promise<{ apiKey?: string; profileId?: string }> {
  const { provider, config, authProfileId: profileId, authProfileStore: store } = choice;
  if (choice.resolvedApiKey) return { apiKey: choice.resolvedApiKey, profileId };
  try {
    return await resolveApiKeyForProvider({ provider, cfg: config, agentDir, profileId, store, lockedProfile: true });
  } catch (error) {
    if (isProviderAuthError(error, "missing-provider-auth")) return {};
    throw error;
  }
}

function unwrapKey(apiKey: string): Pick<Route, "resolvedApiKey" | "resolvedApiKeyHost"> {
  if (!apiKey.startsWith(TENANT_ENVELOPE)) return { resolvedApiKey: apiKey };
  const { token, githubDomain } = JSON.parse(apiKey.slice(TENANT_ENVELOPE.length));
  return { resolvedApiKey: token, resolvedApiKeyHost: githubDomain };
}

export async function resolveRoute(choice: Choice): Promise<Route> {
  const agentDir = choice.agentDir ?? resolveAgentDir(choice.config ?? {}, choice.agentId);
  const route = { agentId: choice.agentId, agentDir, model: describeModel(choice) };
  const { apiKey, profileId } = await readCredential(choice, agentDir);
  if (!apiKey || isNonSecretApiKeyMarker(apiKey, { includeEnvVarName: false })) return route;
  return { ...route, ...unwrapKey(apiKey), authProfileId: profileId };
}
