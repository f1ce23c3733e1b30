// Warnings about the config, which would otherwise repeat with every turn.
import { log } from "./log.ts";

const MAX_REMEMBERED = 256;
/** OpenClaw loads several copies of the plugin, so they share this through a global. */
const LOGGED = Symbol.for("copilot-harness.warnings");

export function warnOnce(message: string): void {
  const logged = ((globalThis as { [LOGGED]?: Set<string> })[LOGGED] ??= new Set());
  if (logged.has(message)) return;
  if (logged.size >= MAX_REMEMBERED) logged.clear();
  logged.add(message);
  log.warn(message);
}
