// The models that the stock policies give turns to.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { splitModelName } from "../common/model-choice.ts";
import { policiesOf } from "../common/plugin-config.ts";
import type { Config } from "../common/types.ts";
import { resolveModel } from "../routes/call-settings.ts";
import * as sdk from "../sdk/exports.ts";

export const NO_SUCH_MODEL = "OpenClaw has no such model or no key for it";

/** Those of a rule's `model` and a budget's `then`. */
export function listNamedModels(config: Config): string[] {
  const named = policiesOf(config).flatMap(({ use, settings = {} }) => {
    const holders = [settings, ...Object.values(settings.senders ?? {}), ...[settings.rules ?? []].flat()];
    return use ? (holders as { then?: string; model?: string }[]).flatMap((it) => it?.then ?? it?.model ?? []) : [];
  });
  return [...new Set(named)];
}

/** Only a turn can tell for a subscription's. It loads providers' plugins, so a gateway must not ask during a reload. */
export async function canUse(config: Config, name: string): Promise<boolean> {
  const choice = splitModelName(name);
  if (choice.provider === SUBSCRIPTION_PROVIDER) return true;
  for (const agentId of sdk.listAgentIds(config)) if (await resolveModel({ config, agentId, ...choice })) return true;
  return false;
}
