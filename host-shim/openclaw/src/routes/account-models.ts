// What is known of an agent's GitHub account. OpenClaw asks for its models before some turns, and a turn must not wait
// for GitHub, so they are cached and refreshed in the background.
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errorText, log } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import { singleton } from "../sdk/singleton.ts";
import type { ListedModel, Route } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { resolveSubscription } from "./route.ts";

const FRESH_MS = 3_600_000;
const RETRY_MS = 300_000;
/** OpenClaw itself gives up on a catalog after five seconds. */
const FIRST_WAIT_MS = 4_000;

interface Listing {
  /** A digest of what chose the account. */
  account: string;
  models: ListedModel[];
  expiresAt: number;
  firstAnswer?: Promise<void>;
}

// OpenClaw may ask one copy of the plugin for the catalog, and run the turn on another.
const listings = singleton("account-models", () => new Map<string, Listing>());

/** Gives none if the account cannot be asked. */
export async function listAccountModels(shim: Shim, config: Config, agentId: string): Promise<ListedModel[]> {
  const route = await resolveSubscription(config, agentId);
  const account = hash("sha256", JSON.stringify([route, shim.followConfig()]));
  const known = listings.get(agentId);
  // OpenClaw keeps the entries that it has, so their details are kept too until another account has answered.
  const listing: Listing = known?.account === account ? known : { account, models: known?.models ?? [], expiresAt: 0 };
  listings.set(agentId, listing);
  if (listing.expiresAt <= Date.now()) {
    listing.expiresAt = Date.now() + RETRY_MS;
    const answer = shim.call("models/list", route).then(
      ({ models }) => void Object.assign(listing, { models, expiresAt: Date.now() + FRESH_MS }),
      (error) => log.warn(`listing the Copilot models of agent ${agentId} failed: ${errorText(error)}`),
    );
    listing.firstAnswer ??= Promise.race([answer, sleep(FIRST_WAIT_MS, undefined, { ref: false })]);
  }
  await listing.firstAnswer;
  return listing.models;
}

/** What the account last said of a model, if it has been asked. */
export const findAccountModel = (agentId: string, modelId: string): ListedModel | undefined =>
  listings.get(agentId)?.models.find(({ id }) => id === modelId);

const resetDates = singleton("reset-dates", () => new Map<string, string>());

/** When the quota that has run out resets. Asking starts a runtime, so a date is kept until it comes. */
export async function findResetDate(shim: Shim, call: Route): Promise<string | undefined> {
  const { agentId, agentDir, model, authProfileId, resolvedApiKey, resolvedApiKeyHost } = call;
  const route = { agentId, agentDir, model, authProfileId, resolvedApiKey, resolvedApiKeyHost };
  const account = `${agentId} ${authProfileId}`;
  if (Date.parse(resetDates.get(account) ?? "") > Date.now()) return resetDates.get(account);
  const { quotas } = await shim.call("quota/read", route).catch(() => ({ quotas: [] }));
  const date = quotas.toSorted((a, b) => a.remainingPercent - b.remainingPercent)[0]?.resetDate;
  if (date) resetDates.set(account, date);
  return date ?? undefined;
}
