// Decides what the model reads of a chat's earlier messages, and who shortens them when the window is full.
import type { AttemptContext } from "../common/attempt.ts";
import type { Attempt, AttemptResult, BaseAttempt } from "../common/types.ts";
import { warnOnce } from "../common/warn-once.ts";
import { estimateRenderedLlmBoundaryTokenPressure } from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { CompactResult, InfiniteSessions, Model, Route, RunParams } from "../shim/protocol.ts";
import { ContextEngineRun, type Assembly } from "./context-engine.ts";
import type { Prompts } from "./hooks.ts";
import type { Transcript } from "./transcript.ts";
import { compactAfterHost, engineBudget, promptLimit, waitsForMemoryFlush } from "./window.ts";

type WindowParams = Pick<RunParams, "model" | "infiniteSessionConfig">;

/** The window that OpenClaw assumes for a model that it does not know. */
const DEFAULT_WINDOW_TOKENS = 200_000;
/** The recap's share of the free window when no later turn needs room, or a context engine has already left some. */
const FULL_SHARE = 0.95;
/** The smaller shares that a turn without a thread of its own tries after an overflow. */
const RETRY_SHARES = [0.45, 0.1];
const BYTES_PER_SCHEMA_TOKEN = 3;
const COMPACTION_OFF = { enabled: false };

const budgetOf = ({ contextTokenBudget, model }: BaseAttempt) =>
  contextTokenBudget ?? model.contextWindow ?? DEFAULT_WINDOW_TOKENS;

/** Gives nothing if the operator's thresholds, or the runtime's own, apply. */
function thresholdsFor(attempt: BaseAttempt, model: Model): InfiniteSessions | undefined {
  if (!waitsForMemoryFlush(currentConfig())) return undefined;
  const budget = budgetOf(attempt);
  const thresholds = compactAfterHost(model, budget);
  const name = `${model.provider}/${model.id}`;
  if (!thresholds) {
    warnOnce(
      `chats on ${name} may be compacted before OpenClaw flushes their memory, because the model's maxTokens leaves ` +
        `them less room than OpenClaw expects; set the model's contextTokens to ${promptLimit(model, budget)}`,
    );
  }
  return thresholds;
}

/** The fields of `attempt/run` that say how large the window is, and when the runtime compacts it. */
export function windowParams(attempt: BaseAttempt, { model }: Route): WindowParams {
  const limits = [model.contextTokens, attempt.contextTokenBudget].filter((tokens): tokens is number => !!tokens);
  return {
    model: { ...model, contextTokens: limits.length > 0 ? Math.floor(Math.min(...limits)) : undefined },
    // A memory flush ends with this turn, so a summary of it would be paid for and never read.
    infiniteSessionConfig: attempt.trigger === "memory" ? COMPACTION_OFF : thresholdsFor(attempt, model),
  };
}

export class ModelContext {
  readonly #attempt: Attempt;
  readonly #route: Route;
  readonly #engine?: ContextEngineRun;
  /** The shares that are left to try. A thread that is kept is compacted instead. */
  readonly #retryShares: number[];
  #retryShare?: number;
  #assemble?: () => Promise<Assembly | undefined>;
  #assembly?: Assembly;
  #systemPrompt = "";

  constructor(deps: { attempt: Attempt; context: AttemptContext; transcript: Transcript; route: Route }) {
    this.#attempt = deps.attempt;
    this.#route = deps.route;
    this.#engine = ContextEngineRun.of({ ...deps, agentDir: deps.route.agentDir });
    this.#retryShares = deps.transcript.storageParams.ephemeral ? [...RETRY_SHARES] : [];
  }

  /** Runs the context engine, if there is one. Gives the prompts with what it adds. */
  async prepare(prompts: Prompts, tools: object[], toolNames: string[]): Promise<Prompts> {
    const engine = this.#engine;
    this.#systemPrompt = prompts.systemPrompt;
    if (!engine) return prompts;
    const tokenBudget = engineBudget(this.#route.model, budgetOf(this.#attempt), {
      prompts: estimateRenderedLlmBoundaryTokenPressure(prompts),
      tools: JSON.stringify(tools).length / BYTES_PER_SCHEMA_TOKEN,
    });
    this.#assemble = () => engine.assemble(tokenBudget, toolNames);
    await engine.bootstrap();
    this.#assembly = await this.#assemble();
    return { ...prompts, systemPrompt: this.#fullSystemPrompt };
  }

  /** The fields of `attempt/run` that this class decides. They change after `shrinkRecap` and `compact`. */
  get params(): WindowParams & Pick<RunParams, "systemPrompt" | "projection" | "recapShare"> {
    const mayFillWindow = this.#attempt.trigger === "memory" || this.#assembly !== undefined;
    return {
      ...windowParams(this.#attempt, this.#route),
      ...(this.#engineCompacts && { infiniteSessionConfig: COMPACTION_OFF }),
      systemPrompt: this.#fullSystemPrompt,
      projection: this.#assembly?.projection,
      recapShare: this.#retryShare ?? (mayFillWindow ? FULL_SHARE : undefined),
    };
  }

  /** After an overflow in a turn that keeps no thread to compact. Gives whether a smaller recap is left to try. */
  shrinkRecap(): boolean {
    this.#retryShare = this.#retryShares.shift();
    return this.#retryShare !== undefined;
  }

  /** After an overflow. Gives nothing unless an engine that owns compaction made room, so that the runtime tries next. */
  async compact(signal: AbortSignal): Promise<CompactResult | undefined> {
    if (!this.#engineCompacts || !(await this.#engine?.compact(budgetOf(this.#attempt), signal))) return undefined;
    const before = this.#assembly?.projection.id;
    this.#assembly = (await this.#assemble?.()) ?? this.#assembly;
    return this.#assembly?.projection.id === before ? undefined : { compacted: true };
  }

  async commit(result: AttemptResult): Promise<void> {
    await this.#engine?.commit(result);
  }

  get #engineCompacts(): boolean {
    return this.#assembly !== undefined && this.#engine?.ownsCompaction === true;
  }

  /** The addition comes last, because it may change in every turn and a provider caches only an unchanged start. */
  get #fullSystemPrompt(): string {
    const addition = this.#assembly?.systemPromptAddition?.trim();
    return addition ? `${this.#systemPrompt}\n\n${addition}` : this.#systemPrompt;
  }
}
