// Formats usage: as tables for a terminal, as CSV, and in a few lines for a chat.
import { formatDollars } from "../common/credits.ts";
import { oneLine } from "../prompt/text.ts";
import type { Spending } from "../shim/protocol.ts";
import { dearestCauses, priceOf, tokensOf, type Bill, type Row } from "../usage/causes.ts";
import { count } from "./status-text.ts";
import { billOf, rowsOf, type AgentUsage, type Grouping, type Usage } from "./usage.ts";

const BAR_WIDTH = 20;
const MODELS_IN_CHAT = 3;
const CSV_FIELDS = [
  "turns",
  "input",
  "cacheRead",
  "cacheWrite",
  "output",
  "premiumRequests",
  "credits",
  "dollars",
  "estimated",
] as const;

const amount = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** The bars show dollars, or tokens if no row cost any. */
function table(by: Grouping, rows: Row[]): string {
  const isPriced = rows.some(({ dollars }) => dollars > 0);
  const weigh = (row: Row) => (isPriced ? row.dollars : tokensOf(row));
  const most = rows.reduce((most, row) => Math.max(most, weigh(row)), 0) || 1;
  // People choose their own names, and two chats may have one.
  const namesakes = Map.groupBy(rows, ({ name }) => name);
  const labelOf = ({ id, name }: Row) =>
    name !== id && (by === "sender" || namesakes.get(name)!.length > 1) ? `${name} (${oneLine(id)})` : name;
  const cells = [
    [by[0]!.toUpperCase() + by.slice(1), "Turns", "Input", "Cached", "Output", "Dollars", "Credits", ""],
    ...rows.map((row) => [
      labelOf(row),
      amount(row.turns),
      ...[row.input + row.cacheWrite, row.cacheRead, row.output].map((tokens) => compact(tokens)),
      priceOf(row),
      `${row.estimatedCalls ? "~" : ""}${amount(row.credits)}`,
      "█".repeat(Math.ceil((weigh(row) / most) * BAR_WIDTH)),
    ]),
  ];
  const widths = cells[0]!.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]!.length), 0));
  const align = (cell: string, column: number) =>
    column === 0 || column === widths.length - 1 ? cell.padEnd(widths[column]!) : cell.padStart(widths[column]!);
  return cells.map((row) => row.map(align).join("  ").trimEnd()).join("\n");
}

/**
 * A spreadsheet takes a cell that begins like a formula or a number for one, quoted or not, unless an apostrophe comes
 * first. Excel reads UTF-8 only after a byte-order mark.
 */
export function formatCsv(by: Grouping, rows: Row[]): string {
  const guarded = (text: string) => (by !== "day" && /^[=+\-@.\d]/.test(text.normalize("NFKC")) ? `'${text}` : text);
  const cell = (text: string) => `"${guarded(oneLine(text)).replaceAll('"', '""')}"`;
  const records = rows.map((row) => [cell(row.name), cell(row.id), ...CSV_FIELDS.map((field) => row[field])]);
  return `\uFEFF${[[by, "id", ...CSV_FIELDS], ...records].map((record) => `${record.join(",")}\r\n`).join("")}`;
}

function describeQuota(quota: NonNullable<AgentUsage["quotas"]>[number]): string {
  const { name, pooled, inCredits, entitlement, used, remainingPercent, overage, overageAllowed, resetDate } = quota;
  const { projected } = quota;
  const unit = inCredits ? "credits" : name === "premium_interactions" ? "premium requests" : `${name} requests`;
  const pace =
    projected &&
    entitlement &&
    `on course for ${amount(Math.round(projected))} (${Math.round((100 * projected) / entitlement)}% of it)`;
  return [
    pooled
      ? `the organisation's pool ${remainingPercent > 0 ? "has credits left (GitHub does not say how many)" : "is used up"}`
      : `${amount(Math.max(entitlement - used, 0))} of ${amount(entitlement)} ${unit} left (${Math.max(Math.round(remainingPercent), 0)}%)`,
    remainingPercent <= 0 && overageAllowed && "GitHub bills for more",
    overage > 0 && `${amount(overage)} used beyond it`,
    resetDate && `resets on ${resetDate}`,
    pace,
  ]
    .filter(Boolean)
    .join(", ");
}

function notes(agent: AgentUsage, suffix = ""): string[] {
  const { month, quotas, quotaError, damagedLines } = agent;
  const left = quotaError ? `unknown: ${quotaError}` : quotas && (quotas.map(describeQuota).join("; ") || "no limit");
  const free = rowsOf([agent], "model").filter((row) => row.dollars === 0 && tokensOf(row) > 0);
  return [
    month?.spent &&
      `This month${suffix}: ${formatDollars(month.spent)}, projected to reach ~${formatDollars(month.projected)}`,
    left && `Quota${suffix}: ${left}`,
    free.length > 0 && `Counted at no price${suffix}: ${free.map(({ name }) => name).join(", ")}`,
    damagedLines && `Not counted${suffix}: ${count(damagedLines, "damaged line")} of stored usage`,
  ].flatMap((line) => (line ? oneLine(line) : []));
}

export function describeBill(bill: Bill): string {
  const { credits, premiumRequests, turns, estimatedCalls, dollars } = bill;
  const units =
    credits > 0 ? count(credits, "credit") : premiumRequests > 0 && count(premiumRequests, "premium request");
  const estimated = estimatedCalls && `${count(estimatedCalls, "call")} estimated`;
  const parts = [units, count(turns, "turn"), `${compact(tokensOf(bill))} tokens`, estimated, dollars && priceOf(bill)];
  return parts.filter(Boolean).join(", ");
}

export function formatUsage({ from, to, agents }: Usage, groupings: Grouping[] = ["day", "agent", "model"]): string {
  const days = agents.flatMap(({ days }) => days);
  return [
    `${from} to ${to} (UTC): ${days.length > 0 ? describeBill(billOf(days)) : "no usage"}`,
    ...(days.length > 0 ? groupings.map((by) => table(by, rowsOf(agents, by))) : []),
    agents.flatMap((agent) => notes(agent, ` for ${agent.agentId}`)).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** `today` has the causes of the last day. */
export function summarizeUsage({ from, to, agents }: Usage, today: Spending[]): string[] {
  return agents.flatMap((agent) => [
    `Copilot usage of agent ${agent.agentId}`,
    `Today (UTC): ${describeBill(billOf(agent.days.filter(({ date }) => date === to)))}`,
    ...dearestCauses(today),
    `Since ${from}: ${describeBill(billOf(agent.days))}`,
    ...rowsOf([agent], "model")
      .slice(0, MODELS_IN_CHAT)
      .map((row) => `• ${row.name}: ${describeBill(row)}`),
    ...notes(agent),
  ]);
}
