// Logging, and error handling for steps that may fail.
import * as sdk from "../sdk/exports.ts";
import { log } from "../sdk/host.ts";

export { log };

const warnings = sdk.resolveGlobalDedupeCache(Symbol.for("copilot-harness.given-warnings"), { ttlMs: 0, maxSize: 256 });

export const errorText = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** For a warning about the config, which would otherwise repeat with every turn. */
export function warnOnce(message: string): void {
  if (!warnings?.check(message)) log.warn(message);
}

/** Runs a callback whose failure must not fail the turn, and gives nothing if it fails. */
export async function bestEffort<T>(what: string, action: () => T): Promise<Awaited<T> | undefined> {
  try {
    return await action();
  } catch (error) {
    return void log.warn(`${what} failed: ${errorText(error)}`);
  }
}
