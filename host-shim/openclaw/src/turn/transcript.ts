// Reads and writes OpenClaw's transcript of a chat.
import { remember } from "../common/cache.ts";
import { bestEffort } from "../common/log.ts";
import { holdsSecret } from "../common/masking.ts";
import { callsTools, metaOf } from "../common/messages.ts";
import type { BaseAttempt, Message, Target } from "../common/types.ts";
import { prepareMessage } from "../reply/message.ts";
import * as sdk from "../sdk/exports.ts";
import { MissingExportError } from "../sdk/missing.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { History, Message as HistoryMessage, RunParams, TranscriptAppend } from "../shim/protocol.ts";
import { fitHistory } from "../shim/sizes.ts";
import { limitHistory, type Window } from "./history-limit.ts";
import { signMessage, signText } from "./senders.ts";
import { awaitWithdrawals, keyOf, withdrawPrompt } from "./withdraw.ts";

const RECENT_MESSAGES = 20;
const MAX_CACHED_CHATS = 128;
/** The key prefix of the marker that is stored after a prompt which a plugin blocked. */
const BLOCKED_KEY_PREFIX = "copilot-veto:";

/** The protocol does not look inside a message, but the component writes OpenClaw's. */
type Entry = TranscriptAppend["entries"][number] & { message: Message };
type WriteOptions = Partial<
  Pick<BaseAttempt, "sessionTarget" | "config" | "model" | "runId" | "prepareAssistantTranscriptMessage">
>;

/**
 * Each chat's last messages, as of the adapter's last write. If the next prompt directly follows `entryId`, nobody else
 * has written since, and the transcript need not be read.
 */
const recentCache = new Map<string, { entryId: string; key: string; messages: Message[] }>();

export const clearRecentCache = (sessionId: string): void => void recentCache.delete(sessionId);

/** Splits entries so that a message that calls tools stays with its results. */
function groupToolResults(entries: TranscriptAppend["entries"]): Entry[][] {
  const groups: Entry[][] = [];
  for (const entry of entries as Entry[]) {
    const open = entry.message.role === "toolResult" && groups.at(-1);
    if (open) open.push(entry);
    else groups.push([entry]);
  }
  return groups;
}

async function store(
  group: Entry[],
  { sessionTarget, config, model, runId, prepareAssistantTranscriptMessage }: WriteOptions,
) {
  const messages = [];
  for (const entry of group) {
    const message = sdk.runAgentHarnessBeforeMessageWriteHook({
      message: prepareMessage(structuredClone(entry.message), model),
      agentId: sessionTarget?.agentId,
      sessionKey: sessionTarget?.sessionKey,
      prepareAssistantTranscriptMessage,
    });
    // A call without its results, or the reverse, would break a later replay by the built-in runtime.
    if (!message) return [];
    const meta = runId && { __openclaw: { ...metaOf(message), runId } };
    messages.push({ message: { ...message, ...meta, idempotencyKey: entry.key }, idempotencyLookup: "scan" as const });
  }
  const stored = await sdk.appendSessionTranscriptMessagesByIdentity({ ...sessionTarget, config, messages });
  for (const { appended, message, messageId } of stored) {
    if (!appended) continue;
    await bestEffort("announcing a transcript entry", () =>
      sdk.publishSessionTranscriptUpdateByIdentity({ ...sessionTarget, update: { message, messageId, runId } }),
    );
  }
  return stored;
}

/** Writes entries that an earlier turn could not. */
export async function appendUnsent({ sessionId, target, entries }: TranscriptAppend): Promise<void> {
  clearRecentCache(sessionId);
  const sessionTarget = target as WriteOptions["sessionTarget"];
  for (const group of groupToolResults(entries)) await store(group, { sessionTarget, config: currentConfig() });
}

/** The thread still has the chat, so a turn can go on without OpenClaw's copy. */
function noneIfUnavailable(error: unknown): Message[] {
  if (error instanceof MissingExportError) return [];
  throw error;
}

const isPlainReply = (message: Message) => message.role === "assistant" && !callsTools(message);

const isBlockedMarker = (message?: object) => keyOf(message)?.startsWith(BLOCKED_KEY_PREFIX) === true;

/** Converts a message for the protocol's `history`. Returns nothing for a message that no model should see. */
function toHistoryEntry(message: Message): HistoryMessage[] {
  const { role, content, idempotencyKey, summary, provider, openclawDeliveryMirror } = message as HistoryMessage & {
    summary?: unknown;
    provider?: unknown;
    openclawDeliveryMirror?: { kind?: string };
  };
  if (typeof summary === "string")
    return [{ role: "user", content: `Summary of the earlier conversation:\n${summary}` }];
  // OpenClaw's own delivery records repeat the model's replies, so they are left out. A scheduled job's report is
  // news, since the job ran in another session.
  const isReport = openclawDeliveryMirror?.kind === "cron-direct-delivery-context";
  if (role === "assistant" && provider === "openclaw" && !isReport) return [];
  return role === "user" || role === "assistant" || role === "toolResult" ? [{ role, content, idempotencyKey }] : [];
}

