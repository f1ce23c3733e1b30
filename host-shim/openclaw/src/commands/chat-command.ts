// `/copilot` in a chat: tells an owner what the agent has cost and why, and tops a budget up. No model is called.
import type { OpenClawPluginApi, PluginCommandContext } from "openclaw/plugin-sdk/plugin-entry";
import { isGroupKey, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import { policyFacts } from "../policy/facts.ts";
import * as sdk from "../sdk/exports.ts";
import { readEntry } from "../sdk/runtime.ts";
import type { Shim } from "../shim/shim.ts";
import { readChosenModel } from "../turn/chosen-model.ts";
import { takeUnsentAlerts } from "../usage/owner.ts";
import { firstOf, readStored, type UsageSource } from "../usage/stored.ts";
import { allow } from "./allow.ts";
import { explainChat } from "./explain.ts";
import { findCause } from "./find-cause.ts";
import { BadUsage } from "./run-shim.ts";
import { summarizeUsage } from "./usage-text.ts";
import { readUsage } from "./usage.ts";

const HELP = "/copilot cost [chat] says why a chat cost what it did, and /copilot allow 100 [whom] adds to a budget.";

async function summarize(source: UsageSource, agentId: string, sessionKey?: string) {
  const entry = sessionKey ? await readEntry({ agentId, sessionKey }) : undefined;
  const pinned = entry?.authProfileOverride;
  const authProfileId = pinned?.startsWith(`${SUBSCRIPTION_PROVIDER}:`) ? pinned : undefined;
  const usage = await readUsage(source, [agentId], { authProfileId });
  // Everyone in a group reads the answer, so it names no other chat, job or sender.
  const causes = isGroupKey(sessionKey) ? [] : (await readStored(source, agentId, firstOf(1), "causes")).causes;
  const unsent = isGroupKey(sessionKey) ? [] : takeUnsentAlerts();
  const chosen = readChosenModel(entry);
  return [...unsent, ...summarizeUsage(usage, causes), ...(chosen ? [`In this chat, ${chosen}.`] : []), HELP].join(
    "\n",
  );
}

async function answer(
  shim: Shim,
  { config, sessionKey, channel, senderId, args = "", ...given }: PluginCommandContext,
) {
  const source = { shim, config };
  const agentId = sdk.resolveAgentId({ config, sessionKey, agentId: given.agentId });
  const facts = policyFacts({ trigger: "user", sessionKey, messageChannel: channel, senderId });
  const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(args.trim())!;
  switch (word.toLowerCase()) {
    case "allow":
      return allow(source, rest, { ...facts, agent: agentId });
    case "cost": {
      const usage = await readUsage(source, [agentId], { detail: "analysis", skipsOutlook: true });
      const here = { agentId, id: facts.conversation ?? "", name: "This chat" };
      return (await explainChat(config, usage, rest ? findCause(usage.agents, ["chat"], rest) : here)).text;
    }
    default:
      return summarize(source, agentId, sessionKey);
  }
}

export function registerChatCommand(api: OpenClawPluginApi, shim: Shim): void {
  api.registerCommand({
    name: "copilot",
    description: "Show this agent's Copilot usage and quota, or add to its budget",
    acceptsArgs: true,
    // In a channel, only an owner has this scope.
    requiredScopes: ["operator.admin"],
    async handler(context) {
      try {
        return { text: await answer(shim, context) };
      } catch (error) {
        const isMistake = error instanceof BadUsage;
        const lines = errorText(error).split("\n", isMistake && !isGroupKey(context.sessionKey) ? 2 : 1);
        return { text: `⚠️ ${isMistake ? "Copilot" : "/copilot failed"}: ${lines.join("\n")}` };
      }
    },
  });
}
