// `/copilot allow` and `openclaw copilot allow`: an owner adds to a budget, for the rest of its day or month.
import { toCredits } from "../common/credits.ts";
import { policyFacts } from "../policy/facts.ts";
import * as sdk from "../sdk/exports.ts";
import type { TopUpParams } from "../shim/protocol.ts";
import type { UsageSource } from "../usage/stored.ts";
import { findCause, turnsOf, type Found } from "./find-cause.ts";
import { BadUsage } from "./run-shim.ts";
import { readUsage } from "./usage.ts";

const MAX_AMOUNT = 1e12;
const WORDS =
  /^(\$)?\s*((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)(?:\s*(credits?|tokens?))?(?:\s+(?:for\s+|to\s+)?(.+))?$/is;

type Facts = Record<string, string>;
type Target = Pick<TopUpParams, "facts" | "named"> & { title: string };

function parse(words: string) {
  const [, dollars, digits = "", unit = "", who] = WORDS.exec(words.trim()) ?? [];
  const [number, isTokens] = [Number(digits.replaceAll(",", "")), /^t/i.test(unit)];
  if (!(number > 0 && number <= MAX_AMOUNT) || (dollars && unit)) {
    throw new BadUsage("allow takes an amount, such as 100 (credits), $2 or 500000 tokens, and then whom it is for");
  }
  return {
    amount: dollars ? toCredits(number) : number,
    unit: isTokens ? ("tokens" as const) : ("credits" as const),
    who,
  };
}

/** `agentIds` has the present agent first. `who` may begin with another's id. */
async function findTarget(source: UsageSource, agentIds: string[], who: string): Promise<Target> {
  const [, first = "", rest = ""] = /^(\S+)\s*(.*)$/s.exec(who)!;
  const agent = agentIds.find((id) => id === first.toLowerCase());
  if (agent && !rest) return { facts: { agent }, named: "agent", title: `agent ${agent}` };
  const { agents } = await readUsage(source, agentIds, { detail: "causes", skipsOutlook: true, days: 32 });
  const ofAgent = agents.filter(
    ({ agentId, causes }) => agentId === agent && causes?.some(({ cause }) => cause.trigger === rest),
  );
  // A sender with a limit of nothing has no usage to be found in.
  const isSender = /^[^:\s]+:\S+$/.test(who) && who.split(":")[0]!.toLowerCase() in (source.config.channels ?? {});
  const found: Found = isSender
    ? {
        agentId: agentIds[0]!,
        kind: "sender",
        id: who.replace(/^[^:]+/, (channel) => channel.toLowerCase()),
        name: who,
      }
    : ofAgent.length > 0
      ? findCause(ofAgent, ["trigger"], rest)
      : findCause(agents, ["sender", "job", "chat", "trigger"], who);
  return { ...turnsOf(found), title: `${found.kind} ${found.name} of agent ${found.agentId}` };
}

/** Unless the words name another, it is for turns with the facts `here`. */
export async function allow(source: UsageSource, words: string, here: Facts & { agent: string }): Promise<string> {
  const { amount, unit, who } = parse(words);
  const agentIds = [...new Set([here.agent, ...sdk.listAgentIds(source.config)])];
  const { facts, named, title }: Target = who
    ? await findTarget(source, agentIds, who)
    : { facts: here, title: `agent ${here.agent}` };
  const { lines } = await source.shim.call("policy/topUp", {
    facts: { ...policyFacts({}), ...facts },
    unit,
    amount,
    named,
  });
  if (lines.length > 0) return [`Allowed for ${title}:`, ...lines].join("\n");
  const hint = who ? "" : " Name a sender, chat or job after the amount.";
  throw new BadUsage(
    `no daily or monthly budget in ${unit} stands in the way of ${title}, so nothing was added.${hint}`,
  );
}
