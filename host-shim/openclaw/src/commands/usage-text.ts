// Formats usage: as tables for a terminal, and in a few lines for a chat.
import { oneLine } from "../prompt/text.ts";
import type { Quota, Totals } from "../shim/protocol.ts";
import { count } from "./status-text.ts";
import type { AgentUsage, Usage } from "./usage.ts";

const BAR_WIDTH = 20;
const MODELS_IN_CHAT = 3;
const NOTHING: Required<Totals> = {
  turns: 0,
  input: 0,
  output: 0,
  cacheRead: 0,
  cacheWrite: 0,
  credits: 0,
  premiumRequests: 0,
  estimatedCalls: 0,
};

type Row = [label: string, totals: Totals];

const amount = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const tokensOf = ({ input, output, cacheRead, cacheWrite }: Totals) => input + output + cacheRead + cacheWrite;

function sum(all: Totals[]): Totals {
  const total = { ...NOTHING };
  for (const field of Object.keys(total) as (keyof Totals)[]) for (const one of all) total[field] += one[field] ?? 0;
  return total;
}

/** Adds up the rows of each label, and puts the dearest first. */
function merge(rows: Row[]): Row[] {
  const groups = [...Map.groupBy(rows, ([label]) => label)];
  const merged = groups.map(([label, same]): Row => [oneLine(label), sum(same.map(([, totals]) => totals))]);
  return merged.sort(([, a], [, b]) => b.credits - a.credits || tokensOf(b) - tokensOf(a));
}

const byModel = (agents: AgentUsage[]) =>
  merge(agents.flatMap(({ days }) => days.flatMap(({ models }) => Object.entries(models))));

/** The bars show credits, or tokens if no row cost any. */
function table(title: string, rows: Row[]): string {
  const all = sum(rows.map(([, totals]) => totals));
  const weigh = (totals: Totals) => (all.credits > 0 ? totals.credits : tokensOf(totals));
  const most = Math.max(...rows.map(([, totals]) => weigh(totals))) || 1;
  // Stored days may have premium requests without their price.
  const [unit, bill] =
    all.credits === 0 && all.premiumRequests > 0
      ? (["Premium requests", "premiumRequests"] as const)
      : (["Credits", "credits"] as const);
  const cells = [
    [title, "Turns", "Input", "Cached", "Output", unit, ""],
    ...rows.map(([label, totals]) => [
      label,
      amount(totals.turns),
      ...[totals.input + totals.cacheWrite, totals.cacheRead, totals.output].map((tokens) => compact(tokens)),
      `${totals.estimatedCalls ? "~" : ""}${amount(totals[bill])}`,
      "█".repeat(Math.ceil((weigh(totals) / most) * BAR_WIDTH)),
    ]),
  ];
  const widths = cells[0]!.map((_, column) => Math.max(...cells.map((row) => row[column]!.length)));
  const align = (cell: string, column: number) =>
    column === 0 || column === widths.length - 1 ? cell.padEnd(widths[column]!) : cell.padStart(widths[column]!);
  return cells.map((row) => row.map(align).join("  ").trimEnd()).join("\n");
}

function describeQuota(quota: Quota): string {
  const { name, pooled, inCredits, entitlement, used, remainingPercent, overage, overageAllowed, resetDate } = quota;
  const unit = inCredits ? "credits" : name === "premium_interactions" ? "premium requests" : `${name} requests`;
  return [
    pooled
      ? `the organisation's pool ${remainingPercent > 0 ? "has credits left (GitHub does not say how many)" : "is used up"}`
      : `${amount(Math.max(entitlement - used, 0))} of ${amount(entitlement)} ${unit} left (${Math.max(Math.round(remainingPercent), 0)}%)`,
    ...(remainingPercent <= 0 && overageAllowed ? ["GitHub bills for more"] : []),
    ...(overage > 0 ? [`${amount(overage)} used beyond it`] : []),
    ...(resetDate ? [`resets on ${resetDate}`] : []),
  ].join(", ");
}

function notes({ quotas, quotaError, damagedLines }: AgentUsage, suffix = ""): string[] {
  const left = quotaError ? `unknown: ${quotaError}` : quotas && (quotas.map(describeQuota).join("; ") || "no limit");
  return [
    ...(left ? [`Quota${suffix}: ${left}`] : []),
    ...(damagedLines ? [`Not counted${suffix}: ${count(damagedLines, "damaged line")} of stored usage`] : []),
  ].map(oneLine);
}

function describeTotals(totals: Totals): string {
  const { credits, premiumRequests, turns, estimatedCalls } = totals;
  const bill =
    credits > 0 ? count(credits, "credit") : premiumRequests > 0 && count(premiumRequests, "premium request");
  const estimated = estimatedCalls && `${count(estimatedCalls, "call")} estimated`;
  return [bill, count(turns, "turn"), `${compact(tokensOf(totals))} tokens`, estimated].filter(Boolean).join(", ");
}

export function formatUsage({ from, to, agents }: Usage): string {
  const days = agents.flatMap(({ days }) => days);
  const byDay = merge(days.map((day) => [day.date, day])).sort(([a], [b]) => b.localeCompare(a));
  const byAgent = merge(agents.flatMap(({ agentId, days }) => days.map((day): Row => [agentId, day])));
  return [
    `${from} to ${to} (UTC): ${days.length > 0 ? describeTotals(sum(days)) : "no usage"}`,
    ...(days.length > 0 ? [table("Day", byDay), table("Agent", byAgent), table("Model", byModel(agents))] : []),
    agents.flatMap((agent) => notes(agent, ` for ${agent.agentId}`)).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function summarizeUsage({ from, to, agents }: Usage): string[] {
  return agents.flatMap((agent) => [
    `Copilot usage of agent ${agent.agentId}`,
    `Today (UTC): ${describeTotals(agent.days.find(({ date }) => date === to) ?? NOTHING)}`,
    `Since ${from}: ${describeTotals(sum(agent.days))}`,
    ...byModel([agent])
      .slice(0, MODELS_IN_CHAT)
      .map(([model, totals]) => `• ${model}: ${describeTotals(totals)}`),
    ...notes(agent),
  ]);
}
