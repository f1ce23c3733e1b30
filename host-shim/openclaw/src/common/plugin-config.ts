import { currentConfig } from "../sdk/successors.ts";
import { HARNESS_ID } from "./ids.ts";
import type { Config } from "./types.ts";

interface PolicyEntry {
  use?: string;
  mode?: string;
  settings?: Record<string, unknown>;
  agents?: string[];
  exceptModels?: string[];
}

/** An agent's use of a model. Without an agent, it stands for every agent's. */
export interface Subject {
  agentId?: string;
  provider: string;
  modelId?: string;
}

/** This plugin's own settings. OpenClaw ignores the case of a plugin's id, and spaces around it. */
export function pluginConfigOf({ plugins }: Config): Record<string, unknown> | undefined {
  const entries = Object.entries(plugins?.entries ?? {});
  return entries.findLast(([id, entry]) => id.trim().toLowerCase() === HARNESS_ID && entry.config)?.[1].config;
}

export const policiesOf = (config: Config): PolicyEntry[] => (pluginConfigOf(config)?.policies as PolicyEntry[]) ?? [];

export const hasPolicies = (): boolean => policiesOf(currentConfig()).length > 0;

const normalize = (name: string) => name.trim().toLowerCase();

export function matchesGlob(glob: string, name: string): boolean {
  const literal = normalize(glob).replace(/[$()+.[\\\]^{|}]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll("?", ".").replaceAll("*", ".*")}$`).test(normalize(name));
}

/** The shim has the same rule. It is repeated here so that an exempt turn runs even when the shim cannot. */
export function policiesCovering(config: Config, { agentId, provider, modelId }: Subject): PolicyEntry[] {
  return policiesOf(config).filter(
    ({ agents, exceptModels = [] }) =>
      (!agents?.length || agents.some((id) => normalize(id) === agentId)) &&
      !exceptModels.some((glob) => matchesGlob(glob, `${provider}/${modelId}`)),
  );
}

export const isEnforced = ({ mode }: PolicyEntry): boolean => mode !== "monitor";

export const enforcesPolicies = (config: Config, subject: Subject): boolean =>
  policiesCovering(config, subject).some(isEnforced);
