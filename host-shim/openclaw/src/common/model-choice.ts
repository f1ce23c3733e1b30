// Reads what OpenClaw's config says of models.
import * as sdk from "../sdk/exports.ts";
import type { Config } from "./types.ts";

/** A `model` setting is either a name or a name with fallbacks. */
type Choice = string | { primary?: string; fallbacks?: string[] } | undefined;

export const primaryOf = (choice: Choice): string | undefined =>
  typeof choice === "string" ? choice : choice?.primary;

export const fallbacksOf = (choice: Choice): string[] => (typeof choice === "object" && choice.fallbacks) || [];

/** A model's id may have slashes of its own. */
export function splitModelName(name: string): { provider: string; modelId: string } {
  const [provider = "", ...id] = name.split("/");
  return { provider: provider.toLowerCase(), modelId: id.join("/") };
}

/** The provider's entry, and the model's entry in it. */
export function findModelEntries(config: Config | undefined, model: { provider: string; modelId: string }) {
  const endpoint = sdk.findNormalizedProviderValue(config?.models?.providers, model.provider);
  return { endpoint, listed: endpoint?.models?.find(({ id }) => id === model.modelId) };
}
