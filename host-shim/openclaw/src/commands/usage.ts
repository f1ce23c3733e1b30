// Gathers what agents have spent and what their accounts have left, for `openclaw copilot usage` and `/copilot`.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import { listAgentModels } from "../routes/agent-models.ts";
import { runsHere } from "../routes/catalog.ts";
import { resolveSubscription } from "../routes/route.ts";
import type { Day, Detail, Quota, UsageReport } from "../shim/protocol.ts";
import { CAUSE_LABELS, merge, rowsBy, sum, type CauseKind, type Entry, type Row } from "../usage/causes.ts";
import { DAY_MS, firstOf, readStored, type UsageSource } from "../usage/stored.ts";

export const DEFAULT_DAYS = 30;
export const GROUPINGS = ["day", "agent", "model", ...(Object.keys(CAUSE_LABELS) as CauseKind[])] as const;

export type Grouping = (typeof GROUPINGS)[number];

export interface AgentUsage extends UsageReport {
  agentId: string;
  /** In dollars: this month in UTC so far, and by its end at that pace. */
  month?: { spent: number; projected: number };
  /** Absent for an agent that uses no subscription, or whose account could not be asked. */
  quotas?: (Quota & { projected?: number })[];
  quotaError?: string;
}

export interface Usage {
  /** The first and the last day that is covered, in UTC. */
  from: string;
  to: string;
  agents: AgentUsage[];
}

interface Query {
  days?: number;
  detail?: Detail;
  /** The profile to ask about its quota, if not the agent's usual one. */
  authProfileId?: string;
  /** Leaves out the month's projection and the quota, for which GitHub would be asked. */
  skipsOutlook?: boolean;
}

/** GitHub is not asked about an agent that only uses keys of its own. */
function usesSubscription(config: Config, agentId: string, days: Day[]): boolean {
  const isOurs = ({ provider, modelId }: { provider: string; modelId: string }) =>
    provider === SUBSCRIPTION_PROVIDER && runsHere(config, { agentId, provider, modelId });
  const used = days.flatMap(({ models }) => Object.keys(models));
  return (
    used.some((name) => name.startsWith(`${SUBSCRIPTION_PROVIDER}/`)) || listAgentModels(config, agentId).some(isOurs)
  );
}

/**
 * What `used` comes to by the end of the month that ends on `resetDate`, or else of the calendar's. A month's first hours
 * count as a day, since they say little of its pace.
 */
export function project(used: number, resetDate?: string | null, now = Date.now()): number {
  const shifted = (date: string, months: number) => new Date(date).setUTCMonth(new Date(date).getUTCMonth() + months);
  const first = `${new Date(now).toISOString().slice(0, 7)}-01`;
  const own = resetDate ? [shifted(resetDate, -1), shifted(resetDate, 0)] : [];
  const [start = 0, end = 0] = own[0]! <= now && now < own[1]! ? own : [shifted(first, 0), shifted(first, 1)];
  return (used * (end - start)) / Math.max(now - start, DAY_MS);
}

const leavesOf = (days: Day[]) => days.flatMap(({ models }) => Object.values(models));

export const billOf = (days: Day[]): ReturnType<typeof sum> => sum(leavesOf(days));

async function readAgent(source: UsageSource, agentId: string, from: string, query: Query): Promise<AgentUsage> {
  const { causes, ...stored } = await readStored(source, agentId, from, query.detail);
  const recorded = { agentId, ...stored, ...(query.detail && { causes }) };
  if (query.skipsOutlook) return recorded;
  const spent = billOf((await readStored(source, agentId, `${firstOf(1).slice(0, 7)}-01`)).days).dollars;
  const usage = { ...recorded, month: { spent, projected: project(spent) } };
  if (!usesSubscription(source.config, agentId, usage.days)) return usage;
  try {
    const route = await resolveSubscription(source.config, agentId, query.authProfileId);
    const { quotas } = await source.shim.call("quota/read", route);
    const withPace = (quota: Quota) =>
      quota.pooled ? quota : { ...quota, projected: project(quota.used, quota.resetDate) };
    return { ...usage, quotas: quotas.map(withPace) };
  } catch (error) {
    return { ...usage, quotaError: errorText(error) };
  }
}

export async function readUsage(source: UsageSource, agentIds: string[], query: Query = {}): Promise<Usage> {
  const [from, to] = [firstOf(query.days ?? DEFAULT_DAYS), firstOf(1)];
  const agents: AgentUsage[] = [];
  // One at a time, because each may start a runtime.
  for (const agentId of agentIds) agents.push(await readAgent(source, agentId, from, query));
  return { from, to, agents };
}

/** The dearest come first, or of days the latest. */
export function rowsOf(agents: AgentUsage[], by: Grouping): Row[] {
  if (by !== "day" && by !== "agent" && by !== "model")
    return rowsBy(
      by,
      agents.flatMap(({ causes = [] }) => causes),
    );
  const entries = agents.flatMap(({ agentId: agent, days }) =>
    days.flatMap(({ date: day, models }) =>
      Object.entries(models).map(([model, totals]): Entry => [{ id: { day, agent, model }[by] }, totals]),
    ),
  );
  return by === "day" ? merge(entries).sort((a, b) => b.id.localeCompare(a.id)) : merge(entries);
}
