// What the adapter takes from OpenClaw's SDK under the same name in every release, by the feature that needs it.
// untyped-sdk.d.ts adds to `Subpaths` those that OpenClaw ships without types.
import {
  BASICS,
  findExport,
  GATE,
  HISTORY,
  MEMORY_FLUSH,
  MODEL_NAMES,
  onFirstUse,
  optional,
  required,
  TURN,
  whenCalled,
  type Need,
} from "./missing.ts";

export interface Subpaths {
  "account-core": typeof import("openclaw/plugin-sdk/account-core");
  "agent-harness": typeof import("openclaw/plugin-sdk/agent-harness");
  "agent-harness-runtime": typeof import("openclaw/plugin-sdk/agent-harness-runtime");
  "agent-runtime": typeof import("openclaw/plugin-sdk/agent-runtime");
  "agent-scope-runtime": typeof import("openclaw/plugin-sdk/agent-scope-runtime");
  "approval-reply-runtime": typeof import("openclaw/plugin-sdk/approval-reply-runtime");
  "channel-outbound": typeof import("openclaw/plugin-sdk/channel-outbound");
  "collection-runtime": typeof import("openclaw/plugin-sdk/collection-runtime");
  "command-auth-native": typeof import("openclaw/plugin-sdk/command-auth-native");
  "config-contracts": typeof import("openclaw/plugin-sdk/config-contracts");
  core: typeof import("openclaw/plugin-sdk/core");
  "diagnostic-runtime": typeof import("openclaw/plugin-sdk/diagnostic-runtime");
  "gateway-runtime": typeof import("openclaw/plugin-sdk/gateway-runtime");
  health: typeof import("openclaw/plugin-sdk/health");
  "json-store": typeof import("openclaw/plugin-sdk/json-store");
  "logging-core": typeof import("openclaw/plugin-sdk/logging-core");
  "media-local-roots": typeof import("openclaw/plugin-sdk/media-local-roots");
  "memory-host-core": typeof import("openclaw/plugin-sdk/memory-host-core");
  "model-session-runtime": typeof import("openclaw/plugin-sdk/model-session-runtime");
  "plugin-runtime": typeof import("openclaw/plugin-sdk/plugin-runtime");
  "provider-auth": typeof import("openclaw/plugin-sdk/provider-auth");
  "provider-catalog-runtime": typeof import("openclaw/plugin-sdk/provider-catalog-runtime");
  "reply-chunking": typeof import("openclaw/plugin-sdk/reply-chunking");
  "reply-runtime": typeof import("openclaw/plugin-sdk/reply-runtime");
  routing: typeof import("openclaw/plugin-sdk/routing");
  runtime: typeof import("openclaw/plugin-sdk/runtime");
  "runtime-config-snapshot": typeof import("openclaw/plugin-sdk/runtime-config-snapshot");
  "session-discussion": typeof import("openclaw/plugin-sdk/session-discussion");
  "session-store-runtime": typeof import("openclaw/plugin-sdk/session-store-runtime");
  "skill-commands-runtime": typeof import("openclaw/plugin-sdk/skill-commands-runtime");
  "ssrf-runtime": typeof import("openclaw/plugin-sdk/ssrf-runtime");
  "text-chunking": typeof import("openclaw/plugin-sdk/text-chunking");
}

