// `openclaw copilot usage` and `allow`. Usage and budgets are on disk, so these start a shim and need no gateway.
import { loadConfig } from "../sdk/successors.ts";
import type { Caller } from "../shim/shim.ts";
import { CAUSE_LABELS } from "../usage/causes.ts";
import type { UsageSource } from "../usage/stored.ts";
import { leadAgent, selectAgents } from "./agents.ts";
import { allow } from "./allow.ts";
import { explainChat } from "./explain.ts";
import { findCause } from "./find-cause.ts";
import { resolveConfig } from "./resolved-config.ts";
import { BadUsage, withShim } from "./run-shim.ts";
import { formatCsv, formatUsage } from "./usage-text.ts";
import { GROUPINGS, readUsage, rowsOf } from "./usage.ts";

/** As long as the shim keeps usage. */
const MAX_DAYS = 400;

interface Options {
  agent?: string;
  days: string;
  by?: string;
  chat?: string;
  csv?: boolean;
  json?: boolean;
}

const asJson = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

async function withSource(pluginRoot: string, use: (source: UsageSource, fault?: string) => Promise<string>) {
  const { config } = await resolveConfig("usage");
  const read = (shim: Caller, fault?: string) => use({ shim, config }, fault);
  process.stdout.write(await withShim(pluginRoot, (shim) => shim.inspect(read)));
}

export async function showUsage(pluginRoot: string, options: Options): Promise<void> {
  const { chat, csv, json } = options;
  const [agentIds, days] = [selectAgents(await loadConfig(), options.agent), Number(options.days)];
  const by = GROUPINGS.find((grouping) => grouping === options.by?.trim().toLowerCase());
  if (!Number.isInteger(days) || days < 1 || days > MAX_DAYS) {
    throw new BadUsage(`--days takes a whole number from 1 to ${MAX_DAYS}`);
  }
  if (options.by !== undefined && !by) throw new BadUsage(`--by takes one of ${GROUPINGS.join(", ")}`);
  if (csv && json) throw new BadUsage("give either --csv or --json");
  if (chat !== undefined && (by || csv))
    throw new BadUsage("--chat explains one chat, and takes neither --by nor --csv");

  await withSource(pluginRoot, async (source, fault) => {
    if (fault) console.error(`No turn can run: ${fault}`);
    if (chat !== undefined) {
      const usage = await readUsage(source, agentIds, { days, detail: "analysis", skipsOutlook: true });
      const { text, ...explained } = await explainChat(source.config, usage, findCause(usage.agents, ["chat"], chat));
      return json ? asJson(explained) : `${text}\n`;
    }
    const detail = by && by in CAUSE_LABELS ? "causes" : undefined;
    const usage = await readUsage(source, agentIds, { days, detail, skipsOutlook: csv });
    if (csv) return formatCsv(by ?? "day", rowsOf(usage.agents, by ?? "day"));
    if (!json) return `${formatUsage(usage, by && [by])}\n`;
    const agents = usage.agents.map((agent) => ({ ...agent, causes: undefined }));
    return asJson({ ...usage, agents, rows: by && rowsOf(usage.agents, by) });
  });
}

export async function allowMore(pluginRoot: string, words: string[], { agent }: { agent?: string }): Promise<void> {
  const config = await loadConfig();
  const here = { agent: leadAgent(config, selectAgents(config, agent)), trigger: "user" };
  await withSource(pluginRoot, async (source, fault) => {
    if (fault) throw new Error(fault);
    return `${await allow(source, words.join(" "), here)}\n`;
  });
}
