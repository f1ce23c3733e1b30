// Runs one OpenClaw attempt: prepares the prompt and the tools, has the shim run them, and builds the result.
import { resolveAttemptContext } from "../common/attempt.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt, AttemptResult } from "../common/types.ts";
import { anySignal } from "../common/waiting.ts";
import { withSkills } from "../prompt/found-skills.ts";
import { readWatchedSessions } from "../prompt/host-state.ts";
import { loadPromptImages } from "../prompt/images.ts";
import { reportPrompt } from "../prompt/report.ts";
import { prepareSystemPrompt, type SystemPrompt } from "../prompt/system-prompt.ts";
import { resolveCall } from "../routes/call-settings.ts";
import { withListedModel } from "../routes/catalog.ts";
import { appendSessionYieldContext } from "../sdk/exports.ts";
import { ToolRunner } from "../tools/runner.ts";
import { provideSkillEnv } from "../tools/skill-env.ts";
import { createToolSurface } from "../tools/surface.ts";
import { ActiveRun } from "./active-run.ts";
import { recordChosenModel } from "./chosen-model.ts";
import { Exchange, type TurnParts } from "./exchange.ts";
import { historyLimitOfTurn } from "./history-limit.ts";
import { TurnHooks } from "./hooks.ts";
import { Injections } from "./injections.ts";
import { ModelContext, windowOf } from "./model-context.ts";
import { throwIfHarnessError, toAssistant, type TurnResult } from "./outcome.ts";
import { checkAttempt } from "./refusals.ts";
import { ReplyStream } from "./reply-stream.ts";
import { finishReply, toAttemptResult } from "./result.ts";
import { Transcript } from "./transcript.ts";

type ToolSurface = Awaited<ReturnType<typeof createToolSurface>>;

/** What outlives an attempt. */
export type Plugin = Pick<TurnParts, "shim" | "unloaded">;

export async function runAttempt(given: Attempt, { shim, unloaded }: Plugin): Promise<AttemptResult> {
  const context = resolveAttemptContext(given);
  const attempt = await withSkills(withListedModel(given, context.agentId), context);
  checkAttempt(attempt, context.agentId);
  const transcript = new Transcript(attempt, await historyLimitOfTurn(attempt, context.agentId));
  const [route, systemPrompt, history] = await Promise.all([
    resolveCall({ ...attempt, agentId: context.agentId }),
    prepareSystemPrompt(attempt, context),
    transcript.recent(),
  ]);
  const window = await windowOf(attempt, route, shim);

  const stop = new AbortController();
  const signal = anySignal(stop.signal, unloaded, attempt.abortSignal);
  const hooks = new TurnHooks(attempt, context, history);
  const tools = new ToolRunner(attempt, context, signal, (call) => shim.checkCall(call));
  const stream = new ReplyStream(attempt, tools.deliveries, hooks.mayRevise);
  const modelContext = new ModelContext({ attempt, context, transcript, route, window }, signal);
  const surface = await createToolSurface(attempt, context, tools, signal);
  const active = new ActiveRun(attempt, context.agentId, shim, stop);
  transcript.storeSteering = () => {
    tools.deliveries.expectNewReply();
    return active.storeSteering();
  };
  const injections = new Injections(attempt, context.agentId);

  let closeReason = "error";
  try {
    const parts = { attempt, context, shim, route, transcript, hooks, tools, stream, modelContext, active };
    const result = await new Turn({ ...parts, signal, unloaded }, injections).run(surface, systemPrompt);
    closeReason = { ok: "completion", aborted: "cancel", timeout: "error", failed: "error" }[result.terminal.kind];
    return result;
  } finally {
    active.close();
    stop.abort();
    await injections.putBack();
    await surface.close(closeReason);
  }
}

class Turn {
  readonly #parts: TurnParts;
  readonly #exchange: Exchange;
  readonly #injections: Injections;

  constructor(parts: TurnParts, injections: Injections) {
    this.#parts = parts;
    this.#exchange = new Exchange(parts);
    this.#injections = injections;
  }

