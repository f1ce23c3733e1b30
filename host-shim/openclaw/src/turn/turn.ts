// Runs one OpenClaw attempt: prepares the prompt and the tools, calls the shim and answers its callbacks.
import { resolveAttemptContext, type AttemptContext } from "../common/attempt.ts";
import { emitEvent } from "../common/events.ts";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { bestEffort, errorText, log } from "../common/log.ts";
import type { AssistantMessage, Attempt, AttemptResult } from "../common/types.ts";
import { loadPromptImages } from "../prompt/images.ts";
import { reportPrompt } from "../prompt/report.ts";
import { prepareSystemPrompt, type SystemPrompt } from "../prompt/system-prompt.ts";
import { resolveCall } from "../routes/call-settings.ts";
import { responseSchemaOf } from "../routes/http-request.ts";
import { appendSessionYieldContext } from "../sdk.ts";
import type { CompactResult, EventParams, Handlers, Route, RunParams, ToolCall, ToolOutput } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { ToolRunner } from "../tools/runner.ts";
import { provideSkillEnv } from "../tools/skill-env.ts";
import { createToolSurface, declareTool } from "../tools/surface.ts";
import { ActiveRun } from "./active-run.ts";
import { TurnHooks } from "./hooks.ts";
import { ModelContext } from "./model-context.ts";
import { toFailedTurn, throwIfHarnessError, toAssistant, type TurnResult } from "./outcome.ts";
import { askQuestion } from "./question.ts";
import { checkAttempt } from "./refusals.ts";
import { sendWithinLimits } from "./reply-limit.ts";
import { ReplyStream } from "./reply-stream.ts";
import { finishReply, toAttemptResult } from "./result.ts";
import { Transcript } from "./transcript.ts";

/** `unloaded` fires when OpenClaw retires this copy of the plugin. */
export async function runAttempt(attempt: Attempt, shim: Shim, unloaded: AbortSignal): Promise<AttemptResult> {
  const context = resolveAttemptContext(attempt);
  checkAttempt(attempt, context.agentId);
  const transcript = new Transcript(attempt);
  const [route, systemPrompt, history] = await Promise.all([
    resolveCall({ ...attempt, agentId: context.agentId }),
    prepareSystemPrompt(attempt, context),
    transcript.recent(),
  ]);
  const hooks = new TurnHooks(attempt, context, history);
  return new Turn({ attempt, shim, unloaded, context, transcript, route, systemPrompt, hooks }).run();
}

interface TurnDeps {
  attempt: Attempt;
  shim: Shim;
  unloaded: AbortSignal;
  context: AttemptContext;
  transcript: Transcript;
  route: Route;
  systemPrompt: SystemPrompt;
  hooks: TurnHooks;
}

/** The start or end of a compaction that the adapter asked for. The shim sends events only for automatic ones. */
type OwnCompaction = { type: "compaction" } & (
  { phase: "start" } | { phase: "end"; success: boolean; messagesRemoved?: number }
);

class Turn {
  readonly #deps: TurnDeps;
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  readonly #stream: ReplyStream;
  readonly #tools: ToolRunner;
  readonly #modelContext: ModelContext;
  readonly #replies: AssistantMessage[] = [];
  readonly #compactions: Promise<void>[] = [];

