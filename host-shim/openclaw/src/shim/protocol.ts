// The shapes of docs/protocol.md that the adapter reads.
import type { AssistantMessage, Message } from "../common/types.ts";

export const PROTOCOL_VERSION = 1;
export const MAX_LINE_BYTES = 32 * 1024 * 1024;

export interface Model {
  provider: string;
  id: string;
  api?: string;
  baseUrl?: string;
  headers?: Record<string, string>;
  request?: { headers?: object; auth?: object };
  authHeader?: boolean;
  contextWindow?: number;
  contextTokens?: number;
  maxTokens?: number;
  input?: string[];
  reasoning?: boolean;
  compat?: object;
  params?: Record<string, unknown>;
  thinkingLevelMap?: object;
  timeoutSeconds?: number;
  localService?: boolean;
  requestFields?: Record<string, unknown>;
}

/** Whose turn it is, on which model and with which credential. */
export interface Route {
  agentId: string;
  agentDir: string;
  model: Model;
  resolvedApiKey?: string;
  resolvedApiKeyHost?: string;
  authProfileId?: string;
}

export interface TurnError {
  code: string;
  message: string;
  replaySafe: boolean;
  compactAndRetry?: boolean;
  status?: number;
}

export interface Thread {
  id: string;
  how: "created" | "attached" | "resumed";
  reason?: string;
}

export interface Notice {
  kind: string;
  message: string;
  forUser: boolean;
}

export interface Usage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  reasoning: number;
  total: number;
  premiumRequests: number;
  contextTokens: number;
}

export interface TurnResult {
  status: "ok" | "error" | "aborted";
  text: string;
  stopReason?: AssistantMessage["stopReason"];
  error?: TurnError;
  usage?: Usage;
  notices?: Notice[];
  component?: Component;
}

export interface CompactResult {
  compacted: boolean;
  reason?: string;
  error?: TurnError;
  summary?: string;
  tokensRemoved?: number;
  messagesRemoved?: number;
  tokensAfter?: number;
}

export type TurnEvent =
  | { type: "accepted"; thread: Thread }
  | { type: "text" | "reasoning"; messageId: string; delta: string }
  | { type: "retract"; messageId: string }
  | { type: "message"; messageId: string; message: AssistantMessage }
  | { type: "compaction"; phase: "start" | "end"; success?: boolean; messagesRemoved?: number };

export interface ToolCall {
  callId: string;
  name: string;
  args: unknown;
}

export interface Question {
  question: string;
  choices: string[];
  allowFreeform: boolean;
}

export interface TranscriptAppend {
  sessionId: string;
  runId?: string;
  target?: { agentId?: string; sessionId?: string; sessionKey?: string; storePath?: string };
  entries: { key: string; message: Message }[];
}

/** What one request in flight does with the shim's calls. Any call that it leaves out gets "method not found". */
export interface Handlers {
  "attempt/event"?(event: TurnEvent): void;
  "tool/call"?(call: ToolCall): Promise<object>;
  "question/ask"?(question: Question): Promise<{ text: string }>;
  "transcript/append"?(append: TranscriptAppend): Promise<void>;
  "history/read"?(): Promise<{ messages: object[] }>;
}

export interface Component {
  version: string;
  sha256: string;
}

export interface ModelList {
  models: { id: string; name: string; multiplier?: number | null; enabled: boolean }[];
}

export interface Swap {
  component: Component;
  persistent: boolean;
  advice?: string;
}

export interface Status {
  pid: number;
  version: string;
  rssBytes?: number;
  attempts: number;
  component: Component;
  componentSource: string;
  draining: Component[];
  lastRefusal: { path: string; reason: string } | null;
  lastRollback: { from: string; to: string; reason: string } | null;
  runtimes: {
    pid: number;
    version: string;
    agentId: string;
    authMode: string;
    profileId?: string;
    rssBytes?: number;
    threads: string[];
    busy: number;
  }[];
  recentErrors: { at: number; runId: string; agentId: string; code: string; message: string }[];
  usage: Record<string, Usage & { turns: number }>;
}
