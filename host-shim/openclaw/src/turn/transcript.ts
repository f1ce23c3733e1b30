// Reads and writes OpenClaw's transcript of a chat.
import { runAgentHarnessBeforeMessageWriteHook } from "openclaw/plugin-sdk/agent-harness-runtime";
import { isIncognitoSessionKey } from "openclaw/plugin-sdk/routing";
import { getRuntimeConfig } from "openclaw/plugin-sdk/runtime-config-snapshot";
import { bestEffort } from "../common/log.ts";
import type { BareAttempt, Message } from "../common/types.ts";
import {
  appendSessionTranscriptMessagesByIdentity,
  publishSessionTranscriptUpdateByIdentity,
  SessionManager,
} from "../sdk.ts";
import type { TranscriptAppend } from "../shim/protocol.ts";
import { fitHistory } from "../shim/sizes.ts";

const TAIL_MESSAGES = 20;
const TAILS_KEPT = 128;
/** Begins the key of the note that follows a prompt which a plugin blocked. */
const VETO_KEY = "copilot-veto:";

type Entry = TranscriptAppend["entries"][number];
type Writer = Partial<Pick<BareAttempt, "sessionTarget" | "config" | "runId" | "prepareAssistantTranscriptMessage">>;

/** How each chat ended when we last wrote to it. While its next prompt follows `entryId`, nothing needs to be read. */
const tails = new Map<string, { entryId: string; key: string; messages: Message[] }>();

export const forgetTail = (sessionId: string) => void tails.delete(sessionId);

/** Splits entries so that a message that calls tools stays with its results. */
function groupsOf(entries: Entry[]): Entry[][] {
  const groups: Entry[][] = [];
  for (const entry of entries) {
    const open = entry.message.role === "toolResult" && groups.at(-1);
    if (open) open.push(entry);
    else groups.push([entry]);
  }
  return groups;
}

async function store(group: Entry[], { sessionTarget, config, runId, prepareAssistantTranscriptMessage }: Writer) {
  const messages = [];
  for (const entry of group) {
    const message = runAgentHarnessBeforeMessageWriteHook({
      message: structuredClone(entry.message),
      agentId: sessionTarget?.agentId,
      sessionKey: sessionTarget?.sessionKey,
      prepareAssistantTranscriptMessage,
    });
    // A call without its results, or the reverse, would break a later replay by the built-in runtime.
    if (!message) return [];
    const meta = runId && { __openclaw: { ...(message as { __openclaw?: object }).__openclaw, runId } };
    messages.push({ message: { ...message, ...meta, idempotencyKey: entry.key }, idempotencyLookup: "scan" as const });
  }
  const stored = await appendSessionTranscriptMessagesByIdentity({ ...sessionTarget, config, messages });
  for (const { appended, message, messageId } of stored) {
    if (!appended) continue;
    await bestEffort("announcing a transcript entry", () =>
      publishSessionTranscriptUpdateByIdentity({ ...sessionTarget, update: { message, messageId, runId } }),
    );
  }
  return stored;
}

/** Writes entries that an earlier turn could not. */
export async function appendLeftovers({ sessionId, target, entries }: TranscriptAppend): Promise<void> {
  forgetTail(sessionId);
  for (const group of groupsOf(entries)) await store(group, { sessionTarget: target, config: getRuntimeConfig() });
}

const isVeto = (message?: object) =>
  (message as { idempotencyKey?: string } | undefined)?.idempotencyKey?.startsWith(VETO_KEY) === true;

/** A message as the protocol's `history` takes it, or nothing for one that no model is meant to see. */
function forModel(message: Message): { role: string; content: unknown; idempotencyKey?: unknown }[] {
  const { role, content, idempotencyKey, summary, provider } = message as unknown as Record<string, unknown>;
  if (typeof summary === "string")
    return [{ role: "user", content: `Summary of the earlier conversation:\n${summary}` }];
  // OpenClaw's own notes of what it delivered repeat our replies.
  if (role === "assistant" && provider === "openclaw") return [];
  return role === "user" || role === "assistant" || role === "toolResult" ? [{ role, content, idempotencyKey }] : [];
}

/** One attempt's view of the transcript. */
export class Transcript {
  /** The prompt, then what the turn has added. */
  readonly turn: Message[];
  /** Returns true if OpenClaw stores this steering message itself. */
  storeSteering?: () => Promise<boolean>;

