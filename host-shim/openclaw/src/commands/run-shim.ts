// The two ways in which a command uses the shim: as a command of its own, or as a server.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pluginConfigOf } from "../common/plugin-config.ts";
import type { Config } from "../common/types.ts";
import { locateShim } from "../platform.ts";
import { acquireShim, type Shim } from "../shim/shim.ts";
import { appendUnsent } from "../turn/transcript.ts";

const HANDOVER_FD = 3;

/** Ends a command with exit code 2. */
export class BadUsage extends Error {}

/** What host-shim/src/cli/openclaw.rs reads. It holds credentials, so it must reach the shim through a pipe. */
export const handoverOf = (pluginRoot: string, config: Config, input: object) => ({
  resolved: { settings: { pluginConfig: pluginConfigOf(config), pluginRoot, environment: process.env }, input },
});

/** Runs `copilot-harness ARGS` on this terminal. With `capture`, its stdout is returned instead of shown. */
export async function runShim(
  pluginRoot: string,
  args: string[],
  { handover, capture }: { handover?: object; capture?: boolean } = {},
): Promise<{ exitCode: number; stdout: string }> {
  const child = spawn(locateShim(pluginRoot), handover ? [`--handover=${HANDOVER_FD}`, ...args] : args, {
    stdio: ["inherit", capture ? "pipe" : "inherit", "inherit", handover ? "pipe" : "ignore"],
  });
  // A shim that refuses its options exits without reading, and has then said why.
  (child.stdio[HANDOVER_FD] as Writable | null)?.on("error", () => {}).end(JSON.stringify(handover));
  const [stdout, [exitCode]] = await Promise.all([child.stdout ? text(child.stdout) : "", once(child, "close")]);
  return { exitCode: exitCode ?? 1, stdout };
}

/** The process starts only if `use` asks it something. */
export function withShim<Result>(pluginRoot: string, use: (shim: Shim) => Promise<Result>): Promise<Result> {
  const { shim, release } = acquireShim(pluginRoot, appendUnsent);
  return use(shim).finally(release);
}
