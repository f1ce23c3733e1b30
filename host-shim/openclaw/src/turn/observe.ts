// Passes a request's model calls to OpenClaw's telemetry, and its alerts and failures to the owner.
import { randomUUID } from "node:crypto";
import { isMonthlyQuota, resetTime, type Call, type Failure } from "../alerts/diagnosis.ts";
import { reportFailure, reportSuccess } from "../alerts/outages.ts";
import { tellOfBill } from "../alerts/owner.ts";
import { errorText, log } from "../common/log.ts";
import { findResetDate } from "../routes/account-models.ts";
import * as sdk from "../sdk/exports.ts";
import type { EventParams, Handlers, Params, Result, Route, Totals } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { tokensOf } from "../usage/causes.ts";
import { keepForAnswer } from "../usage/unsaid.ts";
import { inPlainWords } from "./outcome.ts";

type Method = "attempt/run" | "session/compact";
type Request<M extends Method> = Params<M> & Route & Call & { runId: string; sessionKey?: string | null };
type CallEvent = Extract<EventParams, { type: "call" }>;

function toUsage(totals: Totals) {
  const { input, output, cacheRead, cacheWrite } = totals;
  return { input, output, cacheRead, cacheWrite, promptTokens: tokensOf(totals) - output, total: tokensOf(totals) };
}

/** Emits the events that OpenClaw's own runtime does for each call. OpenClaw adds the turn's sum and its cost. */
function callReporter({ runId, sessionId, sessionKey, model: { provider, api } }: Request<Method>) {
  const begin = () => ({
    callId: randomUUID(),
    trace: sdk.createDiagnosticTraceContextFromActiveScope(),
    at: Date.now(),
  });
  const running = new Map<boolean, ReturnType<typeof begin>>();
  return ({ model, isCompaction, phase, usage }: CallEvent) => {
    const started = running.get(isCompaction) ?? begin();
    const { at, ...ids } = started;
    const call = {
      runId,
      sessionId,
      sessionKey: sessionKey ?? undefined,
      provider,
      model,
      api: api ?? undefined,
      ...ids,
    };
    const request = { ...call, observationUnit: "request" as const };
    if (phase === "started") {
      running.set(isCompaction, started);
      return sdk.emitTelemetry({ type: "model.call.started", ...request });
    }
    running.delete(isCompaction);
    const ended = { ...request, durationMs: Date.now() - at, ...(usage && { usage: toUsage(usage) }) };
    if (phase === "completed") sdk.emitTelemetry({ type: "model.call.completed", ...ended });
    else sdk.emitTelemetry({ type: "model.call.error", errorCategory: "Error", ...ended });
  };
}

/** GitHub's refusal does not always say when the quota resets. */
async function withResetDate<Failed extends Failure>(shim: Shim, request: Request<Method>, failure: Failed) {
  const date = isMonthlyQuota(request, failure) && !resetTime(failure.message) && (await findResetDate(shim, request));
  return date ? { ...failure, message: `${failure.message} (the quota resets on ${date})` } : failure;
}

/** As `shim.run`, but an error is in the words that the request's readers may have. */
export async function runObserved<M extends Method>(
  shim: Shim,
  method: M,
  request: Request<M>,
  handlers: Handlers,
  signal?: AbortSignal,
): Promise<Result<M>> {
  const reportCall = callReporter(request);
  const toOwner: string[] = [];
  let failingSince: number | undefined;
  const onEvent = (event: EventParams) => {
    if (event.type === "call") return reportCall(event);
    if (event.type === "retrying") failingSince ??= Date.now();
    if (event.type === "message") failingSince = undefined;
    if (event.type === "notice" && event.forOwner) {
      toOwner.push(event.message);
      void tellOfBill(shim, request, event.message);
    } else if (event.type === "notice" && event.kind === "policy") keepForAnswer(request, event.message);
    handlers["attempt/event"]?.(event);
  };
  const params = Object.assign({ reportCalls: sdk.areDiagnosticsEnabledForProcess() }, request);
  const result = await shim
    .run(method, params, { ...handlers, "attempt/event": onEvent }, signal)
    .catch(async (error) => {
      if (signal?.aborted) throw error;
      const failure = { code: error.code ?? "HOST_ERROR", message: errorText(error) };
      const plain = await reportFailure(request, failure);
      if (!plain) throw error;
      log.warn(`the turn got no result: ${failure.message} (runId=${request.runId})`);
      throw Object.assign(new Error(plain), { code: failure.code, plain });
    });

  if (!result.error) {
    if ("status" in result && result.status === "ok") void reportSuccess(request);
    return result;
  }
  const failure = await withResetDate(shim, request, result.error);
  const plain = await reportFailure(request, failure, { since: failingSince, told: toOwner });
  return { ...result, error: inPlainWords(failure, plain) };
}
