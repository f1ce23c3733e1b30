// Asks the chat's channel plugin what the model can do there.
import { bestEffort } from "../common/log.ts";
import type { BaseAttempt, Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

export interface Channel {
  id: string;
  /** In lower case, such as `inlinebuttons`. */
  capabilities: string[];
  /** True if OpenClaw shows approvals there as cards with buttons. */
  hasApprovalCards?: boolean;
  messageToolHints?: string[];
  reactionLevel?: "minimal" | "extensive";
}

type ChannelConfig = { capabilities?: unknown; accounts?: Record<string, { capabilities?: unknown }> };

function configuredCapabilities(config: Config, id: string, accountId = "default"): string[] {
  const channel = config.channels?.[id] as ChannelConfig | undefined;
  const lists = [sdk.resolveAccountEntry(channel?.accounts, accountId)?.capabilities, channel?.capabilities];
  // Some channels take an object here, which their plugin interprets.
  return lists.find((list) => Array.isArray(list)) ?? [];
}

export async function describeChannel(attempt: BaseAttempt): Promise<Channel | undefined> {
  const { config: cfg = {}, agentAccountId: accountId } = attempt;
  const id = sdk.normalizeMessageChannel(attempt.messageChannel ?? attempt.messageProvider);
  if (!id) return undefined;
  const capabilities = id === "webchat" ? ["markdownDetails"] : [...configuredCapabilities(cfg, id, accountId)];
  const fromPlugin = await bestEffort(`reading the guidance of channel ${id}`, () => {
    const channels = sdk.getPluginRuntimeGatewayRequestScope()?.pluginRegistry?.channels;
    const { agentPrompt, approvalCapability } = channels?.find(({ plugin }) => plugin.id === id)?.plugin ?? {};
    capabilities.push(...(agentPrompt?.messageToolCapabilities?.({ cfg, accountId }) ?? []));
    return {
      hasApprovalCards: Boolean(approvalCapability?.native ?? approvalCapability?.nativeRuntime),
      messageToolHints: agentPrompt?.messageToolHints?.({ cfg, accountId }),
      reactionLevel: agentPrompt?.reactionGuidance?.({ cfg, accountId })?.level,
    };
  });
  return { ...fromPlugin, id, capabilities: [...new Set(capabilities.map((name) => name.toLowerCase()))].sort() };
}
