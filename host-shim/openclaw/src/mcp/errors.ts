// Words a server's error for the model and the log: all that the server said, less its credentials.
import fs from "node:fs";
import path from "node:path";
import { parseJson, record } from "../common/json.ts";
import { maskText } from "../common/masking.ts";
import type { ServerSettings } from "./settings.ts";

/** Shorter values are mostly words and numbers, which would be blanked all over an error. */
const MIN_SECRET_CHARS = 8;
const MIN_NAMED_SECRET_CHARS = 4;
const MIN_PATH_SECRET_CHARS = 16;
const SECRET_NAME = /auth|cookie|key|pass|secret|token/i;
const MAX_ERROR_CHARS = 4_000;

/** Every part of the settings that may be a credential. */
function secretsOf({ endpoint }: ServerSettings): string[] {
  let named: [name: string, value: string][];
  if (endpoint.transport === "stdio") {
    named = [...Object.entries(endpoint.env), ...endpoint.args.map((arg): [string, string] => ["", arg])];
  } else {
    const { href, pathname, searchParams } = new URL(endpoint.url);
    const segments = pathname.split("/").filter(({ length }) => length >= MIN_PATH_SECRET_CHARS);
    named = [
      ...[href, ...segments].map((part): [string, string] => ["", part]),
      ...searchParams,
      ...Object.entries(endpoint.headers),
    ];
  }
  // An error about a file or a folder makes no sense without its path.
  const isPath = (value: string) => path.isAbsolute(value) && fs.existsSync(value);
  return named.flatMap(([name, value]) => {
    const least = SECRET_NAME.test(name) ? MIN_NAMED_SECRET_CHARS : MIN_SECRET_CHARS;
    return [value, value.split(/[ =]/).at(-1)!].filter((part) => part.length >= least && !isPath(part));
  });
}

function wordsOf(error: unknown): string {
  const { message = String(error), cause, code, data } = error as Error & { code?: number; data?: unknown };
  const [, status = code, body] =
    /^(?:Streamable HTTP error: )?Error POSTing to endpoint(?: \(HTTP (\d+)\))?: (.*)/s.exec(message) ?? [];
  if (body !== undefined) {
    const inner = record(record(parseJson(body)).error);
    return `HTTP ${status}: ${typeof inner.message === "string" ? wordsOf(inner) : body.trim() || "no reason given"}`;
  }
  // `fetch` keeps the real reason in its cause.
  if (error instanceof TypeError && cause instanceof Error) return `${message}: ${cause.message}`;
  return data ? `${message} (${typeof data === "string" ? data : JSON.stringify(data)})` : message;
}

export function describeError(error: unknown, settings: ServerSettings, tokens: string[]): string {
  // A server may echo a credential inside JSON or a URL.
  const spellings = [...secretsOf(settings), ...tokens].flatMap((secret) => {
    const quoted = JSON.stringify(secret).slice(1, -1);
    return [secret, quoted, quoted.replaceAll("/", "\\/"), encodeURIComponent(secret.toWellFormed())];
  });
  let text = wordsOf(error);
  for (const secret of spellings.sort((a, b) => b.length - a.length)) text = text.replaceAll(secret, "[redacted]");
  // The cut comes last, because a part of a key would no longer be recognized.
  return maskText(text).slice(0, MAX_ERROR_CHARS);
}
