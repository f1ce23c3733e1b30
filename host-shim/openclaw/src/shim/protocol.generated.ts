// Generated from host-shim/src/protocol/ by `./dev generate`. Do not edit.

export type PolicyMode = "enforce" | "monitor";
export type GitHubHost = string;
export type Origin = string;
export type PermissionPolicy =
  | Verdict
  | {
      hook?: Verdict;
      mcp?: Verdict;
      memory?: Verdict;
      read?: Verdict;
      shell?: Verdict;
      url?: Verdict;
      write?: Verdict;
    };
export type Verdict = "allow" | "reject";
export type ContextTier = "default" | "long_context";
export type Share = number;
export type RequestAuth =
  | {
      mode: "provider-default";
    }
  | {
      mode: "authorization-bearer";
      token: string;
    }
  | {
      mode: "header";
      headerName: string;
      prefix?: string | null;
      value: string;
    };
/**
 * Which messages the shim writes to the transcript: `all` by default, or `replies` if the host has stored the prompt.
 */
export type Mirror = "all" | "replies" | "none";
export type RunStatus = "ok" | "error" | "aborted";
/**
 * The host's next auth profile or `model`, only a model on another `runtime` than this harness, or `none`.
 */
export type FailoverTarget = "model" | "runtime" | "none";
/**
 * Whether the thread was `created`, was still `attached` to the runtime, or was `resumed`.
 */
export type ThreadOrigin = "created" | "attached" | "resumed";
export type SkipReason = "missing_thread_binding" | "stale_thread_binding" | "nothing_to_compact";
/**
 * Asks for the report's `causes`, or for those with their `analysis`.
 */
export type Detail = "causes" | "analysis";
export type Unit = "credits" | "tokens";
/**
 * The time to answer ran out, or the question reached nobody or was withdrawn.
 */
export type Unanswered = "expired" | "cancelled";
export type HookOutput = unknown;
export type EventParams = {
  runId: string;
} & EventParams1;
export type EventParams1 =
  /**
   * The turn waits for something slow. A host should show the user this message at once.
   */
  | {
      type: "waiting";
      message: string;
    }
  /**
   * A passing fault is being waited out, for about `delayMs`.
   */
  | {
      type: "retrying";
      code: string;
      delayMs: number;
    }
  /**
   * The runtime took the prompt.
   */
  | {
      type: "accepted";
      thread: Thread;
      /**
       * The tools that policies withhold. A host should keep them from any work that this turn hands on.
       */
      withheldTools?: string[];
    }
  /**
   * More text of a message.
   */
  | {
      type: "text";
      messageId: string;
      delta: string;
    }
  /**
   * More reasoning of a message.
   */
  | {
      type: "reasoning";
      messageId: string;
      delta: string;
    }
  /**
   * The host should drop the text that it has shown of this message.
   */
  | {
      type: "retract";
      messageId: string;
    }
  /**
   * An assistant message is complete.
   */
  | {
      type: "message";
      messageId: string;
      message: unknown;
    }
  | (CompactionPhase & {
      type: "compaction";
    })
  /**
   * A model call began or ended. A compaction's can run beside the turn's own.
   */
  | {
      type: "call";
      model: string;
      isCompaction: boolean;
      phase: CallPhase;
      /**
       * What was charged for it.
       */
      usage?: Totals;
    }
  | (Notice & {
      type: "notice";
    });
export type CompactionPhase =
  | {
      phase: "start";
    }
  | {
      phase: "end";
      success: boolean;
      error?: string;
      tokensRemoved: number;
      messagesRemoved: number;
    };
export type CallPhase = "started" | "completed" | "failed";

