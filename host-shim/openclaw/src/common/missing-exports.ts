// Stands in for an export that the running OpenClaw no longer has, so that only the feature which needs it fails.
import { AgentHarnessPreflightError, OPENCLAW_VERSION } from "openclaw/plugin-sdk/agent-harness-runtime";
import manifest from "../../package.json" with { type: "json" };
import { errorText, log } from "./log.ts";

/** The OpenClaw that the tests run is also the oldest that the package accepts. */
const TESTED_VERSION = manifest.peerDependencies.openclaw.replace(">=", "");

const missing = new Set<string>();

/** One sentence for each feature that has been found to lack an export. */
export const unavailableFeatures = (): string[] => [...missing];

/** OpenClaw shows a preflight error to the user, and may go on to a model of another runtime. */
export class MissingExportError extends AgentHarnessPreflightError {
  constructor(message: string) {
    super(message, { userMessage: `⚠️ Copilot: ${message}.`, scope: "harness" });
  }
}

export interface Need {
  subpath: string;
  /** What stops working without it, as the subject of a sentence. */
  feature: string;
  /** True if callers can go on without it. A stand-in then does nothing, where it would otherwise throw. */
  optional?: true;
}

function standIn({ subpath, feature, optional }: Need, name: string, loadError?: unknown): unknown {
  const lacks = loadError ? `cannot load plugin-sdk/${subpath}` : `has no ${name} in plugin-sdk/${subpath}`;
  const message =
    `${feature} is unavailable: OpenClaw ${OPENCLAW_VERSION} ${lacks}, ` +
    `and this plugin was built for OpenClaw ${TESTED_VERSION}`;
  if (!missing.has(message)) log.warn(loadError ? `${message} (${errorText(loadError).split("\n")[0]})` : message);
  missing.add(message);
  function act() {
    if (!optional) throw new MissingExportError(message);
  }
  // It may stand in for a class, whose constructor and static methods must do the same.
  return new Proxy(act, { get: () => act });
}

/** Gives the module's exports, and a stand-in for any other name that is asked for. */
export function withStandIns<Module extends object>(need: Need, module?: Module, loadError?: unknown): Module {
  return new Proxy({} as Module, {
    // `await` looks for `then`, and must not find a stand-in.
    get: (_, name: string) =>
      module?.[name as keyof Module] ?? (name === "then" ? undefined : standIn(need, name, loadError)),
  });
}