  async run(surface: ToolSurface, systemPrompt: SystemPrompt): Promise<AttemptResult> {
    const { attempt, context, route, hooks, tools: runner, stream, modelContext, signal } = this.#parts;
    // A later change of permissions has overtaken this attempt, so OpenClaw will start another.
    if (attempt.permissionChange?.applied() === false) return this.#toResult({ status: "aborted", text: "" });
    provideSkillEnv(attempt, context.agentId, signal);
    const watched = await readWatchedSessions(attempt, context, surface.definitions, signal);
    let callable: string[] = [];
    const { standingContext, ...prompts } = await hooks.buildPrompts(
      (toolsAllow) => {
        const offered = surface.offer(toolsAllow);
        runner.tools = offered.tools;
        callable = offered.callableToolNames;
        return systemPrompt.build(offered, surface.definitions, watched);
      },
      () => callable,
      await this.#injections.take(),
    );
    const blockMessage = await hooks.blockMessage(prompts);
    if (blockMessage) return this.#block(blockMessage);

    const tools = runner.tools.map(surface.declare);
    const images = await loadPromptImages(attempt, context);
    hooks.llmInput(await modelContext.prepare(prompts, tools, callable), tools, images);
    // The runtime's ask_user replaces OpenClaw's when tool search hides it, so the same tool rules govern both.
    const askUser = callable.includes("ask_user") && !attempt.oneShotCliRun;
    const outcome = await this.#exchange.run({
      ...prompts,
      standingContext,
      tools,
      nestedTools: surface.nestedNames(),
      images,
      askUser,
    });
    await this.#settle(outcome);
    await this.#forgetSecrets(prompts.prompt);
    await recordChosenModel(attempt, context.agentId, outcome);

    const result = {
      ...this.#toResult(outcome),
      ...reportPrompt(attempt, context, { ...prompts, tools, workspace: systemPrompt.workspace }),
      codeModeEngaged: surface.codeModeEngaged,
    };
    if (!result.clientToolCalls) result.beforeAgentFinalizeRevisionReason = await hooks.revisionReason(result);
    if (result.beforeAgentFinalizeRevisionReason) stream.retractLast();
    await modelContext.commit(result);
    await hooks.end(result, route);
    throwIfHarnessError(outcome);
    await finishReply(attempt, outcome, result, stream);
    return result;
  }

  async #block(message: string): Promise<AttemptResult> {
    const { transcript, route } = this.#parts;
    await transcript.markPromptBlocked(toAssistant({ status: "ok", text: message }, route.model));
    const terminal = { kind: "failed", source: "hook:before_agent_run", error: new Error(message) } as const;
    return { ...this.#toResult({ status: "error", text: "" }), terminal };
  }

  async #settle({ error }: TurnResult) {
    const { attempt, route, transcript, tools, stream, active } = this.#parts;
    const { sessionTarget, config, hostCapabilities, onAttemptTimeout } = attempt;
    // A prompt that a policy kept from the model must not reach it in the next turn's recap.
    if (error?.code === "POLICY_REFUSED" && !this.#exchange.promptAccepted) {
      await transcript.markPromptBlocked(toAssistant({ status: "ok", text: error.message }, route.model));
    }
    active.streaming = false;
    if (error?.code === "TIMED_OUT") onAttemptTimeout?.(new Error(error.message));
    else if (error?.replaySafe) stream.retractLast();
    else if (error) stream.sendAnswers();
    if (this.#exchange.promptAccepted && !error?.replaySafe) this.#injections.markDelivered();
    await Promise.all([stream.settle(), ...this.#exchange.compactions]);
    const message = tools.yielded?.message;
    if (!message || error || transcript.storageParams.mirror === "none") return;
    await bestEffort("storing a yield's context", () =>
      appendSessionYieldContext({ ...sessionTarget, config, message, assertCurrent: hostCapabilities.assertActive }),
    );
  }

  /** The thread has the turn as it was sent. The next one gets it from the transcript instead, where it is masked. */
  async #forgetSecrets(prompt: string) {
    const { attempt, shim, route, transcript } = this.#parts;
    if (!this.#exchange.promptAccepted || transcript.storageParams.ephemeral || !transcript.holdsSecret(prompt)) return;
    const chat = { agentId: route.agentId, agentDir: route.agentDir, sessionId: attempt.sessionId };
    await bestEffort("taking a secret out of a thread", () => shim.call("session/forgetTurn", chat));
  }

  #toResult(outcome: TurnResult): AttemptResult {
    const { attempt, route, transcript, tools, stream } = this.#parts;
    const { replies, compactions } = this.#exchange;
    const record = { attempt, model: route.model, transcript, tools, replies, reasoning: stream.reasoning };
    return toAttemptResult(outcome, { ...record, compactionCount: compactions.length });
  }
}
