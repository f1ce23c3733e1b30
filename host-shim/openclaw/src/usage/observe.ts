// Passes a request's model calls to OpenClaw's telemetry, and its alerts to the owner.
import { randomUUID } from "node:crypto";
import * as sdk from "../sdk/exports.ts";
import type { EventParams, Handlers, Params, Result, Totals } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { tokensOf } from "./causes.ts";
import { tellOwner } from "./owner.ts";
import { keepForAnswer } from "./unsaid.ts";

type Method = "attempt/run" | "session/compact";
type Request<M extends Method> = Params<M> & { runId: string; sessionKey?: string | null };
type CallEvent = Extract<EventParams, { type: "call" }>;

function toUsage(totals: Totals) {
  const { input, output, cacheRead, cacheWrite } = totals;
  return { input, output, cacheRead, cacheWrite, promptTokens: tokensOf(totals) - output, total: tokensOf(totals) };
}

/** Emits the events that OpenClaw's own runtime does for each call. OpenClaw adds the turn's sum and its cost. */
function callReporter({ runId, sessionId, sessionKey, model: route }: Request<Method>) {
  const { provider, api } = typeof route === "string" ? { provider: route.split("/")[0]!, api: undefined } : route;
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

/** As `shim.run`. */
export function runObserved<M extends Method>(
  shim: Shim,
  method: M,
  request: Request<M>,
  handlers: Handlers,
  signal?: AbortSignal,
): Promise<Result<M>> {
  const reportCall = callReporter(request);
  const onEvent = (event: EventParams) => {
    if (event.type === "call") return reportCall(event);
    if (event.type === "notice" && event.forOwner) void tellOwner(shim, request, event.message);
    else if (event.type === "notice" && event.kind === "policy") keepForAnswer(request, event.message);
    handlers["attempt/event"]?.(event);
  };
  const params = Object.assign({ reportCalls: sdk.areDiagnosticsEnabledForProcess() }, request);
  return shim.run(method, params, { ...handlers, "attempt/event": onEvent }, signal);
}
