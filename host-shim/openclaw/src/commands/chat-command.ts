// `/copilot` in a chat: tells an owner what is wrong, what was refused and what was spent, and tops a budget up. No model
// is called.
import type { OpenClawPluginApi, PluginCommandContext } from "openclaw/plugin-sdk/plugin-entry";
import { currentOutages, describeOutage } from "../alerts/outages.ts";
import { takeUnsentAlerts } from "../alerts/owner.ts";
import { isGroupKey, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText, log } from "../common/log.ts";
import { policyFacts } from "../policy/facts.ts";
import { lines, paragraphs, withoutLinks } from "../prompt/text.ts";
import * as sdk from "../sdk/exports.ts";
import { readEntry } from "../sdk/runtime.ts";
import { resolveCommandAuthorization } from "../sdk/successors.ts";
import type { Shim } from "../shim/shim.ts";
import { readChosenModel } from "../turn/chosen-model.ts";
import { firstOf, readStored, type UsageSource } from "../usage/stored.ts";
import { allow } from "./allow.ts";
import { describeBudgets } from "./budgets.ts";
import { explainChat } from "./explain.ts";
import { findCause } from "./find-cause.ts";
import { BadUsage } from "./run-shim.ts";
import { summarizeUsage } from "./usage-text.ts";
import { readUsage } from "./usage.ts";
import { explainDecisions } from "./why.ts";

const HELP =
  "/copilot why [whom] lists what was refused, /copilot cost [chat] says why a chat cost what it did, and " +
  "/copilot allow 100 [whom] adds to a budget. /copilot AGENT shows another agent.";
const MAX_OUTAGES = 5;

/** OpenClaw would check a required scope itself, but tells anyone else of a "gateway scope". */
async function isOwner({ config, channel, senderId, accountId, from, to, ...given }: PluginCommandContext) {
  if (given.gatewayClientScopes) return given.gatewayClientScopes.includes("operator.admin");
  const ctx = { Provider: channel, Surface: channel, SenderId: senderId, AccountId: accountId, From: from, To: to };
  // Without a sender, OpenClaw would take the chat's address for one.
  if (!senderId) return false;
  const commandAuthorized = given.isAuthorizedSender;
  return (await resolveCommandAuthorization({ ctx, cfg: config, commandAuthorized })).senderIsOwner;
}

/** A group may share the main session, and some channels' addresses do not mark one. A direct chat's is its sender's. */
function isInGroup({ sessionKey = "", from = "", senderId = "", gatewayClientScopes }: PluginCommandContext): boolean {
  if (isGroupKey(sessionKey) || isGroupKey(from)) return true;
  return (
    !gatewayClientScopes && !sessionKey.includes(":direct:") && !from.toLowerCase().endsWith(senderId.toLowerCase())
  );
}

/** These need no shim, so they are shown whatever else fails. */
function listAlerts(): string[] {
  const unsent = takeUnsentAlerts();
  const outages = currentOutages().map((outage) => withoutLinks(`⚠️ ${describeOutage(outage)}`));
  return [
    ...unsent,
    ...outages.slice(-MAX_OUTAGES).filter((outage) => !unsent.some((text) => text.startsWith(outage))),
  ];
}

async function summarize(source: UsageSource, agentId: string, fault?: string, sessionKey?: string) {
  const entry = sessionKey ? await readEntry({ agentId, sessionKey }) : undefined;
  const pinned = entry?.authProfileOverride;
  const authProfileId = pinned?.startsWith(`${SUBSCRIPTION_PROVIDER}:`) ? pinned : undefined;
  const usage = await readUsage(source, [agentId], { authProfileId, detail: "causes" });
  const { causes: today } = await readStored(source, agentId, firstOf(1), "causes");
  const budgets = fault ? [`No turn can run: ${fault}`] : await describeBudgets(source, usage.agents[0]!);
  const chosen = readChosenModel(entry);
  return paragraphs(
    ...listAlerts(),
    lines(...summarizeUsage(usage, today), ...budgets, chosen && `In this chat, ${chosen}.`, HELP),
  );
}

async function answer(shim: Shim, context: PluginCommandContext): Promise<string> {
  const { config, sessionKey, channel, senderId, args = "" } = context;
  const agentId = sdk.resolveAgentId({ config, sessionKey, agentId: context.agentId });
  const facts = policyFacts({ trigger: "user", sessionKey, messageChannel: channel, senderId });
  const [, typed = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(args.trim())!;
  const word = typed.toLowerCase();
  if (word === "allow") {
    const raised = await allow({ shim, config }, rest, { ...facts, agent: agentId });
    return isInGroup(context) ? "Allowed." : raised;
  }
  if (isInGroup(context)) return "Everyone here would read the answer, so ask that in your own chat with me.";
  return shim.inspect(async (shim, fault) => {
    const source = { shim, config };
    if (word === "why") return explainDecisions(source, rest);
    if (word === "cost") {
      const usage = await readUsage(source, [agentId], { detail: "analysis", skipsOutlook: true });
      const here = { agentId, id: facts.conversation ?? "", name: "This chat" };
      return (await explainChat(config, usage, rest ? findCause(usage.agents, ["chat"], rest) : here)).text;
    }
    if (!word || word === agentId) return summarize(source, agentId, fault, sessionKey);
    const agentIds = sdk.listAgentIds(config);
    return agentIds.includes(word) ? summarize(source, word, fault) : `The agents are ${agentIds.join(", ")}.\n${HELP}`;
  });
}

function describeError(error: unknown, context: PluginCommandContext): string {
  const [cause, hint] = errorText(error).split("\n");
  if (error instanceof BadUsage) return lines(`⚠️ Copilot: ${cause}`, !isInGroup(context) && hint);
  log.warn(`/copilot failed: ${cause}`);
  if (isInGroup(context)) return "⚠️ /copilot failed. Send it in your own chat with me to see why.";
  return paragraphs(...listAlerts(), `⚠️ /copilot failed: ${cause}`);
}

export function registerChatCommand(api: OpenClawPluginApi, shim: Shim): void {
  api.registerCommand({
    name: "copilot",
    description: "Show what this agent has spent or refused, or add to its budget",
    acceptsArgs: true,
    async handler(context) {
      if (!(await isOwner(context))) return { text: "⚠️ Only an owner may use /copilot." };
      return { text: withoutLinks(await answer(shim, context).catch((error) => describeError(error, context))) };
    },
  });
}