export interface Protocol {
  version: 1;
  maxLineBytes: 33554432;
  callsFromHost: {
    initialize: {
      params: InitializeParams;
      result: InitializeResult;
    };
    "attempt/run": {
      params: RunParams;
      result: RunResult;
    };
    "attempt/abort": {
      params: AbortParams;
      result: AbortResult;
    };
    "attempt/pause": {
      params: PauseParams;
      result: AbortResult;
    };
    "attempt/steer": {
      params: SteerParams;
      result: SteerResult;
    };
    "attempt/admit": {
      params: SteerParams;
      result: SteerResult;
    };
    "session/compact": {
      params: CompactParams;
      result: CompactResult;
    };
    "session/reset": {
      params: ResetParams;
      result: ResetResult;
    };
    "session/retain": {
      params: RetainParams;
      result: RetainResult;
    };
    "session/forgetTurn": {
      params: ResetParams;
      result: ForgetResult;
    };
    "runtime/warm": {
      params: Route;
      result: WarmResult;
    };
    "account/read": {
      params: Route;
      result: Account;
    };
    "models/list": {
      params: Route;
      result: ModelList;
    };
    "models/promptLimit": {
      params: ModelChoice;
      result: PromptLimit;
    };
    "usage/read": {
      params: UsageParams;
      result: UsageReport;
    };
    "quota/read": {
      params: Route;
      result: QuotaList;
    };
    "component/swap": {
      params: SwapParams;
      result: SwapResult;
    };
    "policy/choose": {
      params: ChooseParams;
      result: Chosen;
    };
    "policy/check": {
      params: CheckParams;
      result: CheckResult;
    };
    "policy/result": {
      params: ResultParams;
      result: CheckResult;
    };
    "policy/taint": {
      params: TaintParams;
      result: Tainted;
    };
    "policy/topUp": {
      params: TopUpParams;
      result: Caps;
    };
    "policy/describe": {
      params: DescribeParams;
      result: Caps;
    };
    "policy/log": {
      params: AuditQuery;
      result: AuditRecords;
    };
    "policy/reload": {
      params: NoParams;
      result: PolicyList;
    };
    "policy/coverage": {
      params: CoverageParams;
      result: Coverage;
    };
    "external/begin": {
      params: BeginParams;
      result: Begun;
    };
    "external/admit": {
      params: ExternalSteering;
      result: ExternalState;
    };
    "external/check": {
      params: ExternalCheck;
      result: ExternalRuling;
    };
    "external/approval": {
      params: ExternalApproval;
      result: ExternalState;
    };
    "external/spent": {
      params: ExternalSpent;
      result: ExternalState;
    };
    "external/end": {
      params: EndParams;
      result: ExternalState;
    };
    status: {
      params: NoParams;
      result: Status;
    };
  };
  callsFromShim: {
    "tool/call": {
      params: ToolCall;
      result: ToolOutput;
    };
    "question/ask": {
      params: Question;
      result: Answer;
    };
    "approval/ask": {
      params: ApprovalRequest;
      result: Approval;
    };
    "transcript/append": {
      params: TranscriptAppend;
      result: unknown;
    };
    "history/read": {
      params: HistoryRequest;
      result: History;
    };
    "fallback/find": {
      params: FallbackRequest;
      result: Fallback;
    };
    "hook/call": {
      params: HookCall;
      result: HookOutput;
    };
  };
  notifications: {
    "attempt/event": {
      params: EventParams;
    };
  };
}
export interface InitializeParams {
  protocolVersion: number;
  config?: Config | null;
  /**
   * A folder whose `node_modules`, or an ancestor's, may hold the runtime.
   */
  pluginRoot?: string | null;
  /**
   * True if the host has the policies enforced on other runtimes too, with the `external/` methods.
   */
  policesOtherRuntimes?: boolean | null;
}
export interface Config {
  /**
   * A component file to use in place of the embedded one. Replacing the file swaps it in.
   */
  component?: string | null;
  /**
   * The SHA-256 of the only component file that may be loaded.
   */
  componentSha256?: string | null;
  /**
   * Your own rules for turns, tool calls, text and spending, applied in this order.
   */
  policies?: PolicyEntry[];
  /**
   * Which tools' results count as outside text, beside OpenClaw's own marking.
   */
  taint?: TaintConfig | null;
  /**
   * The Copilot runtime.
   */
  runtime?: RuntimeConfig;
  /**
   * A GitHub credential that outranks OpenClaw's auth profiles.
   */
  auth?: Auth | null;
  /**
   * Where the runtime keeps its threads and login. By default each agent has its own.
   */
  copilotHome?: string | null;
  /**
   * A GitHub Enterprise tenant, such as example.ghe.com.
   */
  githubHost?: GitHubHost | null;
  /**
   * A PEM file of certificate authorities to trust besides the system's.
   */
  caFile?: string | null;
  /**
   * Custom providers.
   */
  byok?: Byok;
  /**
   * Answers the runtime's own permission requests, all at once or by kind. It enables no tool.
   */
  permissionPolicy?: PermissionPolicy | null;
  /**
   * On a subscription, `long_context` gives a model its larger window, whose tokens cost more.
   */
  contextTier?: ContextTier | null;
  /**
   * Automatic compaction.
   */
  infiniteSessionConfig?: InfiniteSessions | null;
  /**
   * Whether the runtime sends GitHub telemetry. Off by default.
   */
  enableSessionTelemetry?: boolean | null;
  /**
   * Exports the runtime's traces to your own collector.
   */
  openTelemetry?: OpenTelemetry | null;
  /**
   * How long the runtime may be silent before a turn fails. 10 minutes by default.
   */
  stallTimeoutMs?: number | null;
  /**
   * How long a compaction may take. 3 minutes by default.
   */
  compactionTimeoutMs?: number | null;
  /**
   * How long to wait for a chat that another process holds. 10 minutes by default.
   */
  lockTimeoutMs?: number | null;
  /**
   * How many days a thread is kept after its last use. 90 by default, and 0 for no limit.
   */
  threadRetentionDays?: number | null;
  /**
   * Bounds on runtime processes.
   */
  pool?: PoolConfig;
}
export interface PolicyEntry {
  /**
   * A policy that ships with the plugin: budget, redact, rules or tools.
   */
  use?: string | null;
  /**
   * A policy's file. Replacing the file swaps it in.
   */
  path?: string | null;
  /**
   * Names its counters and its audit. By default it is `use`, or the file's name without its extension.
   */
  name?: string | null;
  /**
   * The SHA-256 of the only file that may be loaded.
   */
  sha256?: string | null;
  /**
   * Passed to the policy.
   */
  settings?: {
    [k: string]: unknown;
  };
  /**
   * With monitor, its decisions are recorded and have no effect.
   */
  mode?: PolicyMode;
  /**
   * Whether the audit holds what the policy was asked, so that its decisions can be replayed.
   */
  auditInputs?: boolean;
  /**
   * The only agents that it covers. By default it covers all.
   */
  agents?: string[] | null;
  /**
   * The models that it does not cover, as provider/id. A * stands for any text.
   */
  exceptModels?: string[];
}
export interface TaintConfig {
  /**
   * Further tools whose results taint a chat, such as a plugin's mail reader. A * stands for any text.
   */
  outside?: string[] | null;
  /**
   * Tools whose results never taint a chat, such as those of an MCP server for your lights.
   */
  trusted?: string[] | null;
}
export interface RuntimeConfig {
  /**
   * The bundled runtime or the full copilot binary. By default it is looked for.
   */
  path?: string | null;
  /**
   * Variables to add to the runtime's allowlisted environment. GitHub tokens are left out.
   */
  env?: {
    [k: string]: string;
  };
}
export interface Auth {
  /**
   * Use the login stored under the agent's home, whatever tokens exist.
   */
  useLoggedInUser?: boolean | null;
  /**
   * A GitHub token. It needs profileId and profileVersion.
   */
  gitHubToken?: string | null;
  /**
   * A name for that token.
   */
  profileId?: string | null;
  /**
   * Its version.
   */
  profileVersion?: string | null;
}
export interface Byok {
  /**
   * Exact origins, such as `http://localhost:11434`, that need not be public HTTPS.
   */
  allowOrigins?: Origin[];
}
export interface InfiniteSessions {
  /**
   * Whether the runtime compacts by itself. On by default.
   */
  enabled?: boolean | null;
  /**
   * The share of the context window at which it starts to, in the background.
   */
  backgroundCompactionThreshold?: Share | null;
  /**
   * The share at which a turn waits for it.
   */
  bufferExhaustionThreshold?: Share | null;
}
export interface OpenTelemetry {
  /**
   * The collector's URL.
   */
  otlpEndpoint?: string | null;
  /**
   * http/json or http/protobuf.
   */
  otlpProtocol?: string | null;
  /**
   * A file to write traces to.
   */
  filePath?: string | null;
  /**
   * otlp-http or file.
   */
  exporterType?: string | null;
  /**
   * The instrumentation scope's name.
   */
  sourceName?: string | null;
  /**
   * Whether traces hold prompts and replies.
   */
  captureContent?: boolean | null;
}
export interface PoolConfig {
  /**
   * How long an unused runtime or attached thread is kept, unless `prewarm` keeps it ready.
   */
  idleTtlMs?: number;
  /**
   * Runtime processes at once.
   */
  maxRuntimes?: number;
  /**
   * Threads that stay attached in one runtime.
   */
  maxThreads?: number;
  /**
   * A runtime that holds more memory than this is replaced between turns.
   */
  maxMemoryMb?: number;
  /**
   * Attempts running or waiting at once.
   */
  maxAttempts?: number;
  /**
   * Whether a gateway starts a runtime for each agent before its first turn, and keeps one ready between turns.
   */
  prewarm?: boolean;
}
export interface InitializeResult {
  protocolVersion: number;
  component: Component;
}
/**
 * Identifies a component.
 */
