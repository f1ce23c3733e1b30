// Finds the settings that steer the inside of OpenClaw's own agent loop, and so cannot apply to Copilot's.
import type { Config } from "../common/types.ts";

const SUMMARY_SETTINGS = [
  "provider",
  "model",
  "thinkingLevel",
  "keepRecentTokens",
  "recentTurnsPreserve",
  "identifierPolicy",
  "qualityGuard",
  "midTurnPrecheck",
] as const;

/** Each key, and what happens instead. It takes the config as written, since OpenClaw gives some keys a default. */
export function builtinOnlySettings({ agents, diagnostics }: Config): { key: string; instead: string }[] {
  const { compaction = {}, contextPruning } = agents?.defaults ?? {};
  const summaryKeys = SUMMARY_SETTINGS.filter((name) => compaction[name] !== undefined);
  const groups: [instead: string, keys: (string | false | undefined)[]][] = [
    [
      "The thread keeps tool results until it is compacted.",
      [contextPruning?.mode === "cache-ttl" && "agents.defaults.contextPruning"],
    ],
    [
      "Copilot's runtime compacts the thread with the chat's model. The plugin's infiniteSessionConfig says when.",
      [
        ...summaryKeys,
        ...(compaction.mode === "safeguard" ? ["mode"] : []),
        ...(compaction.enabled === false ? ["enabled"] : []),
      ].map((name) => `agents.defaults.compaction.${name}`),
    ],
    ["No trace of the prompt cache is written.", [diagnostics?.cacheTrace?.enabled && "diagnostics.cacheTrace"]],
  ];
  return groups.flatMap(([instead, keys]) => keys.flatMap((key) => (key ? [{ key, instead }] : [])));
}
