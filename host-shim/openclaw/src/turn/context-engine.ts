// Takes a plugin's context engine through one attempt: bootstrap, assemble, compact and commit.
import { isRawRun, type AttemptContext } from "../common/attempt.ts";
import { HARNESS_ID } from "../common/ids.ts";
import { bestEffort, errorText, log } from "../common/log.ts";
import type { Attempt, AttemptResult } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Projection, Route } from "../shim/protocol.ts";
import { fitHistory } from "../shim/sizes.ts";
import { projectEachTurn, projectOnce, wasRewritten } from "./projection.ts";
import { signMessage } from "./senders.ts";
import { toProjectedEntry, type Transcript } from "./transcript.ts";

type Engine = NonNullable<Attempt["contextEngine"]>;

/** What an engine may require of the runtime. OpenClaw falls back to its own engine if one is missing. */
export const CONTEXT_ENGINE_CAPABILITIES = [
  "bootstrap",
  "assemble-before-prompt",
  "after-turn",
  "maintain",
  "compact",
  "runtime-llm-complete",
  "thread-bootstrap-projection",
] as const;

const HOST = { id: `agent-harness:${HARNESS_ID}`, label: "GitHub Copilot", capabilities: CONTEXT_ENGINE_CAPABILITIES };

export interface Assembly {
  projection: Projection;
  systemPromptAddition?: string;
}

export interface ContextDeps {
  attempt: Attempt;
  context: AttemptContext;
  transcript: Transcript;
  route: Route;
}

export class ContextEngineRun {
  readonly #engine: Engine;
  readonly #deps: ContextDeps;
  /** The params that all of OpenClaw's helpers take. */
  readonly #call;

  /** Gives nothing for OpenClaw's own engine, which leaves the transcript as it is. */
  static of(deps: ContextDeps): ContextEngineRun | undefined {
    const engine = deps.attempt.contextEngine;
    return sdk.isActiveHarnessContextEngine(engine) && !isRawRun(deps.attempt) ? new this(engine, deps) : undefined;
  }