export interface Component {
  /**
   * The version of the WIT package that it was built against.
   */
  version: string;
  /**
   * The digest of its file.
   */
  sha256: string;
}
/**
 * An agent, a model and the credential that the host chose.
 */
export interface RunParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  /**
   * `provider/id`, or the model with its endpoint.
   */
  model: string | Model;
  /**
   * True when another plugin owns the provider id.
   */
  providerOwned?: boolean | null;
  /**
   * A GitHub token or the provider's key, depending on the model's provider.
   */
  resolvedApiKey?: string | null;
  /**
   * The GitHub host that issued `resolvedApiKey`. The key is refused if `githubHost` names another.
   */
  resolvedApiKeyHost?: GitHubHost | null;
  /**
   * The auth profile that `resolvedApiKey` came from.
   */
  authProfileId?: string | null;
  /**
   * Overrides the config.
   */
  auth?: Auth | null;
  /**
   * The chat. The attempts of one chat run in the order in which they arrived.
   */
  sessionId: string;
  workspaceDir: string;
  /**
   * Replaces the runtime's own system prompt.
   */
  systemPrompt?: string | null;
  /**
   * The text with which the part of the system prompt begins that differs from chat to chat, after an empty line. A
   * provider may cache what comes before it for them all.
   */
  systemPromptBreak?: string | null;
  tools?: Tool[] | null;
  /**
   * The names of the tools that a tool which `dispatches` can reach, for policies.
   */
  nestedTools?: string[] | null;
  /**
   * True if `policy/choose` gave this model. Otherwise a policy that chooses another refuses the turn.
   */
  chosen?: boolean | null;
  /**
   * False withholds the runtime's `ask_user` tool.
   */
  askUser?: boolean | null;
  /**
   * The runtime's hooks that the host answers through `hook/call`.
   */
  hooksConfig?: string[] | null;
  /**
   * `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`, as `models/list` gives them. It outranks `thinkLevel`.
   */
  reasoningEffort?: string | null;
  /**
   * OpenClaw's think level.
   */
  thinkLevel?: string | null;
  /**
   * On BYOK, makes the output limit in the model's `params` the caller's own: a reply ends there, where the runtime
   * would have the model continue, and a summary is not held to it.
   */
  stopAtOutputLimit?: boolean | null;
  /**
   * Asks for a `call` event as each model call begins and ends.
   */
  reportCalls?: boolean | null;
  /**
   * Overrides the config.
   */
  infiniteSessionConfig?: InfiniteSessions | null;
  /**
   * Overrides the config.
   */
  enableSessionTelemetry?: boolean | null;
  /**
   * Unique among the attempts in flight.
   */
  runId: string;
  /**
   * What the model gets.
   */
  prompt: string;
  /**
   * What holds for this prompt and for later ones, such as where the chat takes place. It goes before the prompt,
   * unless it is what the thread was last told.
   */
  standingContext?: string | null;
  /**
   * The answers that the host shows to nobody, such as `NO_REPLY`.
   */
  silentReplies?: string[] | null;
  /**
   * If the model calls no tool and gives a silent reply, the turn is cut from the thread, so that no later request
   * pays for it. The transcript keeps it.
   */
  forgetIfSilent?: boolean | null;
  /**
   * Whether the account's owner reads the answer, and nobody else. Only such a turn gets the notice `quota-low`.
   */
  forOwner?: boolean | null;
  /**
   * The user's message as the transcript holds it, where that differs from `prompt`.
   */
  transcriptPrompt?: string | null;
  images?: Image[] | null;
  /**
   * Has the provider make the answer fit a JSON Schema.
   */
  responseSchema?: ResponseSchema | null;
  /**
   * The chat before this prompt, or its last turns.
   */
  history?: Message[] | null;
  /**
   * In place of `history`: the key of the last message before this prompt, or "" if it has none.
   */
  historyCursor?: string | null;
  /**
   * What the model reads in place of the history, for a host that chooses or rewrites the earlier messages.
   */
  projection?: Projection | null;
  /**
   * The share of the window's free tokens that a recap may take. 0.7 by default.
   */
  recapShare?: Share | null;
  /**
   * A name that outlives sessions. When it comes with a new `sessionId`, the earlier session's threads are erased.
   */
  sessionKey?: string | null;
  /**
   * The host's address of the transcript. The shim passes it back unread.
   */
  target?: unknown;
  mirror?: Mirror | null;
  /**
   * Runs the turn on a thread that is erased afterwards, and stores nothing.
   */
  ephemeral?: boolean | null;
  /**
   * Ends the turn with `TIMED_OUT`. 0 means no limit.
   */
  timeoutMs?: number | null;
  /**
   * Lowers the number of retries after passing faults. With 0, the first fault ends the turn.
   */
  maxRetries?: number | null;
  /**
   * Overrides the config.
   */
  permissionPolicy?: PermissionPolicy | null;
  /**
   * What the host has proved about the turn, such as `sender`. With `tainted: "true"`, the chat is marked.
   */
  facts?: {
    [k: string]: string;
  } | null;
  /**
   * By default the chat has no relatives, and is named by its agent and its `sessionId`.
   */
  lineage?: Lineage | null;
  /**
   * The owner's own words that are new to the chat, without what they quote or forward. By default they are the
   * prompt, if the fact `sender-is-owner` is true.
   */
  typed?: string | null;
  /**
   * For the stored usage, and not for policies. An ephemeral turn without these leaves only its amounts there.
   */
  names?: Names | null;
}
/**
 * A model and its endpoint. The fields mean what they do in OpenClaw's config.
 */
