// An attempt's exchange with the shim: sends the prompt, answers the shim's calls, and retries after an overflow.
import { plainWords } from "../alerts/outages.ts";
import type { AttemptContext } from "../common/attempt.ts";
import { emitEvent } from "../common/events.ts";
import { isGroupKey, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText, log } from "../common/log.ts";
import type { AssistantMessage, Attempt } from "../common/types.ts";
import { SYSTEM_PROMPT_BREAK } from "../prompt/system-prompt.ts";
import { textOf } from "../reply/message.ts";
import { withoutSilentAnswers } from "../reply/parse.ts";
import { thinkParams } from "../routes/catalog.ts";
import { hasFallback } from "../routes/fallback.ts";
import { isHttpRequest, responseSchemaOf } from "../routes/http-request.ts";
import * as sdk from "../sdk/exports.ts";
import type { CompactResult, EventParams, Handlers, Route, RunParams, ToolCall, ToolOutput } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import type { ToolRunner } from "../tools/runner.ts";
import type { ActiveRun } from "./active-run.ts";
import { askApproval } from "./approval.ts";
import type { Circumstances } from "./circumstances.ts";
import { TurnClock } from "./clock.ts";
import type { TurnHooks } from "./hooks.ts";
import { keepAlive } from "./keep-alive.ts";
import type { ModelContext } from "./model-context.ts";
import { runObserved } from "./observe.ts";
import { abridgeLimit, inPlainWords, isEmptyAnswer, keepPaidAnswer, toFailedTurn } from "./outcome.ts";
import type { TurnError, TurnResult } from "./outcome.ts";
import { askQuestion } from "./question.ts";
import { sendWithinLimits } from "./reply-limit.ts";
import type { ReplyStream } from "./reply-stream.ts";
import type { Transcript } from "./transcript.ts";

/** The objects that last as long as an attempt. */
export interface TurnParts {
  attempt: Attempt;
  context: AttemptContext;
  shim: Shim;
  route: Route;
  transcript: Transcript;
  hooks: TurnHooks;
  tools: ToolRunner;
  stream: ReplyStream;
  modelContext: ModelContext;
  active: ActiveRun;
  policed: Circumstances & Pick<RunParams, "chosen">;
  /** Fires when the attempt is aborted for any reason. */
  signal: AbortSignal;
  /** Fires when OpenClaw retires this copy of the plugin. */
  unloaded: AbortSignal;
}

type Content = Pick<
  RunParams,
  "prompt" | "standingContext" | "systemPrompt" | "tools" | "nestedTools" | "images" | "askUser"
>;

/** The start or end of a compaction that the adapter asked for. The shim sends events only for automatic ones. */
type OwnCompaction = { type: "compaction" } & (
  { phase: "start" } | { phase: "end"; success: boolean; messagesRemoved?: number }
);

/** The web UI calls every chat direct, even a group's. Where only a tool can reply, nobody reads the answer. */
export const isOwnersOwnChat = ({ senderIsOwner, chatType, sessionKey, trigger, sourceReplyDeliveryMode }: Attempt) =>
  senderIsOwner === true &&
  trigger === "user" &&
  chatType === "direct" &&
  !isGroupKey(sessionKey) &&
  sourceReplyDeliveryMode !== "message_tool_only";

export class Exchange {
  readonly replies: AssistantMessage[] = [];
  /** One for each compaction. It settles when the hooks have heard of it. */
  readonly compactions: Promise<void>[] = [];
  /** Whether the runtime has taken the prompt in any of the tries. */
  promptAccepted = false;
  readonly #parts: TurnParts;
  readonly #clock: TurnClock;

  constructor(parts: TurnParts) {
    this.#parts = parts;
    this.#clock = new TurnClock(parts.attempt, parts.shim, parts.signal);
  }

