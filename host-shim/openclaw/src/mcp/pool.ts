// The running MCP servers. As on OpenClaw's built-in runtime, each chat has its own, which stay up between turns.
import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";
import type { Config } from "../common/types.ts";
import { timesOut } from "../common/waiting.ts";
import { McpServer, type ServerDeps } from "./server.ts";
import type { ServerSettings } from "./settings.ts";

export const MAX_CHATS = 256;
const SWEEP_MS = 5_000;
/** How long a chat's first turn waits for a server, unless the operator has set `connectionTimeoutMs`. */
const START_WAIT_MS = 10_000;
/** How long a turn waits for a changed list of tools, or for a server that was late a moment ago. */
const SHORT_WAIT_MS = 1_500;
const LATE_FOR_MS = 600_000;
/** OpenClaw does not tell a harness whether a run will have another attempt, so its servers wait this long for one. */
const ONE_SHOT_IDLE_MS = 10_000;

interface Slot {
  server: McpServer;
  /** The part of the config that defined the server when it was started. */
  definition: unknown;
  leases: number;
  lastUsedAt: number;
  oneShot: boolean;
  retired: boolean;
}

interface Lease {
  servers: McpServer[];
  release(): void;
}

interface LeaseRequest extends Pick<ServerDeps, "createConnection"> {
  sessionId: string;
  wanted: ServerSettings[];
  /** True if the chat ends with this run, and its servers with it. */
  oneShot: boolean;
  signal: AbortSignal;
}

type PoolConfig = Pick<Config, "mcp" | "plugins">;

const definitionOf = (config: PoolConfig, name: string) => config.mcp?.servers?.[name] ?? config.plugins;

export class McpPool {
  readonly #currentConfig: () => PoolConfig;
  readonly #warn: ServerDeps["warn"];
  /** Servers start in this context, so that their pipes do not keep a finished run alive. */
  readonly #idleContext = AsyncLocalStorage.snapshot();
  readonly #chats = new Map<string, Map<string, Slot>>();
  /** The servers that kept a turn waiting in vain, by name. New chats do not wait long for them again. */
  readonly #late = new Map<string, { settings: ServerSettings; until: number }>();
  #sweeper?: NodeJS.Timeout;

  constructor(currentConfig: () => PoolConfig, warn: ServerDeps["warn"]) {
    this.#currentConfig = currentConfig;
    this.#warn = warn;
  }

  /** Starts the wanted servers that are not running, and waits a bounded time for their lists of tools. */
  async lease(request: LeaseRequest): Promise<Lease> {
    const { sessionId, wanted, oneShot, signal } = request;
    if (!this.#chats.has(sessionId) && this.#chats.size >= MAX_CHATS) {
      throw new Error(`${MAX_CHATS} chats already have MCP servers; reset some, or set mcp.sessionIdleTtlMs`);
    }
    const slots = wanted.map((settings) => this.#slot(settings, request));
    for (const slot of slots) slot.leases++;
    this.#sweeper ??= this.#idleContext(() => setInterval(() => this.sweep(), SWEEP_MS).unref());
    await Promise.all(slots.map(({ server }) => this.#awaitTools(server, oneShot, signal)));

    const release = () => {
      for (const slot of slots) Object.assign(slot, { leases: slot.leases - 1, lastUsedAt: Date.now(), oneShot });
      const retired = slots.filter((slot) => slot.retired && slot.leases === 0);
      for (const { server } of retired) void server.close();
    };
    return { servers: slots.map(({ server }) => server), release };
  }

  /** The chat's servers, without starting any. */
  running(sessionId: string): McpServer[] {
    return [...(this.#chats.get(sessionId)?.values() ?? [])].map(({ server }) => server);
  }

  /** Stops the chat's servers except those in `keep`. A turn that is using one keeps it to its end. */
  stop(sessionId: string, keep: string[] = []): Promise<void> {
    return this.#retire(sessionId, ({ server }) => !keep.includes(server.settings.name));
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#chats.keys()].map((sessionId) => this.stop(sessionId)));
  }

  /** Stops the servers whose config has changed, and those that have been idle for too long. */
  sweep(): void {
    let config: PoolConfig;
    try {
      config = this.#currentConfig();
    } catch {
      // The config is unreadable while it is being edited. The next sweep tries again.
      return;
    }
    const idleLimit = (oneShot: boolean) => (oneShot ? ONE_SHOT_IDLE_MS : config.mcp?.sessionIdleTtlMs || Infinity);
    const isObsolete = ({ server, definition, leases, lastUsedAt, oneShot }: Slot) =>
      (leases === 0 && Date.now() - lastUsedAt > idleLimit(oneShot)) ||
      !isDeepStrictEqual(definition, definitionOf(config, server.settings.name));
    for (const sessionId of this.#chats.keys()) void this.#retire(sessionId, isObsolete);
  }

  #slot(settings: ServerSettings, { sessionId, createConnection }: LeaseRequest): Slot {
    const { name } = settings;
    const running = this.#chats.get(sessionId)?.get(name);
    if (running && isDeepStrictEqual(running.server.settings, settings)) return running;
    void this.#retire(sessionId, (slot) => slot === running);

    const server = new McpServer(settings, { createConnection, warn: this.#warn });
    const definition = definitionOf(this.#currentConfig(), name);
    const slot = { server, definition, leases: 0, lastUsedAt: Date.now(), oneShot: false, retired: false };
    this.#chats.set(sessionId, (this.#chats.get(sessionId) ?? new Map<string, Slot>()).set(name, slot));
    return slot;
  }

  async #awaitTools(server: McpServer, oneShot: boolean, signal: AbortSignal) {
    const listing = this.#idleContext(() => server.refresh());
    if (!listing) return;
    const { settings } = server;
    const { name } = settings;
    const late = this.#late.get(name);
    const wasLate = late && Date.now() < late.until && isDeepStrictEqual(late.settings, settings);
    const startWaitMs = settings.patient || oneShot ? settings.connectionTimeoutMs : START_WAIT_MS;
    const waitMs = server.catalog || (wasLate && !oneShot) ? Math.min(SHORT_WAIT_MS, startWaitMs) : startWaitMs;

    void listing.then(() => server.catalog && this.#late.delete(name));
    if (!(await timesOut(listing, waitMs, signal)) || server.catalog) return;
    this.#warn(`MCP server "${name}" was not ready in ${waitMs} ms, so this turn runs without its tools`);
    if (!wasLate) this.#late.set(name, { settings, until: Date.now() + LATE_FOR_MS });
  }

  async #retire(sessionId: string, matches: (slot: Slot) => boolean) {
    const chat = this.#chats.get(sessionId);
    const slots = [...(chat?.values() ?? [])].filter(matches);
    for (const slot of slots) {
      slot.retired = true;
      chat?.delete(slot.server.settings.name);
    }
    if (chat?.size === 0) this.#chats.delete(sessionId);
    if (this.#chats.size === 0) {
      clearInterval(this.#sweeper);
      this.#sweeper = undefined;
    }
    await Promise.all(slots.filter(({ leases }) => leases === 0).map(({ server }) => server.close()));
  }
}
