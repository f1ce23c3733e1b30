// OpenClaw's doctor loads this module by its name. No config key has been retired, so there is nothing to repair.

export const legacyConfigRules = [];

export function normalizeCompatibilityConfig<Config>({ cfg }: { cfg: Config }): { config: Config; changes: string[] } {
  return { config: cfg, changes: [] };
}
