// Sends the owner messages in their own chat, with no model call. A message is stored until it has been delivered.
import { setTimeout as sleep } from "node:timers/promises";
import { bestEffort, warnOnce } from "../common/log.ts";
import { lines, paragraphs, withoutLinks } from "../prompt/text.ts";
import * as sdk from "../sdk/exports.ts";
import { singleton } from "../sdk/singleton.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { RunParams } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { dearestCauses, nameOfTurn } from "../usage/causes.ts";
import { firstOf, readStored } from "../usage/stored.ts";
import { namesAnOwner, ownersAddress } from "./address.ts";
import { changeAlerts, readAlerts, type Alerts } from "./store.ts";

export const HOUR_MS = 3_600_000;
/** What comes on top waits, and is sent as one message. */
const MAX_MESSAGES_IN_AN_HOUR = 12;
const MAX_UNSENT = 20;
/** A send that failed may still have arrived, so the pause doubles. */
const [FIRST_RETRY_MS, LONGEST_RETRY_MS] = [30_000, 6 * HOUR_MS];
/** How long a failed turn's reply waits, so that the owner hears first. */
const HEAD_START_MS = 15_000;

const BILL_IN_BRIEF = "⚠️ The assistant's spending is near a limit, or far above its usual.";
const NAME_AN_OWNER = "If you are the owner, add yourself to commands.ownerAllowFrom to get the details here.";

const sender = singleton("alert-sender", () => ({ last: Promise.resolve(), isBusy: false, failures: 0, retryAt: 0 }));

export function enqueue(alerts: Alerts, { agentId, text, brief }: Alerts["unsent"][number]): void {
  if (alerts.unsent.length < MAX_UNSENT)
    alerts.unsent.push({ agentId, text: withoutLinks(text), brief: withoutLinks(brief) });
  else alerts.dropped++;
}

const textsOf = ({ unsent, dropped }: Alerts, field: "text" | "brief"): string[] => [
  ...unsent.map((alert) => alert[field]),
  ...(dropped > 0 ? [`${dropped} later alerts are left out. /copilot shows what is wrong now.`] : []),
];

/** More may have come since these were read. */
function remove({ unsent, dropped }: Alerts) {
  changeAlerts((latest) =>
    Object.assign(latest, { unsent: latest.unsent.slice(unsent.length), dropped: latest.dropped - dropped }),
  );
}

/** For an answer that only the owner reads. */
export function takeUnsentAlerts(): string[] {
  const alerts = readAlerts();
  const texts = sender.isBusy ? [] : textsOf(alerts, "text");
  if (texts.length > 0) remove(alerts);
  return texts;
}

async function sendUnsent() {
  const [alerts, cfg, now] = [readAlerts(), currentConfig(), Date.now()];
  const recent = alerts.sentAt.filter((at) => Math.abs(now - at) < HOUR_MS);
  if (alerts.unsent.length === 0 || recent.length >= MAX_MESSAGES_IN_AN_HOUR) return;
  const address = ownersAddress(cfg, alerts.unsent[0]!.agentId ?? sdk.listAgentIds(cfg)[0]);
  if (!address) return warnOnce("no chat of an owner's is known for alerts; set commands.ownerAllowFrom");

  const texts = namesAnOwner(cfg) ? textsOf(alerts, "text") : [...textsOf(alerts, "brief"), NAME_AN_OWNER];
  changeAlerts((latest) => (latest.sentAt = [...recent, now]));
  sender.isBusy = true;
  // OpenClaw's own queue would send each failed try again.
  const message = { cfg, ...address, payloads: [{ text: paragraphs(...texts) }], skipQueue: true };
  const send = () => sdk.sendDurableMessageBatch({ ...message, durability: "best_effort" });
  const isSent = (await bestEffort("telling the owner", send))?.status === "sent";
  if (isSent) remove(alerts);
  else warnOnce("an alert did not reach the owner, and will be sent again; /copilot shows it too");
  const failures = isSent ? 0 : sender.failures + 1;
  const pause = isSent ? 0 : Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
  Object.assign(sender, { isBusy: false, failures, retryAt: Date.now() + pause });
}

/** Gives true if nothing is left to send. A slow channel is not waited for. */
export async function sendAlerts(): Promise<boolean> {
  sender.last = sender.last.then(() => bestEffort("sending alerts", sendUnsent));
  await Promise.race([sender.last, sleep(HEAD_START_MS, undefined, { ref: false })]);
  return readAlerts().unsent.length === 0;
}

export async function retryAlerts(): Promise<void> {
  if (Date.now() >= sender.retryAt) await sendAlerts();
}

/** For a notice of the shim's about the bill. `turn` is the one that gave rise to it. */
export async function tellOfBill(
  shim: Shim,
  turn: Pick<RunParams, "agentId" | "facts" | "names">,
  message: string,
): Promise<void> {
  // Usage is stored by UTC's days, and the present one may have only just begun.
  const [from, source] = [firstOf(1.5), { shim, config: currentConfig() }];
  const recent = await readStored(source, turn.agentId, from, "causes").catch(() => undefined);
  const dearest = dearestCauses(recent?.causes ?? []);
  const text = lines(
    `⚠️ ${nameOfTurn(turn)}: ${message}`,
    dearest.length > 0 && `Dearest since ${from} (UTC):`,
    ...dearest,
  );
  changeAlerts((alerts) => enqueue(alerts, { agentId: turn.agentId, text, brief: BILL_IN_BRIEF }));
  await sendAlerts();
}
