// What only a message's dispatch shows of it: whether it was forwarded, and which of its words the owner typed. This is
// kept until a turn has told the shim.
import { remember } from "../common/cache.ts";
import * as sdk from "../sdk/exports.ts";
import { singleton } from "../sdk/singleton.ts";
import { FORWARDED, isOutsideText } from "./outside.ts";

const MAX_CHATS = 1024;
const MAX_MESSAGES = 64;
/** All from here on is another's: a reply's quotation, a pasted mail, or a file. */
const QUOTATION = /\[(?:Replying to|Quoting|Reply chain)\b|^On .{1,200} wrote:\s*$|^From: .*@|<file |<<<EXTERNAL_/m;

interface Arrivals {
  typed: string[];
  /** What an attempt has taken of them and may not get to the shim, so that its fallback has it too. */
  unheard?: string;
  isOutside: boolean;
  /** The names of chats and jobs whose text has come. */
  sources: Set<string>;
}

const chats = singleton("arrivals", () => new Map<string, Arrivals>());

export const arrivalsIn = (sessionKey: string): Arrivals =>
  remember(chats, sessionKey, chats.get(sessionKey) ?? { typed: [], isOutside: false, sources: new Set() }, MAX_CHATS);

const ownWords = (text: string): string =>
  text
    .split(FORWARDED, 1)[0]!
    .split(QUOTATION, 1)[0]!
    .replace(/^[ \t]*>.*/gm, "");

export interface Arrival {
  /** The message as it was written. */
  text: string;
  /** What the model gets of it, which marks each forwarded part of a batch. */
  agentText?: string;
  isForwarded: boolean;
  isOwners: boolean;
}

export function noteArrival(sessionKey: string, { text, agentText = "", isForwarded, isOwners }: Arrival): void {
  const arrivals = arrivalsIn(sessionKey);
  arrivals.isOutside ||= isForwarded || isOutsideText(agentText);
  const written = FORWARDED.test(agentText) ? agentText : isForwarded ? "" : text;
  if (isOwners) arrivals.typed = [...arrivals.typed, ownWords(written)].slice(-MAX_MESSAGES);
}

/** The owner's new words. A message of the gateway's own clients may not have been dispatched, and is given as `text`. */
export function takeTyped(sessionKey: string, facts: Record<string, string>, text: string): string {
  const isFromClient = (sdk.normalizeMessageChannel(facts.channel) ?? "webchat") === "webchat";
  const isOwners = isFromClient && facts["sender-is-owner"] === "true" && facts.trigger === "user";
  const arrivals = arrivalsIn(sessionKey);
  const words = [arrivals.unheard ?? "", ...arrivals.typed.splice(0), isOwners ? ownWords(text) : ""];
  arrivals.unheard = undefined;
  return [...new Set(words.join("\n").split("\n"))].join("\n");
}
