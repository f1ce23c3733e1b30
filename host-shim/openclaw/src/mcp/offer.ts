// OpenClaw knows its own MCP tools by metadata that a plugin cannot set. These functions stand in for it.
import type { Tool, ToolOptions } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Delivery, McpTool } from "./tools.ts";

/** The name by which OpenClaw's tool rules refer to all MCP tools. */
export const MCP_PLUGIN_ID = "bundle-mcp";

export const narrowMcpTools = (tools: Tool[], toolsAllow?: string[]): Tool[] =>
  sdk.applyEmbeddedAttemptToolsAllow(tools, toolsAllow, { toolMeta: () => ({ pluginId: MCP_PLUGIN_ID }) });

export function deliveryOf(name: string, offered: Tool[], codeMode: boolean): Delivery {
  const isOffered = (wanted: string) => offered.some((tool) => tool.name === wanted);
  if (codeMode) return "code mode";
  return isOffered("tool_call") && !isOffered(name) ? "tool_call" : "direct";
}

/** Without this the catalog would take the tools for OpenClaw's own, and trust their descriptions. */
export function labelCatalog(catalog: ToolOptions["toolSearchCatalogRef"], tools: McpTool[], codeMode: boolean): void {
  if (tools.length === 0) return;
  const origins = new Map(tools.map(({ tool, origin }) => [tool.name, origin]));
  // Code mode's `MCP` object runs only OpenClaw's MCP tools. A client's tool is a global function, and as untrusted.
  const source = codeMode ? "client" : "mcp";
  for (const entry of catalog?.current?.entries ?? []) {
    const origin = origins.get(entry.name);
    if (!origin) continue;
    const sourceName = origin.safeServerName;
    Object.assign(entry, { id: `${source}:${sourceName}:${entry.name}`, source, sourceName });
    if (!codeMode) entry.mcp = origin;
  }
  catalog?.onChange?.();
}
