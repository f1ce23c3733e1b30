// The models that the stock policies give turns to.
import { cacheFor } from "../common/cache.ts";
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { splitModelName } from "../common/model-choice.ts";
import { policiesOf } from "../common/plugin-config.ts";
import type { Config } from "../common/types.ts";
import { resolveModel } from "../routes/call-settings.ts";
import * as sdk from "../sdk/exports.ts";

export const NO_SUCH_MODEL = "OpenClaw has no such model or no key for it";

const verdicts = new WeakMap<Config, Map<string, boolean>>();

/** Those of a rule's `model` or a budget's `then` that no agent can use. Only a turn can tell for a subscription's. */
export async function listUnusableModels(config: Config): Promise<string[]> {
  const named = policiesOf(config).flatMap(({ use, settings = {} }) => {
    const holders = [settings, ...Object.values(settings.senders ?? {}), ...[settings.rules ?? []].flat()];
    return use ? (holders as { then?: string; model?: string }[]).flatMap((it) => it?.then ?? it?.model ?? []) : [];
  });
  const isUsable = cacheFor(verdicts, config);
  for (const name of named) if (!isUsable.has(name)) isUsable.set(name, await canUse(config, name));
  return [...new Set(named)].filter((name) => !isUsable.get(name));
}

async function canUse(config: Config, name: string): Promise<boolean> {
  const choice = splitModelName(name);
  if (choice.provider === SUBSCRIPTION_PROVIDER) return true;
  for (const agentId of sdk.listAgentIds(config)) if (await resolveModel({ config, agentId, ...choice })) return true;
  return false;
}
