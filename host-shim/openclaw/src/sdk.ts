// Every import of OpenClaw that is private, untyped or deprecated, and has no public successor. These are the likeliest
// to go when OpenClaw is upgraded. A static import of a missing one would keep the whole plugin from loading, so they
// are loaded by hand, each with the feature that needs it. untyped-sdk.d.ts declares the untyped ones.
import { createRequire } from "node:module";
import { withStandIns, type Need } from "./common/missing-exports.ts";

interface Subpaths {
  "agent-harness-tool-runtime": typeof import("openclaw/plugin-sdk/agent-harness-tool-runtime");
  "agent-runtime": typeof import("openclaw/plugin-sdk/agent-runtime");
  "agent-scope-runtime": typeof import("openclaw/plugin-sdk/agent-scope-runtime");
  "agent-sessions": typeof import("openclaw/plugin-sdk/agent-sessions");
  "infra-runtime": typeof import("openclaw/plugin-sdk/infra-runtime");
  llm: typeof import("openclaw/plugin-sdk/llm");
  "memory-core-host-engine-storage": typeof import("openclaw/plugin-sdk/memory-core-host-engine-storage");
  "plugin-runtime": typeof import("openclaw/plugin-sdk/plugin-runtime");
  "provider-auth-runtime": typeof import("openclaw/plugin-sdk/provider-auth-runtime");
  "provider-http": typeof import("openclaw/plugin-sdk/provider-http");
  "provider-stream": typeof import("openclaw/plugin-sdk/provider-stream");
  "provider-transport-runtime": typeof import("openclaw/plugin-sdk/provider-transport-runtime");
  sandbox: typeof import("openclaw/plugin-sdk/sandbox");
  "session-transcript-runtime": typeof import("openclaw/plugin-sdk/session-transcript-runtime");
  "simple-completion-runtime": typeof import("openclaw/plugin-sdk/simple-completion-runtime");
  "tts-runtime": typeof import("openclaw/plugin-sdk/tts-runtime");
}

const require = createRequire(import.meta.url);

function load<Subpath extends keyof Subpaths>(subpath: Subpath, feature: string, optional?: true): Subpaths[Subpath] {
  const need: Need = { subpath, feature, optional };
  try {
    return withStandIns(need, require(`openclaw/plugin-sdk/${subpath}`));
  } catch (error) {
    return withStandIns<Subpaths[Subpath]>(need, undefined, error);
  }
}

/** For what the caller can do without. If it is missing, calling it gives undefined. */
const loadOptional = <Subpath extends keyof Subpaths>(subpath: Subpath, feature: string) =>
  load(subpath, feature, true);

/** For what few turns need. */
const onFirstUse =
  <Subpath extends keyof Subpaths>(subpath: Subpath, feature: string) =>
  (): Promise<Subpaths[Subpath]> =>
    import(`openclaw/plugin-sdk/${subpath}`).then(
      (module) => withStandIns({ subpath, feature }, module),
      (error) => withStandIns({ subpath, feature }, undefined, error),
    );

export type { OfferedTools } from "openclaw/plugin-sdk/agent-harness-tool-runtime";
export const { createAgentHarnessToolSurfaceRuntime } = loadOptional("agent-harness-tool-runtime", "Tool search");
export const { acknowledgeInternalToolResult, consumeTrustedToolNoStartError, normalizeAcceptedSessionSpawnResult } =
  loadOptional("agent-harness-tool-runtime", "Reporting sub-agents and unstarted tools to OpenClaw");
export const { validateToolArguments } = load("llm", "Calling tools");
export const { calculateCost } = load("llm", "Pricing a reply");

export const { SessionManager } = load("agent-sessions", "Reading a chat's history");
export const { formatSkillsForPrompt } = loadOptional("agent-sessions", "Listing a sandbox's skills");
export const {
  appendSessionTranscriptMessagesByIdentity,
  appendSessionYieldContext,
  publishSessionTranscriptUpdateByIdentity,
} = load("session-transcript-runtime", "Writing the transcript");

// `api.runtime.modelAuth` has a function of this name, but it cannot be told which auth profile to read.
export const { isProviderAuthError, resolveApiKeyForProvider } = load("provider-auth-runtime", "Reading a credential");

const PROVIDER_DEFAULTS = "Applying OpenClaw's defaults for a provider";
export const loadProviderHttp = onFirstUse("provider-http", PROVIDER_DEFAULTS);
export const loadProviderStream = onFirstUse("provider-stream", PROVIDER_DEFAULTS);
export const loadProviderTransport = onFirstUse("provider-transport-runtime", PROVIDER_DEFAULTS);
export const loadSimpleCompletion = onFirstUse("simple-completion-runtime", PROVIDER_DEFAULTS);

export const loadCuratedMemory = onFirstUse("memory-core-host-engine-storage", "Keeping projects' memories apart");
export const loadSandbox = onFirstUse("sandbox", "Giving skills their keys");
export const loadTts = onFirstUse("tts-runtime", "Telling the model about speech");

// These are deprecated.
export const { getPluginRuntimeGatewayRequestScope, listRegisteredPluginAgentPromptGuidance } = loadOptional(
  "plugin-runtime",
  "Passing on the guidance of channels and plugins",
);
export const { EmbeddedBlockChunker } = load("agent-runtime", "Splitting a reply into blocks");
export const loadApprovalReplies = onFirstUse("infra-runtime", "Explaining an approval that nobody can give");
export const { tryResolveDefaultAgentId } = loadOptional("agent-scope-runtime", "Choosing the default agent");
export const { buildModelAliasIndex, resolveAgentEffectiveModelPrimary, resolveModelRefFromString } = loadOptional(
  "agent-runtime",
  "Doctor's check of fallback models and aliases",
);
