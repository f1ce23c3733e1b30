// Finds a mistake in the config or in a policy's file before a turn has to, and sends the alerts that are waiting.
import { bestEffort } from "../common/log.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import { listNamedModels } from "../policy/named-models.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Shim } from "../shim/shim.ts";
import { CONFIG, namedModelOf, ofConfig, ofPolicyFile } from "./diagnosis.ts";
import { beginOutage, endOutages } from "./outages.ts";
import { retryAlerts } from "./owner.ts";
import { readAlerts } from "./store.ts";

const INTERVAL_MS = 30_000;

const isOfConfig = (subject: string) => subject.startsWith(CONFIG);

async function checkConfig(shim: Shim) {
  const fault = await shim.configFault();
  if (fault) return void (await beginOutage(ofConfig(fault), { cause: fault }));
  const unresolved = listNamedModels(currentConfig()).map(namedModelOf);
  for (const { name, lastRefusal } of (await shim.call("status", {})).policies) {
    if (!lastRefusal) continue;
    const diagnosis = ofPolicyFile(name);
    unresolved.push(diagnosis.subject!);
    await beginOutage(diagnosis, { cause: `${lastRefusal.path}: ${lastRefusal.reason}` });
  }
  await endOutages((subject) => isOfConfig(subject) && !unresolved.includes(subject));
}

/** OpenClaw starts it again after each edit of the plugin's config. */
export function createWatchService(shim: Shim) {
  let timer: NodeJS.Timeout | undefined;
  async function watch(isEdited: boolean) {
    const isBroken = () => readAlerts().outages.some(({ subjects }) => subjects.some(isOfConfig));
    await bestEffort("checking the config", () => (isEdited || hasPolicies() || isBroken()) && checkConfig(shim));
    await bestEffort("sending alerts", retryAlerts);
  }
  return {
    start() {
      timer = setInterval(() => void watch(false), INTERVAL_MS).unref();
      void watch(true);
    },
    stop: () => clearInterval(timer),
  };
}
