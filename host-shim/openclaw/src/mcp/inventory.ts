// Finds the MCP servers of a chat: those of `mcp.servers`, and those that other plugins contribute.
import type { BaseAttempt } from "../common/types.ts";
import { findPluginServers } from "./plugin-servers.ts";
import type { ServerEntry } from "./settings.ts";

export interface Inventory {
  /** The enabled servers, in the order that decides which of two keeps a name that both want. */
  entries: Map<string, ServerEntry>;
  /** Those with one connection for all senders. OpenClaw itself connects to the others, for each sender. */
  shared: string[];
  /** True if OpenClaw may have a server to connect to. */
  perSender: boolean;
}

/** The installed plugins, unless the attempt knows only some. OpenClaw then reads them all from disk. */
export function manifestsOf({ preparedModelRuntime }: BaseAttempt) {
  const snapshot = preparedModelRuntime?.metadataSnapshot;
  return snapshot?.pluginIds ? undefined : snapshot?.manifestRegistry;
}

export async function takeInventory(attempt: BaseAttempt, workspaceDir: string): Promise<Inventory> {
  const { config: cfg } = attempt;
  const switches = attempt.toolOverrides?.mcpServers ?? {};
  const configured = Object.entries(cfg?.mcp?.servers ?? {}).filter(([name, { enabled }]) =>
    Object.hasOwn(switches, name) ? switches[name] : enabled !== false,
  );
  const manifests = attempt.preparedModelRuntime?.metadataSnapshot?.manifestRegistry?.plugins ?? [];
  const plugins = manifests.filter((plugin) => plugin.format === "bundle" || plugin.mcpServers);
  const areAll = manifestsOf(attempt) !== undefined;
  const pluginsMayAdd = !areAll || plugins.length > 0;
  if (configured.length === 0 && !pluginsMayAdd) return { entries: new Map(), shared: [], perSender: false };

  const found = await findPluginServers({ workspaceDir, cfg, switches }, plugins, areAll);
  const entries = new Map<string, ServerEntry>([...found.entries, ...configured]);
  const shared = [...found.shared].filter((name) => entries.has(name)).sort((a, b) => a.localeCompare(b));
  return { entries, shared, perSender: pluginsMayAdd || shared.length < entries.size };
}
