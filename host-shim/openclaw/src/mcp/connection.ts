// One connection to an MCP server. This file and what it imports are packed apart, and loaded when a server is used.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { FetchLike, Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  ErrorCode,
  McpError,
  ResultSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import type { Fields } from "../common/json.ts";
import { untilAborted } from "../common/waiting.ts";
import { createHttpTransport } from "./http.ts";
import { MAX_MESSAGE_BYTES, MAX_TIMER_MS, type HttpEndpoint, type ServerSettings } from "./settings.ts";
import { StdioTransport } from "./stdio.ts";

const MAX_PAGES = 128;
const MAX_ITEMS = 16_384;
const TOO_LONG = `the list is over the limit of ${MAX_PAGES} pages, ${MAX_ITEMS} entries or 10 MiB`;
/** After this many timeouts in a row the server is taken to be stuck, and is started afresh. */
const MAX_TIMEOUTS = 3;

export interface List {
  entries: unknown[];
  /** Why the list may be incomplete. */
  fault?: unknown;
}

export interface ConnectionHooks {
  createFetch(endpoint: HttpEndpoint): FetchLike;
  onToolsChanged(): void;
  /** Called once if the connection ends by itself. */
  onBroken(reason: string): void;
}

export class Connection {
  readonly #settings: ServerSettings;
  readonly #hooks: ConnectionHooks;
  readonly #ended = new AbortController();
  #client!: Client;
  #transport?: Transport;
  #timeouts = 0;

  constructor(settings: ServerSettings, hooks: ConnectionHooks) {
    this.#settings = settings;
    this.#hooks = hooks;
  }

  get stderr(): string {
    return this.#transport instanceof StdioTransport ? this.#transport.stderr.trim() : "";
  }

  async open(): Promise<void> {
    const { endpoint, connectionTimeoutMs } = this.#settings;
    const { signal } = this.#ended;
    const timer = setTimeout(() => this.#break(`it did not start in ${connectionTimeoutMs} ms`), connectionTimeoutMs);
    const connecting = this.#connect(endpoint).catch((error: unknown) => {
      if (endpoint.transport !== "either" || !(error instanceof StreamableHTTPError) || signal.aborted) throw error;
      return this.#connect({ ...endpoint, transport: "sse" });
    });
    try {
      // An SSE transport that is closed while it starts never settles.
      await untilAborted(connecting, signal);
    } finally {
      clearTimeout(timer);
    }
  }

  async close(reason = "it was stopped"): Promise<void> {
    this.#ended.abort(new Error(reason));
    await this.#transport?.close();
  }

  async catalog(): Promise<List & { hasResources: boolean; hasPrompts: boolean }> {
    const { tools, resources, prompts } = this.#client.getServerCapabilities() ?? {};
    const list = await this.list("tools").catch((error: unknown) => {
      if (tools || !(error instanceof McpError) || error.code !== Number(ErrorCode.MethodNotFound)) throw error;
      return { entries: [] };
    });
    return { ...list, hasResources: Boolean(resources), hasPrompts: Boolean(prompts) };
  }

  /** Gives the answer unchecked. The client's own methods refuse all of an answer for one odd field. */
  async request(
    method: string,
    params?: Fields,
    signal?: AbortSignal,
    timeoutMs = this.#settings.requestTimeoutMs,
  ): Promise<Fields> {
    signal?.throwIfAborted();
    // The client keeps listening to a signal after the answer, and would cancel finished requests when the turn ends.
    const request = new AbortController();
    const cancel = () => request.abort();
    signal?.addEventListener("abort", cancel);
    // The client's own timeout has the code -32001, which servers use for errors of their own.
    const timer = setTimeout(cancel, timeoutMs);
    try {
      return await this.#client.request({ method, params }, ResultSchema, {
        timeout: MAX_TIMER_MS,
        signal: request.signal,
      });
    } catch (error) {
      signal?.throwIfAborted();
      this.#ended.signal.throwIfAborted();
      if (!request.signal.aborted) throw error;
      if (++this.#timeouts >= MAX_TIMEOUTS) this.#break(`it left ${MAX_TIMEOUTS} requests in a row unanswered`);
      throw new Error(`the request timed out after ${this.#settings.requestTimeoutMs} ms`, { cause: error });
    } finally {
      if (!request.signal.aborted) this.#timeouts = 0;
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Reads a list within the time and the size that one answer may take. A fault costs only the pages after it. */
  async list(key: "tools" | "resources" | "prompts", signal?: AbortSignal): Promise<List> {
    const deadline = Date.now() + this.#settings.requestTimeoutMs;
    // By their JSON, since a server that ignores a cursor sends the same page again.
    const entries = new Map<string, unknown>();
    const cursors = new Set<unknown>();
    let cursor: unknown;
    let bytes = 0;
    try {
      do {
        cursors.add(cursor);
        const params = cursor === undefined ? undefined : { cursor };
        const page = await this.request(`${key}/list`, params, signal, Math.max(deadline - Date.now(), 1));
        bytes += Buffer.byteLength(JSON.stringify(page));
        if (cursors.size > MAX_PAGES || bytes > MAX_MESSAGE_BYTES) throw new Error(TOO_LONG);
        for (const entry of [page[key] ?? []].flat()) {
          if (entries.size === MAX_ITEMS) throw new Error(TOO_LONG);
          entries.set(JSON.stringify(entry), entry);
        }
        cursor = page.nextCursor;
      } while (!cursors.has(cursor));
    } catch (fault) {
      signal?.throwIfAborted();
      if (entries.size === 0 && cursor !== "") throw fault;
      // An empty cursor is valid, but most servers mean the end by it.
      if (cursor !== "") return { entries: [...entries.values()], fault };
    }
    return { entries: [...entries.values()] };
  }

  async #connect(endpoint: ServerSettings["endpoint"]) {
    const onBroken = (reason: string) => this.#break(reason);
    this.#transport =
      endpoint.transport === "stdio"
        ? new StdioTransport(endpoint, onBroken)
        : createHttpTransport(endpoint, this.#hooks.createFetch(endpoint), onBroken);
    this.#client = new Client({ name: "openclaw-copilot", version: "1" });
    this.#client.setNotificationHandler(ToolListChangedNotificationSchema, () => this.#hooks.onToolsChanged());
    await this.#client.connect(this.#transport, { timeout: this.#settings.connectionTimeoutMs });
  }

  #break(reason: string) {
    if (this.#ended.signal.aborted) return;
    void this.close(reason);
    this.#hooks.onBroken(reason);
  }
}
