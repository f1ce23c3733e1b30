// Has the model save its memories for each compaction that OpenClaw does not start itself, and so does not flush for.
// The flush is a turn of OpenClaw's, made from the memory plugin's plan, so policies and budgets apply as to any other.
import { randomUUID } from "node:crypto";
import { HARNESS_ID } from "../common/ids.ts";
import { bestEffort } from "../common/log.ts";
import { metaOf } from "../common/messages.ts";
import type { BaseAttempt, Message, Target } from "../common/types.ts";
import { resolveModels } from "../routes/agent-models.ts";
import * as sdk from "../sdk/exports.ts";
import { patchEntry, readEntry, runAgent, type SessionEntry } from "../sdk/runtime.ts";
import { keepAlive, type Run } from "./keep-alive.ts";

/** What decides a flush's tools, policies and credential. The sender's budget pays for it. */
const INHERITED = [
  "agentAccountId",
  "agentDir",
  "authProfileId",
  "authProfileIdSource",
  "chatType",
  "config",
  "conversationRoutePeerId",
  "conversationToolPolicy",
  "cwd",
  "groupChannel",
  "groupId",
  "groupSpace",
  "messageChannel",
  "messageProvider",
  "permissionMode",
  "sandboxAgentId",
  "scheduledToolPolicy",
  "senderId",
  "sessionRoot",
  "skillsSnapshot",
  "spawnedBy",
  "thinkLevel",
  "toolOverrides",
  "toolsAllow",
] as const;
/** OpenClaw gives up after as many. */
const MAX_FAILURES = 3;
/** How far ahead of a compaction OpenClaw flushes by default. It covers the last reply, which a chat's size leaves out. */
const EARLY_TOKENS = 4_000;
/** A chat that has this much room after its flush has shrunk some other way, as when a history limit moved on. */
const FAR_TOKENS = 20_000;
const TIMEOUT_MS = 600_000;

type Needed = "provider" | "modelId" | "workspaceDir";
type Optional = (typeof INHERITED)[number] | "sandboxSessionKey" | "senderIsOwner" | "isTurnTainted" | "disableTools";
type Chat = Run &
  Pick<BaseAttempt, Needed> &
  Partial<Pick<BaseAttempt, Optional | "contextTokenBudget">> & {
    target: Target & { agentId: string; sessionKey: string };
    sandbox?: { workspaceAccess: string };
  };
type Entry = NonNullable<SessionEntry>;
/** Where the flush stops reading: before a prompt that no policy has seen yet, or after a message. */
type End = Parameters<typeof sdk.SessionManager.openModelContextAsync>[1];
type Plan = NonNullable<ReturnType<typeof planFor>>;

function planFor({ config: cfg, contextTokenBudget: contextWindowTokens, sandbox, disableTools }: Chat) {
  if (disableTools || (sandbox && sandbox.workspaceAccess !== "rw")) return undefined;
  const memory = sdk.getMemoryCapabilityRegistration()?.capability;
  return memory?.flushPlanResolver?.({ cfg, contextWindowTokens, nowMs: Date.now() }) ?? undefined;
}

const isFlushed = ({ memoryFlush, compactionCount = 0 }: Entry) => memoryFlush?.compactionCount === compactionCount;
const failuresOf = ({ memoryFlush }: Entry) => (memoryFlush?.kind === "failed" ? memoryFlush.failureCount : 0);

/** Whether the last turn read from the network. OpenClaw then marks what the flush writes as untrusted. */
function isTainted(messages: Message[]): boolean {
  const lastTurn = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
  return lastTurn.map(metaOf).some((meta) => meta.turnTainted === true || meta.resultContentSource === "network");
}

function modelFor({ config = {}, target, provider, modelId }: Chat, plan: Plan) {
  if (!plan.model) return { provider, model: modelId, agentHarnessRuntimeOverride: HARNESS_ID };
  const [named] = resolveModels(config, target.agentId, [plan.model], provider);
  if (!named) throw new Error(`memoryFlush.model names no model: ${JSON.stringify(plan.model)}`);
  const otherAccount = named.provider !== provider && { authProfileId: undefined };
  return { provider: named.provider, model: named.modelId, ...otherAccount };
}

/**
 * OpenClaw's own record in the session entry says whether the coming compaction has had its flush, so neither side
 * repeats the other's. No method rejects.
 */
export class MemoryFlush {
  readonly #chat: Chat;
  readonly #signal?: AbortSignal;
  #steps = Promise.resolve();

