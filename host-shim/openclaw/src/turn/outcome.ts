// Converts the shim's errors, usage and answers to OpenClaw's types.
import { AgentHarnessPreflightError } from "openclaw/plugin-sdk/agent-harness-runtime";
import { errorText } from "../common/log.ts";
import type { AssistantMessage, AttemptResult } from "../common/types.ts";
import type { Model, TurnError, TurnResult, Usage } from "../shim/protocol.ts";

/** OpenClaw's reasons for trying another profile or model. It classifies any other error by status and wording. */
const FAILOVER_REASONS: Record<string, string> = {
  AUTH_REJECTED: "auth",
  BILLING: "billing",
  RATE_LIMITED: "rate_limit",
  STALLED: "timeout",
};

/** Faults of the installation, which any other model on this harness would meet too. */
const SETUP_FAULTS = [
  "COPILOT_SDK_MISSING",
  "HOME_UNUSABLE",
  "INVALID_CONFIG",
  "RUNTIME_INCOMPATIBLE",
  "WRONG_PLATFORM",
];

/**
 * Throws for a fault of the installation, or a turn that is not safe to replay. OpenClaw hides any error that is not a
 * provider's from the user, unless it is a preflight error. One without a scope also stops the model fallback, which
 * would replay the turn.
 */
export function throwIfHarnessError({ error }: TurnResult): void {
  if (!error || error.code === "TIMED_OUT") return;
  const setup = SETUP_FAULTS.includes(error.code);
  if (!setup && error.replaySafe) return;
  const caution = error.replaySafe ? "" : " Some of the turn's work may have been done.";
  // Later lines quote the runtime's stderr, which is for the operator.
  const userMessage = `⚠️ Copilot: ${error.message.split("\n")[0]} (${error.code}).${caution}`;
  const scope = error.replaySafe ? "harness" : undefined;
  throw new AgentHarnessPreflightError(toHostError(error).message, { userMessage, scope });
}

export function toHostError({ code, message, status }: TurnError): Error {
  const reason = FAILOVER_REASONS[code];
  // OpenClaw recognises a context overflow only by the wording of the message.
  const text = code === "CONTEXT_OVERFLOW" ? `Context overflow: ${message}` : message;
  return Object.assign(new Error(`${text} (${code})`), { code, status }, reason && { name: "FailoverError", reason });
}

/** The result of a turn that the shim never answered. */
export function toFailedTurn(cause: unknown, replaySafe: boolean): TurnResult {
  const code = (cause as { code?: string }).code ?? "HOST_ERROR";
  return { status: "error", text: "", error: { code, message: errorText(cause), replaySafe } };
}

export function toTerminal({ status, error }: TurnResult): AttemptResult["terminal"] {
  if (status === "aborted") return { kind: "aborted", source: "external" };
  if (!error) return { kind: "ok" };
  if (error.code === "TIMED_OUT") return { kind: "timeout", phase: "prompt", source: "run_budget", aborted: true };
  return { kind: "failed", source: "prompt", error: toHostError(error) };
}

export function toHostUsage(usage?: Usage): AttemptResult["attemptUsage"] {
  if (!usage) return undefined;
  const { input, output, cacheRead, cacheWrite, total, reasoning, contextTokens } = usage;
  const contextUsage = { state: "available" as const, promptTokens: contextTokens, totalTokens: contextTokens };
  return {
    input,
    output,
    cacheRead,
    cacheWrite,
    total,
    reasoningTokens: reasoning,
    ...(contextTokens && { contextUsage }),
  };
}

/** The turn's answer as one assistant message. */
export function toAssistant({ text, usage, stopReason }: TurnResult, model: Model): AssistantMessage {
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0, total = 0 } = usage ?? {};
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
  return {
    role: "assistant",
    content: text ? [{ type: "text", text }] : [],
    api: model.api ?? "openai-responses",
    provider: model.provider,
    model: model.id,
    usage: { input, output, cacheRead, cacheWrite, totalTokens: total, cost },
    // OpenClaw hides the text of a message whose stop reason is an error, so a notice reports the cut-off instead.
    stopReason: stopReason === "length" ? "length" : "stop",
    timestamp: Date.now(),
  };
}
