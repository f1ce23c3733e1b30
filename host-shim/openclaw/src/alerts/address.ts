// Finds the chat in which the owner can be reached.
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

interface Account {
  enabled?: boolean;
  allowFrom?: (string | number)[];
  accounts?: Record<string, Account>;
}

interface Address {
  channel: string;
  to: string;
  accountId?: string;
}

const trimmed = (entries: (string | number)[] = []) => entries.map((entry) => `${entry}`.trim());

export const namesAnOwner = (config: Config): boolean => Boolean(config.commands?.ownerAllowFrom?.length);

/**
 * The first owner on a channel that is set up, as for OpenClaw's heartbeats. If the config names no owner, it is the
 * sender whom a channel allows alone.
 */
export function ownersAddress(config: Config, agentId?: string): Address | undefined {
  const channels = Object.entries((config.channels ?? {}) as Record<string, Account>).flatMap(([channel, settings]) => {
    const isBound = ({ agentId: id, match }: NonNullable<Config["bindings"]>[number]) =>
      id === agentId && match.channel === channel && match.accountId !== "*";
    const accountId = config.bindings?.find(isBound)?.match.accountId;
    const { enabled, allowFrom } = { ...settings, ...settings.accounts?.[accountId ?? "default"] };
    const isChannel = enabled !== false && !["defaults", "modelByChannel"].includes(channel);
    return isChannel ? { channel, accountId, allowed: trimmed(allowFrom) } : [];
  });
  const owners = trimmed(config.commands?.ownerAllowFrom);
  const candidates =
    owners.length > 0 ? owners : channels.flatMap(({ allowed }) => (allowed.length === 1 ? allowed : []));
  const addresses = candidates.flatMap((to) => {
    const prefix = /^(?!user:)([^:]+):/.exec(to)?.[1];
    const found =
      channels.find(({ channel }) => prefix && channel === sdk.normalizeMessageChannel(prefix)) ??
      channels.find(({ allowed }) => allowed.includes(to) || (!prefix && channels.length === 1));
    return found && to && !to.includes("*") ? { channel: found.channel, accountId: found.accountId, to } : [];
  });
  return addresses[0];
}
