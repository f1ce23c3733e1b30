// Applies a channel's `historyLimit` and `dmHistoryLimit`. OpenClaw exports neither its look-up nor its window, so
// tests/openclaw/history-limit.test.mjs holds both to the built-in runtime's.
import { textsOf } from "../common/messages.ts";
import type { BaseAttempt, Message } from "../common/types.ts";
import { textOf } from "../reply/message.ts";
import * as sdk from "../sdk/exports.ts";
import { readEntry } from "../sdk/runtime.ts";

type Chat = Pick<BaseAttempt, "config" | "sessionKey" | "agentAccountId" | "conversationRoutePeerId" | "chatType">;

interface Limits {
  historyLimit?: number;
  dmHistoryLimit?: number;
  dms?: Record<string, Limits | undefined>;
  accounts?: Record<string, Limits>;
}

/** The messages that a model may read. */
export interface Window {
  messages: Message[];
  /** Names the place where earlier messages were cut off, if any were. */
  start?: string;
}

/** OpenClaw sets this on the messages that it carries over a reset. */
const PRELUDE = Symbol.for("openclaw.sessionHistoryPrelude");
/** What the transcript holds in place of the prompt of a heartbeat, or of another wake-up. */
const WAKE_UP = /^\[OpenClaw (?:heartbeat poll|exec completion|cron wake|session event)\]/;

const withoutThread = (peer: string) => peer.replace(/:(?:thread|topic):\d+$/i, "");

/** The name under which session keys know a peer, which `session.identityLinks` may have replaced. */
function linkedPeer({ config, conversationRoutePeerId }: Chat, channel: string): string | undefined {
  const id = conversationRoutePeerId?.trim();
  if (!id) return undefined;
  const route = { agentId: "main", channel, dmScope: "per-peer", peer: { kind: "direct", id } } as const;
  const key = sdk.buildAgentSessionKey({ ...route, identityLinks: config?.session?.identityLinks });
  return key.slice("agent:main:direct:".length);
}

/** A key goes on with `KIND:PEER` or with `ACCOUNT:direct:PEER`. It reads both ways if an account is named like a kind. */
function readingsOf(parts: string[], { chatType }: Chat) {
  const plain = { account: undefined, kind: sdk.normalizeChatType(parts[0]), peer: parts.slice(1).join(":") };
  const scoped = { account: parts[0], kind: sdk.normalizeChatType(parts[1]), peer: parts.slice(2).join(":") };
  const readings = [...(plain.kind ? [plain] : []), ...(scoped.kind === "direct" ? [scoped] : [])];
  return readings.filter(({ kind }) => !chatType || kind === chatType);
}

/** How many earlier turns of this chat a model may read. Nothing, or 0, means all. */
export function historyLimitOf(chat: Chat): number | undefined {
  const [channel = "", ...parts] = (chat.sessionKey ?? "").replace(/^agent:[^:]*:/, "").split(":");
  const shared = sdk.findNormalizedProviderValue(chat.config?.channels as Record<string, Limits> | undefined, channel);
  if (!shared) return undefined;

  const readings = readingsOf(parts, chat);
  const routed = linkedPeer(chat, channel);
  const fitting = readings.filter(
    ({ kind, peer }) => !routed || kind !== "direct" || [peer, withoutThread(peer)].includes(routed),
  );
  const certain = fitting.length === 1 ? fitting[0] : undefined;
  const kinds = new Set((certain ? [certain] : readings).map(({ kind }) => kind));
  if (kinds.size !== 1) return undefined;

  const accountId = (chat.agentAccountId ?? (readings.length === 1 ? readings[0] : certain)?.account)?.trim();
  const own = accountId
    ? sdk.resolveNormalizedAccountEntry(shared.accounts, sdk.normalizeAccountId(accountId), sdk.normalizeAccountId)
    : undefined;
  if (!kinds.has("direct")) return own?.historyLimit ?? shared.historyLimit;
  const personal = certain && (own?.dms ?? shared.dms)?.[routed ?? withoutThread(certain.peer)];
  return personal?.historyLimit ?? own?.dmHistoryLimit ?? shared.dmHistoryLimit;
}

/**
 * A memory flush runs under a key of its own, and names its chat only as the session whose tool rules apply. For a
 * shared main session, which has no limit, that is a key under which nothing is stored.
 */
export async function historyLimitOfTurn(attempt: BaseAttempt, agentId: string): Promise<number | undefined> {
  const { trigger, sandboxSessionKey: sessionKey } = attempt;
  if (trigger !== "memory" || !sessionKey) return historyLimitOf(attempt);
  const limit = historyLimitOf({ ...attempt, sessionKey });
  return limit && (await readEntry({ agentId, sessionKey })) ? limit : undefined;
}

/** The built-in runtime drops a wake-up that came to nothing before it counts. */
function isIdleWakeUp(prompt: Message, reply?: Message): boolean {
  if (reply?.role !== "assistant" || !WAKE_UP.test(textsOf(prompt)[0] ?? "")) return false;
  return sdk.isSilentReplyText(textOf(reply)) || sdk.isSilentReplyText(textOf(reply), sdk.HEARTBEAT_TOKEN);
}

/**
 * The window grows to one and a half times the limit and then falls back to it, so that most turns begin as the one
 * before did and the provider's cache holds. A summary at the head of the chat is always kept.
 */
export function limitHistory(messages: Message[], limit = 0): Window {
  const least = Math.floor(limit);
  if (least <= 0) return { messages };
  const head = messages.findIndex((it) => !(PRELUDE in it) && (it.role === "user" || it.role === "assistant"));
  const turns = messages.flatMap((message, at) =>
    head >= 0 && at >= head && message.role === "user" && !isIdleWakeUp(message, messages[at + 1]) ? at : [],
  );
  const step = Math.ceil(least / 2) + 1;
  const dropped = Math.floor((turns.length - least) / step) * step;
  if (dropped <= 0) return { messages };
  const kept = messages.slice(turns[dropped]);
  return { messages: [...messages.slice(0, head), ...kept], start: `turn ${dropped} at ${kept[0]!.timestamp}` };
}
