// Collects the model and the credential that OpenClaw chose.
//
// The harness declares `authBootstrap: "harness"`. Otherwise OpenClaw would fail a turn that has no token before the
// component could try the environment or the login. In this mode OpenClaw names the auth profile, and the adapter has
// to read it.
import { AUTO_MODEL, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { findModelEntries } from "../common/model-choice.ts";
import type { Attempt, Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Model, Route } from "../shim/protocol.ts";

/** OpenClaw wraps the token of an enterprise OAuth profile, together with its tenant, behind this prefix. */
const TENANT_ENVELOPE = "openclaw-github-copilot-oauth:v1:";
/** The API that OpenClaw assumes for a configured provider that names none. */
const DEFAULT_API = "openai-completions";

type Given = "config" | "agentDir" | "model" | "resolvedApiKey" | "authProfileId" | "authProfileStore";
export type ModelSelection = Record<"agentId" | "provider" | "modelId", string> & Partial<Pick<Attempt, Given>>;

const inLowerCase = (headers: object = {}) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

// A compaction or a warm-up comes without OpenClaw's resolved model, but must find the same thread as a turn. The
// endpoint is therefore always taken from the config if the config has one.
function describeModel({ config, provider, modelId, model: resolved }: ModelSelection): Model {
  if (provider === SUBSCRIPTION_PROVIDER) return { provider, id: modelId };
  const { endpoint, listed } = findModelEntries(config, { provider, modelId });
  const details = resolved ?? listed;
  const headers = endpoint ? { ...inLowerCase(endpoint.headers), ...inLowerCase(listed?.headers) } : resolved?.headers;
  const request = endpoint?.request && { headers: endpoint.request.headers, auth: endpoint.request.auth };
  return {
    provider,
    id: modelId,
    api: endpoint ? (listed?.api ?? endpoint.api ?? DEFAULT_API) : resolved?.api,
    baseUrl: listed?.baseUrl ?? endpoint?.baseUrl ?? resolved?.baseUrl,
    // The running config holds secret references already resolved to strings.
    headers: headers as Model["headers"],
    request: request as Model["request"],
    authHeader: endpoint?.authHeader,
    contextWindow: details?.contextWindow,
    contextTokens: details?.contextTokens,
    maxTokens: details?.maxTokens,
    input: details?.input,
    reasoning: details?.reasoning,
    // OpenClaw turns usage off for hosts that it does not know, so only the operator's own word counts.
    compat: { ...details?.compat, supportsUsageInStreaming: listed?.compat?.supportsUsageInStreaming },
    cost: details?.cost,
    thinkingLevelMap: details?.thinkingLevelMap,
    timeoutSeconds: endpoint?.timeoutSeconds,
    localService: endpoint?.localService && true,
  };
}

async function readCredential(selection: ModelSelection, agentDir: string) {
  const { provider, config: cfg, authProfileId: profileId, authProfileStore: store } = selection;
  if (selection.resolvedApiKey) return { apiKey: selection.resolvedApiKey, profileId };
  try {
    return await sdk.resolveApiKeyForProvider({ provider, cfg, agentDir, profileId, store, lockedProfile: true });
  } catch (error) {
    if (sdk.isProviderAuthError(error, "missing-provider-auth")) return {};
    throw error;
  }
}

export const hasCredential = (cfg: Config, provider: string, agentDir: string): Promise<boolean> =>
  sdk.resolveApiKeyForProvider({ provider, cfg, agentDir }).then(
    () => true,
    () => false,
  );

function unwrapKey(apiKey: string): Pick<Route, "resolvedApiKey" | "resolvedApiKeyHost"> {
  if (!apiKey.startsWith(TENANT_ENVELOPE)) return { resolvedApiKey: apiKey };
  const { token, githubDomain } = JSON.parse(apiKey.slice(TENANT_ENVELOPE.length));
  return { resolvedApiKey: token, resolvedApiKeyHost: githubDomain };
}

export async function resolveRoute(selection: ModelSelection): Promise<Route> {
  const agentDir = selection.agentDir ?? sdk.resolveAgentDir(selection.config ?? {}, selection.agentId);
  const route = { agentId: selection.agentId, agentDir, model: describeModel(selection) };
  const { apiKey, profileId } = await readCredential(selection, agentDir);
  if (!apiKey || sdk.isNonSecretApiKeyMarker(apiKey, { includeEnvVarName: false })) return route;
  return { ...route, ...unwrapKey(apiKey), authProfileId: profileId };
}

/** The route for a question to an agent's GitHub account. */
export const resolveSubscription = (config: Config, agentId: string, authProfileId?: string): Promise<Route> =>
  resolveRoute({ config, agentId, provider: SUBSCRIPTION_PROVIDER, modelId: AUTO_MODEL, authProfileId });
