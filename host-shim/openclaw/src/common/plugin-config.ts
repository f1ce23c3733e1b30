import { HARNESS_ID } from "./ids.ts";
import type { Config } from "./types.ts";

/** This plugin's own settings. OpenClaw ignores the case of a plugin's id, and spaces around it. */
export function pluginConfigOf({ plugins }: Config): Record<string, unknown> | undefined {
  const entries = Object.entries(plugins?.entries ?? {});
  return entries.findLast(([id, entry]) => id.trim().toLowerCase() === HARNESS_ID && entry.config)?.[1].config;
}

/** While a policy is enforced, no turn may go to another runtime, where it would not apply. */
export function enforcesPolicies(config: Config): boolean {
  const policies = pluginConfigOf(config)?.policies as { mode?: string }[] | undefined;
  return policies?.some(({ mode }) => mode !== "monitor") === true;
}