export interface Model {
  provider: string;
  id: string;
  /**
   * `openai-responses` by default.
   */
  api?: string | null;
  baseUrl?: string | null;
  headers?: {
    [k: string]: string | null;
  } | null;
  request?: RequestSettings | null;
  authHeader?: boolean | null;
  contextWindow?: number | null;
  contextTokens?: number | null;
  maxTokens?: number | null;
  input?: string[] | null;
  reasoning?: boolean | null;
  /**
   * What a call costs. A subscription's is ignored.
   */
  cost?: Cost | null;
  /**
   * Any value says that the provider has a local service.
   */
  localService?: unknown;
  compat?: unknown;
  params?: unknown;
  thinkingLevelMap?: unknown;
  timeoutSeconds?: unknown;
  /**
   * Request fields that the host built. They replace those that `params`, `compat` and the think level would give.
   */
  requestFields?: unknown;
}
/**
 * A provider's `request` block.
 */
export interface RequestSettings {
  headers?: {
    [k: string]: string | null;
  } | null;
  auth?: RequestAuth | null;
}
/**
 * US dollars for a million tokens.
 */
export interface Cost {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  tieredPricing?: Tier[];
}
/**
 * The rates of a call whose prompt has at least as many tokens as the first number of `range`.
 */
export interface Tier {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  range: (number | null)[];
}
export interface Tool {
  name: string;
  description?: string | null;
  /**
   * The JSON Schema of its arguments.
   */
  parameters?: unknown;
  /**
   * Whether it must run alone.
   */
  sequential?: boolean | null;
  /**
   * Whether it only finds or calls other tools. Policies then see none of its own calls, and the host must pass each
   * call that it makes to `policy/check`.
   */
  dispatches?: boolean | null;
}
export interface Image {
  /**
   * In base64.
   */
  data: string;
  mimeType: string;
}
/**
 * OpenAI's `json_schema` object.
 */
export interface ResponseSchema {
  name: string;
  schema: unknown;
  description?: string | null;
  strict?: boolean | null;
}
/**
 * A message of the host's transcript.
 */
export interface Message {
  role: string;
  content?: unknown;
  /**
   * The key under which `transcript/append` gave it.
   */
  idempotencyKey?: string | null;
}
/**
 * The host's own version of the chat's earlier messages.
 */
export interface Projection {
  /**
   * Stored with the thread. The thread goes on only if the next turn's projection names it.
   */
  id: string;
  /**
   * Earlier ids whose threads may go on, because this projection only adds later turns to theirs.
   */
  continues?: string[];
  /**
   * What a fresh thread gets as its recap.
   */
  messages: Message[];
}
/**
 * How outside text reaches a chat, and passes on from it. The names are the host's own, and hold for all agents.
 */
export interface Lineage {
  /**
   * The name that is marked once the chat is tainted.
   */
  chat: string;
  /**
   * The chat is tainted if any of these is marked.
   */
  sources?: string[];
  /**
   * These are marked along with the chat.
   */
  readers?: string[];
  /**
   * True if the chat has no history. A mark that an earlier session left under its name is then removed.
   */
  isNew?: boolean | null;
}
/**
 * What people call a turn's chat, sender and job.
 */
export interface Names {
  chatName?: string | null;
  senderName?: string | null;
  jobName?: string | null;
}
export interface RunResult {
  status: RunStatus;
  /**
   * What the model said without calling a tool. After an abort, what it had said so far.
   */
  text: string;
  /**
   * That of the last assistant message, or `error` or `aborted` for a turn that is not `ok`.
   */
  stopReason: string;
  error?: AttemptError;
  /**
   * Null if no thread was opened.
   */
  thread: Thread | null;
  usage: Usage;
  /**
   * The model that answered.
   */
  model?: string;
  /**
   * The most tokens that a request to that model may hold, by the runtime's account.
   */
  tokenLimit?: number;
  /**
   * The turn's transcript entries.
   */
  entries: EntryKey[];
  /**
   * How many transcript writes of this chat are kept for its next turn.
   */
  unsent: number;
  notices: Notice[];
  /**
   * The component that decided this turn.
   */
  component: Component;
}
export interface AttemptError {
  code: string;
  message: string;
  promptAccepted: boolean;
  /**
   * False once the model has called a tool or answered, or steering has reached it.
   */
  replaySafe: boolean;
  /**
   * Asks the host to call `session/compact` and, if that compacts, to run the attempt once more.
   */
  compactAndRetry: boolean;
  /**
   * The provider's HTTP status.
   */
  status?: number;
  /**
   * With `POLICY_REFUSED`, the name of the policy.
   */
  policy?: string;
  /**
   * True if that policy broke down, and did not decide. The message is then for the operator.
   */
  policyFailed?: boolean;
  /**
   * Absent from the error of a compaction.
   */
  failover?: Failover;
}
/**
 * What the host may try after a failed turn.
 */
export interface Failover {
  target: FailoverTarget;
  /**
   * One of OpenClaw's failover reasons, such as `rate_limit`.
   */
  reason?: string;
}
export interface Thread {
  id: string;
  how: ThreadOrigin;
  /**
   * Why a chat with a past got a fresh thread, or why its thread was repaired.
   */
  reason?: string;
}
/**
 * Sums over a turn's model calls, those of its compactions included.
 */
export interface Usage {
  /**
   * Cached tokens are not included.
   */
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /**
   * The part of `output` that was spent on reasoning.
   */
  reasoning: number;
  total: number;
  /**
   * The cost in US cents: GitHub's AI credits, premium requests at their list price, or tokens at the model's `cost`.
   */
  credits: number;
  premiumRequests: number;
  /**
   * The calls whose usage the provider did not report in full, so that some of their figures are estimates.
   */
  estimatedCalls?: number;
  /**
   * The size of the last call. It is not a sum.
   */
  contextTokens: number;
}
export interface EntryKey {
  key: string;
  role: string;
}
/**
 * Something that the user or the operator should know, though the turn goes on.
 */