type Optional<Module> = {
  [Name in keyof Module]: Module[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Result | undefined
    : never;
};

/** Each name that is read from the result is looked up. */
const take = <Subpath extends keyof Subpaths>(subpath: Subpath, need: Need) =>
  new Proxy({}, { get: (_, name: string) => findExport(subpath, need, name) }) as Subpaths[Subpath];

const takeOptional = <Subpath extends keyof Subpaths>(subpath: Subpath, need: Need) =>
  take(subpath, need) as Optional<Subpaths[Subpath]>;

/** For functions that few turns need, or only a command. Their subpath is loaded by the first call. */
function takeLater<Subpath extends keyof Subpaths>(subpath: Subpath, need: Need) {
  function get(_: object, name: string) {
    let found: unknown;
    return whenCalled(() => (found ??= findExport(subpath, need, name)));
  }
  return new Proxy({}, { get }) as Subpaths[Subpath];
}

// No turn starts without these.
export const {
  listAgentIds,
  resolveAgentConfig,
  resolveAgentDir,
  resolveSessionAgentIdStrict: resolveAgentId,
} = take("agent-scope-runtime", BASICS);
export const { estimateRenderedLlmBoundaryTokenPressure } = take("agent-harness-runtime", BASICS);
export const { resolveEffectiveAgentRuntime } = take("command-auth-native", BASICS);
export const { resolveGlobalSingleton } = take("global-singleton", BASICS);
export const { findNormalizedProviderValue } = take("provider-auth", BASICS);
export const { isIncognitoSessionKey, normalizeMessageChannel } = take("routing", BASICS);
export const {
  HEARTBEAT_RESPONSE_TOOL_NAME,
  applyEmbeddedAttemptToolsAllow,
  awaitAgentEndSideEffects,
  buildAgentHookContextChannelFields,
  buildAgentRuntimePlan,
  buildBootstrapContextForFiles,
  buildCredentialSafetyPrompt,
  buildEmbeddedAttemptToolRunContext,
  buildEmbeddedForegroundPromptContext,
  buildHarnessVisibleReplyGuidance,
  cancelPendingAgentQuestionForSession,
  claimPendingAgentQuestionAnswer,
  classifyAgentHarnessTerminalOutcome,
  clearActiveEmbeddedRun,
  consumePreExecutionBlockedToolCall,
  createAgentToolResultMiddlewareRunner,
  detectAndLoadAgentHarnessPromptImages,
  emitAgentEvent,
  extractMessagingToolSend,
  extractMessagingToolSendResult,
  extractMessagingToolSourceReplyPayload,
  extractToolErrorMessage,
  extractToolResultMediaArtifact,
  filterToolResultMediaUrls,
  finalizeToolTerminalPresentation,
  formatToolAggregate,
  formatToolProgressOutput,
  getAgentHarnessHookRunner,
  getChannelAgentToolMeta,
  getPluginToolMeta,
  getPluginToolSideEffectOwnerKey,
  inferToolMetaFromArgs,
  isActiveHarnessContextEngine,
  isAgentToolReplaySafe,
  isDeliveredMessageToolOnlySourceReplyResult,
  isDeliveredMessagingToolResult,
  isMessagingTool,
  isSubagentSessionKey,
  isToolResultError,
  normalizeHeartbeatToolResponse,
  projectAgentToolActivity,
  projectProgressCardChannelUpdate,
  readEmbeddedMessageDeliveryFact,
  resolveAgentHarnessBeforePromptBuildResult,
  resolveAttemptFsWorkspaceOnly,
  resolveBootstrapFilesForRun,
  resolveEmbeddedAttemptToolConstructionPlan,
  resolveMainSessionDelegationMode,
  resolveUserPath,
  runAgentHarnessAfterCompactionHook,
  runAgentHarnessAfterToolCallHook,
  runAgentHarnessBeforeAgentFinalizeHook,
  runAgentHarnessBeforeCompactionHook,
  runAgentHarnessBeforeMessageWriteHook,
  runAgentHarnessLlmInputHook,
  runAgentHarnessLlmOutputHook,
  sanitizeToolArgs,
  sanitizeToolResult,
  setActiveEmbeddedRun,
  supportsModelTools,
  toolPolicy,
} = take("agent-harness-runtime", TURN);
export const { normalizeAccountId, normalizeChatType, resolveNormalizedAccountEntry } = take("account-core", TURN);
export const { buildAgentSessionKey } = take("routing", TURN);
export const { createOutboundPayloadPlan } = take("channel-outbound", TURN);
export const { pruneMapToMaxSize } = take("collection-runtime", TURN);
export const { jsonResult } = take("core", TURN);
export const { calculateCost, validateToolArguments } = take("llm", TURN);
export const { getAgentScopedMediaLocalRoots } = take("media-local-roots", TURN);
export const { isNonSecretApiKeyMarker } = take("provider-auth", TURN);
export const { isSilentReplyPayloadText } = take("reply-chunking", TURN);
export const { HEARTBEAT_TOKEN, isSilentReplyText, SILENT_REPLY_TOKEN } = take("reply-runtime", TURN);
export const { isAcpSessionKey, isCronSessionKey, parseAgentSessionKey, resolveAccountEntry } = take("routing", TURN);
export const { appendSessionTranscriptMessagesByIdentity } = take("session-transcript-runtime", TURN);
export const {
  findCodeRegions,
  isInsideCode,
  sanitizeAssistantVisibleText,
  stripInlineDirectiveTagsForDelivery,
  stripInlineDirectiveTagsForDisplay,
} = take("text-chunking", TURN);

// Without these, every turn is refused while a policy is enforced.
export const { abortAgentHarnessRun, onAgentEvent } = take("agent-harness-runtime", GATE);
export const {
  areDiagnosticsEnabledForProcess,
  createDiagnosticTraceContextFromActiveScope,
  onInternalDiagnosticEvent,
} = take("diagnostic-runtime", GATE);
export const { resolveChannelModelOverride } = take("model-session-runtime", GATE);
export const { isBtwRequestText } = take("reply-runtime", GATE);
export const { resolveAgentIdFromSessionKey } = take("routing", GATE);
export const { SessionManager } = take("agent-sessions", HISTORY);

// These fail when they are used.
export const {
  assembleHarnessContextEngine,
  bootstrapHarnessContextEngine,
  buildHarnessContextEngineRuntimeContext,
  compactContextEngineWithSafetyTimeout,
  finalizeHarnessContextEngineTurn,
  resolveCompactionTimeoutMs,
  resolveContextEngineOwnerPluginId,
  runHarnessContextEngineMaintenance,
} = take("agent-harness-runtime", required("Running a context engine"));
export const { runAgentHarnessGatewayQuestion } = take("agent-harness-runtime", required("Asking the user a question"));
export const { EmbeddedBlockChunker } = take("agent-runtime", required("Splitting a reply into blocks"));
export const { buildTypedExecApprovalPendingReplyPayload } = take(
  "approval-reply-runtime",
  required("Asking for an approval in a chat"),
);
export const { appendSessionYieldContext, publishSessionTranscriptUpdateByIdentity } = take(
  "session-transcript-runtime",
  required("Announcing transcript entries and storing yields"),
);
export const { getRuntimeConfigSnapshot, getRuntimeConfigSourceSnapshot, setRuntimeConfigSnapshot } = take(
  "runtime-config-snapshot",
  required("Resolving secrets for skills and commands"),
);
export const PROFILES = required("Checking auth profiles");
export const { resolveAuthProfileOrder } = take("provider-auth", PROFILES);
export const { isProfileInCooldown } = take("agent-runtime", PROFILES);
export const { emitTrustedDiagnosticEvent: emitTelemetry } = takeOptional(
  "diagnostic-runtime",
  optional("Reporting model calls to OpenClaw's telemetry"),
);
const ALERTS = required("Telling the owner of the bill and of outages");
export const { sendDurableMessageBatch } = takeLater("channel-outbound", ALERTS);
export const { loadJsonFile, saveJsonFile } = takeLater("json-store", ALERTS);
export const { emitTrustedDiagnosticEvent: reportProgress } = takeOptional(
  "diagnostic-runtime",
  optional("Keeping a turn alive through a long wait"),
);
// `api.runtime.modelAuth` has a function of this name, but it cannot be told which auth profile to read.
export const { isProviderAuthError, resolveApiKeyForProvider } = take(
  "provider-auth-runtime",
  required("Reading a credential"),
);

export const MCP = required("Offering MCP tools");
export const {
  assignMcpCatalogSafeServerNames,
  loadCodexBundleMcpThreadConfig,
  materializeRequesterScopedMcpToolsForHarnessRun,
} = take("agent-harness-runtime", MCP);
export const { resolveWebSearchToolPolicy } = take("agent-harness", MCP);
// A server can outlive this copy of the plugin, so the guard is loaded before the server starts.
export const loadFetchGuard = onFirstUse(() => {
  const { fetchWithSsrFGuard, ssrfPolicyFromHttpBaseUrlAllowedOrigin } = take("ssrf-runtime", MCP);
  return { fetchWithSsrFGuard, ssrfPolicyFromHttpBaseUrlAllowedOrigin };
});
export const { buildOpenAICompletionsParams: buildRequestForSchema } = takeLater("provider-transport-runtime", MCP);
export const { loadAuthProfileStoreForSecretsRuntime, resolveApiKeyForProfile } = takeLater(
  "agent-runtime",
  required("Signing in to an MCP server with an auth profile"),
);
export const { resolveStorePath } = takeLater("session-store-runtime", MCP);

const PROVIDER_DEFAULTS = required("Applying OpenClaw's defaults for a provider");
export const { resolveProviderRequestCapabilities } = takeLater("provider-http", PROVIDER_DEFAULTS);
export const { createOpenAIResponsesContextManagementWrapper } = takeLater("provider-stream", PROVIDER_DEFAULTS);
export const { buildOpenAICompletionsParams } = takeLater("provider-transport-runtime", PROVIDER_DEFAULTS);
export const { completeWithPreparedSimpleCompletionModel, prepareSimpleCompletionModelForAgent } = takeLater(
  "simple-completion-runtime",
  PROVIDER_DEFAULTS,
);
export const { attachModelProviderRequestTransport } = take("agent-harness-runtime", PROVIDER_DEFAULTS);

export const { getMemoryCapabilityRegistration } = takeLater("memory-host-core", MEMORY_FLUSH);
export const { resolveSandboxContext } = take("agent-harness-runtime", MEMORY_FLUSH);
export const {
  extractProjectKeysFromCuratedEntry,
  isAutomaticMemoryEntryEligible,
  splitCuratedMarkdownEntries,
  stripMemoryAnnotationCarriers,
} = takeLater("memory-core-host-engine-storage", required("Keeping projects' memories apart"));
export const { getActiveMemorySearchManager } = takeLater(
  "memory-host-search",
  required("Recalling a project's memories"),
);
export const { sanitizeEnvVars } = takeLater("sandbox", required("Giving skills their keys"));

const COMMAND_CONFIG = required("Reading the config for doctor and usage");
export const { readConfigFileSnapshot } = takeLater("health", COMMAND_CONFIG);
export const { resolveCommandSecretRefsViaGateway } = takeLater("runtime", COMMAND_CONFIG);
export const DOCTOR = required("Doctor's check of routes");
export const { resolveOwningPluginIdsForProvider } = takeLater("provider-catalog-runtime", DOCTOR);
export const { callGatewayFromCli } = takeLater(
  "gateway-runtime",
  required("Asking the gateway from the command line"),
);

// Callers go on without these.
export const { addGatewayClientOptions } = takeLater(
  "gateway-runtime",
  optional("Choosing a gateway on the command line"),
);
export const { redactToolPayloadText } = takeLater(
  "logging-core",
  optional("Keeping the keys in a .env file that is written"),
);
const JOB_TAINT = optional("Following taint through jobs");
export const { peekSystemEventEntries } = takeLater("system-event-runtime", JOB_TAINT);
export const { loadCronStore, resolveCronStorePath } = takeLater(
  "cron-store-runtime",
  optional("Reading the chat, the pace and the failures of a job"),
);
const GUIDANCE = optional("Part of OpenClaw's guidance to the model");
export const {
  buildDelegationGuidanceSection,
  buildSkillWorkshopPromptSection,
  buildTemporalContextText,
  buildUiPresentationPrompt,
} = takeOptional("agent-harness-runtime", GUIDANCE);
export const { buildMemorySystemPromptAddition } = takeOptional("core", GUIDANCE);
export const { getPluginRuntimeGatewayRequestScope, listRegisteredPluginAgentPromptGuidance } = takeOptional(
  "plugin-runtime",
  optional("Passing on the guidance of channels and plugins, and naming approvers"),
);
export const { resolveGatewayPublicOrigin } = takeOptional("config-contracts", GUIDANCE);
export const { buildControlUiSessionPath } = takeOptional("session-discussion", GUIDANCE);
const SKILLS = optional("Listing skills where OpenClaw has not");
export const { formatSkillsForPrompt } = takeOptional("agent-sessions", SKILLS);
export const { listSkillCommandsForWorkspace } = takeLater("skill-commands-runtime", SKILLS);
export const { acknowledgeInternalToolResult, consumeTrustedToolNoStartError, normalizeAcceptedSessionSpawnResult } =
  takeOptional("agent-harness-tool-runtime", optional("Reporting sub-agents and unstarted tools to OpenClaw"));
export const { resolveGlobalDedupeCache } = takeOptional("core", optional("Giving each warning only once"));
export const { tryResolveDefaultAgentId } = takeOptional("agent-scope-runtime", optional("Choosing the default agent"));
export const { buildModelAliasIndex, resolveAgentEffectiveModelPrimary, resolveModelRefFromString } = takeOptional(
  "agent-runtime",
  MODEL_NAMES,
);
