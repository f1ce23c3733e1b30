// Logging, and error handling for steps that may fail.
import { log } from "../sdk/host.ts";

export { log };

export const errorText = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Runs a callback whose failure must not fail the turn. */
export async function bestEffort(what: string, action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    log.warn(`${what} failed: ${errorText(error)}`);
  }
}
