// Fires the plugin hooks that OpenClaw expects a harness to fire.
import { isRawRun, type AttemptContext } from "../common/attempt.ts";
import { HARNESS_ID } from "../common/ids.ts";
import { bestEffort, errorText } from "../common/log.ts";
import type { Attempt, AttemptResult, Message } from "../common/types.ts";
import { readCurrentActivity } from "../prompt/host-state.ts";
import { needsTimestamp, shortenInbound, type Inbound } from "../prompt/inbound.ts";
import { withJobDelivery } from "../prompt/job-delivery.ts";
import { paragraphs } from "../prompt/text.ts";
import { withTurnContext } from "../prompt/turn-context.ts";
import * as sdk from "../sdk/exports.ts";
import { runAgentEndSideEffects } from "../sdk/successors.ts";
import type { Route } from "../shim/protocol.ts";
import type { Injection } from "./injections.ts";

type HookContext = Parameters<typeof sdk.runAgentHarnessLlmInputHook>[0]["ctx"];
export type Prompts = { prompt: string; systemPrompt: string };

/** Fires both hooks after the compaction, so that plugins never hear of one that then fails. */
export async function reportCompaction(ctx: HookContext, sessionFile: string, compactedCount = -1): Promise<void> {
  await sdk.runAgentHarnessBeforeCompactionHook({ ctx, sessionFile });
  await sdk.runAgentHarnessAfterCompactionHook({ ctx, sessionFile, compactedCount });
}

export class TurnHooks {
  readonly #attempt: Attempt;
  readonly #context: AttemptContext;
  readonly #history: Message[];
  readonly #ctx: HookContext;
  readonly #run;
  readonly #startedAt = Date.now();

