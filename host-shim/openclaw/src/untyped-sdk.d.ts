// Types for what the adapter uses of the SDK subpaths that OpenClaw ships without types. Only sdk/ imports them.

declare module "openclaw/plugin-sdk/session-transcript-runtime" {
  type Target = NonNullable<import("./common/types.ts").Attempt["sessionTarget"]>;
  type Message = import("./common/types.ts").Message;

  export function appendSessionTranscriptMessagesByIdentity(
    params: Target & {
      config?: import("./common/types.ts").Config;
      messages: { message: Message & { idempotencyKey: string }; idempotencyLookup: "scan" }[];
    },
  ): Promise<{ appended: boolean; messageId: string; message: Message; anchor?: object }[]>;
  export function publishSessionTranscriptUpdateByIdentity(
    params: Target & { update: { message: Message; messageId: string; runId?: string } },
  ): Promise<void>;
  export function appendSessionYieldContext(
    params: Target & { config?: import("./common/types.ts").Config; message: string; assertCurrent: () => void },
  ): Promise<void>;
}

declare module "openclaw/plugin-sdk/agent-sessions" {
  type Message = import("./common/types.ts").Message;
  type Target = NonNullable<import("./common/types.ts").Attempt["sessionTarget"]>;

  export type BranchEntry = { type: "message"; parentId: string | null; message: Message } | { type: "other" };
  /** A release has either the methods that end in `Async` or the others of their names, or both. */
  interface Session {
    getBranch(): BranchEntry[];
    resetLeaf(): void;
    branch(parentId: string): void;
    branchAsync(parentId: string): Promise<void>;
    appendMessage(message: object): string;
    appendMessageAsync(message: object): Promise<string>;
    flushPendingPersistence(): void;
  }
  export const SessionManager: {
    prototype: Session;
    open(target: Target): Session;
    openAsync(target: Target): Promise<Session>;
    openModelContextAsync(
      target: Target,
      options: { admission?: object; through?: object },
    ): Promise<{ buildSessionContext(): { messages: Message[] } }>;
  };
  export function formatSkillsForPrompt(skills: object[]): string;
}

declare module "openclaw/plugin-sdk/agent-harness-tool-runtime" {
  type Tool = import("./common/types.ts").Tool;
  type Options = import("./common/types.ts").ToolOptions;

  export interface OfferedTools {
    tools: Tool[];
    toolSchemaDirectoryPrompt?: string;
    /** The offered tools and those behind tool search or code mode. */
    callableToolNames: string[];
  }
  export function createAgentHarnessToolSurfaceRuntime(
    params: Record<string, unknown> &
      Pick<Options, "config" | "runtimeToolAllowlist"> & { executeTool: Options["toolSearchCatalogExecutor"] },
  ): Pick<
    Options,
    | "config"
    | "includeToolSearchControls"
    | "runtimeToolAllowlist"
    | "toolSearchCatalogExecutor"
    | "toolSearchCatalogRef"
  > & {
    codeModeControlsEnabled: boolean;
    cleanup(): void;
    compactTools(
      tools: Tool[],
      options: { hookContext: object },
    ): { promptToolPolicy: { apply(limits: { toolsAllow?: string[]; forceToolNames?: string[] }): OfferedTools } };
  };
  export function normalizeAcceptedSessionSpawnResult(
    result: unknown,
  ): NonNullable<import("./common/types.ts").AttemptResult["acceptedSessionSpawns"]>[number] | null;
  export function consumeTrustedToolNoStartError(error: unknown): boolean;
  export function acknowledgeInternalToolResult(result: unknown): void;
}

declare module "openclaw/plugin-sdk/llm" {
  type Usage = import("./common/types.ts").AssistantMessage["usage"];

  export function calculateCost(
    model: import("./common/types.ts").Attempt["model"],
    usage: Omit<Usage, "totalTokens">,
  ): Usage["cost"];
  export function validateToolArguments(
    tool: import("./common/types.ts").Tool,
    call: { name: string; arguments: unknown },
  ): Record<string, unknown>;
}

declare module "openclaw/plugin-sdk/provider-auth-runtime" {
  export function isProviderAuthError(error: unknown, code: "missing-provider-auth"): boolean;
  export function resolveApiKeyForProvider(params: {
    provider: string;
    cfg?: import("./common/types.ts").Config;
    agentDir?: string;
    profileId?: string;
    lockedProfile?: boolean;
    store?: import("./common/types.ts").Attempt["authProfileStore"];
  }): Promise<{ apiKey?: string; profileId?: string }>;
}

declare module "openclaw/plugin-sdk/provider-transport-runtime" {
  export function buildOpenAICompletionsParams(
    model: import("./common/types.ts").Attempt["model"],
    context: object,
    options: object,
  ): Record<string, unknown>;
}

declare module "openclaw/plugin-sdk/provider-http" {
  export function resolveProviderRequestCapabilities(route: { provider: string; api: string; baseUrl?: string }): {
    usesKnownNativeOpenAIRoute: boolean;
    endpointClass: string;
  };
}

declare module "openclaw/plugin-sdk/provider-stream" {
  type Stream = (model: object, context: object, options: { onPayload?(payload: unknown): unknown }) => unknown;

  export function createOpenAIResponsesContextManagementWrapper(stream: Stream, params: object): Stream;
}

declare module "openclaw/plugin-sdk/simple-completion-runtime" {
  type Model = import("./common/types.ts").Attempt["model"];

  export function completeWithPreparedSimpleCompletionModel(params: {
    model: Model;
    auth: { apiKey: string };
    context: object;
    options: object;
  }): Promise<{ errorMessage?: string }>;
  export function prepareSimpleCompletionModelForAgent(params: {
    cfg: import("./common/types.ts").Config;
    agentId: string;
    modelRef: string;
  }): Promise<{ model?: Model }>;
}

declare module "openclaw/plugin-sdk/memory-core-host-engine-storage" {
  export function splitCuratedMarkdownEntries(content: string): { text: string }[];
  export function extractProjectKeysFromCuratedEntry(text: string): { valid: boolean; keys: string[] };
  export function isAutomaticMemoryEntryEligible(entry: object): boolean;
  export function stripMemoryAnnotationCarriers(text: string): string;
}

declare module "openclaw/plugin-sdk/memory-host-search" {
  type Entry = { path: string; startLine: number; snippet: string; projectKey?: string; importance?: number };

  export function getActiveMemorySearchManager(params: {
    cfg: import("./common/types.ts").Config;
    agentId: string;
  }): Promise<{
    manager: {
      listCuratedProjectCandidates?(query: { activeProjectKeys: string[]; limit: number }): Promise<Entry[]>;
    } | null;
  }>;
}

declare module "openclaw/plugin-sdk/global-singleton" {
  export function resolveGlobalSingleton<Value>(key: symbol, create: () => Value): Value;
}

declare module "openclaw/plugin-sdk/sandbox" {
  export function sanitizeEnvVars(env: Record<string, string>): { blocked: string[] };
}

declare module "openclaw/plugin-sdk/tts-runtime" {
  export function buildTtsSystemPromptHint(
    config: import("./common/types.ts").Config,
    agentId: string,
    options: { messageToolOnly: boolean },
  ): string | undefined;
}