  constructor(chat: Chat, signal?: AbortSignal) {
    this.#chat = chat;
    this.#signal = signal;
  }

  /** Resolves when every step that was asked for so far has ended. */
  get settled(): Promise<void> {
    return this.#steps;
  }

  /** Flushes if a compaction is near, or if the last flush failed. `room` gives the tokens that are left until then. */
  ifDue(end: End, room: (entry: Entry) => number): Promise<void> {
    return this.#enqueue(async (entry) => {
      const [left, failures] = [room(entry), failuresOf(entry)];
      const isNear = left <= EARLY_TOKENS;
      if (failures > 0 ? failures < MAX_FAILURES : isNear) await this.#flush(entry, end, isNear);
      else if (Number.isFinite(left) && left > FAR_TOKENS && isFlushed(entry)) await this.#record(undefined);
    });
  }

  /** For a compaction that has begun, or is certain to. */
  now(end: End): Promise<void> {
    return this.#enqueue((entry) => this.#flush(entry, end, true));
  }

  /** Lets the next compaction have a flush of its own. OpenClaw counts compactions only when the whole run has ended. */
  reset(): Promise<void> {
    return this.#enqueue((entry) => isFlushed(entry) && this.#record(undefined));
  }

  /** A flush that only makes up for a failed one does not count for the next compaction. */
  async #flush(entry: Entry, end: End, counts: boolean): Promise<void> {
    const plan = !isFlushed(entry) && planFor(this.#chat);
    if (!plan) return;
    try {
      // The flush is a run of its own, so OpenClaw sees no progress in the one that waits for it.
      await keepAlive(this.#chat, this.#run(plan, end));
    } catch (error) {
      await this.#record({ kind: "failed", failureCount: failuresOf(entry) + 1 });
      throw error;
    }
    await this.#record(counts ? { kind: "succeeded", compactionCount: entry.compactionCount ?? 0 } : undefined);
  }

  #enqueue(step: (entry: Entry) => unknown): Promise<void> {
    const { agentId, sessionKey, storePath } = this.#chat.target;
    const run = async () => {
      const entry = await readEntry({ agentId, sessionKey, storePath });
      if (entry && !entry.incognito) await step(entry);
    };
    return (this.#steps = this.#steps.then(() => bestEffort(`the memory flush of ${sessionKey}`, run)));
  }

  #record(memoryFlush: Entry["memoryFlush"]) {
    const { agentId, sessionKey, storePath } = this.#chat.target;
    return patchEntry({ agentId, sessionKey, storePath }, () => ({ memoryFlush }));
  }

  async #run(plan: Plan, end: End): Promise<void> {
    const chat = this.#chat;
    const { agentId, sessionKey } = chat.target;
    const sessionManager = await sdk.SessionManager.openModelContextAsync(chat.target, end);
    const { messages } = sessionManager.buildSessionContext();
    if (messages.length === 0) return;
    const runId = randomUUID();
    const { payloads = [], meta } = await runAgent({
      ...Object.fromEntries(INHERITED.map((field) => [field, chat[field]])),
      ...modelFor(chat, plan),
      modelFallbacksOverride: [],
      runId,
      agentId,
      // OpenClaw keeps sessions with such a key out of its lists.
      sessionKey: `agent:${agentId}:internal-session-effects:${runId}`,
      sessionId: `internal-session-effects-${runId}`,
      sandboxSessionKey: chat.sandboxSessionKey ?? sessionKey,
      sessionManager: sessionManager as BaseAttempt["sessionManager"],
      sessionPersistence: "detached",
      workspaceDir: chat.workspaceDir,
      // The turn that waits for the flush may hold the last place in OpenClaw's main lane.
      lane: `memory-flush:${agentId}`,
      trigger: "memory",
      prompt: plan.prompt,
      transcriptPrompt: "",
      extraSystemPrompt: plan.systemPrompt,
      memoryFlushWritePath: plan.relativePath,
      // As in OpenClaw's own flush, since the chat may hold the words of anyone.
      senderIsOwner: false,
      initialTurnTainted: !chat.senderIsOwner || chat.isTurnTainted?.() === true || isTainted(messages),
      silentExpected: true,
      allowEmptyAssistantReplyAsSilent: true,
      terminalReplyExpectation: "optional",
      cleanupBundleMcpOnRunEnd: true,
      timeoutMs: TIMEOUT_MS,
      abortSignal: this.#signal,
    });
    const failure = payloads.find(({ isError }) => isError)?.text ?? meta.error?.message;
    if (failure || meta.aborted) throw new Error(failure ?? "it was stopped");
  }
}
