// `/copilot` in a chat: tells an owner what the agent has cost. No model is called.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import * as sdk from "../sdk/exports.ts";
import { readEntry } from "../sdk/runtime.ts";
import type { Shim } from "../shim/shim.ts";
import { readChosenModel } from "../turn/chosen-model.ts";
import { summarizeUsage } from "./usage-text.ts";
import { readUsage } from "./usage.ts";

export function registerChatCommand(api: OpenClawPluginApi, shim: Shim): void {
  api.registerCommand({
    name: "copilot",
    description: "Show this agent's Copilot usage and quota",
    // Otherwise `/copilot usage` would go to the model as a prompt.
    acceptsArgs: true,
    // In a channel, only an owner has this scope.
    requiredScopes: ["operator.admin"],
    async handler({ config, sessionKey, agentId: requested }) {
      try {
        const agentId = sdk.resolveAgentId({ config, sessionKey, agentId: requested });
        const entry = sessionKey ? await readEntry({ agentId, sessionKey }) : undefined;
        const pinned = entry?.authProfileOverride;
        const authProfileId = pinned?.startsWith(`${SUBSCRIPTION_PROVIDER}:`) ? pinned : undefined;
        const lines = summarizeUsage(await readUsage({ shim, config, authProfileId }, [agentId]));
        const chosen = readChosenModel(entry);
        return { text: [...lines, ...(chosen ? [`In this chat, ${chosen}.`] : [])].join("\n") };
      } catch (error) {
        return { text: `⚠️ Copilot's usage cannot be read: ${errorText(error).split("\n")[0]}` };
      }
    },
  });
}
