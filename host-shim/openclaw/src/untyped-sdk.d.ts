// Types for what the adapter uses of the SDK subpaths that OpenClaw ships without types.
import type {
  AssistantMessage,
  Attempt,
  AttemptResult,
  Config,
  Message,
  OfferedTools,
  Target,
  Tool,
  ToolOptions,
} from "./common/types.ts";

type Model = Attempt["model"];
type Usage = AssistantMessage["usage"];
type Stream = (model: object, context: object, options: { onPayload?(payload: unknown): unknown }) => unknown;
type MemoryEntry = { path: string; startLine: number; snippet: string; projectKey?: string; importance?: number };

/** A release has either the methods that end in `Async` or the others of their names, or both. */
interface Session {
  getBranch(): ({ type: "message"; parentId: string | null; message: Message } | { type: "other" })[];
  resetLeaf(): void;
  branch(parentId: string): void;
  branchAsync(parentId: string): Promise<void>;
  appendMessage(message: object): string;
  appendMessageAsync(message: object): Promise<string>;
  flushPendingPersistence(): void;
}

declare module "./sdk/exports.ts" {
  interface Subpaths {
    "cron-store-runtime": {
      resolveCronStorePath(): string;
      loadCronStore(path: string): Promise<{
        jobs: {
          id: string;
          sessionKey?: string;
          agentId?: string;
          enabled?: boolean;
          payload: { kind: string };
          schedule: { everyMs?: number };
          state?: { consecutiveErrors?: number };
        }[];
      }>;
    };
    "system-event-runtime": { peekSystemEventEntries(sessionKey: string): { contextKey?: string | null }[] };
    "session-transcript-runtime": {
      appendSessionTranscriptMessagesByIdentity(
        params: Target & {
          config?: Config;
          messages: { message: Message & { idempotencyKey: string }; idempotencyLookup: "scan" }[];
        },
      ): Promise<{ appended: boolean; messageId: string; message: Message; anchor?: object }[]>;
      publishSessionTranscriptUpdateByIdentity(
        params: Target & { update: { message: Message; messageId: string; runId?: string } },
      ): Promise<void>;
      appendSessionYieldContext(
        params: Target & { config?: Config; message: string; assertCurrent: () => void },
      ): Promise<void>;
    };
    "agent-sessions": {
      SessionManager: {
        prototype: Session;
        open(target: Target): Session;
        openAsync(target: Target): Promise<Session>;
        openModelContextAsync(
          target: Target,
          options: { admission?: object; through?: object },
        ): Promise<{ buildSessionContext(): { messages: Message[] } }>;
      };
      formatSkillsForPrompt(skills: object[]): string;
    };
    "agent-harness-tool-runtime": {
      createAgentHarnessToolSurfaceRuntime(
        params: Record<string, unknown> &
          Pick<ToolOptions, "config" | "runtimeToolAllowlist"> & {
            executeTool: ToolOptions["toolSearchCatalogExecutor"];
          },
      ): Pick<
        ToolOptions,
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
      normalizeAcceptedSessionSpawnResult(
        result: unknown,
      ): NonNullable<AttemptResult["acceptedSessionSpawns"]>[number] | null;
      consumeTrustedToolNoStartError(error: unknown): boolean;
      acknowledgeInternalToolResult(result: unknown): void;
    };
    llm: {
      calculateCost(model: Model, usage: Omit<Usage, "totalTokens">): Usage["cost"];
      validateToolArguments(tool: Tool, call: { name: string; arguments: unknown }): Record<string, unknown>;
    };
    "provider-auth-runtime": {
      isProviderAuthError(error: unknown, code: "missing-provider-auth"): boolean;
      resolveApiKeyForProvider(params: {
        provider: string;
        cfg?: Config;
        agentDir?: string;
        profileId?: string;
        lockedProfile?: boolean;
        store?: Attempt["authProfileStore"];
      }): Promise<{ apiKey?: string; profileId?: string }>;
    };
    "provider-transport-runtime": {
      buildOpenAICompletionsParams(model: Model, context: object, options: object): Record<string, unknown>;
    };
    "provider-http": {
      resolveProviderRequestCapabilities(route: { provider: string; api: string; baseUrl?: string }): {
        usesKnownNativeOpenAIRoute: boolean;
        endpointClass: string;
      };
    };
    "provider-stream": {
      createOpenAIResponsesContextManagementWrapper(stream: Stream, params: object): Stream;
    };
    "simple-completion-runtime": {
      completeWithPreparedSimpleCompletionModel(params: {
        model: Model;
        auth: { apiKey: string };
        context: object;
        options: object;
      }): Promise<{ errorMessage?: string }>;
      prepareSimpleCompletionModelForAgent(params: {
        cfg: Config;
        agentId: string;
        modelRef: string;
      }): Promise<{ model?: Model }>;
    };
    "memory-core-host-engine-storage": {
      splitCuratedMarkdownEntries(content: string): { text: string }[];
      extractProjectKeysFromCuratedEntry(text: string): { valid: boolean; keys: string[] };
      isAutomaticMemoryEntryEligible(entry: object): boolean;
      stripMemoryAnnotationCarriers(text: string): string;
    };
    "memory-host-search": {
      getActiveMemorySearchManager(params: { cfg: Config; agentId: string }): Promise<{
        manager: {
          listCuratedProjectCandidates?(query: { activeProjectKeys: string[]; limit: number }): Promise<MemoryEntry[]>;
        } | null;
      }>;
    };
    "global-singleton": {
      resolveGlobalSingleton<Value>(key: symbol, create: () => Value): Value;
    };
    sandbox: {
      sanitizeEnvVars(env: Record<string, string>): { blocked: string[] };
    };
    "tts-runtime": {
      buildTtsSystemPromptHint(
        config: Config,
        agentId: string,
        options: { messageToolOnly: boolean },
      ): string | undefined;
    };
  }
}
