// What is left of each budget that covers an agent.
import { policiesOf } from "../common/plugin-config.ts";
import { policyFacts } from "../policy/facts.ts";
import { oneLine } from "../prompt/text.ts";
import type { CauseKind } from "../usage/causes.ts";
import type { UsageSource } from "../usage/stored.ts";
import { listCauses, turnsOf, type Found } from "./find-cause.ts";
import type { AgentUsage } from "./usage.ts";

const KINDS: CauseKind[] = ["sender", "chat", "job", "trigger"];
/** A budget by sender or chat may have any number of payers, so only the dearest are shown. */
const MAX_OF_A_KIND = 10;

/** Those with limits of their own, who may not have spent anything. */
function namedSenders({ config }: UsageSource, { agentId }: AgentUsage): Found[] {
  const [channel] = Object.keys(config.channels ?? {});
  const names = policiesOf(config).flatMap(({ settings }) => Object.keys(settings?.senders ?? {}));
  const ids = names.map((name) => name.trim().replace(/^(?:channel|id):/, "")).filter((id) => !id.includes("*"));
  return ids.map((id) => ({ agentId, kind: "sender", id: id.includes(":") ? id : `${channel}:${id}`, name: id }));
}

/** `usage` has the causes of the month. */
export async function describeBudgets(source: UsageSource, usage: AgentUsage): Promise<string[]> {
  if (policiesOf(source.config).length === 0) return [];
  const describe = async ({ facts, named }: ReturnType<typeof turnsOf>) =>
    (await source.shim.call("policy/describe", { facts: { ...policyFacts({}), ...facts }, named })).lines;
  // A heartbeat has the agent's caps, and the share for background work as well.
  const lines = await describe({ facts: { agent: usage.agentId, trigger: "heartbeat" }, named: "agent" });
  for (const kind of KINDS) {
    const [spenders, named] = [listCauses([usage], [kind]), kind === "sender" ? namedSenders(source, usage) : []];
    const known = named.map((sender) => spenders.find(({ id }) => id === sender.id) ?? sender);
    const payers = new Map([...spenders.slice(0, MAX_OF_A_KIND), ...known].map((payer) => [payer.id, payer]));
    for (const payer of payers.values()) {
      lines.push(...(await describe(turnsOf(payer))).map((line) => `${kind} ${payer.name}, ${line}`));
    }
  }
  return lines.length > 0 ? ["Budgets:", ...lines.map((line) => `• ${oneLine(line)}`)] : [];
}
