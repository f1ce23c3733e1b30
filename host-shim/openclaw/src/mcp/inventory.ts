// Finds the MCP servers of a chat: those of `mcp.servers`, and those that other plugins contribute.
import { errorText, log } from "../common/log.ts";
import type { BaseAttempt } from "../common/types.ts";
import { loadCodexBundleMcpThreadConfig } from "../sdk/exports.ts";
import type { ServerEntry } from "./settings.ts";

export interface Inventory {
  /** The enabled servers, in the order that decides which of two keeps a name that both want. */
  entries: Map<string, ServerEntry>;
  /** Those with one connection for all senders. OpenClaw itself connects to the others, for each sender. */
  shared: string[];
  /** True if OpenClaw may have a server to connect to. */
  perSender: boolean;
}

const milliseconds = (seconds: unknown) => (typeof seconds === "number" ? seconds * 1000 : undefined);

/** The SDK shows a plugin's server only in the form of Codex's config, which does not name an HTTP transport. */
function fromCodexForm(server: Record<string, unknown>): ServerEntry {
  const { command, args, env, cwd, url, bearer_token_env_var: token } = server;
  const fromEnv = Object.entries(server.env_http_headers ?? {}).map(([name, variable]) => [name, `\${${variable}}`]);
  return {
    ...{ command, args, env, cwd, url, transport: "either" },
    // OpenClaw sends a placeholder as it is written, and so keeps the gateway's variables from a plugin's server.
    headers: {
      ...(server.http_headers as object),
      ...Object.fromEntries(fromEnv),
      ...(typeof token === "string" && { Authorization: `Bearer \${${token}}` }),
    },
    connectionTimeoutMs: milliseconds(server.startup_timeout_sec),
    requestTimeoutMs: milliseconds(server.tool_timeout_sec),
    supportsParallelToolCalls: server.supports_parallel_tool_calls,
    toolFilter: { include: server.enabled_tools, exclude: server.disabled_tools },
  };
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
  const plugins = manifestsOf(attempt)?.plugins.filter((plugin) => plugin.format === "bundle" || plugin.mcpServers);
  const pluginsMayAdd = plugins?.length !== 0;
  if (configured.length === 0 && !pluginsMayAdd) return { entries: new Map(), shared: [], perSender: false };

  const load = (from: typeof plugins) =>
    loadCodexBundleMcpThreadConfig({
      workspaceDir,
      cfg,
      manifestRegistry: from && { plugins: from },
      toolOverrides: { mcpServers: switches },
    });
  const loaded = await load(plugins).catch((error: unknown) => {
    log.warn(`the MCP servers of other plugins offer no tools: ${errorText(error)}`);
    return load([]);
  });
  for (const { pluginId, message } of loaded.diagnostics) log.warn(`MCP servers of ${pluginId}: ${message}`);
  const contributed = Object.entries(loaded.configPatch?.mcp_servers ?? {});
  const entries = new Map<string, ServerEntry>([
    ...contributed.map(([name, server]) => [name, fromCodexForm(server)] as const),
    ...configured,
  ]);
  const shared = loaded.staticServerNames.filter((name) => entries.has(name));
  return { entries, shared, perSender: pluginsMayAdd || shared.length < entries.size };
}
