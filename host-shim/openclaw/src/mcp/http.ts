// The HTTP transports: the MCP project's own, made to tell a failed call from a lost session.
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { FetchLike, Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode, type RequestId } from "@modelcontextprotocol/sdk/types.js";
import { parseJson, record } from "../common/json.ts";
import { anySignal } from "../common/waiting.ts";
import { watchBody } from "./bodies.ts";
import { mendAnswer } from "./messages.ts";
import { TOO_LARGE, type HttpEndpoint } from "./settings.ts";

const GOODBYE_MS = 1_000;
const PING_MS = 5_000;
/** The statuses for a session that the server does not know. The protocol asks for 404, but many servers send 400. */
const UNKNOWN_SESSION = [400, 404, 410];
const LOST = "the connection was lost";

/** Servers refuse a single call with the same statuses, so this is only a suspicion. */
const mayBeForgotten = (status: number, body: string) =>
  UNKNOWN_SESSION.includes(status) || (status >= 400 && /session/i.test(body));

class StreamableTransport extends StreamableHTTPClientTransport {
  #closed?: Promise<void>;

  /** Fails the pending requests at once, and then tells the server that it may free the session. */
  override close(): Promise<void> {
    if (this.#closed) return this.#closed;
    const { onclose } = this;
    this.onclose = undefined;
    const timer = setTimeout(() => void super.close(), GOODBYE_MS);
    this.#closed = this.terminateSession()
      .catch(() => {})
      .then(() => {
        clearTimeout(timer);
        return super.close();
      });
    onclose?.();
    return this.#closed;
  }
}

export function createHttpTransport(
  { url, headers, transport }: HttpEndpoint,
  fetch: FetchLike,
  onBroken: (reason: string) => void,
): Transport {
  const isSse = transport === "sse";
  /** The last events of streams that have ended with an error, which the streamable transport would try to resume. */
  const finished = new Set<string>();
  let pings = 0;

  /** Sends a ping in place of a request that has failed. Gives undefined if the server cannot be reached. */
  async function knowsSession(...[target, init]: Parameters<FetchLike>): Promise<boolean | undefined> {
    const body = JSON.stringify({ jsonrpc: "2.0", id: `ping-${++pings}`, method: "ping" });
    const signal = anySignal(AbortSignal.timeout(PING_MS), init?.signal);
    try {
      const response = await watchedFetch(target, { ...init, body, signal }, true);
      if (response.ok) return (await response.body?.cancel(), true);
      const answer = await response.text();
      const lacksPing = record(record(parseJson(answer)).error).code === ErrorCode.MethodNotFound;
      return lacksPing || !mayBeForgotten(response.status, answer);
    } catch {
      return undefined;
    }
  }

  async function watchedFetch(target: string | URL, init?: RequestInit, isPing = false): Promise<Response> {
    const headers = new Headers(init?.headers);
    if (finished.delete(headers.get("last-event-id") ?? "")) return new Response(null, { status: 405 });
    const isPost = init?.method === "POST";
    const id = isPost ? (record(parseJson(init.body as string)).id as RequestId | undefined) : undefined;
    const raw = await fetch(target, init);
    // Answers come on the one stream of SSE, or on the response to each POST of streamable HTTP.
    const carriesAnswers = raw.ok && isSse !== isPost && !isPing;
    let lastEventId: string | undefined;
    let hasError = false;
    const response = watchBody(raw, {
      mend(message) {
        const mended = mendAnswer(message, id);
        hasError ||= isPost && "error" in record(mended);
        return mended;
      },
      eventId: (eventId) => (lastEventId = eventId),
      tooLarge: () => onBroken(TOO_LARGE),
      async cutOff() {
        // The streamable transport asks for the rest of a stream whose events have ids.
        if (!carriesAnswers || (!isSse && lastEventId)) return;
        if (isSse || !(await knowsSession(target, init))) return onBroken(LOST);
        streamable.onmessage?.({ jsonrpc: "2.0", id, error: { code: ErrorCode.ConnectionClosed, message: LOST } });
      },
      end() {
        if (carriesAnswers && isSse) onBroken("it closed the connection");
        if (hasError && lastEventId) finished.add(lastEventId);
      },
    });
    if (response.ok || !isPost || isPing || !(isSse || headers.has("mcp-session-id"))) return response;
    const body = await response.text();
    if (mayBeForgotten(response.status, body) && (await knowsSession(target, init)) === false) {
      onBroken("it has forgotten the session");
    }
    return new Response(body || null, response);
  }

  const options = { fetch: watchedFetch, requestInit: { headers } };
  if (isSse) return new SSEClientTransport(new URL(url), options);
  const streamable = new StreamableTransport(new URL(url), options);
  // Only this message tells that the transport has given a stream up.
  streamable.onerror = ({ message }) => void (message.startsWith("Maximum reconnection attempts") && onBroken(LOST));
  return streamable;
}
