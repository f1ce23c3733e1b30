// Reads an MCP server's entry in OpenClaw's config.
import { record, strings, text } from "../common/json.ts";
import type { Config } from "../common/types.ts";
import { isUnsafeVariable } from "../common/unsafe-env.ts";

const DEFAULT_CONNECTION_TIMEOUT_MS = 30_000;
const DEFAULT_REQUEST_TIMEOUT_MS = 60_000;
export const MAX_TIMER_MS = 2 ** 31 - 1;
/** A server's message may be this large, as on OpenClaw's built-in runtime. */
export const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
export const TOO_LARGE = "it sent a message over the limit of 10 MiB";

/** OpenClaw's schema admits unknown keys and older spellings, so every value is checked when it is read. */
export type ServerEntry = Record<string, unknown>;

export interface StdioEndpoint {
  transport: "stdio";
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd?: string;
}

export interface HttpEndpoint {
  /** `either` tries streamable HTTP and then SSE. */
  transport: "sse" | "streamable-http" | "either";
  url: string;
  headers: Record<string, string>;
  /** The auth profile whose OAuth token signs each request. */
  authProfileId?: string;
  sslVerify: boolean;
  clientCert?: string;
  clientKey?: string;
}

export interface ServerSettings {
  name: string;
  endpoint: StdioEndpoint | HttpEndpoint;
  connectionTimeoutMs: number;
  /** True if the operator chose `connectionTimeoutMs`, and so expects a turn to wait that long. */
  patient: boolean;
  requestTimeoutMs: number;
  parallel: boolean;
  include: string[];
  exclude: string[];
  /** The names of the variables that were left out of `env` as unsafe. */
  droppedEnv: string[];
}

const duration = (value: unknown) =>
  typeof value === "number" && value > 0 ? Math.min(Math.ceil(value), MAX_TIMER_MS) : undefined;
const scalars = (value: unknown) =>
  Object.entries(record(value))
    .filter(([, item]) => ["string", "number", "boolean"].includes(typeof item))
    .map(([key, item]) => [key, String(item)] as const);

function readEndpoint(entry: ServerEntry): ServerSettings["endpoint"] {
  const command = text(entry.command);
  if (command) {
    const env = Object.fromEntries(scalars(entry.env).filter(([name]) => !isUnsafeVariable(name)));
    const cwd = text(entry.cwd) ?? text(entry.workingDirectory);
    return { transport: "stdio", command, args: strings(entry.args), env, cwd };
  }

  const url = URL.parse(text(entry.url) ?? "");
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("it has neither a command nor an http(s) url");
  const authProfileId = entry.auth === "oauth" ? text(record(entry.oauth).authProfileId) : undefined;
  if (entry.auth === "oauth" && !authProfileId) {
    throw new Error("OpenClaw does not give plugins the tokens of `openclaw mcp login`");
  }
  const aliased = /^(streamable-)?http$/i.test(text(entry.type) ?? "") ? "streamable-http" : "sse";
  const transport = text(entry.transport)?.toLowerCase() ?? aliased;
  if (transport !== "sse" && transport !== "streamable-http" && transport !== "either") {
    throw new Error(`its url cannot be reached over the transport "${transport}"`);
  }
  return {
    transport,
    url: url.href,
    headers: Object.fromEntries(scalars(entry.headers)),
    authProfileId,
    sslVerify: entry.sslVerify !== false,
    clientCert: text(entry.clientCert),
    clientKey: text(entry.clientKey),
  };
}

/** Throws, with the reason, if the plugin cannot use this server. */
export function readSettings(name: string, entry: ServerEntry): ServerSettings {
  const connectionTimeoutMs = duration(entry.connectionTimeoutMs);
  return {
    name,
    endpoint: readEndpoint(entry),
    connectionTimeoutMs: connectionTimeoutMs ?? DEFAULT_CONNECTION_TIMEOUT_MS,
    patient: connectionTimeoutMs !== undefined,
    requestTimeoutMs: duration(entry.requestTimeoutMs) ?? DEFAULT_REQUEST_TIMEOUT_MS,
    parallel: entry.supportsParallelToolCalls === true,
    include: strings(record(entry.toolFilter).include),
    exclude: strings(record(entry.toolFilter).exclude),
    droppedEnv: Object.keys(record(entry.env)).filter(isUnsafeVariable),
  };
}

/** Describes each MCP setting in `config` that OpenClaw's built-in runtime honours and this plugin does not. */
export function declinedMcpSettings({ mcp }: Pick<Config, "mcp">): string[] {
  const declined = Object.entries(mcp?.servers ?? {}).flatMap(([name, entry]) => {
    // OpenClaw itself connects to a server that each sender signs in to.
    if (entry.enabled === false || (entry.auth === "oauth" && entry.oauth?.identity === "per-requester")) return [];
    try {
      readSettings(name, entry);
      return [];
    } catch (error) {
      return [`mcp.servers.${name} offers no tools: ${(error as Error).message}`];
    }
  });
  if (mcp?.apps?.enabled) declined.push("mcp.apps is not applied: a server's tools run, but its views are not shown");
  return declined;
}
