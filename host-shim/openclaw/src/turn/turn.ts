// Runs one OpenClaw attempt: prepares the prompt and the tools, calls the shim and answers its callbacks.
import { resolveWorkplace, type Workplace } from "../common/attempt.ts";
import { announce } from "../common/events.ts";
import { bestEffort, describe, log } from "../common/log.ts";
import type { AssistantMessage, Attempt, AttemptResult } from "../common/types.ts";
import { resolveCall } from "../routes/call-settings.ts";
import { appendSessionYieldContext } from "../sdk.ts";
import type { CompactResult, Handlers, Route, TurnEvent, TurnResult } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { ToolRunner } from "../tools/runner.ts";
import { createToolSurface, declareTool } from "../tools/surface.ts";
import { ActiveRun } from "./active-run.ts";
import { TurnHooks } from "./hooks.ts";
import { lostTurn, throwIfOurs, toAssistant } from "./outcome.ts";
import { ask } from "./question.ts";
import { ReplyStream } from "./reply-stream.ts";
import { showNotices, toAttemptResult } from "./result.ts";
import { prepareSystemPrompt } from "./system-prompt.ts";
import { Transcript } from "./transcript.ts";

/** `unloaded` fires when OpenClaw retires this copy of the plugin. */
export async function runAttempt(attempt: Attempt, shim: Shim, unloaded: AbortSignal): Promise<AttemptResult> {
  const place = resolveWorkplace(attempt);
  const transcript = new Transcript(attempt);
  const [route, systemPrompt, earlier] = await Promise.all([
    resolveCall({ ...attempt, agentId: place.agentId }),
    prepareSystemPrompt(attempt, place),
    transcript.recent(),
  ]);
  const hooks = new TurnHooks(attempt, place, earlier);
  return new Turn({ attempt, shim, unloaded, place, transcript, route, systemPrompt, hooks }).run();
}

interface Parts {
  attempt: Attempt;
  shim: Shim;
  unloaded: AbortSignal;
  place: Workplace;
  transcript: Transcript;
  route: Route;
  systemPrompt: Awaited<ReturnType<typeof prepareSystemPrompt>>;
  hooks: TurnHooks;
}

class Turn {
  readonly #parts: Parts;
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  readonly #stream: ReplyStream;
  readonly #tools: ToolRunner;
  readonly #replies: AssistantMessage[] = [];
  readonly #compactions: Promise<void>[] = [];