export interface Notice {
  kind: string;
  message: string;
  /**
   * Asks the host to show it in the chat.
   */
  forUser: boolean;
  /**
   * Asks the host to send it to the owner, in private.
   */
  forOwner?: boolean;
}
export interface AbortParams {
  runId: string;
}
export interface AbortResult {
  found: boolean;
}
export interface PauseParams {
  runId: string;
  /**
   * While this is true, the attempt's `timeoutMs` does not run.
   */
  paused: boolean;
}
export interface SteerParams {
  runId: string;
  text: string;
  images?: Image[] | null;
  /**
   * As in `attempt/run`.
   */
  typed?: string | null;
  /**
   * Takes the place of the fact `time-zone`.
   */
  timeZone?: string | null;
}
export interface SteerResult {
  /**
   * If false, the turn was over or a policy would refuse the text, and the host must queue the text itself.
   */
  accepted: boolean;
}
/**
 * An agent, a model and the credential that the host chose.
 */
export interface CompactParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  /**
   * `provider/id`, or the model with its endpoint.
   */
  model: string | Model;
  /**
   * True when another plugin owns the provider id.
   */
  providerOwned?: boolean | null;
  /**
   * A GitHub token or the provider's key, depending on the model's provider.
   */
  resolvedApiKey?: string | null;
  /**
   * The GitHub host that issued `resolvedApiKey`. The key is refused if `githubHost` names another.
   */
  resolvedApiKeyHost?: GitHubHost | null;
  /**
   * The auth profile that `resolvedApiKey` came from.
   */
  authProfileId?: string | null;
  /**
   * Overrides the config.
   */
  auth?: Auth | null;
  /**
   * The chat. The attempts of one chat run in the order in which they arrived.
   */
  sessionId: string;
  workspaceDir: string;
  /**
   * Replaces the runtime's own system prompt.
   */
  systemPrompt?: string | null;
  /**
   * The text with which the part of the system prompt begins that differs from chat to chat, after an empty line. A
   * provider may cache what comes before it for them all.
   */
  systemPromptBreak?: string | null;
  tools?: Tool[] | null;
  /**
   * The names of the tools that a tool which `dispatches` can reach, for policies.
   */
  nestedTools?: string[] | null;
  /**
   * True if `policy/choose` gave this model. Otherwise a policy that chooses another refuses the turn.
   */
  chosen?: boolean | null;
  /**
   * False withholds the runtime's `ask_user` tool.
   */
  askUser?: boolean | null;
  /**
   * The runtime's hooks that the host answers through `hook/call`.
   */
  hooksConfig?: string[] | null;
  /**
   * `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`, as `models/list` gives them. It outranks `thinkLevel`.
   */
  reasoningEffort?: string | null;
  /**
   * OpenClaw's think level.
   */
  thinkLevel?: string | null;
  /**
   * On BYOK, makes the output limit in the model's `params` the caller's own: a reply ends there, where the runtime
   * would have the model continue, and a summary is not held to it.
   */
  stopAtOutputLimit?: boolean | null;
  /**
   * Asks for a `call` event as each model call begins and ends.
   */
  reportCalls?: boolean | null;
  /**
   * Overrides the config.
   */
  infiniteSessionConfig?: InfiniteSessions | null;
  /**
   * Overrides the config.
   */
  enableSessionTelemetry?: boolean | null;
  /**
   * Lets `attempt/abort` end the compaction.
   */
  runId?: string | null;
  /**
   * Ends the compaction with `TIMED_OUT`. 0 means no limit.
   */
  timeoutMs?: number | null;
  /**
   * What the summary should concentrate on.
   */
  instructions?: string | null;
  /**
   * What the host has proved about the turn, such as `sender`. With `tainted: "true"`, the chat is marked.
   */
  facts?: {
    [k: string]: string;
  } | null;
  /**
   * By default the chat has no relatives, and is named by its agent and its `sessionId`.
   */
  lineage?: Lineage | null;
  /**
   * The owner's own words that are new to the chat, without what they quote or forward. By default they are the
   * prompt, if the fact `sender-is-owner` is true.
   */
  typed?: string | null;
  /**
   * For the stored usage, and not for policies. An ephemeral turn without these leaves only its amounts there.
   */
  names?: Names | null;
}
export interface CompactResult {
  compacted: boolean;
  summary?: string;
  tokensRemoved?: number;
  messagesRemoved?: number;
  tokensAfter?: number;
  /**
   * Why the next turn gets a fresh thread with a recap, in place of a summary.
   */
  freshThread?: string;
  /**
   * Why there was nothing to do.
   */
  reason?: SkipReason;
  error?: AttemptError;
  /**
   * Absent if no model call reported any.
   */
  usage?: Usage;
}
export interface ResetParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  sessionId: string;
  /**
   * Its name in a `lineage`.
   */
  chat?: string | null;
}
export interface ResetResult {
  /**
   * Always false.
   */
  compacted: boolean;
}
export interface RetainParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  /**
   * Every chat that the host still has, of all the agents that may share this one's home.
   */
  sessionIds: string[];
  /**
   * When the host began to make the list, in milliseconds since 1970. A chat that was used since is kept.
   */
  listedAt: number;
}
export interface RetainResult {
  /**
   * How many chats were erased.
   */
  erased: number;
}
export interface ForgetResult {
  /**
   * False if the thread holds no turn that can be cut.
   */
  found: boolean;
}
/**
 * An agent, a model and the credential that the host chose.
 */
export interface Route {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  /**
   * `provider/id`, or the model with its endpoint.
   */
  model: string | Model;
  /**
   * True when another plugin owns the provider id.
   */
  providerOwned?: boolean | null;
  /**
   * A GitHub token or the provider's key, depending on the model's provider.
   */
  resolvedApiKey?: string | null;
  /**
   * The GitHub host that issued `resolvedApiKey`. The key is refused if `githubHost` names another.
   */
  resolvedApiKeyHost?: GitHubHost | null;
  /**
   * The auth profile that `resolvedApiKey` came from.
   */
  authProfileId?: string | null;
  /**
   * Overrides the config.
   */
  auth?: Auth | null;
}
export interface WarmResult {
  warmed: boolean;
  /**
   * Why no runtime was warmed.
   */
  reason?: string;
}
/**
 * The credential that a route's turns would use.
 */
