// Converts the shim's errors, usage and answers to OpenClaw's types.
import { resetTime, type Failure } from "../alerts/diagnosis.ts";
import { errorText } from "../common/log.ts";
import type { AssistantMessage, AttemptResult } from "../common/types.ts";
import { AgentHarnessPreflightError } from "../sdk/host.ts";
import type { AttemptError, Failover, Model, RunResult, Usage } from "../shim/protocol.ts";
import { CANNOT_START } from "../shim/shim.ts";

export type TurnError = Omit<AttemptError, "promptAccepted"> & {
  /** What the turn's readers are shown, if they may not have the cause. */
  plain?: string;
};

/** The shim's result, or the smaller one that the adapter makes for a turn that the shim did not answer. */
export interface TurnResult
  extends
    Pick<RunResult, "status" | "text">,
    Partial<Pick<RunResult, "stopReason" | "usage" | "notices" | "model" | "tokenLimit">> {
  error?: TurnError;
}

/** OpenClaw may show any error's message. It needs a provider's own words to choose a fallback, and they hold no secret. */
export const inPlainWords = <Failed extends Failure>(failure: Failed, plain?: string): Failed =>
  plain ? { ...failure, plain, ...(failure.code !== "PROVIDER_ERROR" && { message: plain }) } : failure;

/**
 * Throws for an error after which OpenClaw must not simply try its next model. A preflight error with the scope
 * "harness" makes it skip this harness's models, and one without a scope stops the fallback. It is also the only kind
 * of error, other than a provider's, that OpenClaw shows to the user.
 */
export function throwIfHarnessError({ error }: TurnResult): void {
  const target = error?.failover?.target;
  if (!error || error.code === "TIMED_OUT" || target === "model") return;
  if (error.code === "POLICY_REFUSED") {
    throw new AgentHarnessPreflightError(toHostError(error).message, { userMessage: `⚠️ ${error.message}` });
  }
  const caution = error.replaySafe ? "" : " Some of the turn's work may have been done.";
  // Later lines quote the runtime's stderr, which is for the operator.
  const words = error.plain ?? `Copilot: ${error.message.split("\n")[0]} (${error.code}).`;
  const userMessage = `⚠️ ${words}${caution}`;
  const scope = target === "runtime" ? "harness" : undefined;
  throw new AgentHarnessPreflightError(toHostError(error).message, { userMessage, scope });
}

/** Without a failover reason, OpenClaw classifies the error by its status and wording. */
export function toHostError({ code, message, status, failover }: TurnError): Error {
  const reason = failover?.reason;
  // OpenClaw recognises a context overflow only by the wording of the message.
  const text = code === "CONTEXT_OVERFLOW" ? `Context overflow: ${message}` : message;
  return Object.assign(new Error(`${text} (${code})`), { code, status }, reason && { name: "FailoverError", reason });
}

/** The result of a turn that the shim never answered. No component is there to advise on failover. */
export function toFailedTurn(cause: unknown, replaySafe: boolean): TurnResult & { error: TurnError } {
  const { code = "HOST_ERROR", plain } = cause as Partial<TurnError>;
  const replayTarget = CANNOT_START.includes(code) ? "runtime" : "model";
  const failover: Failover = { target: replaySafe ? replayTarget : "none" };
  const error = { code, message: errorText(cause), plain, replaySafe, compactAndRetry: false, failover };
  return { status: "error", text: "", error };
}

/** A policy may end a turn on the very model call that answered. The answer is paid for, so the user gets both. */
export function keepPaidAnswer(outcome: TurnResult, last?: AssistantMessage): TurnResult {
  const { error, text, notices = [] } = outcome;
  if (error?.code !== "POLICY_REFUSED" || !text || !last || last.stopReason === "toolUse") return outcome;
  const notice = { kind: "policy-refused", message: error.message, forUser: true };
  return { ...outcome, status: "ok", stopReason: last.stopReason, error: undefined, notices: [...notices, notice] };
}

/** OpenClaw replaces a rate limit's text that is over 300 characters. Gives nothing if the text names no time. */
export function abridgeLimit(message: string): string | undefined {
  const time = resetTime(message);
  return time && (message.length > 220 ? `${message.slice(0, 130)}… (try again ${time})` : message);
}

export const isEmptyAnswer = ({ error }: TurnResult): boolean =>
  error?.replaySafe === true && error.code === "PROVIDER_ERROR" && error.message.includes("No response was returned");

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
