// The two ways in which a command uses the shim: as a command of its own, or as a server.
import { spawnSync } from "node:child_process";
import { locateShim } from "../platform.ts";
import { acquireShim, type Shim } from "../shim/shim.ts";
import { appendUnsent } from "../turn/transcript.ts";

/** Ends a command with exit code 2. */
export class BadUsage extends Error {}

/** Runs `copilot-harness ARGS` on this terminal. With `capture`, its stdout is returned instead of shown. */
export function runShim(
  pluginRoot: string,
  args: string[],
  { input, capture }: { input?: string; capture?: boolean } = {},
): { exitCode: number; stdout: string } {
  const { status, stdout, error } = spawnSync(locateShim(pluginRoot), [...args, "--plugin-root", pluginRoot], {
    input,
    encoding: "utf8",
    stdio: [input ? "pipe" : "inherit", capture ? "pipe" : "inherit", "inherit"],
  });
  // A shim that refuses its options exits without reading the input, and has then said why.
  if (error && !status) throw error;
  return { exitCode: status ?? 1, stdout: stdout ?? "" };
}

/** The process starts only if `use` asks it something. */
export function withShim<Result>(pluginRoot: string, use: (shim: Shim) => Promise<Result>): Promise<Result> {
  const { shim, release } = acquireShim(pluginRoot, appendUnsent);
  return use(shim).finally(release);
}