export interface Account {
  /**
   * Where it comes from, such as `env:GH_TOKEN`.
   */
  label: string;
  /**
   * It changes with the secret, which it does not reveal. Null for a login.
   */
  version: string | null;
}
export interface ModelList {
  models: ListedModel[];
}
export interface ListedModel {
  id: string;
  name: string;
  /**
   * How many premium requests a prompt counts as.
   */
  multiplier?: number;
  /**
   * False if the account's policy forbids the model.
   */
  enabled: boolean;
  /**
   * The tokens of a request and its answer together. `auto` has no limits of its own.
   */
  contextWindow?: number;
  /**
   * The most tokens that a request may hold.
   */
  contextTokens?: number;
  maxTokens?: number;
  vision?: boolean;
  /**
   * The values that `reasoningEffort` may have. Absent if the model takes none.
   */
  reasoningEfforts?: string[];
  prices?: Prices;
}
/**
 * AI credits for a million tokens.
 */
export interface Prices {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}
export interface ModelChoice {
  /**
   * `provider/id`, or the model with its endpoint.
   */
  model: string | Model;
  /**
   * True when another plugin owns the provider id.
   */
  providerOwned?: boolean | null;
  /**
   * A GitHub token or the provider's key, depending on the model's provider.
   */
  resolvedApiKey?: string | null;
  /**
   * The GitHub host that issued `resolvedApiKey`. The key is refused if `githubHost` names another.
   */
  resolvedApiKeyHost?: GitHubHost | null;
  /**
   * The auth profile that `resolvedApiKey` came from.
   */
  authProfileId?: string | null;
  /**
   * Overrides the config.
   */
  auth?: Auth | null;
}
export interface PromptLimit {
  /**
   * The most tokens that a request may hold. Null if the model's settings do not say.
   */
  tokens: number | null;
}
export interface UsageParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  /**
   * The first day to cover, in UTC.
   */
  from?: string | null;
  detail?: Detail | null;
}
export interface UsageReport {
  /**
   * Newest first. A day without usage is left out.
   */
  days: Day[];
  /**
   * The same usage by what caused it, the most recent first.
   */
  causes?: Spending[];
  /**
   * How many stored lines cannot be read, and so are not counted.
   */
  damagedLines?: number;
}
/**
 * Sums over model calls, those of compactions included.
 */
export interface Day {
  /**
   * In UTC, as `YYYY-MM-DD`.
   */
  date: string;
  /**
   * A turn counts for the first model that answered in it.
   */
  turns: number;
  /**
   * Cached tokens are not included.
   */
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /**
   * The cost in US cents: GitHub's AI credits, premium requests at their list price, or tokens at the model's `cost`.
   */
  credits: number;
  premiumRequests: number;
  /**
   * The calls whose usage the provider did not report in full, so that some of their figures are estimates.
   */
  estimatedCalls?: number;
  /**
   * By `provider/id` of the model that answered.
   */
  models: {
    [k: string]: Totals;
  };
}
/**
 * Sums over model calls, those of compactions included.
 */
export interface Totals {
  /**
   * A turn counts for the first model that answered in it.
   */
  turns: number;
  /**
   * Cached tokens are not included.
   */
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /**
   * The cost in US cents: GitHub's AI credits, premium requests at their list price, or tokens at the model's `cost`.
   */
  credits: number;
  premiumRequests: number;
  /**
   * The calls whose usage the provider did not report in full, so that some of their figures are estimates.
   */
  estimatedCalls?: number;
}
/**
 * What one cause has spent on one model.
 */
export interface Spending {
  /**
   * `provider/id`.
   */
  model: string;
  cause: Cause;
  totals: Totals;
  analysis: Analysis;
}
/**
 * The ids are the turn's facts. An incognito chat has none of these.
 */
export interface Cause {
  trigger?: string;
  /**
   * The fact `conversation`.
   */
  chat?: string;
  /**
   * As `channel:id`.
   */
  sender?: string;
  job?: string;
  chatName?: string;
  senderName?: string;
  jobName?: string;
}
/**
 * Sums over the calls of turns on this harness.
 */
export interface Analysis {
  /**
   * The prompts' tokens, by what they held.
   */
  parts: {
    history?: number;
    results?: number;
    system?: number;
    tools?: number;
  };
  /**
   * The tokens that a chat had sent before and the cache did not serve, by the reason.
   */
  misses?: {
    compaction?: number;
    freshThread?: number;
    longPause?: number;
    model?: number;
    pause?: number;
    resume?: number;
    system?: number;
    tools?: number;
    unexplained?: number;
  };
  /**
   * The credits that each change would have saved. A loss is negative.
   */
  savings?: {
    longCache?: number;
    noEarlierDays?: number;
    noHistory?: number;
  };
}
export interface QuotaList {
  /**
   * The limits that apply to chat. An account without any has none.
   */
  quotas: Quota[];
}
export interface Quota {
  /**
   * GitHub's name for it, such as `premium_interactions`.
   */
  name: string;
  /**
   * Whether it is the organisation's, whose size GitHub does not tell. `remainingPercent` is then 100 or 0.
   */
  pooled: boolean;
  /**
   * Whether it counts AI credits, and not requests.
   */
  inCredits: boolean;
  entitlement: number;
  used: number;
  remainingPercent: number;
  /**
   * What has been used beyond the entitlement.
   */
  overage: number;
  /**
   * Whether GitHub bills for more once the quota is used up.
   */
  overageAllowed: boolean;
  /**
   * In UTC, as `YYYY-MM-DD`.
   */
  resetDate?: string;
}
export interface SwapParams {
  /**
   * The component's file.
   */
  path: string;
}
/**
 * Identifies a component.
 */
export interface SwapResult {
  component: Component;
  /**
   * The version of the WIT package that it was built against.
   */
  version: string;
  /**
   * The digest of its file.
   */
  sha256: string;
  /**
   * Whether a restart would load the same bytes.
   */
  persistent: boolean;
  /**
   * How to keep a component that is not persistent.
   */
  advice?: string;
  /**
   * How long it took to check and compile the file.
   */
  prepareMs: number;
  /**
   * How long new attempts were held up.
   */
  pauseMicros: number;
}
/**
 * What policies are told of a turn, beside what the shim knows.
 */
