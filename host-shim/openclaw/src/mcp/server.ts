// One chat's use of an MCP server. It keeps the list of tools, and connects again after the server has died.
import { untilAborted } from "../common/waiting.ts";
import type { Connection, ConnectionHooks } from "./connection.ts";
import { describeError } from "./errors.ts";
import { readTools, type ListedTool } from "./listing.ts";
import type { ServerSettings } from "./settings.ts";

const FIRST_BACKOFF_MS = 5_000;
const MAX_BACKOFF_MS = 300_000;
/** A running call may have been signed with the token before the latest. */
const TOKENS_KEPT = 2;

interface ServerHooks extends Omit<ConnectionHooks, "createFetch"> {
  /** Takes each OAuth token that is sent to the server. */
  onToken(token: string): void;
}

export interface ServerDeps {
  createConnection(settings: ServerSettings, hooks: ServerHooks): Connection;
  warn(message: string): void;
}

export class McpServer {
  readonly settings: ServerSettings;
  /** The last list of tools. It outlives a connection, so that a server's death does not delay the next turn. */
  catalog?: { tools: ListedTool[]; hasResources: boolean; hasPrompts: boolean };

  readonly #deps: ServerDeps;
  #current?: { connection: Connection; opened: Promise<void> };
  #stopping: Promise<unknown> = Promise.resolve();
  #tokens: string[] = [];
  #closed = false;
  #listing?: Promise<void>;
  #stale = true;
  #failures = 0;
  #notBefore = 0;

  constructor(settings: ServerSettings, deps: ServerDeps) {
    this.settings = settings;
    this.#deps = deps;
    const { droppedEnv } = settings;
    if (droppedEnv.length > 0) this.#warn(`does not get these unsafe variables: ${droppedEnv.join(", ")}`);
  }

  /**
   * Lists the tools if the list is missing or out of date. Returns a promise, which never rejects, only to the caller
   * that should wait: not while a listing is under way, and not for a retry.
   */
  refresh(): Promise<void> | undefined {
    if (!this.#stale || this.#listing || Date.now() < this.#notBefore) return undefined;
    this.#listing = this.#list().finally(() => (this.#listing = undefined));
    return this.#failures === 0 ? this.#listing : undefined;
  }

  /** Runs `action` on a live connection. Its errors name the server and hold none of its credentials. */
  async use<T>(action: (connection: Connection) => Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await action(await untilAborted(this.#connect(), signal));
    } catch (error) {
      signal?.throwIfAborted();
      // eslint-disable-next-line preserve-caught-error -- The cause may quote a credential.
      throw new Error(`MCP server "${this.settings.name}" failed: ${this.describe(error)}`);
    }
  }

  /** The text of an error, without the server's credentials. */
  describe(error: unknown): string {
    return describeError(error, this.settings, this.#tokens);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#disconnect();
    await this.#stopping;
  }

  async #list() {
    try {
      const connection = await this.#connect();
      this.#stale = false;
      const { entries, fault, ...features } = await connection.catalog();
      const { tools, faults } = readTools(entries);
      if (faults.length > 0) this.#warn(`has an odd list: ${this.describe(faults.join("; "))}`);
      // The tools of the pages that were not read may still be there.
      const names = new Set(tools.map(({ name }) => name));
      const unread = fault ? (this.catalog?.tools ?? []).filter(({ name }) => !names.has(name)) : [];
      this.catalog = { tools: [...tools, ...unread], ...features };
      if (fault) throw fault as Error;
      this.#failures = 0;
    } catch (error) {
      this.#stale = true;
      this.#notBefore = Date.now() + Math.min(FIRST_BACKOFF_MS * 2 ** this.#failures++, MAX_BACKOFF_MS);
      if (!this.#closed) this.#warn(`did not list ${this.catalog ? "all " : ""}its tools: ${this.describe(error)}`);
      // Without a list, nothing can call the server.
      if (!this.catalog) this.#disconnect();
    }
  }

  async #connect(): Promise<Connection> {
    if (this.#closed) throw new Error("it was stopped");
    const { connection, opened } = (this.#current ??= this.#open());
    await opened;
    return connection;
  }

  #open() {
    const forget = () => {
      if (this.#current?.connection === connection) this.#disconnect();
    };
    const connection: Connection = this.#deps.createConnection(this.settings, {
      onToken: (token) => (this.#tokens = [...new Set([token, ...this.#tokens])].slice(0, TOKENS_KEPT)),
      onToolsChanged: () => (this.#stale = true),
      onBroken: (reason) => {
        const { stderr } = connection;
        this.#warn(`was disconnected: ${this.describe(stderr ? `${reason}; its stderr ends: ${stderr}` : reason)}`);
        forget();
      },
    });
    // A server that has been started again may have other tools.
    const opened = connection.open().then(() => void (this.#stale = true));
    opened.catch(forget);
    return { connection, opened };
  }

  #disconnect() {
    this.#stopping = Promise.allSettled([this.#stopping, this.#current?.connection.close()]).then(() => {});
    this.#current = undefined;
  }

  #warn(message: string) {
    this.#deps.warn(`MCP server "${this.settings.name}" ${message}`);
  }
}
