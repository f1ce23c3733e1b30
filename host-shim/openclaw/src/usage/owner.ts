// Tells the owner of the bill, in their own chat and with no model call.
import { bestEffort, log } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import { lines } from "../prompt/text.ts";
import * as sdk from "../sdk/exports.ts";
import { singleton } from "../sdk/singleton.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Cause, RunParams } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { dearestCauses, nameOfCause } from "./causes.ts";
import { firstOf, readStored } from "./stored.ts";

const MAX_UNSENT = 10;

/** What no channel could carry. It waits for the owner's next answer in a chat of their own. */
const unsent = singleton("unsent-alerts", (): string[] => []);

export const takeUnsentAlerts = (): string[] => unsent.splice(0);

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

/**
 * The first owner on a channel that is set up, as for OpenClaw's heartbeats. If the config names no owner, it is the
 * sender whom a channel allows alone.
 */
export function ownersAddress(config: Config, agentId: string): Address | undefined {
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

/** `turn` is the one that gave rise to the message. */
export async function tellOwner(
  shim: Shim,
  turn: Pick<RunParams, "agentId" | "facts" | "names">,
  message: string,
): Promise<void> {
  const { agentId, facts, names } = turn;
  const cfg = currentConfig();
  const cause =
    names && nameOfCause({ trigger: facts?.trigger, job: facts?.job, chat: facts?.conversation, ...(names as Cause) });
  const heading = `⚠️ Agent ${agentId}${cause ? `, ${cause}` : ""}: ${message}`;
  const address = ownersAddress(cfg, agentId);
  const send = async (address: Address) => {
    // Usage is stored by UTC's days, and the present one may have only just begun.
    const from = firstOf(1.5);
    const recent = await readStored({ shim, config: cfg }, agentId, from, "causes").catch(() => undefined);
    const dearest = dearestCauses(recent?.causes ?? []);
    const payloads = [{ text: lines(heading, dearest.length > 0 && `Dearest since ${from} (UTC):`, ...dearest) }];
    return sdk.sendDurableMessageBatch({ cfg, ...address, payloads, durability: "best_effort" });
  };
  const sent = address && (await bestEffort("telling the owner", () => send(address)));
  if (sent?.status === "sent") return;
  unsent.push(heading);
  unsent.splice(0, unsent.length - MAX_UNSENT);
  log.warn(`the owner could not be told of agent ${agentId}'s bill; check commands.ownerAllowFrom, and see /copilot`);
}
