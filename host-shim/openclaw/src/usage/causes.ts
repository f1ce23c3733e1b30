// Adds stored usage up by what caused it, under the names that people know.
import { formatDollars, toDollars } from "../common/credits.ts";
import { clip, oneLine } from "../prompt/text.ts";
import type { Cause, RunParams, Spending, Totals } from "../shim/protocol.ts";

const MAX_NAME_CHARS = 60;
const DEAREST_CAUSES = 3;
const DOLLARS_PER_PREMIUM_REQUEST = 0.04;

/** Totals with their price in dollars, and whether any of that is an estimate. */
export interface Bill extends Required<Totals> {
  dollars: number;
  estimated: boolean;
}

export interface Label {
  id: string;
  name?: string;
}

export interface Row extends Bill {
  id: string;
  name: string;
}

export type Entry = [label: Label, totals: Totals];

export const tokensOf = ({ input, output, cacheRead, cacheWrite }: Totals): number =>
  input + output + cacheRead + cacheWrite;

export const priceOf = ({ dollars, estimated }: Bill): string => `${estimated ? "~" : ""}${formatDollars(dollars)}`;

/** Stored days may have premium requests without their price, which are then taken at the list price. */
export function sum(all: Totals[]): Bill {
  const add = (valueOf: (totals: Totals) => number) =>
    Math.round(all.reduce((total, one) => total + valueOf(one), 0) * 1e9) / 1e9;
  const fields = [
    "turns",
    "input",
    "output",
    "cacheRead",
    "cacheWrite",
    "credits",
    "premiumRequests",
    "estimatedCalls",
  ];
  const totals = Object.fromEntries(fields.map((field) => [field, add((one) => one[field as keyof Totals] ?? 0)]));
  const unpriced = add((one) => (one.credits === 0 ? one.premiumRequests : 0));
  return {
    ...(totals as Required<Totals>),
    dollars: add(({ credits }) => toDollars(credits)) + unpriced * DOLLARS_PER_PREMIUM_REQUEST,
    estimated: unpriced > 0 || totals.estimatedCalls! > 0,
  };
}

function shownName(id: string, names: (string | undefined)[]): string {
  const name = names.map((name = "") => oneLine(name)).find(Boolean);
  return name ? clip(name, MAX_NAME_CHARS) : oneLine(id);
}

/** A row for each id, the dearest first. It takes the first name that it is given, which is the most recent. */
export function merge(entries: Entry[]): Row[] {
  const rows = [...Map.groupBy(entries, ([{ id }]) => id)].map(([id, same]) => {
    const names = same.map(([{ name }]) => name);
    return { id, name: shownName(id, names), ...sum(same.map(([, totals]) => totals)) };
  });
  return rows.sort((a, b) => b.dollars - a.dollars || tokensOf(b) - tokensOf(a));
}

const label = (id?: string | null, name?: string | null) => (id ? { id, name: name ?? undefined } : undefined);

export type CauseKind = "sender" | "chat" | "trigger" | "job";

export const CAUSE_LABELS: Record<CauseKind, (cause: Cause) => Label | undefined> = {
  sender: ({ sender, senderName }) => label(sender, senderName),
  chat: ({ chat, chatName, jobName }) => label(chat, chatName ?? jobName),
  trigger: ({ trigger }) => label(trigger),
  job: ({ job, jobName }) => label(job, jobName),
};

/** Usage from before causes were stored, or from an incognito chat. */
const NOT_RECORDED = { id: "(not recorded)" };

export function rowsBy(kind: CauseKind, causes: Spending[]): Row[] {
  const without = (cause: Cause) => (Object.keys(cause).length > 0 ? { id: `(no ${kind})` } : NOT_RECORDED);
  return merge(causes.map(({ cause, totals }) => [CAUSE_LABELS[kind](cause) ?? without(cause), totals]));
}

/** The one thing that an owner would call the cause of a turn. */
function labelOf(cause: Cause): Label {
  if (cause.trigger === "heartbeat") return { id: "heartbeats" };
  const kind = cause.job ? "job" : cause.chat ? "chat" : "trigger";
  const own = CAUSE_LABELS[kind](cause);
  return own ? { id: `${kind} ${own.id}`, name: own.name && `${kind} ${own.name}` } : NOT_RECORDED;
}

function nameOfCause(cause: Cause): string {
  const { id, name } = labelOf(cause);
  return shownName(id, [name]);
}

export function causeOf({ facts, names }: Pick<RunParams, "facts" | "names">): Cause {
  const { trigger, job, conversation: chat, channel, sender, "on-behalf-of": inherited } = facts ?? {};
  return { trigger, job, chat, sender: sender ? `${channel}:${sender}` : inherited, ...(names as Cause) };
}

/** An incognito chat has no names, and stays unnamed. */
export const nameOfTurn = (turn: Pick<RunParams, "agentId" | "facts" | "names">): string =>
  `Agent ${turn.agentId}${turn.names ? `, ${nameOfCause(causeOf(turn))}` : ""}`;

/** A sender chooses their own name, so their id stands beside it. */
export function describeOrigin({ sender, senderName, ...place }: Cause): string {
  const name = sender && shownName(sender, [senderName]);
  const who = sender && (name === sender ? sender : `${name} (${oneLine(sender)})`);
  const isPlaced = place.chat ?? place.job ?? place.trigger;
  return [who, isPlaced && nameOfCause(place)].filter(Boolean).join(" in ");
}

export const dearestCauses = (causes: Spending[]): string[] =>
  merge(causes.map(({ cause, totals }) => [labelOf(cause), totals]))
    .slice(0, DEAREST_CAUSES)
    .map((row) => `• ${row.name}: ${priceOf(row)}`);
