// Reads a child process's output.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { timesOut } from "./waiting.ts";

/** A process that the child left behind may hold the pipes open for ever. */
const MAX_WAIT_MS = 1_000;
const NEWLINE = 0x0a;

/**
 * Node's readline is not used because it also splits at U+2028 and U+2029, which JSON strings may contain unescaped.
 * Nothing more is read after a line that is over the limit.
 */
export function eachLine(
  stream: Readable,
  onLine: (line: string) => void,
  limit?: { bytes: number; onExceeded(): void },
) {
  const parts: Buffer[] = [];
  let bytes = 0;
  stream.on("data", function read(chunk: Buffer) {
    while (chunk.length > 0) {
      const end = chunk.indexOf(NEWLINE);
      parts.push(end < 0 ? chunk : chunk.subarray(0, end));
      bytes += parts.at(-1)!.length;
      if (limit && bytes > limit.bytes) {
        stream.off("data", read);
        return limit.onExceeded();
      }
      if (end < 0) return;
      const line = Buffer.concat(parts.splice(0)).toString();
      [bytes, chunk] = [0, chunk.subarray(end + 1)];
      if (line) onLine(line);
    }
  });
}

/** Node can report a child's exit while its last output is still in the pipes. This waits until that has been read. */
export async function drainOutput({ stdout, stderr }: ChildProcessWithoutNullStreams): Promise<void> {
  const ends = [stdout, stderr].map((stream) => finished(stream, { writable: false }));
  await timesOut(Promise.allSettled(ends), MAX_WAIT_MS);
}
