// The adapter's MCP client, without a gateway.
import { loadClient } from "../../host-shim/openclaw/src/mcp/attempt-tools.ts";
import { McpPool } from "../../host-shim/openclaw/src/mcp/pool.ts";
import { readSettings } from "../../host-shim/openclaw/src/mcp/settings.ts";
import { buildTools } from "../../host-shim/openclaw/src/mcp/tools.ts";

const client = await loadClient({});

/** A pool for these servers. `turn()` leases them, and gives the tools' names and a way to call them. */
export function setUp(t, servers, createConnection = client) {
  const config = { mcp: { servers } };
  const warnings = [];
  const pool = new McpPool(
    () => config,
    (message) => warnings.push(message),
  );
  const leases = [];
  t.after(() => Promise.all([pool.stopAll(), ...leases.map((release) => release())]));

  async function turn({ sessionId = "chat", oneShot = false, signal = new AbortController().signal, delivery } = {}) {
    const wanted = Object.entries(config.mcp.servers).map(([name, entry]) => readSettings(name, entry));
    const lease = await pool.lease({ sessionId, wanted, oneShot, signal, createConnection });
    const sources = lease.servers.map((server) => ({ server, safeName: server.settings.name, denied: [] }));
    const tools = new Map(buildTools(sources, [], () => delivery).map(({ tool }) => [tool.name, tool]));
    let released;
    const end = () => (released ??= lease.release());
    leases.push(end);
    const call = async (name, args, signal) => (await tools.get(name).execute("id", args, signal)).content[0].text;
    const pids = async () => [JSON.parse(await call("s__surroundings")).pid, await call("s__fork")];
    return { names: [...tools.keys()], tools, call, pids, end };
  }
  return { pool, config, warnings, turn };
}
