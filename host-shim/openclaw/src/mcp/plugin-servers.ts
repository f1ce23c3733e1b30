// The MCP servers that other plugins contribute.
//
// The SDK decides which exist and resolves their paths, but shows them only in the form of Codex's config. That form
// lacks some settings, and refuses a `*` in a filter, so these are read from the plugin's own declaration.
import fs from "node:fs";
import path from "node:path";
import { isRecord, parseJson, record, strings } from "../common/json.ts";
import { bestEffort, errorText, log } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { ServerEntry } from "./settings.ts";

type Request = Parameters<typeof sdk.loadCodexBundleMcpThreadConfig>[0];
type Manifest = NonNullable<Request["manifestRegistry"]>["plugins"][number];

interface Scope {
  workspaceDir: string;
  cfg?: Config;
  /** The chat's switches for servers. */
  switches: Record<string, boolean>;
}

const UNSHOWN = ["auth", "oauth", "sslVerify", "clientCert", "clientKey", "toolFilter"];
const REFUSED_FILTER = /^Cannot project mcp\.servers\.(.+)\.toolFilter\./;

const milliseconds = (seconds: unknown) => (typeof seconds === "number" ? seconds * 1000 : undefined);

function declaredServers({ format, bundleFormat, rootDir, mcpServers }: Manifest): Record<string, unknown> {
  if (format !== "bundle") return record(mcpServers);
  const read = (name: string) => {
    const file = path.resolve(rootDir, name);
    return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ? parseJson(fs.readFileSync(file, "utf8")) : {};
  };
  // A manifest's `mcpServers` holds servers, or the paths of further files.
  const inManifest = record(read(`.${bundleFormat}-plugin/plugin.json`)).mcpServers;
  const files = bundleFormat === "agent" ? ["mcp.json"] : [".mcp.json", ...strings([inManifest].flat())];
  const sources = [...files.map(read), inManifest].map(record);
  return Object.fromEntries(
    sources.flatMap((map) => Object.entries([map.mcpServers, map.servers].find(isRecord) ?? map)),
  );
}

/** OpenClaw merges manifests in order, so this one takes the filters away and spells `cwd` as Codex's form needs it. */
function amendment(plugin: Manifest, declared: Record<string, unknown>): Manifest {
  const changes = Object.entries(declared).flatMap(([name, server]) => {
    const { toolFilter, cwd, workingDirectory } = record(server);
    // Without a `workingDirectory`, OpenClaw would give the amendment a `cwd` of its own.
    const change = {
      toolFilter: null,
      workingDirectory: ".",
      ...(!cwd && workingDirectory ? { cwd: workingDirectory } : {}),
    };
    return toolFilter || workingDirectory ? [[name, change]] : [];
  });
  return { ...plugin, format: "openclaw", mcpServers: Object.fromEntries(changes) };
}

function toEntry(shown: Record<string, unknown>, declared: ServerEntry): ServerEntry {
  const { command, args, cwd, url, bearer_token_env_var: token } = shown;
  const fromEnv = Object.entries(shown.env_http_headers ?? {}).map(([name, variable]) => [name, `\${${variable}}`]);
  return {
    ...{ command, args, cwd, url, type: declared.type },
    transport: declared.transport ?? (declared.type ? undefined : "either"),
    env: { ...record(declared.env), ...record(shown.env) },
    // OpenClaw sends a placeholder as it is written, and so keeps the gateway's variables from a plugin's server.
    headers: {
      ...(shown.http_headers as object),
      ...Object.fromEntries(fromEnv),
      ...(typeof token === "string" && { Authorization: `Bearer \${${token}}` }),
    },
    connectionTimeoutMs: milliseconds(shown.startup_timeout_sec),
    requestTimeoutMs: milliseconds(shown.tool_timeout_sec),
    supportsParallelToolCalls: shown.supports_parallel_tool_calls,
    toolFilter: { include: shown.enabled_tools, exclude: shown.disabled_tools },
    ...Object.fromEntries(Object.entries(declared).filter(([key]) => UNSHOWN.includes(key))),
  };
}

/** Without `plugins`, OpenClaw reads them all from disk. A server whose filter it refuses is added to `refused`. */
async function load(scope: Scope, plugins: Manifest[] | undefined, refused: Set<string>) {
  const { workspaceDir, cfg } = scope;
  const mcpServers = { ...scope.switches };
  for (;;) {
    try {
      const manifestRegistry = plugins && { plugins };
      return await sdk.loadCodexBundleMcpThreadConfig({
        workspaceDir,
        cfg,
        manifestRegistry,
        toolOverrides: { mcpServers },
      });
    } catch (error) {
      const [, name] = REFUSED_FILTER.exec(errorText(error)) ?? [];
      if (!name || mcpServers[name] === false) throw error;
      mcpServers[name] = false;
      refused.add(name);
    }
  }
}

/**
 * OpenClaw does not say which plugin a server came from, or whether a plugin is enabled. One load therefore serves only
 * plugins whose servers all have different names.
 */
async function inBatches(known: Manifest[]) {
  const batches: { plugins: Manifest[]; declared: Record<string, unknown> }[] = [];
  for (const plugin of known) {
    const declared = await bestEffort(`reading the MCP servers of ${plugin.id}`, () => declaredServers(plugin));
    if (!declared) continue;
    const last = batches.at(-1);
    const batch = last && !Object.keys(declared).some((name) => name in last.declared) ? batches.pop() : undefined;
    batches.push({
      plugins: [...(batch?.plugins ?? []), plugin, amendment(plugin, declared)],
      declared: { ...batch?.declared, ...declared },
    });
  }
  return batches;
}

/**
 * Gives the plugins' servers, and the names of all the servers, the config's too, that have one connection for every
 * sender. `areAll` is false if plugins may be installed besides those in `known`.
 */
export async function findPluginServers(scope: Scope, known: Manifest[], areAll: boolean) {
  const entries = new Map<string, ServerEntry>();
  const shared = new Set<string>();
  const refused = new Set<string>();
  const add = async (plugins: Manifest[] | undefined, declared: Record<string, unknown> = {}) => {
    const { diagnostics, configPatch, staticServerNames } = await load(scope, plugins, refused);
    for (const { pluginId, message } of diagnostics) log.warn(`MCP servers of ${pluginId}: ${message}`);
    for (const name of staticServerNames) shared.add(name);
    for (const [name, shown] of Object.entries(configPatch?.mcp_servers ?? {})) {
      entries.set(name, toEntry(shown, record(declared[name])));
    }
    return true;
  };

  let loaded = !areAll && (await bestEffort("reading the MCP servers of other plugins", () => add(undefined)));
  for (const { plugins, declared } of await inBatches(known)) {
    const ids = [...new Set(plugins.map(({ id }) => id))].join(", ");
    loaded = (await bestEffort(`reading the MCP servers of ${ids}`, () => add(plugins, declared))) || loaded;
  }
  // Each load names the config's servers too, and no plugin's fault may cost those.
  if (!loaded) await add([]);
  for (const name of [...refused].filter((name) => !entries.has(name))) {
    log.warn(`MCP server "${name}" offers no tools: its toolFilter has a "*". Define it in mcp.servers.`);
  }
  return { entries, shared };
}