  run(content: Content): Promise<TurnResult> {
    const { attempt, tools } = this.#parts;
    // The shim limits every wait but that for a tool, which OpenClaw must stay free to give up on.
    return keepAlive(attempt, this.#run(content), () => tools.running === 0 || this.#clock.isPaused);
  }

  async #run(content: Content): Promise<TurnResult> {
    const { attempt, context, shim, route, transcript, tools, modelContext, active, signal, unloaded } = this.#parts;
    const request: RunParams & Route = {
      ...route,
      ...content,
      ...transcript.storageParams,
      systemPromptBreak: SYSTEM_PROMPT_BREAK,
      runId: attempt.runId,
      sessionId: attempt.sessionId,
      workspaceDir: context.agentWorkspace,
      transcriptPrompt: transcript.prompt,
      historyCursor: transcript.cursor,
      ...thinkParams(route, attempt.thinkLevel),
      silentReplies: [sdk.SILENT_REPLY_TOKEN, sdk.HEARTBEAT_TOKEN],
      forgetIfSilent: attempt.trigger === "heartbeat",
      forOwner: isOwnersOwnChat(attempt),
      ...this.#parts.policed,
      // On a key of the user's own, the format is among the request's fields already.
      responseSchema: attempt.provider === SUBSCRIPTION_PROVIDER ? responseSchemaOf(attempt.streamParams) : undefined,
      stopAtOutputLimit: isHttpRequest(attempt) && attempt.streamParams?.maxTokens !== undefined,
    };
    const withTimeLeft = () => ({ ...request, ...modelContext.params, timeoutMs: this.#clock.timeLeft });
    const handlers: Handlers = {
      "attempt/event": (event) => this.#onEvent(event),
      "tool/call": (call) => this.#callTool(call),
      "question/ask": (question) => askQuestion(attempt, context, question, signal),
      "approval/ask": (call) => this.#clock.pausedFor(askApproval(attempt, call, this.#parts.policed, signal)),
      "fallback/find": async ({ code }) => ({ found: await hasFallback(attempt, route, shim, code) }),
      "transcript/append": (append) => transcript.append(append),
      "history/read": () => transcript.history(),
    };
    const send = () =>
      sendWithinLimits(attempt, handlers, signal, (...rest) =>
        runObserved(shim, "attempt/run", withTimeLeft(), ...rest),
      );

    try {
      let outcome: TurnResult = await send();
      // OpenClaw asks a second time after an empty answer, but the runtime makes that an error.
      if (isEmptyAnswer(outcome)) outcome = await send();
      while (outcome.error?.compactAndRetry && modelContext.shrinkRecap()) outcome = await send();
      // OpenClaw recovers from a context overflow only in its built-in runtime, so a harness must compact and retry.
      if (outcome.error?.compactAndRetry) {
        active.streaming = false;
        const { compacted, error } = await this.#compact(withTimeLeft());
        if (compacted) outcome = await send();
        else if (signal.aborted) outcome = { status: "aborted", text: "" };
        else if (error?.code === "TIMED_OUT" || error?.code === "POLICY_REFUSED") outcome = { ...outcome, error };
      }
      if (outcome.status === "aborted") unloaded.throwIfAborted();
      if (outcome.error) outcome = { ...outcome, error: await this.#keepWords(outcome.error) };
      // OpenClaw would blame the model that it chose, and its fallback would be given to the same one again.
      if (outcome.error && request.chosen) outcome.error.failover = { target: "none" };
      outcome = keepPaidAnswer(outcome, this.replies.at(-1));
      return { ...outcome, text: withoutSilentAnswers(outcome.text, this.replies.map(textOf)) };
    } catch (error) {
      if (signal.aborted && !unloaded.aborted) return { status: "aborted", text: "" };
      // Without a result it is unknown whether the thread kept the prompt, so only an unstarted turn is safe to replay.
      const failed = toFailedTurn(error, !active.streaming && tools.started === 0);
      if (failed.error.plain) return failed;
      log.warn(`the turn got no result: ${errorText(error)} (runId=${attempt.runId})`);
      return { ...failed, error: inPlainWords(failed.error, plainWords(request, failed.error)) };
    }
  }

  /**
   * OpenClaw has its own words for a provider's errors, and says of any limit that it ends "in a few minutes". It also
   * rests an auth profile, and then fails later turns without asking the harness. If nothing else can take the turn, it is
   * therefore ended here. An HTTP client needs OpenClaw's status instead, and a job its retry of a passing fault.
   */
  async #keepWords(error: TurnError) {
    const { attempt, route, shim } = this.#parts;
    const { code, status, plain } = error;
    const isLasting = code === "AUTH_REJECTED" || code === "BILLING" || status === 402;
    const isOurs = (isLasting || attempt.trigger !== "cron") && !isHttpRequest(attempt);
    const message =
      (code === "RATE_LIMITED" && !plain && abridgeLimit(error.message)) || ((plain || isLasting) && error.message);
    if (!message || !isOurs || attempt.isFinalFallbackAttempt === false) return error;
    if (await hasFallback(attempt, route, shim, code).catch(() => true)) return error;
    return { ...error, message, failover: { ...error.failover, target: "none" as const } };
  }

  async #callTool(call: ToolCall): Promise<ToolOutput> {
    const { attempt, stream, tools } = this.#parts;
    await stream.beforeTool();
    const output = await tools.run(call);
    // If the tool changed OpenClaw's plugins, OpenClaw continues the turn in another attempt, with their new tools.
    return attempt.pluginRuntimeRefreshPending?.() ? { ...output, terminate: true } : output;
  }

  async #compact(request: RunParams & Route): Promise<CompactResult> {
    const { shim, modelContext, signal } = this.#parts;
    this.#onEvent({ type: "compaction", phase: "start" });
    const params = { ...request, prompt: undefined, images: undefined, projection: undefined };
    const result =
      (await modelContext.compact(signal)) ?? (await runObserved(shim, "session/compact", params, {}, signal));
    const { compacted: success, messagesRemoved } = result;
    this.#onEvent({ type: "compaction", phase: "end", success, messagesRemoved });
    return result;
  }