/** As `toHistoryEntry`, but a context engine may also give the model text under a role of its own. */
export function toProjectedEntry(message: Message): HistoryMessage[] {
  const { role, content } = message as HistoryMessage;
  return role === "custom" || role === "system" ? [{ role, content }] : toHistoryEntry(message);
}

/** A transcript may hold a blocked prompt that only its marker keeps out of the context. */
const withoutBlocked = (messages: Message[]) =>
  messages.filter((message, index) => !isBlockedMarker(message) && !isBlockedMarker(messages[index + 1]));

const toHistory = (messages: Message[]): History => ({
  messages: fitHistory(messages.map(signMessage).flatMap(toHistoryEntry)),
});

async function readMessages(
  ...source: Parameters<typeof sdk.SessionManager.openModelContextAsync>
): Promise<Message[]> {
  await awaitWithdrawals(source[0].sessionKey);
  return (await sdk.SessionManager.openModelContextAsync(...source)).buildSessionContext().messages;
}

/** All of a chat that a model may see, for a call outside its turns. */
export const readWindow = async (target: Target, limit?: number): Promise<Window> =>
  limitHistory(withoutBlocked(await readMessages(target, {})), limit);

export const readHistory = async (target: Target, limit?: number): Promise<History> =>
  toHistory((await readWindow(target, limit)).messages);

/** One attempt's view of the transcript. */
export class Transcript {
  /** The prompt, then what the turn has added. */
  readonly turn: Message[];
  /** The turn before this one as it was stored, if this process stored it. */
  readonly lastTurn: Message[];
  /** Returns true if OpenClaw stores this steering message itself. */
  storeSteering?: () => Promise<boolean>;
  /** Where the last message that this turn stored is in the transcript. */
  lastAnchor?: object;

  readonly #attempt: BaseAttempt;
  readonly #detached: boolean;
  readonly #limit?: number;
  readonly #admission;
  readonly #cached;
  /** The key of the last assistant message, once the shim has handed it over. */
  #replyKey?: string;
  #window?: Promise<Window>;
  #promptPending: boolean;
  /** By key, for each write that has come. One that failed comes again, and must not count twice. */
  readonly #mustStore = new Map<string, boolean>();
  #recentMessages: Message[] = [];

  /** `limit` is the chat's history limit. */
  constructor(attempt: BaseAttempt, limit?: number) {
    const recorder = attempt.userTurnTranscriptRecorder;
    // A continuation has no prompt of its own: the user's prompt and the work on it are already in the history.
    const continues = attempt.skipPreparedUserTurnMessage === true;
    this.#attempt = attempt;
    this.#limit = limit;
    this.#detached = attempt.sessionPersistence === "detached" || !attempt.sessionTarget;
    this.#admission = continues ? undefined : recorder?.getAdmissionReceipt();
    this.#promptPending = !(continues || attempt.suppressNextUserMessagePersistence || recorder?.hasPersisted());
    const cached = recentCache.get(attempt.sessionId);
    // Under a limit, only the whole transcript tells where the window starts.
    this.#cached = cached && !limit && cached.entryId === this.#admission?.effectiveParentId ? cached : undefined;
    const written = cached?.messages ?? [];
    const lastPrompt = written.findLastIndex(({ role }) => role === "user");
    this.lastTurn = written.slice(Math.max(0, lastPrompt));
    const prompt = continues ? undefined : (recorder?.getPersistedMessage?.() ?? recorder?.message);
    this.turn = [
      prompt ?? { role: "user", content: attempt.transcriptPrompt ?? attempt.prompt, timestamp: Date.now() },
    ];
  }

