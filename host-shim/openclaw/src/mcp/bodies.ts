// Reads the body of an MCP server's HTTP response, a message at a time.
import { parseJson } from "../common/json.ts";
import { MAX_MESSAGE_BYTES, TOO_LARGE } from "./settings.ts";

const CR = 0x0d;
const LF = 0x0a;

interface BodyHooks {
  /** Gives what the client is to read in place of this JSON value. */
  mend(message: unknown): unknown;
  eventId(id: string): void;
  tooLarge(): void;
  cutOff(): Promise<void>;
  end(): void;
}

/** Returns a function that takes each chunk of a stream, and gives the offsets at which events end in it. */
function createEventFinder(): (chunk: Uint8Array) => number[] {
  let lineEnds = 0;
  let previous = 0;
  return (chunk) => {
    const ends = [];
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (byte !== CR && byte !== LF) lineEnds = 0;
      else if ((byte === CR || previous !== CR) && ++lineEnds === 2) ends.push(at + 1);
      previous = byte;
    }
    return ends;
  };
}

function mendJson(source: string, on: BodyHooks): string {
  const value = parseJson(source);
  if (value === undefined) return source;
  return JSON.stringify(Array.isArray(value) ? value.map(on.mend) : on.mend(value));
}

function mendEvent(event: string, on: BodyHooks): string {
  const lines = event.split(/[\r\n]+/).filter(Boolean);
  const valuesOf = (field: string) =>
    lines.filter((line) => line.startsWith(field)).map((line) => line.slice(field.length).replace(/^ /, ""));
  valuesOf("id:").forEach(on.eventId);
  const data = valuesOf("data:");
  const mended = data.length > 0 ? mendJson(data.join("\n"), on).split("\n") : [];
  const others = lines.filter((line) => !line.startsWith("data:"));
  return `${[...others, ...mended.map((line) => `data: ${line}`)].join("\n")}\n\n`;
}

/** Passes a response on with its messages mended, and reports a body that is too large, is cut off or ends. */
export function watchBody(response: Response, on: BodyHooks): Response {
  if (!response.body) return response;
  const isStream = response.headers.get("content-type")?.includes("text/event-stream");
  const findEnds = isStream ? createEventFinder() : () => [];
  const reader = response.body.getReader();
  const parts: Uint8Array[] = [];
  let bytes = 0;
  const add = (part: Uint8Array) => {
    parts.push(part);
    if ((bytes += part.length) <= MAX_MESSAGE_BYTES) return;
    on.tooLarge();
    throw new Error(TOO_LARGE);
  };
  const take = () => {
    bytes = 0;
    return new TextDecoder().decode(Buffer.concat(parts.splice(0)));
  };
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      // A stream does not pull again until it has been given something.
      for (let start = 0; start === 0;) {
        const { done, value } = await reader.read().catch(async (error: unknown) => {
          await on.cutOff();
          throw error;
        });
        if (done) {
          const rest = take();
          controller.enqueue(Buffer.from(response.ok && !isStream ? mendJson(rest, on) : rest));
          controller.close();
          return on.end();
        }
        for (const end of findEnds(value)) {
          add(value.subarray(start, end));
          controller.enqueue(Buffer.from(mendEvent(take(), on)));
          start = end;
        }
        add(value.subarray(start));
      }
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, response);
}
