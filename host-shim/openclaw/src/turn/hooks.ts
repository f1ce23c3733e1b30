// The plugin hooks that OpenClaw leaves to a harness to fire.
import {
  awaitAgentEndSideEffects,
  buildAgentHookContextChannelFields,
  buildEmbeddedForegroundPromptContext,
  getAgentHarnessHookRunner,
  resolveAgentHarnessBeforePromptBuildResult,
  runAgentEndSideEffects,
  runAgentHarnessAfterCompactionHook,
  runAgentHarnessBeforeAgentFinalizeHook,
  runAgentHarnessBeforeCompactionHook,
  runAgentHarnessLlmInputHook,
  runAgentHarnessLlmOutputHook,
} from "openclaw/plugin-sdk/agent-harness-runtime";
import type { Workplace } from "../common/attempt.ts";
import { HARNESS_ID } from "../common/ids.ts";
import { describe } from "../common/log.ts";
import type { Attempt, AttemptResult, Message } from "../common/types.ts";
import type { Route } from "../shim/protocol.ts";

type Context = Parameters<typeof runAgentHarnessLlmInputHook>[0]["ctx"];
type Prompts = { prompt: string; systemPrompt: string };

/** Both hooks fire once the outcome is known, so that a plugin hears only of a compaction that happened. */
export async function reportCompaction(ctx: Context, sessionFile: string, compactedCount = -1) {
  await runAgentHarnessBeforeCompactionHook({ ctx, sessionFile });
  await runAgentHarnessAfterCompactionHook({ ctx, sessionFile, compactedCount });
}

export class TurnHooks {
  readonly #attempt: Attempt;
  readonly #earlier: Message[];
  readonly #ctx: Context;
  readonly #run;
  readonly #startedAt = Date.now();

  constructor(attempt: Attempt, place: Workplace, earlier: Message[]) {
    const { runId, sessionId, sessionKey, provider, modelId } = attempt;
    this.#attempt = attempt;
    this.#earlier = earlier;
    this.#run = { runId, sessionId, provider, model: modelId };
    this.#ctx = {
      runId,
      sessionId,
      sessionKey,
      agentId: place.agentId,
      workspaceDir: place.agentWorkspace,
      modelProviderId: provider,
      modelId,
      trigger: attempt.trigger,
      jobId: attempt.jobId,
      inputProvenance: attempt.inputProvenance,
      channelContext: attempt.channelContext,
      contextTokenBudget: attempt.contextTokenBudget,
      config: attempt.config,
      ...buildAgentHookContextChannelFields(attempt),
    };
  }

  /** `build` makes the system prompt for the tools that the hooks allow. */
  async buildPrompts(build: (toolsAllow?: string[]) => string, toolNames: () => string[]): Promise<Prompts> {
    const { prompt, currentInboundContext, toolAuthorityFingerprint, hostCapabilities } = this.#attempt;
    const built = await resolveAgentHarnessBeforePromptBuildResult({
      prompt,
      currentInboundContext,
      messages: this.#earlier,
      developerInstructions: { build: ({ toolsAllow }) => build(toolsAllow) },
      toolAuthority: {
        fingerprint: toolAuthorityFingerprint,
        activeToolNames: toolNames,
        assertActive: hostCapabilities.assertActive,
      },
      ctx: this.#ctx,
    });
    return { prompt: built.prompt, systemPrompt: built.developerInstructions };
  }

  /** What to tell the user if a plugin stops the turn. A gate that fails stops it too. */
  async veto(prompts: Prompts): Promise<string | undefined> {
    const runner = getAgentHarnessHookRunner();
    if (!runner?.hasHooks("before_agent_run")) return undefined;
    const { senderId, senderIsOwner, agentAccountId } = this.#attempt;
    const sender = { senderId: senderId ?? undefined, senderIsOwner, accountId: agentAccountId };
    const event = { ...prompts, ...sender, channelId: this.#ctx.channelId, messages: structuredClone(this.#earlier) };
    const fallback = "A plugin blocked this message.";
    try {
      const decision = (await runner.runBeforeAgentRun(event, { ...this.#ctx, config: undefined } as Context))
        ?.decision;
      return decision?.outcome === "block" ? (decision.message ?? fallback) : undefined;
    } catch {
      return fallback;
    }
  }

  input(prompts: Prompts, tools: object[]) {
    const imagesCount = this.#attempt.images?.length ?? 0;
    const event = { ...this.#run, ...prompts, tools, imagesCount, historyMessages: this.#earlier };
    runAgentHarnessLlmInputHook({ event, ctx: this.#ctx });
  }

  compacted(messagesRemoved?: number) {
    return reportCompaction(this.#ctx, this.#attempt.sessionFile, messagesRemoved);
  }

  /** Why a plugin wants the answer revised, if one does and OpenClaw has a revision left. */
  async revision({ terminal, assistantTexts, messagesSnapshot, replayMetadata }: AttemptResult) {
    const { beforeAgentFinalizeRevisionAttempts: used = 0, maxBeforeAgentFinalizeRevisions: allowed = 0 } =
      this.#attempt;
    if (terminal.kind !== "ok" || assistantTexts.length === 0 || used >= allowed) return undefined;
    const verdict = await runAgentHarnessBeforeAgentFinalizeHook({
      event: {
        ...this.#run,
        sessionKey: this.#attempt.sessionKey,
        stopHookActive: used > 0,
        lastAssistantMessage: assistantTexts.at(-1),
        messages: [...this.#earlier, ...messagesSnapshot],
      },
      ctx: this.#ctx,
    });
    return verdict.action === "revise" && !replayMetadata.hadPotentialSideEffects ? verdict.reason : undefined;
  }

  async end(result: AttemptResult, { agentId, agentDir }: Route) {
    const { terminal, assistantTexts, lastAssistant, attemptUsage, messagesSnapshot } = result;
    const attempt = this.#attempt;
    runAgentHarnessLlmOutputHook({
      event: { ...this.#run, harnessId: HARNESS_ID, assistantTexts, lastAssistant, usage: attemptUsage },
      ctx: this.#ctx,
    });
    const foregroundPromptContext = buildEmbeddedForegroundPromptContext({ ...attempt, agentId }, agentDir);
    const ending = {
      event: {
        messages: [...this.#earlier, ...messagesSnapshot],
        success: terminal.kind === "ok",
        error: terminal.kind === "failed" ? describe(terminal.error) : undefined,
        durationMs: Date.now() - this.#startedAt,
      },
      ctx: { ...this.#ctx, foregroundPromptContext },
    };
    // A one-shot command exits as soon as the turn is over.
    if (attempt.oneShotCliRun) await awaitAgentEndSideEffects(ending);
    else runAgentEndSideEffects(ending);
  }
}
