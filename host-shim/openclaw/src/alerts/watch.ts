// Finds a config or a policy's file that does not load before a turn has to, and sends the alerts that are waiting.
import { bestEffort } from "../common/log.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import type { Shim } from "../shim/shim.ts";
import { CONFIG, ofConfig, ofPolicyFile } from "./diagnosis.ts";
import { beginOutage, endOutages } from "./outages.ts";
import { retryAlerts } from "./owner.ts";
import { readAlerts } from "./store.ts";

const INTERVAL_MS = 30_000;

async function checkConfig(shim: Shim) {
  const cause = await shim.configFault();
  if (cause) return void (await beginOutage(ofConfig(cause), { cause }));
  const refused: string[] = [];
  for (const { name, lastRefusal } of (await shim.call("status", {})).policies) {
    if (!lastRefusal) continue;
    const diagnosis = ofPolicyFile(name);
    refused.push(diagnosis.subject!);
    await beginOutage(diagnosis, { cause: `${lastRefusal.path}: ${lastRefusal.reason}` });
  }
  await endOutages((subject) => subject === CONFIG || (subject.startsWith("file ") && !refused.includes(subject)));
}

/** OpenClaw starts it again after each edit of the plugin's config. */
export function createWatchService(shim: Shim) {
  let timer: NodeJS.Timeout | undefined;
  async function watch(isEdited: boolean) {
    const isBroken = () => readAlerts().outages.some(({ subjects }) => subjects.includes(CONFIG));
    await bestEffort("checking the config", () => (isEdited || hasPolicies() || isBroken()) && checkConfig(shim));
    await retryAlerts();
  }
  return {
    start() {
      timer = setInterval(() => void watch(false), INTERVAL_MS).unref();
      void watch(true);
    },
    stop: () => clearInterval(timer),
  };
}
