// Logging, and error handling for steps that may fail.
import { createSubsystemLogger } from "openclaw/plugin-sdk/logging-core";

// The plugin API's logger is not used, because the shim outlives the copy of the plugin that started it.
export const log = createSubsystemLogger("copilot");

export const errorText = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Runs a callback whose failure must not fail the turn. */
export async function bestEffort(what: string, action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    log.warn(`${what} failed: ${errorText(error)}`);
  }
}