  constructor(deps: TurnDeps) {
    const { attempt, context, unloaded } = deps;
    this.#deps = deps;
    this.#signal = AbortSignal.any([
      this.#stop.signal,
      unloaded,
      ...(attempt.abortSignal ? [attempt.abortSignal] : []),
    ]);
    this.#tools = new ToolRunner(attempt, context, this.#signal);
    this.#modelContext = new ModelContext(deps);
    this.#stream = new ReplyStream(attempt, this.#tools.deliveries);
  }

  async run(): Promise<AttemptResult> {
    const { attempt, context, shim, transcript, hooks, systemPrompt, route } = this.#deps;
    const surface = await createToolSurface(attempt, context, this.#tools, this.#signal);
    const active = new ActiveRun(attempt, context.agentId, shim, this.#stop);
    transcript.storeSteering = () => {
      this.#tools.deliveries.expectNewReply();
      return active.storeSteering();
    };
    let closeReason = "error";
    try {
      // A later change of permissions has overtaken this attempt, so OpenClaw will start another.
      if (attempt.permissionChange?.applied() === false) return this.#toResult({ status: "aborted", text: "" });
      provideSkillEnv(attempt, context.agentId, this.#signal);
      let callable: string[] = [];
      const prompts = await hooks.buildPrompts(
        (toolsAllow) => {
          const offered = surface.offer(toolsAllow);
          this.#tools.tools = offered.tools;
          callable = offered.callableToolNames;
          return systemPrompt.build(offered, surface.definitions);
        },
        () => callable,
      );
      const blockMessage = await hooks.blockMessage(prompts);
      if (blockMessage) {
        await transcript.markPromptBlocked(toAssistant({ status: "ok", text: blockMessage }, route.model));
        const terminal = { kind: "failed", source: "hook:before_agent_run", error: new Error(blockMessage) } as const;
        return { ...this.#toResult({ status: "error", text: "" }), terminal };
      }

      const tools = this.#tools.tools.map(declareTool);
      const images = await loadPromptImages(attempt, context);
      hooks.llmInput(await this.#modelContext.prepare(prompts, tools, callable), tools, images);
      // The runtime's ask_user replaces OpenClaw's when tool search hides it, so one tool policy governs both.
      const askUser = callable.includes("ask_user") && !attempt.oneShotCliRun;
      const outcome = await this.#runOnShim({ ...prompts, tools, images, askUser }, active);
      active.streaming = false;
      await this.#finish(outcome);

      const result = { ...this.#toResult(outcome), codeModeEngaged: surface.codeModeEngaged };
      Object.assign(result, reportPrompt(attempt, context, { ...prompts, tools, workspace: systemPrompt.workspace }));
      if (!result.clientToolCalls) result.beforeAgentFinalizeRevisionReason = await hooks.revisionReason(result);
      if (result.beforeAgentFinalizeRevisionReason) this.#stream.retractLast();
      await this.#modelContext.commit(result);
      await hooks.end(result, route);
      throwIfHarnessError(outcome);
      await finishReply(attempt, outcome, result, this.#stream);
      closeReason = { ok: "completion", aborted: "cancel", error: "error" }[outcome.status];
      return result;
    } finally {
      active.close();
      this.#stop.abort();
      await surface.close(closeReason);
    }
  }

  async #runOnShim(
    content: Pick<RunParams, "prompt" | "systemPrompt" | "tools" | "images" | "askUser">,
    active: ActiveRun,
  ): Promise<TurnResult> {
    const { attempt, context, shim, transcript, route, unloaded } = this.#deps;
    const request: RunParams = {
      ...route,
      ...content,
      ...transcript.storageParams,
      runId: attempt.runId,
      sessionId: attempt.sessionId,
      workspaceDir: context.agentWorkspace,
      transcriptPrompt: attempt.transcriptPrompt ?? attempt.prompt,
      historyCursor: transcript.cursor,
      thinkLevel: attempt.thinkLevel,
      // On a key of the user's own, the format is among the request's fields already.
      responseSchema: attempt.provider === SUBSCRIPTION_PROVIDER ? responseSchemaOf(attempt.streamParams) : undefined,
    };
    // A compaction and a retry get the turn's remaining time, but at least 1 ms, because 0 means no limit.
    const deadline = Date.now() + attempt.timeoutMs;
    const withTimeLeft = () => ({
      ...request,
      ...this.#modelContext.params,
      timeoutMs: attempt.timeoutMs > 0 ? Math.max(deadline - Date.now(), 1) : 0,
    });
    const handlers: Handlers = {
      "attempt/event": (event) => this.#onEvent(event, active),
      "tool/call": (call) => this.#callTool(call),
      "question/ask": (question) => askQuestion(attempt, context, question, this.#signal),
      "transcript/append": (append) => transcript.append(append),
      "history/read": () => transcript.history(),
    };
    const send = () =>
      sendWithinLimits(attempt, handlers, this.#signal, (...rest) => shim.run("attempt/run", withTimeLeft(), ...rest));

    try {
      let outcome: TurnResult = await send();
      while (outcome.error?.compactAndRetry && this.#modelContext.shrinkRecap()) outcome = await send();
      // OpenClaw recovers from a context overflow only in its built-in runtime, so a harness must compact and retry.
      if (outcome.error?.compactAndRetry) {
        active.streaming = false;
        const { compacted, error } = await this.#compact(withTimeLeft(), active);
        if (compacted) outcome = await send();
        else if (this.#signal.aborted) outcome = { status: "aborted", text: "" };
        else if (error?.code === "TIMED_OUT") outcome = { ...outcome, error };
      }
      if (outcome.status === "aborted") unloaded.throwIfAborted();
      return outcome;
    } catch (error) {
      if (this.#signal.aborted && !unloaded.aborted) return { status: "aborted", text: "" };
      log.warn(`the turn got no result: ${errorText(error)} (runId=${attempt.runId})`);
      // Without a result it is unknown whether the thread kept the prompt, so only an unstarted turn is safe to replay.
      return toFailedTurn(error, !active.streaming && this.#tools.started === 0);
    }
  }

  async #callTool(call: ToolCall): Promise<ToolOutput> {
    await this.#stream.beforeTool();
    const output = await this.#tools.run(call);
    // If the tool changed OpenClaw's plugins, OpenClaw continues the turn in another attempt, with their new tools.
    return this.#deps.attempt.pluginRuntimeRefreshPending?.() ? { ...output, terminate: true } : output;
  }

  async #compact(request: RunParams, active: ActiveRun): Promise<CompactResult> {
    this.#onEvent({ type: "compaction", phase: "start" }, active);
    const params = { ...request, prompt: undefined, images: undefined, projection: undefined };
    const result =
      (await this.#modelContext.compact(this.#signal)) ??
      (await this.#deps.shim.run("session/compact", params, {}, this.#signal));
    const { compacted: success, messagesRemoved } = result;
    this.#onEvent({ type: "compaction", phase: "end", success, messagesRemoved }, active);
    return result;
  }

  #onEvent(event: EventParams | OwnCompaction, active: ActiveRun) {
    const { attempt, hooks } = this.#deps;
    const { runId, provider, modelId } = attempt;
    attempt.onRunProgress?.({ reason: `copilot:${event.type}`, provider, model: modelId });
    switch (event.type) {
      case "accepted": {
        const { id, how, reason } = event.thread;
        log[reason ? "info" : "debug"](`thread ${id} ${how}${reason ? `: ${reason}` : ""} (runId=${runId})`);
        active.streaming = true;
        attempt.userTurnTranscriptRecorder?.markSentToProvider?.();
        attempt.onExecutionPhase?.({ phase: "turn_accepted", provider, model: modelId, firstModelCallStarted: true });
        return emitEvent(attempt, "lifecycle", { phase: "start", startedAt: Date.now() });
      }
      case "text":
      case "reasoning":
        return this.#stream.add(event.type, event.messageId, event.delta);
      case "retract":
        return this.#stream.retract(event.messageId);
      case "message": {
        const message = event.message as AssistantMessage;
        this.#replies.push(message);
        this.#tools.round.open(message);
        this.#stream.complete(event.messageId, message);
        return attempt.hostCapabilities.reportOutputTokens?.(message.usage?.output ?? 0);
      }
      case "compaction":
        active.compacting = event.phase === "start";
        if (event.phase === "start") return emitEvent(attempt, "compaction", { phase: "start" });
        if (event.success) this.#compactions.push(hooks.reportCompaction(event.messagesRemoved));
        return emitEvent(attempt, "compaction", { phase: "end", completed: event.success });
    }
  }

  async #finish({ error }: TurnResult) {
    const { sessionTarget, config, hostCapabilities, onAttemptTimeout } = this.#deps.attempt;

    if (error?.code === "TIMED_OUT") onAttemptTimeout?.(new Error(error.message));
    else if (error?.replaySafe) this.#stream.retractLast();
    await Promise.all([this.#stream.settle(), ...this.#compactions]);
    const message = this.#tools.yielded?.message;
    if (!message || error || this.#deps.transcript.storageParams.mirror === "none") return;
    await bestEffort("storing a yield's context", () =>
      appendSessionYieldContext({ ...sessionTarget, config, message, assertCurrent: hostCapabilities.assertActive }),
    );
  }

  #toResult(outcome: TurnResult): AttemptResult {
    const { attempt, transcript, route } = this.#deps;
    return toAttemptResult(outcome, {
      attempt,
      model: route.model,
      transcript,
      tools: this.#tools,
      replies: this.#replies,
      reasoning: this.#stream.reasoning,
      compactionCount: this.#compactions.length,
    });
  }
}