export interface ChooseParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  runId: string;
  sessionId: string;
  /**
   * Only its name, its `baseUrl` and its `cost` are read.
   */
  model: Model;
  prompt: string;
  ephemeral?: boolean | null;
  /**
   * True if the model is an earlier answer's `saving`, so that its admission is tried too.
   */
  isSaving?: boolean | null;
  /**
   * What the host has proved about the turn, such as `sender`. With `tainted: "true"`, the chat is marked.
   */
  facts?: {
    [k: string]: string;
  } | null;
  /**
   * By default the chat has no relatives, and is named by its agent and its `sessionId`.
   */
  lineage?: Lineage | null;
  /**
   * The owner's own words that are new to the chat, without what they quote or forward. By default they are the
   * prompt, if the fact `sender-is-owner` is true.
   */
  typed?: string | null;
  /**
   * For the stored usage, and not for policies. An ephemeral turn without these leaves only its amounts there.
   */
  names?: Names | null;
}
export interface Chosen {
  /**
   * `provider/id`. Absent if the turn keeps its model.
   */
  model?: string;
  /**
   * A cheaper model that a budget asks for. Take it only if a call about that one gives no `model`, and is not `refused`.
   */
  saving?: string;
  refused?: boolean;
}
/**
 * A call that the host is about to run on behalf of a tool that `dispatches`.
 */
export interface CheckParams {
  runId: string;
  callId: string;
  name: string;
  args: unknown;
}
export interface CheckResult {
  allowed: boolean;
  /**
   * Why the call may not run, for the model.
   */
  reason?: string;
  /**
   * The arguments that the call must run with, if they have been restored, amended or rewritten.
   */
  args?: unknown;
}
/**
 * What a call that passed `policy/check` has returned.
 */
export interface ResultParams {
  runId: string;
  callId: string;
  name: string;
  args: unknown;
  /**
   * As in the answer to `tool/call`.
   */
  content: unknown;
}
export interface TaintParams {
  sessionId: string;
  lineage: Lineage;
  /**
   * True if the chat is about to read outside text.
   */
  outside?: boolean | null;
  /**
   * Keeps the marks off the disk.
   */
  ephemeral?: boolean | null;
}
export interface Tainted {
  tainted: boolean;
}
export interface TopUpParams {
  /**
   * Those of the turns that may spend more, `agent` included.
   */
  facts: {
    [k: string]: string;
  };
  unit: Unit;
  amount: number;
  /**
   * The fact that the owner singled out, such as `sender`.
   */
  named?: string | null;
}
export interface Caps {
  /**
   * A line for each cap that was raised or described.
   */
  lines: string[];
}
export interface DescribeParams {
  /**
   * Those of the turns in question, `agent` included.
   */
  facts: {
    [k: string]: string;
  };
  /**
   * The fact whose caps are wanted, such as `agent` or `sender`.
   */
  named: string;
}
/**
 * Selects the records that fit all that is given, in any letter case.
 */
export interface AuditQuery {
  policy?: string | null;
  agent?: string | null;
  run?: string | null;
  /**
   * An id, with or without its channel, or a name.
   */
  sender?: string | null;
  outcomes?: string[] | null;
  /**
   * Only this many of the newest, and at most 100.
   */
  last?: number | null;
}
export interface AuditRecords {
  /**
   * In the audit's format, oldest first, and without what `auditInputs` adds.
   */
  records: {
    [k: string]: unknown;
  }[];
}
export interface NoParams {
  [k: string]: never;
}
export interface PolicyList {
  policies: PolicyStatus[];
}
export interface PolicyStatus {
  name: string;
  /**
   * `stock`, or the path of its file.
   */
  source: string;
  /**
   * The digest of the code that serves new turns.
   */
  sha256: string;
  mode: PolicyMode;
  /**
   * Its decisions since the shim started, by their outcome.
   */
  counts: {
    [k: string]: number;
  };
  /**
   * The time that those took, with starting the instances and writing the audit.
   */
  busyMicros: number;
  /**
   * Why the file that is there now is not the one that serves.
   */
  lastRefusal: RefusedSwap | null;
}
export interface RefusedSwap {
  path: string;
  reason: string;
}
export interface CoverageParams {
  /**
   * `provider/id`.
   */
  model: string;
}
export interface Coverage {
  /**
   * Whether an enforced policy rewrites the text of this model's turns for every agent. Only this harness can do that.
   */
  rewrites: boolean;
}
/**
 * What policies are told of a turn, beside what the shim knows.
 */
export interface BeginParams {
  agentId: string;
  /**
   * The agent's state folder.
   */
  agentDir?: string | null;
  /**
   * Overrides the config.
   */
  copilotHome?: string | null;
  /**
   * The host's name for the turn in the calls that follow.
   */
  turnId: string;
  runId: string;
  sessionId: string;
  /**
   * Only its name, its `baseUrl` and its `cost` are read.
   */
  model: Model;
  prompt: string;
  /**
   * The tools that the model may have. One that is missing here is judged when it is called.
   */
  tools: string[];
  /**
   * Whether the host can report this turn's tool calls and usage. If not, any enforced policy refuses it.
   */
  hooks: boolean;
  /**
   * True if the model has no `cost` here, and the host will give the price of each call.
   */
  pricesCalls?: boolean | null;
  /**
   * Keeps the chat's words out of the audit.
   */
  ephemeral?: boolean | null;
  /**
   * True if the usage has counted this turn already, or should not count it as one.
   */
  continues?: boolean | null;
  /**
   * What the host has proved about the turn, such as `sender`. With `tainted: "true"`, the chat is marked.
   */
  facts?: {
    [k: string]: string;
  } | null;
  /**
   * By default the chat has no relatives, and is named by its agent and its `sessionId`.
   */
  lineage?: Lineage | null;
  /**
   * The owner's own words that are new to the chat, without what they quote or forward. By default they are the
   * prompt, if the fact `sender-is-owner` is true.
   */
  typed?: string | null;
  /**
   * For the stored usage, and not for policies. An ephemeral turn without these leaves only its amounts there.
   */
  names?: Names | null;
}
export interface Begun {
  /**
   * False if no policy covers the turn, or one refuses it. The other calls are then not needed.
   */
  policed: boolean;
  refusal?: PolicyRefusal;
  /**
   * What has to be said since the last answer.
   */
  notices?: Notice[];
}
/**
 * The turn must make no further model call.
 */
