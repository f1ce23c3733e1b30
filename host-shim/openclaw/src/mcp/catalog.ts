// Tells OpenClaw's "Tool access" view which MCP tools a chat has. It starts no server.
import type { AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness";
import * as sdk from "../sdk/exports.ts";
import { mcpPool } from "./shared-pool.ts";
import { describeTool, passesFilter } from "./tools.ts";

type LoadCatalog = NonNullable<AgentHarnessV2["loadMcpToolCatalog"]>;
type McpToolCatalog = NonNullable<Awaited<ReturnType<LoadCatalog>>>;

export const loadMcpToolCatalog: LoadCatalog = async ({ sessionId, mcpServerNames, toolOverrides }) => {
  const running = mcpPool.running(sessionId).filter((server) => server.catalog);
  if (running.length === 0) return undefined;
  const safeNames = sdk.assignMcpCatalogSafeServerNames(mcpServerNames);
  const denials = new Map(Object.entries(toolOverrides?.mcpToolsDeny ?? {}));
  const servers: McpToolCatalog["servers"] = {};
  const tools: McpToolCatalog["tools"] = [];

  for (const server of running) {
    const { settings, catalog } = server;
    const { name: serverName, include, exclude } = settings;
    const safeServerName = safeNames.get(serverName);
    if (!safeServerName) continue;
    const deniedToolNames = denials.get(serverName) ?? [];
    const listed = (catalog?.tools ?? []).filter(({ name }) => passesFilter(settings, name));
    servers[serverName] = {
      serverName,
      safeServerName,
      launchSummary: settings.endpoint.transport,
      toolCount: listed.length,
      resources: catalog?.hasResources ? {} : undefined,
      prompts: catalog?.hasPrompts ? {} : undefined,
      toolFilter: { include, exclude },
      deniedToolNames,
    };
    for (const tool of listed) {
      const { name: toolName, title, inputSchema } = tool;
      const fallbackDescription = describeTool(serverName, tool);
      const deniedBySession = deniedToolNames.includes(toolName) || undefined;
      tools.push({ serverName, safeServerName, toolName, title, inputSchema, fallbackDescription, deniedBySession });
    }
  }
  return {
    version: 1,
    generatedAt: Date.now(),
    servers,
    tools: tools.filter((tool) => !tool.deniedBySession),
    sessionDeniedTools: tools.filter((tool) => tool.deniedBySession),
  };
};
