// Warnings about a route, which would otherwise repeat with every turn.
import { log } from "../common/log.ts";

const MAX_REMEMBERED = 256;
const logged = new Set<string>();

export function warnOnce(message: string): void {
  if (logged.has(message)) return;
  if (logged.size >= MAX_REMEMBERED) logged.clear();
  logged.add(message);
  log.warn(message);
}