  constructor(parts: Parts) {
    const { attempt, place, unloaded } = parts;
    this.#parts = parts;
    this.#signal = AbortSignal.any([
      this.#stop.signal,
      unloaded,
      ...(attempt.abortSignal ? [attempt.abortSignal] : []),
    ]);
    this.#stream = new ReplyStream(attempt);
    this.#tools = new ToolRunner(attempt, place, this.#signal);
  }

  async run(): Promise<AttemptResult> {
    const { attempt, place, shim, transcript, hooks, systemPrompt, route } = this.#parts;
    const surface = createToolSurface(attempt, place, this.#tools, this.#signal);
    const active = new ActiveRun(attempt, place.agentId, shim, this.#stop);
    transcript.storeSteering = () => active.storeSteering();
    let ending = "error";
    try {
      let callable: string[] = [];
      const prompts = await hooks.buildPrompts(
        (toolsAllow) => {
          const offered = surface.offer(toolsAllow);
          this.#tools.tools = offered.tools;
          callable = offered.callableToolNames;
          return systemPrompt(offered);
        },
        () => callable,
      );
      const veto = await hooks.veto(prompts);
      if (veto) {
        await transcript.noteVeto(toAssistant({ status: "ok", text: veto }, route.model));
        const terminal = { kind: "failed", source: "hook:before_agent_run", error: new Error(veto) } as const;
        return { ...this.#toResult({ status: "error", text: "" }), terminal };
      }

      const tools = this.#tools.tools.map(declareTool);
      hooks.input(prompts, tools);
      // The runtime's ask_user stands in for OpenClaw's when tool search hides that, so the same policy allows both.
      const askUser = callable.includes("ask_user") && !attempt.oneShotCliRun;
      const outcome = await this.#converse({ ...prompts, tools, askUser }, active);
      active.streaming = false;
      await this.#finish(outcome);

      const result = { ...this.#toResult(outcome), codeModeEngaged: surface.codeModeEngaged };
      result.beforeAgentFinalizeRevisionReason = await hooks.revision(result);
      if (result.beforeAgentFinalizeRevisionReason) this.#stream.retractLast();
      await hooks.end(result, route);
      throwIfOurs(outcome);
      showNotices(attempt, outcome, result);
      ending = { ok: "completion", aborted: "cancel", error: "error" }[outcome.status];
      return result;
    } finally {
      active.close();
      this.#stop.abort();
      await surface.close(ending);
    }
  }

  async #converse(
    content: { prompt: string; systemPrompt: string; tools: object[]; askUser: boolean },
    active: ActiveRun,
  ) {
    const { attempt, place, shim, transcript, route, unloaded } = this.#parts;
    const request = {
      ...route,
      ...content,
      ...transcript.addressing,
      runId: attempt.runId,
      sessionId: attempt.sessionId,
      workspaceDir: place.agentWorkspace,
      transcriptPrompt: attempt.transcriptPrompt ?? attempt.prompt,
      images: attempt.images,
      historyCursor: transcript.cursor,
      thinkLevel: attempt.thinkLevel,
    };
    // A compaction and a retry get what is left of the turn's time, where 0 would mean no limit.
    const deadline = Date.now() + attempt.timeoutMs;
    const inTime = () => ({ ...request, timeoutMs: attempt.timeoutMs > 0 ? Math.max(deadline - Date.now(), 1) : 0 });
    const handlers: Handlers = {
      "attempt/event": (event) => this.#observe(event, active),
      "tool/call": async (call) => this.#stream.settle().then(() => this.#tools.run(call)),
      "question/ask": (question) => ask(attempt, place, question, this.#signal),
      "transcript/append": (append) => transcript.append(append),
      "history/read": () => transcript.history(),
    };
    const send = () => shim.run<TurnResult>("attempt/run", inTime(), handlers, this.#signal);

    try {
      let outcome = await send();
      // OpenClaw recovers from an overflow only in its built-in runtime, and leaves that to a harness otherwise.
      if (outcome.error?.compactAndRetry) {
        active.streaming = false;
        const { compacted, error } = await this.#compact(inTime(), active);
        if (compacted) outcome = await send();
        else if (this.#signal.aborted) outcome = { status: "aborted", text: "" };
        else if (error?.code === "TIMED_OUT") outcome = { ...outcome, error };
      }
      if (outcome.status === "aborted") unloaded.throwIfAborted();
      return outcome;
    } catch (error) {
      if (this.#signal.aborted && !unloaded.aborted) return { status: "aborted", text: "" } as const;
      log.warn(`the turn got no result: ${describe(error)} (runId=${attempt.runId})`);
      // The thread may hold the prompt, and nobody is left to say whether it was cut.
      return lostTurn(error, !active.streaming && this.#tools.started === 0);
    }
  }

  async #compact(request: { runId: string; sessionId: string }, active: ActiveRun): Promise<CompactResult> {
    this.#observe({ type: "compaction", phase: "start" }, active);
    const params = { ...request, prompt: undefined, images: undefined };
    const result = await this.#parts.shim.run<CompactResult>("session/compact", params, {}, this.#signal);
    const { compacted: success, messagesRemoved } = result;
    this.#observe({ type: "compaction", phase: "end", success, messagesRemoved }, active);
    return result;
  }

  #observe(event: TurnEvent, active: ActiveRun) {
    const { attempt, hooks } = this.#parts;
    const { runId, provider, modelId } = attempt;
    attempt.onRunProgress?.({ reason: `copilot:${event.type}`, provider, model: modelId });
    switch (event.type) {
      case "accepted": {
        const { id, how, reason } = event.thread;
        log[reason ? "info" : "debug"](`thread ${id} ${how}${reason ? `: ${reason}` : ""} (runId=${runId})`);
        active.streaming = true;
        attempt.userTurnTranscriptRecorder?.markSentToProvider?.();
        attempt.onExecutionPhase?.({ phase: "turn_accepted", provider, model: modelId, firstModelCallStarted: true });
        return announce(attempt, "lifecycle", { phase: "start", startedAt: Date.now() });
      }
      case "text":
      case "reasoning":
        return this.#stream.add(event.type, event.messageId, event.delta);
      case "retract":
        return this.#stream.retract(event.messageId);
      case "message":
        this.#replies.push(event.message);
        return attempt.hostCapabilities.reportOutputTokens?.(event.message.usage?.output ?? 0);
      case "compaction":
        active.compacting = event.phase === "start";
        if (event.success) this.#compactions.push(hooks.compacted(event.messagesRemoved));
        return announce(attempt, "compaction", { phase: event.phase, completed: event.success });
    }
  }

  async #finish({ error }: TurnResult) {
    const { sessionTarget, config, hostCapabilities, onAttemptTimeout } = this.#parts.attempt;

    if (error?.code === "TIMED_OUT") onAttemptTimeout?.(new Error(error.message));
    else if (error?.replaySafe) this.#stream.retractLast();
    await Promise.all([this.#stream.settle(), ...this.#compactions]);
    const message = this.#tools.yielded?.message;
    if (!message || error || this.#parts.transcript.addressing.mirror === "none") return;
    await bestEffort("storing a yield's context", () =>
      appendSessionYieldContext({ ...sessionTarget, config, message, assertCurrent: hostCapabilities.assertActive }),
    );
  }

  #toResult(outcome: TurnResult): AttemptResult {
    const { attempt, transcript, route } = this.#parts;
    return toAttemptResult(outcome, {
      sessionId: attempt.sessionId,
      model: route.model,
      transcript,
      tools: this.#tools,
      replies: this.#replies,
      reasoning: this.#stream.reasoning,
      compactionCount: this.#compactions.length,
    });
  }
}