export interface PolicyRefusal {
  policy: string;
  /**
   * For the user, unless the policy failed.
   */
  message: string;
  /**
   * True if the policy broke down, and did not decide. The message is then for the operator.
   */
  policyFailed?: boolean;
}
/**
 * A further message from the turn's sender.
 */
export interface ExternalSteering {
  turnId: string;
  text: string;
  /**
   * As in `attempt/steer`.
   */
  typed?: string | null;
  timeZone?: string | null;
}
export interface ExternalState {
  refusal?: PolicyRefusal;
  /**
   * What has to be said since the last answer.
   */
  notices?: Notice[];
}
export interface ExternalCheck {
  turnId: string;
  callId: string;
  name: string;
  args: unknown;
  /**
   * True if the call starts a sub-agent or a job.
   */
  delegates?: boolean | null;
}
/**
 * The call may run if there is neither a denial nor a question.
 */
export interface ExternalRuling {
  /**
   * Why the call may not run, for the model.
   */
  denial?: string;
  /**
   * What a person must approve first.
   */
  question?: string;
  /**
   * The arguments that the call must run with, if a policy has amended them.
   */
  args?: unknown;
  refusal?: PolicyRefusal;
}
export interface ExternalApproval {
  turnId: string;
  callId: string;
  approved: boolean;
  /**
   * Who approved or declined.
   */
  by?: string | null;
  /**
   * Why nobody did.
   */
  unanswered?: Unanswered | null;
}
/**
 * What one model call used.
 */
export interface ExternalSpent {
  turnId: string;
  /**
   * Cached tokens are not included.
   */
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /**
   * The part of `cacheWrite` that is kept for an hour.
   */
  cacheWrite1h?: number | null;
  /**
   * In US cents. It is used if the model has no `cost`.
   */
  credits?: number | null;
  /**
   * True if the provider did not report these figures.
   */
  estimated?: boolean | null;
}
export interface EndParams {
  turnId: string;
}
export interface Status {
  pid: number;
  /**
   * The shim's version.
   */
  version: string;
  /**
   * Null on a system that does not report it.
   */
  rssBytes: number | null;
  /**
   * How many attempts are running or waiting.
   */
  attempts: number;
  /**
   * The component that serves new attempts.
   */
  component: Component;
  /**
   * `embedded`, or the path of its file.
   */
  componentSource: string;
  /**
   * Components that were swapped out and are still running a turn.
   */
  draining: Component[];
  lastRefusal: RefusedSwap | null;
  lastRollback: Rollback | null;
  /**
   * In the order of the config.
   */
  policies: PolicyStatus[];
  runtimes: RuntimeStatus[];
  /**
   * Oldest first.
   */
  recentErrors: RecentError[];
  /**
   * By agent, since the shim started.
   */
  usage: {
    [k: string]: AgentUsage;
  };
}
/**
 * A return to an earlier component. Both are given by their digests.
 */
export interface Rollback {
  from: string;
  to: string;
  reason: string;
}
export interface RuntimeStatus {
  pid: number;
  /**
   * Null until the runtime has answered the handshake.
   */
  version: string | null;
  agentId: string;
  home: string;
  /**
   * `useLoggedInUser`, `gitHubToken` or `byok`.
   */
  authMode: string;
  profileId: string | null;
  rssBytes: number | null;
  /**
   * The threads that are attached to it.
   */
  threads: string[];
  /**
   * How many attempts are using it.
   */
  busy: number;
}
export interface RecentError {
  /**
   * In milliseconds since the Unix epoch.
   */
  at: number;
  runId: string;
  agentId: string;
  code: string;
  message: string;
}
/**
 * Sums over a turn's model calls, those of its compactions included.
 */
export interface AgentUsage {
  turns: number;
  /**
   * Cached tokens are not included.
   */
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /**
   * The part of `output` that was spent on reasoning.
   */
  reasoning: number;
  total: number;
  /**
   * The cost in US cents: GitHub's AI credits, premium requests at their list price, or tokens at the model's `cost`.
   */
  credits: number;
  premiumRequests: number;
  /**
   * The calls whose usage the provider did not report in full, so that some of their figures are estimates.
   */
  estimatedCalls?: number;
  /**
   * The size of the last call. It is not a sum.
   */
  contextTokens: number;
}
export interface ToolCall {
  runId: string;
  callId: string;
  name: string;
  args: unknown;
}
export interface ToolOutput {
  /**
   * A list of `{type: "text", text}` and `{type: "image", data, mimeType}`.
   */
  content?: unknown;
  isError?: boolean | null;
  /**
   * Goes to the transcript, and not to the model.
   */
  details?: unknown;
  /**
   * Ends the turn after this round of tools, with no further model call.
   */
  terminate?: boolean | null;
  /**
   * Says that the host refused the arguments and ran nothing.
   */
  invalidArguments?: boolean | null;
}
export interface Question {
  runId: string;
  question: string;
  choices: string[];
  allowFreeform: boolean;
}
export interface Answer {
  /**
   * The reply as the user typed it. The component matches it to a choice.
   */
  text?: string | null;
}
export interface ApprovalRequest {
  runId: string;
  callId: string;
  name: string;
  args: unknown;
  /**
   * The questions of the policies that ask, one on each line.
   */
  question: string;
}
export interface Approval {
  approved: boolean;
  /**
   * Who approved or declined.
   */
  by?: string | null;
  /**
   * Why nobody did.
   */
  unanswered?: Unanswered | null;
}
export interface TranscriptAppend {
  sessionId: string;
  /**
   * As the attempt gave it.
   */
  target?: unknown;
  /**
   * Absent when the entries are left over from an earlier turn.
   */
  runId?: string;
  entries: Entry[];
}
export interface Entry {
  /**
   * The same each time that the entry is sent.
   */
  key: string;
  /**
   * An OpenClaw message: `user`, `assistant` or `toolResult`.
   */
  message: unknown;
}
export interface HistoryRequest {
  runId: string;
}
export interface History {
  messages: Message[];
}
export interface FallbackRequest {
  runId: string;
  /**
   * The code with which the turn would fail.
   */
  code: string;
}
export interface Fallback {
  /**
   * Whether the host would give the turn to another model or credential.
   */
  found: boolean;
}
export interface HookCall {
  runId: string;
  name: string;
  input: unknown;
}
