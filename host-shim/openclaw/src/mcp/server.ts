// One chat's use of an MCP server. It keeps the list of tools, and connects again after the server has died.
import { maskText } from "../common/masking.ts";
import { untilAborted } from "../common/waiting.ts";
import type { Catalog, Connection, ConnectionHooks } from "./connection.ts";
import type { ServerSettings } from "./settings.ts";

const FIRST_BACKOFF_MS = 5_000;
const MAX_BACKOFF_MS = 300_000;
/** Shorter values are words and numbers, which would be blanked all over an error. */
const MIN_SECRET_CHARS = 8;
const MAX_ERROR_CHARS = 4_000;

export interface ServerDeps {
  createConnection(settings: ServerSettings, hooks: Omit<ConnectionHooks, "createFetch">): Connection;
  warn(message: string): void;
}

/** Every part of the server's settings that may be a credential, longest first. */
function secretsOf({ endpoint }: ServerSettings): string[] {
  const values =
    endpoint.transport === "stdio"
      ? [...Object.values(endpoint.env), ...endpoint.args]
      : [endpoint.url, ...new URL(endpoint.url).searchParams.values(), ...Object.values(endpoint.headers)];
  return values
    .flatMap((value) => [value, value.split(/[ =]/).at(-1)!])
    .filter((value) => value.length >= MIN_SECRET_CHARS)
    .sort((a, b) => b.length - a.length);
}

export class McpServer {
  readonly settings: ServerSettings;
  /** The last list of tools. It outlives a connection, so that a server's death does not delay the next turn. */
  catalog?: Catalog;

  readonly #deps: ServerDeps;
  #current?: { connection: Connection; opened: Promise<void> };
  #stopping: Promise<unknown> = Promise.resolve();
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
      throw new Error(`MCP server "${this.settings.name}" failed: ${this.#describe(error)}`);
    }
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
      this.catalog = await connection.catalog();
      this.#failures = 0;
    } catch (error) {
      this.#stale = true;
      this.#notBefore = Date.now() + Math.min(FIRST_BACKOFF_MS * 2 ** this.#failures++, MAX_BACKOFF_MS);
      if (!this.#closed) this.#warn(`did not list its tools: ${this.#describe(error)}`);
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
      onToolsChanged: () => (this.#stale = true),
      onBroken: (reason) => {
        const { stderr } = connection;
        this.#warn(`was disconnected: ${this.#describe(stderr ? `${reason}; its stderr ends: ${stderr}` : reason)}`);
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

  #describe(error: unknown): string {
    const { message = String(error), cause, code } = error as Error & { code?: unknown };
    // The body of an HTTP error is left out, because servers echo the request's credentials in it.
    let text = message.replace(/(Error POSTing to endpoint[^:]*):.*/s, code ? `$1 (HTTP ${Number(code)})` : "$1");
    // `fetch` keeps the real reason in its cause.
    if (error instanceof TypeError && cause instanceof Error) text += `: ${cause.message}`;
    for (const secret of secretsOf(this.settings)) text = text.replaceAll(secret, "[redacted]");
    // The cut comes last, because a part of a key would no longer be recognized.
    return maskText(text).slice(0, MAX_ERROR_CHARS);
  }

  #warn(message: string) {
    this.#deps.warn(`MCP server "${this.settings.name}" ${message}`);
  }
}
