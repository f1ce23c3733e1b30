// Gathers the MCP tools that an attempt may use. No failure here fails the turn: it runs without those tools.
import type { AttemptContext } from "../common/attempt.ts";
import { bestEffort, errorText, log } from "../common/log.ts";
import type { Attempt, Config, Tool } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { SessionEntry } from "../sdk/runtime.ts";
import { getSessionEntry } from "../sdk/successors.ts";
import { createMcpAccess } from "./access.ts";
import { readProfileToken, withBearer } from "./auth-profile.ts";
import { createGuardedFetch } from "./guarded-fetch.ts";
import { manifestsOf, takeInventory, type Inventory } from "./inventory.ts";
import type { ServerDeps } from "./server.ts";
import { readSettings, type HttpEndpoint, type ServerSettings } from "./settings.ts";
import { mcpPool } from "./shared-pool.ts";
import { buildTools, type Delivery, type McpTool } from "./tools.ts";

/** Only chats of these kinds can have been spawned by another. */
const SPAWNABLE = /(^|:)(subagent|acp|dashboard):/i;

interface McpTools {
  /** The tools of servers that the plugin connects to. */
  own: McpTool[];
  /** The tools of servers that OpenClaw connects to for the turn's sender. */
  perSender: Tool[];
}

interface McpRequest {
  attempt: Attempt;
  context: AttemptContext;
  reservedNames: string[];
  /** Asked at each call, when it is known which tools the model was offered. */
  deliveryOf: (name: string) => Delivery;
  signal: AbortSignal;
  /** Takes what must be done when the attempt ends. */
  addCleanup(cleanup: () => Promise<void>): void;
}

async function readInheritance(config?: Config, sessionKey?: string): Promise<SessionEntry> {
  if (!sessionKey || !SPAWNABLE.test(sessionKey)) return undefined;
  const agentId = sdk.parseAgentSessionKey(sessionKey)?.agentId;
  const storePath = sdk.resolveStorePath(config?.session?.store, { agentId });
  return getSessionEntry({ agentId, sessionKey, storePath });
}

export async function loadClient({ config, agentDir }: Partial<Attempt>): Promise<ServerDeps["createConnection"]> {
  const guard = sdk.loadFetchGuard();
  const { Connection } = await import("./connection.ts");
  return (settings, hooks) => {
    const createFetch = (endpoint: HttpEndpoint) => {
      const fetch = createGuardedFetch(guard, endpoint);
      const { authProfileId, url } = endpoint;
      if (!authProfileId) return fetch;
      return withBearer(fetch, url, async () => {
        const token = await readProfileToken(authProfileId, config, agentDir);
        hooks.onToken(token);
        return token;
      });
    };
    return new Connection(settings, { ...hooks, createFetch });
  };
}

function usableSettings({ entries }: Inventory, name: string): ServerSettings[] {
  try {
    return [readSettings(name, entries.get(name)!)];
  } catch (error) {
    log.warn(`MCP server "${name}" offers no tools: ${errorText(error)}`);
    return [];
  }
}

async function ownTools(request: McpRequest, inventory: Inventory): Promise<McpTool[]> {
  const { attempt, context, signal } = request;
  const { config, sessionId } = attempt;
  if (inventory.shared.length === 0) return [];
  const access = createMcpAccess(attempt, context, {
    own: await readInheritance(config, context.accessSessionKey),
    child: await readInheritance(config, attempt.trustedInternalHandoff?.sourceSessionKey),
  });
  const safeNames = sdk.assignMcpCatalogSafeServerNames(inventory.entries.keys());
  const wanted = inventory.shared
    .filter((name) => access.allowsServer(safeNames.get(name)!))
    .flatMap((name) => usableSettings(inventory, name));
  if (wanted.length === 0) return [];

  const createConnection = await loadClient({ config, agentDir: attempt.agentDir });
  if (signal.aborted) return [];
  const oneShot = Boolean(attempt.cleanupBundleMcpOnRunEnd || attempt.oneShotCliRun);
  const lease = await mcpPool.lease({ sessionId, wanted, oneShot, signal, createConnection });
  request.addCleanup(async () => {
    lease.release();
    // A running server would keep the command from exiting.
    if (attempt.oneShotCliRun) await mcpPool.stop(sessionId);
  });
  const denials = new Map(Object.entries(attempt.toolOverrides?.mcpToolsDeny ?? {}));
  const sources = lease.servers.map((server) => {
    const { name } = server.settings;
    return { server, safeName: safeNames.get(name)!, denied: denials.get(name) ?? [] };
  });
  return buildTools(sources, request.reservedNames, request.deliveryOf).filter(({ tool }) =>
    access.allowsTool(tool.name),
  );
}

async function perSenderTools({ attempt, context, reservedNames, addCleanup }: McpRequest): Promise<Tool[]> {
  const { config, sessionId, sessionKey, agentDir, agentAccountId, toolOverrides, toolsAllow } = attempt;
  const scoped = await sdk.materializeRequesterScopedMcpToolsForHarnessRun({
    ...{ sessionId, sessionKey, agentDir, agentAccountId, toolOverrides, toolsAllow },
    cfg: config,
    agentId: context.agentId,
    workspaceDir: context.workspace,
    manifestRegistry: manifestsOf(attempt),
    requesterSenderId: attempt.senderId,
    messageChannel: attempt.messageChannel ?? attempt.messageProvider,
    reservedToolNames: reservedNames,
    policyContext: {
      ...attempt,
      agentId: attempt.sandboxAgentId ?? context.agentId,
      sessionKey: context.accessSessionKey,
      runSessionKey: sessionKey,
      modelProvider: attempt.provider,
      messageProvider: attempt.messageProvider ?? attempt.messageChannel,
      sandboxToolPolicy: context.sandbox?.tools,
      pluginMetadataSnapshot: attempt.preparedModelRuntime?.metadataSnapshot,
    },
    warn: (message) => log.warn(message),
  });
  if (scoped) addCleanup(scoped.dispose);
  return scoped?.tools ?? [];
}

export async function gatherMcpTools(request: McpRequest): Promise<McpTools> {
  const { attempt, context } = request;
  const inventory = await bestEffort("finding the MCP servers", () => takeInventory(attempt, context.workspace));
  if (!inventory) return { own: [], perSender: [] };
  void mcpPool.stop(attempt.sessionId, inventory.shared);
  const [own = [], perSender = []] = await Promise.all([
    bestEffort("offering MCP tools", () => ownTools(request, inventory)),
    bestEffort("offering the sender's MCP tools", () => (inventory.perSender ? perSenderTools(request) : [])),
  ]);
  return { own, perSender };
}