  #onEvent(event: EventParams | OwnCompaction) {
    const { attempt, hooks, tools, stream, modelContext, active } = this.#parts;
    const { runId, provider, modelId } = attempt;
    attempt.onRunProgress?.({ reason: `copilot:${event.type}`, provider, model: modelId });
    switch (event.type) {
      case "retrying": {
        const { code, delayMs } = event;
        const reason = code === "RATE_LIMITED" ? "rate_limit" : "server_error";
        const message = `Waiting ${Math.ceil(delayMs / 1000)} s for the provider, then trying again.`;
        return emitEvent(attempt, "run_status", { phase: "retrying", message, reason, delayMs });
      }
      case "waiting":
        return stream.announce(event.message);
      case "accepted": {
        const { id, how, reason } = event.thread;
        log[reason ? "info" : "debug"](`thread ${id} ${how}${reason ? `: ${reason}` : ""} (runId=${runId})`);
        if (event.withheldTools) tools.withhold?.(event.withheldTools);
        stream.endAnnouncement();
        active.streaming = this.promptAccepted = true;
        attempt.userTurnTranscriptRecorder?.markSentToProvider?.();
        attempt.onExecutionPhase?.({ phase: "turn_accepted", provider, model: modelId, firstModelCallStarted: true });
        return emitEvent(attempt, "lifecycle", { phase: "start", startedAt: Date.now() });
      }
      case "text":
      case "reasoning":
        return stream.add(event.type, event.messageId, event.delta);
      case "retract":
        return stream.retract(event.messageId);
      case "message": {
        const message = event.message as AssistantMessage;
        this.replies.push(message);
        tools.round.open(message);
        stream.complete(event.messageId, message);
        return attempt.hostCapabilities.reportOutputTokens?.(message.usage?.output ?? 0);
      }
      case "compaction":
        active.compacting = event.phase === "start";
        modelContext.onCompaction(event);
        if (event.phase === "start") return emitEvent(attempt, "compaction", { phase: "start" });
        if (event.success) this.compactions.push(hooks.reportCompaction(event.messagesRemoved));
        return emitEvent(attempt, "compaction", { phase: "end", completed: event.success });
    }
  }
}
