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

interface Channel {
  enabled?: boolean;
  allowFrom?: (string | number)[];
}

/**
 * The first owner on a channel that is set up, as for OpenClaw's heartbeats. If the config names no owner, it is the
 * sender whom a channel allows alone.
 */
export function ownersAddress(
  config: Config,
  agentId: string,
): { channel: string; to: string; accountId?: string } | undefined {
  const channels = Object.entries((config.channels ?? {}) as Record<string, Channel>).filter(
    ([id, { enabled }]) => enabled !== false && !["defaults", "modelByChannel"].includes(id),
  );
  const owners = (config.commands?.ownerAllowFrom ?? []).map((owner) => `${owner}`.trim());
  const addresses = channels.flatMap(([channel, { allowFrom = [] }]) => {
    const onlySender = owners.length === 0 && allowFrom.length === 1 ? [`${allowFrom[0]}`.trim()] : [];
    const isHere = (owner: string) =>
      owner.includes(":") ? sdk.normalizeMessageChannel(owner.split(":")[0]) === channel : channels.length === 1;
    return [...owners.filter(isHere), ...onlySender]
      .filter((to) => to && !to.includes("*"))
      .map((to) => ({ channel, to }));
  });
  const [address] = addresses.sort((a, b) => owners.indexOf(a.to) - owners.indexOf(b.to));
  const bindings = config.bindings?.filter(
    ({ match }) => match.channel === address?.channel && match.accountId !== "*",
  );
  return address && { ...address, accountId: bindings?.find((it) => it.agentId === agentId)?.match.accountId };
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
  const sent = await bestEffort("telling the owner", async () => {
    if (!address) return void unsent.push(heading);
    const today = await readStored({ shim, config: cfg }, agentId, firstOf(1), "causes").catch(() => undefined);
    const dearest = dearestCauses(today?.causes ?? []);
    const payloads = [{ text: lines(heading, dearest.length > 0 && "Dearest today:", ...dearest) }];
    return sdk.sendDurableMessageBatch({ cfg, ...address, payloads, durability: "best_effort" });
  });
  if (sent?.status === "sent") return;
  if (address) unsent.push(heading);
  unsent.splice(0, unsent.length - MAX_UNSENT);
  log.warn(`the owner could not be told of agent ${agentId}'s bill; check commands.ownerAllowFrom, and see /copilot`);
}
