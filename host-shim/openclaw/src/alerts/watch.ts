// Finds a mistake in the config or in a policy's file before a turn has to, and sends the alerts that are waiting.
import { bestEffort } from "../common/log.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import { listUnusableModels, NO_SUCH_MODEL } from "../policy/named-models.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Shim } from "../shim/shim.ts";
import { CONFIG, ofConfig, ofPolicyFile, ofPolicyModel, type Diagnosis } from "./diagnosis.ts";
import { beginOutage, endOutages } from "./outages.ts";
import { retryAlerts } from "./owner.ts";
import { readAlerts } from "./store.ts";

const INTERVAL_MS = 30_000;

/** Each is a diagnosis and its cause. */
async function findFaults(shim: Shim): Promise<[Diagnosis, string][]> {
  const fault = await shim.configFault();
  if (fault) return [[ofConfig(fault), fault]];
  const [{ policies }, models] = [await shim.call("status", {}), await listUnusableModels(currentConfig())];
  return [
    ...policies.flatMap(({ name, lastRefusal: it }): [Diagnosis, string][] =>
      it ? [[ofPolicyFile(name), `${it.path}: ${it.reason}`]] : [],
    ),
    ...models.map((model): [Diagnosis, string] => [ofPolicyModel(model), NO_SUCH_MODEL]),
  ];
}

const isOfConfig = (subject: string) => subject.startsWith(CONFIG);

async function checkConfig(shim: Shim) {
  const faults = await findFaults(shim);
  for (const [diagnosis, cause] of faults) await beginOutage(diagnosis, { cause });
  const present = faults.map(([{ subject }]) => subject);
  // While the plugin cannot start, nothing else of its config is known.
  if (!present.includes(CONFIG)) await endOutages((subject) => isOfConfig(subject) && !present.includes(subject));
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
