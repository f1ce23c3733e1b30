// Decides what the model reads of a chat's earlier messages, and who shortens them when the window is full.
import { isRawRun } from "../common/attempt.ts";
import { pluginConfigOf } from "../common/plugin-config.ts";
import type { Attempt, AttemptResult, BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { SessionEntry } from "../sdk/runtime.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { CompactResult, InfiniteSessions, Projection, Route, RunParams } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { notesOn } from "./chat-notes.ts";
import { ContextEngineRun, type Assembly, type ContextDeps } from "./context-engine.ts";
import type { Prompts } from "./hooks.ts";
import { MemoryFlush } from "./memory-flush.ts";
import type { Transcript } from "./transcript.ts";
import { compactAfterHost, compactsAt, engineBudget, type Window } from "./window.ts";
import { keyOf } from "./withdraw.ts";

type WindowParams = Pick<RunParams, "infiniteSessionConfig"> & Pick<Route, "model">;

/** The window that OpenClaw assumes for a model that it does not know. */
const DEFAULT_WINDOW_TOKENS = 200_000;
/** The recap's share of the free window when no later turn needs room, or a context engine has already left some. */
const FULL_SHARE = 0.95;
/** The smaller shares that a turn without a thread of its own tries after an overflow. */
const RETRY_SHARES = [0.45, 0.1];
const BYTES_PER_SCHEMA_TOKEN = 3;
/** Few kinds of text are denser than this. */
const MIN_CHARS_PER_TOKEN = 2;
const COMPACTION_OFF = { enabled: false };

const operatorThresholds = () => pluginConfigOf(currentConfig())?.infiniteSessionConfig as InfiniteSessions | undefined;

export async function windowOf(attempt: BaseAttempt, route: Route, shim: Shim): Promise<Window> {
  const budget = attempt.contextTokenBudget ?? attempt.model.contextWindow ?? DEFAULT_WINDOW_TOKENS;
  const limits = [route.model.contextTokens, attempt.contextTokenBudget].filter((tokens): tokens is number => !!tokens);
  const model = { ...route.model, contextTokens: limits.length > 0 ? Math.floor(Math.min(...limits)) : undefined };
  // Whatever keeps the shim from answering fails the turn too, and is reported there.
  const answer = await shim.call("models/promptLimit", { model }).catch(() => undefined);
  return { model, budget, limit: Math.min(budget, answer?.tokens ?? budget) };
}

/** The fields of `attempt/run` that say how large the window is, and when the runtime compacts it. */
export function windowParams({ trigger }: BaseAttempt, window: Window): WindowParams {
  // A memory flush ends with this turn, so a summary of it would be paid for and never read.
  const thresholds = trigger === "memory" ? COMPACTION_OFF : (operatorThresholds() ?? compactAfterHost(window));
  return { model: window.model, infiniteSessionConfig: thresholds };
}

export class ModelContext {
  readonly #attempt: Attempt;
  readonly #window: Window;
  readonly #transcript: Transcript;
  readonly #flush?: MemoryFlush;
  /** The end of the chat, if the model is not to read all of it. */
  #excerpt?: Projection;
  readonly #engine?: ContextEngineRun;
  /** The shares that are left to try. A thread that is kept is compacted instead. */
  readonly #retryShares: number[];
  #retryShare?: number;
  #assemble?: () => Promise<Assembly | undefined>;
  #assembly?: Assembly;
  #systemPrompt = "";

  constructor(deps: ContextDeps, window: Window, signal: AbortSignal) {
    const { attempt, context, transcript } = deps;
    const { sessionTarget, sessionKey } = attempt;
    this.#attempt = attempt;
    this.#window = window;
    this.#transcript = transcript;
    if (sessionKey && !transcript.storageParams.ephemeral && !isRawRun(attempt)) {
      const target = { ...sessionTarget, agentId: context.agentId, sessionKey };
      this.#flush = new MemoryFlush({ ...attempt, target, sandbox: context.sandbox }, signal);
    }
    this.#engine = ContextEngineRun.of(deps);
    this.#retryShares = transcript.storageParams.ephemeral ? [...RETRY_SHARES] : [];
  }

  /** Chooses the earlier messages, and flushes memory if they are about to be compacted. Gives the final prompts. */
  async prepare(prompts: Prompts, tools: object[], toolNames: string[]): Promise<Prompts> {
    this.#systemPrompt = prompts.systemPrompt;
    if (this.#engine) await this.#runEngine(this.#engine, prompts, tools, toolNames);
    this.#excerpt = (await this.#unflushed()) ?? (await this.#withinLimit());
    await this.#flush?.ifDue(this.#transcript.beforeTurn, (entry) => this.#roomAfter(prompts.prompt, entry));
    return { ...prompts, systemPrompt: this.#fullSystemPrompt };
  }

  /** The flush reads the transcript, which a compaction leaves whole, so a turn need not stop for it. */
  onCompaction({ phase, success }: { phase: "start" | "end"; success?: boolean }): void {
    if (phase === "start") void this.#flush?.now(this.#transcript.soFar);
    else if (success) void this.#flush?.reset();
  }

  async #withinLimit(): Promise<Projection | undefined> {
    const start = await this.#transcript.windowStart();
    return start ? { id: start, ...(await this.#transcript.history()) } : undefined;
  }

  /** For a flush of a chat that may not fit. What an earlier flush has read must not make the recap cut the rest. */
  async #unflushed(): Promise<Projection | undefined> {
    const { trigger, sessionManager } = this.#attempt;
    const id = trigger === "memory" && sessionManager && notesOn(sessionManager.getSessionId()).flushedKey;
    if (!id) return undefined;
    const { messages } = await this.#transcript.history();
    if (JSON.stringify(messages).length / MIN_CHARS_PER_TOKEN <= this.#window.limit) return undefined;
    const news = messages.slice(messages.findLastIndex((message) => keyOf(message) === id) + 1);
    return news.length > 0 ? { id, messages: news } : undefined;
  }

  /** The tokens by which the thread may still grow after this prompt, until the runtime compacts it. */
  #roomAfter(prompt: string, entry: NonNullable<SessionEntry>): number {
    if (!entry.totalTokens || entry.totalTokensFresh === false) return Infinity;
    const reported = (entry.contextTokensSource === "runtime" && entry.contextTokens) || Infinity;
    const size = entry.totalTokens + sdk.estimateRenderedLlmBoundaryTokenPressure({ prompt });
    return compactsAt(Math.min(reported, this.#window.limit), this.params.infiniteSessionConfig ?? undefined) - size;
  }

  async #runEngine(engine: ContextEngineRun, prompts: Prompts, tools: object[], toolNames: string[]) {
    const tokenBudget = engineBudget(this.#window, {
      prompts: sdk.estimateRenderedLlmBoundaryTokenPressure(prompts),
      tools: JSON.stringify(tools).length / BYTES_PER_SCHEMA_TOKEN,
    });
    this.#assemble = () => engine.assemble(tokenBudget, toolNames);
    await engine.bootstrap();
    this.#assembly = await this.#assemble();
  }

  /** The fields of `attempt/run` that this class decides. They change after `shrinkRecap` and `compact`. */
  get params(): WindowParams & Pick<RunParams, "systemPrompt" | "projection" | "recapShare"> {
    const mayFillWindow = this.#attempt.trigger === "memory" || this.#assembly !== undefined;
    return {
      ...windowParams(this.#attempt, this.#window),
      ...(this.#engineCompacts && { infiniteSessionConfig: COMPACTION_OFF }),
      systemPrompt: this.#fullSystemPrompt,
      projection: this.#assembly?.projection ?? this.#excerpt,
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
    await this.#flush?.settled;
    if (!this.#engineCompacts || !(await this.#engine?.compact(this.#window.budget, signal))) return undefined;
    const before = this.#assembly?.projection.id;
    this.#assembly = (await this.#assemble?.()) ?? this.#assembly;
    return this.#assembly?.projection.id === before ? undefined : { compacted: true };
  }

  async commit(result: AttemptResult): Promise<void> {
    const { sessionId, trigger, sessionManager } = this.#attempt;
    if (trigger !== "memory") {
      notesOn(sessionId).windowStart = result.hasSuccessfulModelResponse ? this.#excerpt?.id : undefined;
    } else if (sessionManager && result.terminal.kind === "ok") {
      const keys = (await this.#transcript.messages()).map(keyOf);
      notesOn(sessionManager.getSessionId()).flushedKey = keys.findLast(Boolean);
    }
    await this.#flush?.settled;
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
