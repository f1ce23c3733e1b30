// What the owner has been told, and has yet to be. The adapter keeps this, since the shim may be what is down.
import path from "node:path";
import { errorText, warnOnce } from "../common/log.ts";
import * as sdk from "../sdk/exports.ts";
import { resolveStateDir } from "../sdk/runtime.ts";
import { singleton } from "../sdk/singleton.ts";

const VERSION = 1;

/** Times are in milliseconds since the epoch. */
export interface Outage {
  /** Failures with one key are one outage. */
  key: string;
  /** Whatever has failed in it. A success of any of these ends it. */
  subjects: string[];
  title: string;
  cause: string;
  remedy: string;
  /** What the owner reads when it has ended. */
  over: string;
  since: number;
  lastAt: number;
  failures: number;
  isTold: boolean;
}

export interface Alerts {
  outages: Outage[];
  /** The outages that the owner was told of in the last day. */
  told: { key: string; at: number }[];
  /** `brief` is for an address that is only presumed to be the owner's. */
  unsent: { agentId?: string; text: string; brief: string }[];
  /** How many more there were than `unsent` has room for. */
  dropped: number;
  /** The messages of the last hour. */
  sentAt: number[];
}

/** A full disk is an outage too, and must not have the owner told with every turn. */
const memory = singleton("alerts", (): { unsaved?: Alerts } => ({}));

const file = () => path.join(resolveStateDir(), "copilot/alerts.json");

function warn(error: unknown): undefined {
  return void warnOnce(`alerts are kept in memory, and a restart may repeat them: ${errorText(error)}`);
}

function load(): Alerts | undefined {
  try {
    const stored = sdk.loadJsonFile<Alerts & { version: number }>(file());
    return [stored?.outages, stored?.told, stored?.unsent, stored?.sentAt].every(Array.isArray) &&
      stored?.version === VERSION
      ? stored
      : undefined;
  } catch (error) {
    return warn(error);
  }
}

export const readAlerts = (): Alerts =>
  structuredClone(memory.unsaved) ?? load() ?? { outages: [], told: [], unsent: [], dropped: 0, sentAt: [] };

/** It is synchronous, so that turns which fail together see each other's changes. */
export function changeAlerts<Result>(change: (alerts: Alerts) => Result): Result {
  const alerts = readAlerts();
  const result = change(alerts);
  try {
    sdk.saveJsonFile(file(), { version: VERSION, ...alerts });
    memory.unsaved = undefined;
  } catch (error) {
    memory.unsaved = alerts;
    warn(error);
  }
  return result;
}
