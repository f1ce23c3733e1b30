// What policies are told of a turn, beside what the shim knows.
import { isGroupKey } from "../common/ids.ts";
import type { BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import { jobIn, nameOfChat } from "./taint.ts";

type Known = "chatType" | "jobId" | "messageChannel" | "messageProvider" | "senderId" | "senderIsOwner";
type Source = Pick<BaseAttempt, Known | "sessionKey" | "spawnedBy"> & { trigger?: string };

/** Asking Intl for a zone takes longer than all the policies of a turn. */
let resolved: { configured?: string; zone: string } | undefined;

function resolveZone(timeZone?: string): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return timeZone ? resolveZone() : "UTC";
  }
}

/** As OpenClaw does, this takes the machine's zone if `userTimezone` names none. */
export function userTimeZone(): string {
  const configured = currentConfig().agents?.defaults?.userTimezone?.trim() || undefined;
  if (!resolved || resolved.configured !== configured) resolved = { configured, zone: resolveZone(configured) };
  return resolved.zone;
}

/** Only what OpenClaw has established. A sender's name is left out, because the sender chooses it. */
export function policyFacts(source: Source): Record<string, string> {
  const channel = sdk.normalizeMessageChannel(source.messageChannel ?? source.messageProvider);
  const key = source.spawnedBy ?? source.sessionKey;
  const facts = {
    trigger: source.trigger,
    conversation: key && nameOfChat(key),
    job: source.jobId ?? (sdk.isCronSessionKey(key) ? jobIn(key) : undefined),
    channel,
    "chat-type": source.chatType,
    // A client of the gateway chooses its own id.
    sender: channel === "webchat" ? undefined : source.senderId,
    "sender-is-owner": source.senderIsOwner?.toString(),
    "time-zone": userTimeZone(),
  };
  return Object.fromEntries(Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1])));
}

/** Whether only an owner reads what becomes of a turn. A job's or a heartbeat's failure may be reported to any chat. */
export const isOwnerAlone = (facts?: Record<string, string> | null): boolean =>
  facts?.["sender-is-owner"] === "true" &&
  !["cron", "heartbeat"].includes(facts.trigger ?? "") &&
  (facts["chat-type"] ?? "direct") === "direct" &&
  !isGroupKey(facts.conversation);
