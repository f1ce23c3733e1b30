// Warnings about the config, which would otherwise repeat with every turn.
import { log } from "./log.ts";
import { processWide } from "./process-wide.ts";

const MAX_REMEMBERED = 256;

export function warnOnce(message: string): void {
  const logged = processWide("warnings", () => new Set<string>());
  if (logged.has(message)) return;
  if (logged.size >= MAX_REMEMBERED) logged.clear();
  logged.add(message);
  log.warn(message);
}
