// Node can report a child's exit while the child's last output is still in its pipes.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { finished } from "node:stream/promises";
import { timesOut } from "./waiting.ts";

/** A process that the child left behind may hold the pipes open for ever. */
const MAX_WAIT_MS = 1_000;

/** Waits until the output of a child that has exited has been read. */
export async function drainOutput({ stdout, stderr }: ChildProcessWithoutNullStreams): Promise<void> {
  const ends = [stdout, stderr].map((stream) => finished(stream, { writable: false }));
  await timesOut(Promise.allSettled(ends), MAX_WAIT_MS);
}