  constructor(attempt: Attempt, context: AttemptContext, history: Message[]) {
    const { runId, sessionId, sessionKey, provider, modelId } = attempt;
    this.#attempt = attempt;
    this.#context = context;
    this.#history = history;
    this.#run = { runId, sessionId, provider, model: modelId };
    this.#ctx = {
      runId,
      sessionId,
      sessionKey,
      agentId: context.agentId,
      workspaceDir: context.agentWorkspace,
      modelProviderId: provider,
      modelId,
      trigger: attempt.trigger,
      jobId: attempt.jobId,
      inputProvenance: attempt.inputProvenance,
      channelContext: attempt.channelContext,
      contextTokenBudget: attempt.contextTokenBudget,
      config: attempt.config,
      ...sdk.buildAgentHookContextChannelFields(attempt),
    };
  }

  /** Adds the hooks' text and this turn's context. `build` makes the system prompt for the tools that the hooks allow. */
  async buildPrompts(
    build: (toolsAllow?: string[]) => string,
    toolNames: () => string[],
    injections: Injection[],
  ): Promise<Prompts & Pick<Inbound, "standingContext">> {
    const attempt = this.#attempt;
    const { toolAuthorityFingerprint, hostCapabilities } = attempt;
    if (isRawRun(attempt)) return { prompt: attempt.prompt, systemPrompt: build() };
    const circumstances = { recent: this.#history, needsTimestamp: needsTimestamp(attempt) };
    const { prompt, context, standingContext } = shortenInbound(
      attempt.prompt,
      attempt.currentInboundContext,
      circumstances,
    );
    const added = await this.#prepareTurn(injections);
    const built = await sdk.resolveAgentHarnessBeforePromptBuildResult({
      prompt,
      currentInboundContext: context,
      messages: this.#history,
      developerInstructions: { build: ({ toolsAllow }) => build(toolsAllow) },
      toolAuthority: {
        fingerprint: toolAuthorityFingerprint,
        activeToolNames: toolNames,
        assertActive: hostCapabilities.assertActive,
      },
      ctx: this.#ctx,
    });
    const activity = await readCurrentActivity(attempt, this.#context, toolNames());
    const queued = (where: Injection["placement"]) =>
      paragraphs(...injections.map(({ placement, text }) => placement === where && text));
    const before = [queued("prepend_context"), added?.prependContext];
    const after = [queued("append_context"), added?.appendContext];
    const whole = [...before, withJobDelivery(built.prompt, attempt, toolNames()), ...after]
      .filter(Boolean)
      .join("\n\n");
    return {
      prompt: withTurnContext(whole, attempt, activity),
      systemPrompt: built.developerInstructions,
      standingContext,
    };
  }

  /** For the hooks that are run without one of OpenClaw's helpers, which would leave the config out. */
  get #runnerCtx(): HookContext {
    return { ...this.#ctx, config: undefined };
  }

  /** OpenClaw's helper for harnesses leaves out `agent_turn_prepare`. */
  async #prepareTurn(queuedInjections: Injection[]) {
    const runner = sdk.getAgentHarnessHookRunner();
    if (!runner?.hasHooks("agent_turn_prepare")) return undefined;
    const event = { prompt: this.#attempt.prompt, messages: structuredClone(this.#history), queuedInjections };
    return bestEffort("the agent_turn_prepare hook", () => runner.runAgentTurnPrepare(event, this.#runnerCtx));
  }

  /** Runs `before_agent_run`. Returns the message for the user if a plugin blocks the turn or the hook fails. */
  async blockMessage(prompts: Prompts): Promise<string | undefined> {
    const runner = sdk.getAgentHarnessHookRunner();
    if (!runner?.hasHooks("before_agent_run")) return undefined;
    const { senderId, senderIsOwner, agentAccountId } = this.#attempt;
    const sender = { senderId: senderId ?? undefined, senderIsOwner, accountId: agentAccountId };
    const event = { ...prompts, ...sender, channelId: this.#ctx.channelId, messages: structuredClone(this.#history) };
    const fallback = "A plugin blocked this message.";
    try {
      const decision = (await runner.runBeforeAgentRun(event, this.#runnerCtx))?.decision;
      return decision?.outcome === "block" ? (decision.message ?? fallback) : undefined;
    } catch {
      return fallback;
    }
  }

  llmInput(prompts: Prompts, tools: object[], images = this.#attempt.images): void {
    const imagesCount = images?.length ?? 0;
    const event = { ...this.#run, ...prompts, tools, imagesCount, historyMessages: this.#history };
    sdk.runAgentHarnessLlmInputHook({ event, ctx: this.#ctx });
  }

  reportCompaction(messagesRemoved?: number): Promise<void> {
    return reportCompaction(this.#ctx, this.#attempt.sessionFile, messagesRemoved);
  }

  /** True if a plugin may yet reject this attempt's answer, which must then not have been shown. */
  get mayRevise(): boolean {
    const { beforeAgentFinalizeRevisionAttempts: used = 0, maxBeforeAgentFinalizeRevisions: allowed = 0 } =
      this.#attempt;
    return used < allowed && sdk.getAgentHarnessHookRunner()?.hasHooks("before_agent_finalize") === true;
  }

  /** Returns a plugin's reason for having the answer revised, if there is one and OpenClaw allows another revision. */
  async revisionReason(result: AttemptResult): Promise<string | undefined> {
    const { terminal, assistantTexts, messagesSnapshot, replayMetadata } = result;
    if (terminal.kind !== "ok" || assistantTexts.length === 0 || !this.mayRevise) return undefined;
    const verdict = await sdk.runAgentHarnessBeforeAgentFinalizeHook({
      event: {
        ...this.#run,
        sessionKey: this.#attempt.sessionKey,
        stopHookActive: Boolean(this.#attempt.beforeAgentFinalizeRevisionAttempts),
        lastAssistantMessage: assistantTexts.at(-1),
        messages: [...this.#history, ...messagesSnapshot],
      },
      ctx: this.#ctx,
    });
    return verdict.action === "revise" && !replayMetadata.hadPotentialSideEffects ? verdict.reason : undefined;
  }

  async end(result: AttemptResult, { agentId, agentDir }: Route): Promise<void> {
    const { terminal, assistantTexts, lastAssistant, attemptUsage, messagesSnapshot } = result;
    const attempt = this.#attempt;
    sdk.runAgentHarnessLlmOutputHook({
      event: { ...this.#run, harnessId: HARNESS_ID, assistantTexts, lastAssistant, usage: attemptUsage },
      ctx: this.#ctx,
    });
    const foregroundPromptContext = sdk.buildEmbeddedForegroundPromptContext({ ...attempt, agentId }, agentDir);
    const endParams = {
      event: {
        messages: [...this.#history, ...messagesSnapshot],
        success: terminal.kind === "ok",
        error: terminal.kind === "failed" ? errorText(terminal.error) : undefined,
        durationMs: Date.now() - this.#startedAt,
      },
      ctx: { ...this.#ctx, foregroundPromptContext },
    };
    // A one-shot command exits as soon as the turn is over, so it has to wait for the hooks.
    if (attempt.oneShotCliRun) await sdk.awaitAgentEndSideEffects(endParams);
    else await runAgentEndSideEffects(endParams);
  }
}
