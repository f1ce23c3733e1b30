// Every import of an OpenClaw subpath that is private, untyped or deprecated. These are the likeliest to break when
// OpenClaw is upgraded, so they are kept in one file.

// OpenClaw has deprecated these subpaths.
export {
  buildModelAliasIndex,
  listAgentIds,
  loadAuthProfileStoreForRuntime,
  resolveAgentEffectiveModelPrimary,
  resolveDefaultModelForAgent,
  resolveModelRefFromString,
  resolveThinkingDefault,
} from "openclaw/plugin-sdk/agent-runtime";
export { resolvePluginConfigObject } from "openclaw/plugin-sdk/plugin-config-runtime";

// OpenClaw ships these without types, and calls most of them private. untyped-sdk.d.ts declares what the adapter uses.
export {
  acknowledgeInternalToolResult,
  consumeTrustedToolNoStartError,
  createAgentHarnessToolSurfaceRuntime,
  normalizeAcceptedSessionSpawnResult,
  type OfferedTools,
} from "openclaw/plugin-sdk/agent-harness-tool-runtime";
export { SessionManager, formatSkillsForPrompt } from "openclaw/plugin-sdk/agent-sessions";
export { validateToolArguments } from "openclaw/plugin-sdk/llm";
export { isProviderAuthError, resolveApiKeyForProvider } from "openclaw/plugin-sdk/provider-auth-runtime";
export {
  appendSessionTranscriptMessagesByIdentity,
  appendSessionYieldContext,
  publishSessionTranscriptUpdateByIdentity,
} from "openclaw/plugin-sdk/session-transcript-runtime";

// These are untyped too. Only BYOK calls need them, so they are loaded on first use.
export const loadProviderHttp = () => import("openclaw/plugin-sdk/provider-http");
export const loadProviderStream = () => import("openclaw/plugin-sdk/provider-stream");
export const loadProviderTransport = () => import("openclaw/plugin-sdk/provider-transport-runtime");
export const loadSimpleCompletion = () => import("openclaw/plugin-sdk/simple-completion-runtime");
