// The HTTP transports: the MCP project's own, with a limit on the size of a message.
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { FetchLike, Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { MAX_MESSAGE_BYTES, TOO_LARGE, type HttpEndpoint } from "./settings.ts";

const GOODBYE_MS = 1_000;
const CR = 0x0d;
const LF = 0x0a;
/** The statuses for a session that the server does not know. The protocol asks for 404, but many servers send 400. */
const UNKNOWN_SESSION = [400, 404];
const LOST = "the connection was lost";

/** Returns a function that takes each chunk of a body and tells whether a message has passed the limit. */
function createSizeCheck(isEventStream: boolean): (chunk: Uint8Array) => boolean {
  let bytes = 0;
  let lineEnds = 0;
  let previous = 0;
  return (chunk) => {
    if (!isEventStream) return (bytes += chunk.length) > MAX_MESSAGE_BYTES;
    for (const byte of chunk) {
      if (byte !== CR && byte !== LF) lineEnds = 0;
      else if (byte === CR || previous !== CR) lineEnds++;
      previous = byte;
      // A blank line ends an event.
      bytes = lineEnds > 1 ? 0 : bytes + 1;
      if (bytes > MAX_MESSAGE_BYTES) return true;
    }
    return false;
  };
}

/** Passes a response on, and reports a body that is too large, is cut off or ends. */
function watch(response: Response, on: { tooLarge(): void; cutOff(resumable: boolean): void; end(): void }): Response {
  if (!response.body) return response;
  let hasEventIds = false;
  const isTooLarge = createSizeCheck(response.headers.get("content-type")?.includes("text/event-stream") ?? false);
  const reader = response.body.getReader();
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await reader.read().catch((error: unknown) => {
        on.cutOff(hasEventIds);
        throw error;
      });
      if (done) {
        controller.close();
        on.end();
      } else if (isTooLarge(value)) {
        on.tooLarge();
        throw new Error(TOO_LARGE);
      } else {
        hasEventIds ||= /^id:/m.test(Buffer.from(value).toString("latin1"));
        controller.enqueue(value);
      }
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, response);
}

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
  const watchedFetch: FetchLike = async (target, init) => {
    const response = await fetch(target, init);
    const isPost = init?.method === "POST";
    const hasSession = isSse || new Headers(init?.headers).has("mcp-session-id");
    if (isPost && hasSession && UNKNOWN_SESSION.includes(response.status)) onBroken("it has forgotten the session");
    // Answers come on the one stream of SSE, or on the response to each POST of streamable HTTP.
    const carriesAnswers = response.ok && isSse !== isPost;
    return watch(response, {
      tooLarge: () => onBroken(TOO_LARGE),
      // The streamable transport asks for the rest of a stream whose events have ids.
      cutOff: (resumable) => carriesAnswers && (isSse || !resumable) && onBroken(LOST),
      end: () => carriesAnswers && isSse && onBroken("it closed the connection"),
    });
  };
  const options = { fetch: watchedFetch, requestInit: { headers } };
  if (isSse) return new SSEClientTransport(new URL(url), options);
  const streamable = new StreamableTransport(new URL(url), options);
  // Only this message tells that the transport has given a stream up.
  streamable.onerror = ({ message }) => void (message.startsWith("Maximum reconnection attempts") && onBroken(LOST));
  return streamable;
}
