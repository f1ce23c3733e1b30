// Stands in for what the running OpenClaw does not have, so that only the feature which needs it fails, and says why.
import { AgentHarnessPreflightError, HOST_VERSION, loadSubpath, log, TESTED_VERSION } from "./host.ts";

export interface Need {
  /** What stops working without it, as the subject of a sentence. */
  feature: string;
  /** True if callers can go on without it. A stand-in then gives undefined, where it would otherwise throw. */
  optional?: true;
}

export const required = (feature: string): Need => ({ feature });
export const optional = (feature: string): Need => ({ feature, optional: true });

export const BASICS = required("Running or policing any turn");
export const TURN = required("Running a turn");
export const GATE = required("Policing turns on other runtimes");
export const HISTORY = required("Reading a chat's history");
export const MEMORY_FLUSH = required("Flushing memory before the runtime compacts a chat");
/** All that the gate on other runtimes' turns is built from. */
export const POLICING = [BASICS, GATE, HISTORY];
export const MODEL_NAMES = optional("Resolving fallback models and aliases");

export class MissingExportError extends AgentHarnessPreflightError {
  constructor(message: string) {
    super(message, { userMessage: `⚠️ Copilot: ${message}.`, scope: "harness" });
  }
}

/** By the sentence that says so. */
const missing = new Map<string, Need>();
const deferred: (() => unknown)[] = [];

/** `lack` completes a sentence about OpenClaw, such as "has no api.on". */
export function standIn<Value>(need: Need, lack: string, cause?: unknown): Value {
  const message =
    `${need.feature} is unavailable: OpenClaw ${HOST_VERSION} ${lack}, ` +
    `and this plugin was built for OpenClaw ${TESTED_VERSION}`;
  if (!missing.has(message)) log.warn(cause ? `${message} (${String(cause).split("\n")[0]})` : message);
  missing.set(message, need);
  function act() {
    if (!need.optional) throw new MissingExportError(message);
  }
  // It may stand in for a class or an object, whose constructor and methods must do the same.
  return new Proxy(act, { get: (_, name) => (name === "then" ? undefined : act) }) as Value;
}

/** The first of these names that the subpath exports, or a stand-in. */
export function findExport<Value>(subpath: string, need: Need, ...names: string[]): Value {
  const { module, error } = loadSubpath(subpath);
  if (!module) return standIn(need, `cannot load plugin-sdk/${subpath}`, error);
  const found = names.map((name) => module[name]).find((value) => value !== undefined);
  return (found as Value) ?? standIn(need, `has no ${names.join(" or ")} in plugin-sdk/${subpath}`);
}

/** Marks a look-up that waits for its first use, so that doctor can make it too. */
export function onFirstUse<Value>(find: () => Value): () => Value {
  deferred.push(find);
  return find;
}

/** A function that is not looked up until it is called. */
export function whenCalled<Call>(find: () => Call): Call {
  const load = onFirstUse(find as () => (...args: unknown[]) => unknown);
  return ((...args: unknown[]) => load()(...args)) as Call;
}

/** The error for the first of these needs that is known to be unmet. */
export function unmet(...needs: Need[]): MissingExportError | undefined {
  const [message] = [...missing].find(([, need]) => needs.includes(need)) ?? [];
  return message ? new MissingExportError(message) : undefined;
}

export function assertAvailable(...needs: Need[]): void {
  const error = unmet(...needs);
  if (error) throw error;
}

/** Looks for everything that the adapter may use, and gives a sentence for each thing that is missing. */
export function listMissing(): { message: string; need: Need }[] {
  for (const find of deferred) find();
  return [...missing].map(([message, need]) => ({ message, need }));
}
