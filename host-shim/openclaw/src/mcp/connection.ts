// One connection to an MCP server. This file and what it imports are packed apart, and loaded when a server is used.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { FetchLike, Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  ErrorCode,
  ListToolsResultSchema,
  McpError,
  ToolListChangedNotificationSchema,
  type CallToolResult,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { createHttpTransport } from "./http.ts";
import { MAX_MESSAGE_BYTES, type HttpEndpoint, type ServerSettings } from "./settings.ts";
import { StdioTransport } from "./stdio.ts";

const MAX_PAGES = 128;
const MAX_ITEMS = 16_384;
/** After this many timeouts in a row the server is taken to be stuck, and is started afresh. */
const MAX_TIMEOUTS = 3;

export interface Catalog {
  tools: Tool[];
  hasResources: boolean;
  hasPrompts: boolean;
}

export interface ConnectionHooks {
  createFetch(endpoint: HttpEndpoint): FetchLike;
  onToolsChanged(): void;
  /** Called once if the connection ends by itself. */
  onBroken(reason: string): void;
}

const hasCode = (error: unknown, code: number) => error instanceof McpError && error.code === code;

/** The client's own validator knows only draft 7. In draft 2020-12, tuples differ and a format is a mere note. */
function validatorFor(draft: unknown): AjvJsonSchemaValidator {
  const options = { strict: false, validateSchema: false, validateFormats: false };
  return new AjvJsonSchemaValidator(String(draft).includes("2020-12") ? new Ajv2020(options) : undefined);
}

function checkOutput({ outputSchema }: Tool, { structuredContent, isError }: CallToolResult) {
  if (!outputSchema || isError) return;
  if (!structuredContent) throw new Error("its result lacks the structured content that the tool declares");
  let validate;
  try {
    validate = validatorFor(outputSchema.$schema).getValidator(outputSchema as object);
  } catch {
    // The tool has already run, so a schema that cannot be compiled must not hide its result.
    return;
  }
  const { valid, errorMessage } = validate(structuredContent);
  if (!valid) throw new Error(`its result does not fit the tool's output schema: ${errorMessage}`);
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
    // An SSE transport that is closed while it starts never settles.
    const ended = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason as Error)));
    const connecting = this.#connect(endpoint).catch((error: unknown) => {
      if (endpoint.transport !== "either" || !(error instanceof StreamableHTTPError) || signal.aborted) throw error;
      return this.#connect({ ...endpoint, transport: "sse" });
    });
    try {
      await Promise.race([ended, connecting]);
    } finally {
      clearTimeout(timer);
    }
  }

  async close(reason = "it was stopped"): Promise<void> {
    this.#ended.abort(new Error(reason));
    await this.#transport?.close();
  }

  async catalog(): Promise<Catalog> {
    const { tools, resources, prompts } = this.#client.getServerCapabilities() ?? {};
    // The client's listTools() compiles every output schema, so that one bad schema would cost all the tools.
    const listed = await this.#list<"tools", Tool>("tools", undefined, (params, options) =>
      this.#client.request({ method: "tools/list", params }, ListToolsResultSchema, options),
    ).catch((error: unknown) => {
      if (tools || !hasCode(error, ErrorCode.MethodNotFound)) throw error;
      return [];
    });
    return { tools: listed, hasResources: Boolean(resources), hasPrompts: Boolean(prompts) };
  }

  async callTool(tool: Tool, args: Record<string, unknown>, signal?: AbortSignal): Promise<CallToolResult> {
    const result = (await this.#request(signal, (options) =>
      this.#client.callTool({ name: tool.name, arguments: args }, undefined, options),
    )) as CallToolResult;
    checkOutput(tool, result);
    return result;
  }

  listResources(signal?: AbortSignal) {
    return this.#list("resources", signal, (params, options) => this.#client.listResources(params, options));
  }

  readResource(uri: string, signal?: AbortSignal) {
    return this.#request(signal, (options) => this.#client.readResource({ uri }, options));
  }

  listPrompts(signal?: AbortSignal) {
    return this.#list("prompts", signal, (params, options) => this.#client.listPrompts(params, options));
  }

  getPrompt(params: { name: string; arguments?: Record<string, string> }, signal?: AbortSignal) {
    return this.#request(signal, (options) => this.#client.getPrompt(params, options));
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

  async #request<T>(
    signal: AbortSignal | undefined,
    send: (options: RequestOptions) => Promise<T>,
    timeout = this.#settings.requestTimeoutMs,
  ): Promise<T> {
    signal?.throwIfAborted();
    // The client keeps listening to a signal after the answer, and would cancel finished requests when the turn ends.
    const request = new AbortController();
    const cancel = () => request.abort();
    signal?.addEventListener("abort", cancel);
    try {
      const result = await send({ timeout, signal: request.signal });
      this.#timeouts = 0;
      return result;
    } catch (error) {
      signal?.throwIfAborted();
      this.#ended.signal.throwIfAborted();
      if (!hasCode(error, ErrorCode.RequestTimeout)) throw error;
      if (++this.#timeouts >= MAX_TIMEOUTS) this.#break(`it left ${MAX_TIMEOUTS} requests in a row unanswered`);
      throw new Error(`the request timed out after ${this.#settings.requestTimeoutMs} ms`, { cause: error });
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Reads every page of a list, within the time and the size that one answer may take. */
  async #list<Key extends string, Item>(
    key: Key,
    signal: AbortSignal | undefined,
    readPage: (
      params: { cursor: string } | undefined,
      options: RequestOptions,
    ) => Promise<Record<Key, Item[]> & { nextCursor?: string }>,
  ): Promise<Item[]> {
    const deadline = Date.now() + this.#settings.requestTimeoutMs;
    const pages: Item[][] = [];
    let cursor: string | undefined;
    let items = 0;
    let bytes = 0;
    do {
      const params = cursor === undefined ? undefined : { cursor };
      const timeLeft = Math.max(deadline - Date.now(), 1);
      const page = await this.#request(signal, (options) => readPage(params, options), timeLeft);
      pages.push(page[key]);
      items += page[key].length;
      bytes += Buffer.byteLength(JSON.stringify(page));
      if (pages.length > MAX_PAGES || items > MAX_ITEMS || bytes > MAX_MESSAGE_BYTES) {
        throw new Error(`its list of ${key} is over the limit of ${MAX_PAGES} pages, ${MAX_ITEMS} entries or 10 MiB`);
      }
      cursor = page.nextCursor;
    } while (cursor !== undefined);
    return pages.flat();
  }
}
