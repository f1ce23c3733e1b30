// Says whether OpenClaw has another auth profile or model that can take a turn, which is then handed on early.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { fallbacksOf } from "../common/model-choice.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { ensureAuthProfileStore } from "../sdk/successors.ts";
import type { Route } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { resolveModels } from "./agent-models.ts";
import { runsHere } from "./catalog.ts";
import { hasOwnCredential, rewritesText } from "./claims.ts";
import { hasCredential } from "./route.ts";

const OF_AN_ACCOUNT = ["AUTH_REJECTED", "BILLING", "RATE_LIMITED"];

async function hasOtherProfile(attempt: Attempt, { agentDir }: Route): Promise<boolean> {
  const { config = {}, provider, modelId, authProfileId, authProfileIdSource } = attempt;
  // A turn on another profile would use the same credential, and meet the same limit.
  const isOverridden = provider === SUBSCRIPTION_PROVIDER && hasOwnCredential(config);
  if (!authProfileId || authProfileIdSource === "user" || isOverridden) return false;
  const store = await ensureAuthProfileStore(agentDir);
  const isUsable = (id: string) => id !== authProfileId && !sdk.isProfileInCooldown(store, id, undefined, modelId);
  return sdk.resolveAuthProfileOrder({ cfg: config, store, provider }).some(isUsable);
}

async function hasOtherModel(attempt: Attempt, { agentId, agentDir }: Route, shim: Shim): Promise<boolean> {
  const { config = {}, provider, modelId, isFinalFallbackAttempt } = attempt;
  if (isFinalFallbackAttempt !== false) return false;
  const names = fallbacksOf(sdk.resolveAgentConfig(config, agentId)?.model ?? config.agents?.defaults?.model);
  const chain = resolveModels(config, agentId, names, provider);
  const later = chain.slice(chain.findIndex((model) => model.provider === provider && model.modelId === modelId) + 1);
  // A job or a sub-agent may have a list of its own, which OpenClaw does not pass on.
  if (later.length === 0) return true;
  for (const model of later) {
    const isOurs = runsHere(config, model);
    // Under a policy that rewrites text, another runtime is refused.
    if (!isOurs && rewritesText(shim, config, model)) continue;
    // Here a subscription may run on a login, which OpenClaw knows nothing of.
    const needsNoOtherKey = model.provider === provider || (isOurs && model.provider === SUBSCRIPTION_PROVIDER);
    if (needsNoOtherKey || (await hasCredential(config, model.provider, agentDir))) return true;
  }
  return false;
}

/** `code` is that of the failure. Another profile helps only against what is an account's own. */
export const hasFallback = async (attempt: Attempt, route: Route, shim: Shim, code: string): Promise<boolean> =>
  (await hasOtherModel(attempt, route, shim)) || (OF_AN_ACCOUNT.includes(code) && hasOtherProfile(attempt, route));
