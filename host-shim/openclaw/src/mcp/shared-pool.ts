// The one pool of MCP servers that all copies of the plugin in a process use.
import { log } from "../common/log.ts";
import { singleton } from "../sdk/singleton.ts";
import { currentConfig } from "../sdk/successors.ts";
import { McpPool } from "./pool.ts";

// OpenClaw evaluates this module several times in one process, and retires copies on any config edit.
const shared = singleton<{ pool: McpPool; holders: number }>("mcp", () => ({
  pool: new McpPool(currentConfig, (message) => log.warn(message)),
  holders: 0,
}));

export const mcpPool = shared.pool;

/** Keeps the servers running. They are stopped when the last copy of the plugin calls the returned function. */
export function holdMcpServers(): () => void {
  shared.holders++;
  return () => {
    if (--shared.holders === 0) void mcpPool.stopAll();
  };
}
