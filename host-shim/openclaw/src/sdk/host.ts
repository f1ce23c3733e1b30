// Loads OpenClaw's SDK by hand, because one static import of a name that is gone would keep the whole plugin from
// loading. What is needed to report such a name is here too, each with a substitute.
import { createRequire } from "node:module";
import type * as Harness from "openclaw/plugin-sdk/agent-harness-runtime";
import type * as Logging from "openclaw/plugin-sdk/logging-core";
import manifest from "../../package.json" with { type: "json" };

const require = createRequire(import.meta.url);

export function loadSubpath<Module = Record<string, unknown>>(
  subpath: string,
): { module?: Partial<Module>; error?: unknown } {
  try {
    return { module: require(`openclaw/plugin-sdk/${subpath}`) };
  } catch (error) {
    return { error };
  }
}

const harness = loadSubpath<typeof Harness>("agent-harness-runtime").module;
const logging = loadSubpath<typeof Logging>("logging-core").module;

export const HOST_VERSION: string = harness?.OPENCLAW_VERSION ?? "(version unknown)";
export const TESTED_VERSION: string = manifest.openclaw.build.openclawVersion;

/** OpenClaw shows this error to the user, and may go on to a model of another runtime. */
export const AgentHarnessPreflightError = harness?.AgentHarnessPreflightError ?? (Error as never);

const toStderr = (message: string) => console.error(`[copilot] ${message}`);

// The plugin API's logger is not used, because the shim outlives the copy of the plugin that started it.
export const log: Record<
  "debug" | "info" | "warn" | "error",
  (message: string, meta?: Record<string, unknown>) => void
> = logging?.createSubsystemLogger?.("copilot") ?? { debug() {}, info: toStderr, warn: toStderr, error: toStderr };