  readonly #attempt: BareAttempt;
  readonly #detached: boolean;
  readonly #admission;
  readonly #tail;
  /** The key of the last assistant message, once the shim has handed it over. */
  #replyKey?: string;
  #history?: Promise<Message[]>;
  #promptPending: boolean;
  #known: Message[] = [];

  constructor(attempt: BareAttempt) {
    const recorder = attempt.userTurnTranscriptRecorder;
    // A continuation comes after the user's prompt and what was done about it, so those are history to it.
    const continues = attempt.skipPreparedUserTurnMessage === true;
    this.#attempt = attempt;
    this.#detached = attempt.sessionPersistence === "detached" || !attempt.sessionTarget;
    this.#admission = continues ? undefined : recorder?.getAdmissionReceipt();
    this.#promptPending = !(continues || attempt.suppressNextUserMessagePersistence || recorder?.hasPersisted());
    const tail = tails.get(attempt.sessionId);
    this.#tail = tail && tail.entryId === this.#admission?.effectiveParentId ? tail : undefined;
    const prompt = continues ? undefined : (recorder?.getPersistedMessage?.() ?? recorder?.message);
    this.turn = [
      prompt ?? { role: "user", content: attempt.transcriptPrompt ?? attempt.prompt, timestamp: Date.now() },
    ];
  }

  /** The fields of `attempt/run` that say how this chat is stored. */
  get addressing() {
    const { agentId, sessionId, sessionKey, storePath } = this.#attempt.sessionTarget ?? {};
    return {
      target: { agentId, sessionId, sessionKey, storePath },
      sessionKey,
      ephemeral: this.#detached || isIncognitoSessionKey(this.#attempt.sessionKey),
      mirror: this.#detached ? "none" : this.#promptPending ? "all" : "replies",
    };
  }

  /** The fields of a result that keep OpenClaw from storing the reply again. */
  get ownership() {
    return {
      assistantTranscriptOwned: this.#replyKey !== undefined,
      assistantTranscriptIdempotencyKey: this.#replyKey,
    };
  }

  get cursor(): string {
    return this.#tail?.key ?? "";
  }

  /** The last few messages before the prompt, for hooks. */
  async recent(): Promise<Message[]> {
    const recent = this.#tail?.messages ?? (await this.#read()).slice(-TAIL_MESSAGES);
    this.#known = this.#admission ? [...recent, this.turn[0]!] : recent;
    return recent;
  }

  async history(): Promise<{ messages: object[] }> {
    const messages = await this.#read();
    const allowed = messages.filter((message, index) => !isVeto(message) && !isVeto(messages[index + 1]));
    return { messages: fitHistory(allowed.flatMap(forModel)) };
  }

  /** OpenClaw stored the prompt before a plugin could block it. The note keeps it out of every later recap. */
  async noteVeto(message: Message): Promise<void> {
    if (this.#admission) await store([{ key: VETO_KEY + this.#attempt.runId, message }], this.#attempt);
  }

  async append({ entries }: TranscriptAppend): Promise<void> {
    for (const group of groupsOf(entries)) {
      const { key, message } = group[0]!;
      const isPrompt = message.role === "user" && this.#promptPending;
      if (!isPrompt) this.turn.push(...group.map((entry) => entry.message));
      // The shim sends again whatever fails here, so OpenClaw must not write the reply on its own.
      if (message.role === "assistant") this.#replyKey = key;
      if (message.role === "user" && !isPrompt && (await this.storeSteering?.())) continue;
      if (isPrompt) this.#promptPending = false;
      const stored = await store(group, this.#attempt);
      this.#known = [...this.#known, ...stored.map((entry) => entry.message)];
      this.#keepTail(stored.at(-1)?.messageId, group.at(-1)!.key);
    }
  }

  #keepTail(entryId: string | undefined, key: string) {
    const { sessionId } = this.#attempt;
    tails.delete(sessionId);
    if (!entryId || this.addressing.ephemeral) return;
    tails.set(sessionId, { entryId, key, messages: this.#known.slice(-TAIL_MESSAGES) });
    if (tails.size > TAILS_KEPT) tails.delete(tails.keys().next().value!);
  }

  /** The chat since its last reset, on the active branch, up to the prompt. */
  #read(): Promise<Message[]> {
    const { sessionManager, sessionTarget } = this.#attempt;
    return (this.#history ??= (async () => {
      if (sessionManager) return sessionManager.buildSessionContext().messages;
      if (this.#detached || !sessionTarget) return [];
      const context = await SessionManager.openModelContextAsync(sessionTarget, { admission: this.#admission });
      return context.buildSessionContext().messages;
    })());
  }
}
