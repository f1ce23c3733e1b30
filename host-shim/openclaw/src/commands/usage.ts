// Gathers what agents have spent and what their accounts have left, for `openclaw copilot usage` and `/copilot`.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import { listAgentModels } from "../routes/agent-models.ts";
import { runsHere } from "../routes/catalog.ts";
import { resolveSubscription } from "../routes/route.ts";
import * as sdk from "../sdk/exports.ts";
import type { Day, Quota, UsageReport } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";

export const DEFAULT_DAYS = 30;
const DAY_MS = 86_400_000;

export interface AgentUsage extends UsageReport {
  agentId: string;
  /** Absent for an agent that uses no subscription, or whose account could not be asked. */
  quotas?: Quota[];
  quotaError?: string;
}

export interface Usage {
  /** The first and the last day that is covered, in UTC. */
  from: string;
  to: string;
  agents: AgentUsage[];
}

interface UsageSource {
  shim: Shim;
  config: Config;
  /** The profile to ask about its quota, if not the agent's usual one. */
  authProfileId?: string;
}

const dateOf = (time: number) => new Date(time).toISOString().slice(0, 10);

/** GitHub is not asked about an agent that only uses keys of its own. */
function usesSubscription(config: Config, agentId: string, days: Day[]): boolean {
  const isOurs = ({ provider, modelId }: { provider: string; modelId: string }) =>
    provider === SUBSCRIPTION_PROVIDER && runsHere(config, { agentId, provider, modelId });
  const used = days.flatMap(({ models }) => Object.keys(models));
  return (
    used.some((name) => name.startsWith(`${SUBSCRIPTION_PROVIDER}/`)) || listAgentModels(config, agentId).some(isOurs)
  );
}

async function readAgent(source: UsageSource, agentId: string, from: string): Promise<AgentUsage> {
  const { shim, config, authProfileId } = source;
  const stored = await shim.call("usage/read", { agentId, agentDir: sdk.resolveAgentDir(config, agentId) });
  const usage = { agentId, ...stored, days: stored.days.filter(({ date }) => date >= from) };
  if (!usesSubscription(config, agentId, usage.days)) return usage;
  try {
    return { ...usage, ...(await shim.call("quota/read", await resolveSubscription(config, agentId, authProfileId))) };
  } catch (error) {
    return { ...usage, quotaError: errorText(error) };
  }
}

export async function readUsage(source: UsageSource, agentIds: string[], days = DEFAULT_DAYS): Promise<Usage> {
  const [from, to] = [dateOf(Date.now() - (days - 1) * DAY_MS), dateOf(Date.now())];
  const agents: AgentUsage[] = [];
  // One at a time, because each may start a runtime.
  for (const agentId of agentIds) agents.push(await readAgent(source, agentId, from));
  return { from, to, agents };
}