  private constructor(engine: Engine, deps: ContextDeps) {
    const { attempt, context, route } = deps;
    const { sessionId, sessionKey, sessionTarget, sessionFile, sessionManager, config } = attempt;
    const { provider, modelId, requestedModelId, fallbackReason, degradedReason } = attempt;
    this.#engine = engine;
    this.#deps = deps;
    this.#call = {
      ...{ sessionId, sessionKey, sessionTarget, sessionFile, sessionManager, config },
      ...{ providerId: provider, modelId, requestedModelId, fallbackReason, degradedReason },
      contextEngine: engine,
      contextEngineHostSupport: HOST,
      harnessId: HARNESS_ID,
      agentId: context.agentId,
      transcriptReadFence: attempt.userTurnTranscriptRecorder?.getAdmissionReceipt(),
      runtimeContext: sdk.buildHarnessContextEngineRuntimeContext({
        attempt,
        agentDir: route.agentDir,
        workspaceDir: context.workspace,
        cwd: context.cwd,
        activeAgentId: context.agentId,
        tokenBudget: attempt.contextTokenBudget,
        contextEnginePluginId: sdk.resolveContextEngineOwnerPluginId(engine),
      }),
      warn: (message: string) => log.warn(message),
    };
  }

  get ownsCompaction(): boolean {
    return this.#engine.info.ownsCompaction === true;
  }

  async bootstrap(): Promise<void> {
    const { transcript } = this.#deps;
    const hadSessionFile = Boolean(this.#call.transcriptReadFence) || (await transcript.messages()).length > 0;
    await sdk.bootstrapHarnessContextEngine({ ...this.#call, hadSessionFile });
    // The engine's maintenance may have rewritten the transcript.
    if (this.#engine.maintain) transcript.forget();
  }

  /** Gives nothing if the engine fails. The model then reads the transcript, as on the built-in runtime. */
  async assemble(tokenBudget: number, toolNames: string[]): Promise<Assembly | undefined> {
    const { attempt, context, transcript } = this.#deps;
    try {
      const messages = await transcript.messages();
      const stored = messages.flatMap(toProjectedEntry);
      const result = await sdk.assembleHarnessContextEngine({
        ...this.#call,
        // An engine may edit these in place, and the shim needs the transcript as it is stored.
        messages: structuredClone(messages),
        tokenBudget,
        prompt: attempt.prompt,
        availableTools: new Set(toolNames),
        citationsMode: attempt.config?.memory?.citations,
        sandboxed: context.sandbox !== undefined,
      });
      if (!result) return undefined;
      const assembled = result.messages.flatMap(toProjectedEntry);
      const { mode, epoch } = result.contextProjection ?? {};
      // A thread keeps every turn of an epoch, so a history limit that moves on must end the epoch too.
      const { id, continues } =
        mode === "thread_bootstrap" && epoch
          ? projectOnce(assembled, this.#engine.info.id, epoch + ((await transcript.windowStart()) ?? ""))
          : projectEachTurn(assembled, stored);
      const isOutdated = continues && wasRewritten(transcript.lastTurn.flatMap(toProjectedEntry), stored);
      // The ids leave senders out, because an engine that rebuilds messages may lose them.
      const signed = fitHistory(result.messages.map(signMessage).flatMap(toProjectedEntry));
      return {
        projection: { id, continues: isOutdated ? [] : continues, messages: signed },
        systemPromptAddition: result.systemPromptAddition,
      };
    } catch (error) {
      log.warn(`context engine assemble failed, so the model gets the transcript: ${errorText(error)}`);
      return undefined;
    }
  }

  /** Asks the engine to make room after an overflow. Gives whether it did. */
  async compact(tokenBudget: number, signal: AbortSignal): Promise<boolean> {
    const { sessionId, sessionKey = sessionId, sessionTarget, agentId, runtimeContext, config } = this.#call;
    const params = {
      ...{ sessionId, sessionKey, sessionTarget, agentId, tokenBudget },
      force: true,
      compactionTarget: "budget" as const,
      runtimeContext: { ...runtimeContext, trigger: "overflow" },
    };
    let compacted = false;
    await bestEffort("the context engine's compaction", async () => {
      const timeoutMs = sdk.resolveCompactionTimeoutMs(config);
      const outcome = await sdk.compactContextEngineWithSafetyTimeout(this.#engine, params, timeoutMs, signal);
      if (!outcome.ok) throw new Error(outcome.reason ?? "it gave no reason");
      const successor = outcome.result?.sessionTarget?.sessionId ?? outcome.result?.sessionId ?? sessionId;
      if (successor !== sessionId) throw new Error("a harness cannot move a running turn to another session");
      compacted = outcome.compacted;
      if (compacted) await sdk.runHarnessContextEngineMaintenance({ ...this.#call, reason: "compaction" });
    });
    this.#deps.transcript.forget();
    return compacted;
  }

  /**
   * Hands the turn to the engine. A turn that OpenClaw admitted is committed by OpenClaw, once it has accepted the
   * result, and for that the result must say where the turn ends.
   */
  async commit(result: AttemptResult): Promise<void> {
    const { attempt, transcript } = this.#deps;
    if (result.beforeAgentFinalizeRevisionReason || attempt.sessionPersistence === "detached") return;
    if (attempt.userTurnTranscriptRecorder) {
      // OpenClaw reads this field from every harness, although its type for a harness's result leaves it out.
      Object.assign(result, { contextEngineTerminalAnchor: transcript.lastAnchor });
      return;
    }
    await bestEffort("handing the turn to the context engine", async () => {
      const earlier = await transcript.messages();
      await sdk.finalizeHarnessContextEngineTurn({
        ...this.#call,
        sessionIdUsed: result.sessionIdUsed,
        messagesSnapshot: [...earlier, ...result.messagesSnapshot],
        prePromptMessageCount: earlier.length,
        promptError: result.terminal.kind === "failed",
        aborted: result.terminal.kind === "aborted" || result.terminal.kind === "timeout",
        yieldAborted: false,
        tokenBudget: attempt.contextTokenBudget,
        isHeartbeat: attempt.bootstrapContextRunKind === "heartbeat",
      });
    });
  }
}
