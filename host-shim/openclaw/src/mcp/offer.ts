// OpenClaw knows its own MCP tools by a mark that a plugin cannot set. These functions do for ours what the mark does.
import type { Tool, ToolOptions } from "../common/types.ts";
import { applyEmbeddedAttemptToolsAllow } from "../sdk/exports.ts";
import type { McpTool } from "./tools.ts";

/** The name by which a tool policy refers to all MCP tools. */
export const MCP_PLUGIN_ID = "bundle-mcp";

export const narrowMcpTools = (tools: Tool[], toolsAllow?: string[]): Tool[] =>
  applyEmbeddedAttemptToolsAllow(tools, toolsAllow, { toolMeta: () => ({ pluginId: MCP_PLUGIN_ID }) });

/** A script in code mode gets only the `details` of a result, so they must hold the server's whole answer. */
export const forCodeMode = (tool: Tool): Tool => ({
  ...tool,
  async execute(...call) {
    const { content, details } = await tool.execute(...call);
    const isError = (details as { status?: string }).status === "error";
    return { content, details: { ...(details as object), content, isError } };
  },
});

/** Without this the catalog would take the tools for OpenClaw's own, and trust their descriptions. */
export function labelCatalog(catalog: ToolOptions["toolSearchCatalogRef"], tools: McpTool[], codeMode: boolean): void {
  if (tools.length === 0) return;
  const origins = new Map(tools.map(({ tool, origin }) => [tool.name, origin]));
  // Code mode's `MCP` object runs only tools with the mark. A client's tool is a global function, and as untrusted.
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