  /** The fields of `attempt/run` that say how this chat is stored. */
  get storageParams(): Pick<RunParams, "target" | "sessionKey" | "ephemeral" | "mirror"> {
    const { agentId, sessionId, sessionKey, storePath } = this.#attempt.sessionTarget ?? {};
    return {
      target: { agentId, sessionId, sessionKey, storePath },
      sessionKey,
      ephemeral: this.#detached || sdk.isIncognitoSessionKey(this.#attempt.sessionKey),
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

  /** The prompt as `history` will give it in later turns, which is how the component finds it there. */
  get prompt(): string {
    const text = this.#attempt.transcriptPrompt ?? this.#attempt.prompt;
    // A prompt that the shim has yet to store must reach the transcript as it is.
    return this.#promptPending ? text : signText(text, this.turn[0]!);
  }

  /** Where a reader stops who must not see this turn. */
  get beforeTurn(): { admission?: object } {
    return { admission: this.#admission };
  }

  /** Where a reader stops who is to see as much of this turn as is stored, while more is being written. */
  get soFar(): { through?: object } {
    return { through: this.lastAnchor ?? this.#admission };
  }

  get cursor(): string {
    return this.#cached?.key ?? "";
  }

  /** The last few messages before the prompt, for hooks. */
  async recent(): Promise<Message[]> {
    const recent = this.#cached?.messages ?? (await this.messages().catch(noneIfUnavailable)).slice(-RECENT_MESSAGES);
    this.#recentMessages = this.#admission ? [...recent, this.turn[0]!] : recent;
    return recent;
  }

  /** All messages before the prompt that a model may see. */
  async messages(): Promise<Message[]> {
    return (await this.#readWindow()).messages;
  }

  /** Where the history limit cuts the chat, if it does. Without a limit, nothing is read. */
  async windowStart(): Promise<string | undefined> {
    return this.#limit ? (await this.#readWindow()).start : undefined;
  }

  async history(): Promise<History> {
    return toHistory(await this.messages());
  }

  /** Drops what has been read, after someone else may have rewritten the transcript. */
  forget(): void {
    this.#window = undefined;
  }

  /** Keeps the prompt from every later model, and stores the refusal for the chat's readers. */
  async markPromptBlocked(refusal: Message): Promise<void> {
    const { sessionTarget, runId, sessionId } = this.#attempt;
    if (!this.#admission || !sessionTarget) return;
    clearRecentCache(sessionId);
    const message = { ...refusal, excludeFromContext: true };
    await withdrawPrompt(sessionTarget, this.turn[0]!);
    await store([{ key: BLOCKED_KEY_PREFIX + runId, message }], this.#attempt);
  }

  /** Whether the turn has sent text that OpenClaw masks in the transcript, and so in its own runtime's later turns. */
  holdsSecret(prompt: string): boolean {
    const blocks = this.turn.flatMap((message) =>
      message.role === "toolResult" ? [] : [(message as HistoryMessage).content].flat(),
    );
    return holdsSecret([prompt, ...blocks]);
  }

  async append({ entries }: TranscriptAppend): Promise<void> {
    for (const group of groupToolResults(entries)) {
      const { key } = group[0]!;
      if (!this.#mustStore.has(key)) this.#mustStore.set(key, await this.#receive(group));
      if (!this.#mustStore.get(key)) continue;
      const stored = await store(group, this.#attempt);
      this.#recentMessages = [...this.#recentMessages, ...stored.map((entry) => entry.message)];
      this.lastAnchor = stored.at(-1)?.anchor ?? this.lastAnchor;
      this.#updateCache(stored.at(-1)?.messageId, group.at(-1)!.key);
    }
  }

  /** Adds new entries to the turn. Returns false if they are not the adapter's to store. */
  async #receive(group: Entry[]): Promise<boolean> {
    const { key, message } = group[0]!;
    if (message.role === "user" && this.#promptPending) {
      this.#promptPending = false;
      return true;
    }
    this.turn.push(...group.map((entry) => entry.message));
    // The shim resends any write that fails, so OpenClaw must not also store the reply.
    if (message.role === "assistant") this.#replyKey = key;
    if (message.role === "user") return !(await this.storeSteering?.());
    // What the model says of a room's chatter is private. Only a message that it sends with a tool is a reply.
    return !(this.#attempt.suppressTranscriptOnlyAssistantPersistence && isPlainReply(message));
  }

  #updateCache(entryId: string | undefined, key: string) {
    const { sessionId } = this.#attempt;
    if (!entryId || this.storageParams.ephemeral) return clearRecentCache(sessionId);
    const messages = this.#recentMessages.slice(-RECENT_MESSAGES);
    remember(recentCache, sessionId, { entryId, key, messages }, MAX_CACHED_CHATS);
  }

  #readWindow(): Promise<Window> {
    return (this.#window ??= this.#read().then((messages) => limitHistory(withoutBlocked(messages), this.#limit)));
  }

  /** The chat since its last reset, on the active branch, up to the prompt. */
  async #read(): Promise<Message[]> {
    const { sessionManager, sessionTarget } = this.#attempt;
    if (sessionManager) return sessionManager.buildSessionContext().messages;
    return this.#detached || !sessionTarget ? [] : readMessages(sessionTarget, this.beforeTurn);
  }
}
