// Reads an agent's stored usage.
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Detail, UsageReport } from "../shim/protocol.ts";
import type { Caller } from "../shim/shim.ts";

export const DAY_MS = 86_400_000;

export interface UsageSource {
  shim: Caller;
  config: Config;
}

/** The first of the last `days` days, in UTC. */
export const firstOf = (days: number): string => new Date(Date.now() - (days - 1) * DAY_MS).toISOString().slice(0, 10);

export async function readStored({ shim, config }: UsageSource, agentId: string, from: string, detail?: Detail) {
  const query = { agentId, agentDir: sdk.resolveAgentDir(config, agentId), from, detail };
  const report: UsageReport = await shim.call("usage/read", query);
  return { ...report, causes: report.causes ?? [] };
}
