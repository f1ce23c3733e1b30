// Calls that block the gateway until the shim answers. Some of OpenClaw's hooks cannot wait for a promise.
import fs from "node:fs";
import type { Socket } from "node:net";

/** A policy may take 5 s for a call, and a new shim has to load them all first. */
const TIMEOUT_MS = 20_000;
const POLL_MS = 0.2;
const NEWLINE = 10;

const sleeper = new Int32Array(new SharedArrayBuffer(4));

/** Repeats a read or a write until the socket is ready for it. */
function whenReady(deadline: number, transfer: () => number): number {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      if (performance.now() > deadline) throw new Error(`no answer came in ${TIMEOUT_MS / 1000} s`, { cause: error });
      Atomics.wait(sleeper, 0, 0, POLL_MS);
    }
  }
}

/** Writes one line and gives the next that comes back. After an error the socket must not be used again. */
export function exchangeLine(socket: Socket | undefined, line: Buffer): string {
  // Node has no blocking call on a socket, so this goes to its descriptor.
  const descriptor = (socket as { _handle?: { fd?: number } } | undefined)?._handle?.fd;
  if (descriptor === undefined) throw new Error("it is not running");
  const deadline = performance.now() + TIMEOUT_MS;
  for (let sent = 0; sent < line.length;) sent += whenReady(deadline, () => fs.writeSync(descriptor, line, sent));

  const chunks: Buffer[] = [];
  while (chunks.at(-1)?.at(-1) !== NEWLINE) {
    const chunk = Buffer.allocUnsafe(4096);
    const length = whenReady(deadline, () => fs.readSync(descriptor, chunk));
    if (length === 0) throw new Error("it has ended");
    chunks.push(chunk.subarray(0, length));
  }
  return Buffer.concat(chunks).toString();
}
