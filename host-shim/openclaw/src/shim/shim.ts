// The adapter's handle to the shim. The process starts on demand and is replaced after a crash or a config edit. Every
// copy of the plugin that OpenClaw has loaded shares one handle.
import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { log } from "../common/log.ts";
import { textsOf } from "../common/messages.ts";
import { pluginConfigOf } from "../common/plugin-config.ts";
import { locateShim } from "../platform.ts";
import { singleton } from "../sdk/singleton.ts";
import { currentConfig } from "../sdk/successors.ts";
import { ShimError, ShimProcess } from "./process.ts";
import { PROTOCOL_VERSION } from "./protocol.ts";
import type { CheckParams, Config, Handlers, Method, Params, Result } from "./protocol.ts";
import type { SteerParams, SwapResult, TranscriptAppend } from "./protocol.ts";
import { fitResult } from "./sizes.ts";

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 30_000;
/** A process that lived this long was not part of a crash loop. */
const STABLE_MS = 60_000;

type AsyncContext = ReturnType<typeof AsyncLocalStorage.snapshot>;

/** Stores transcript entries that no running turn handles, such as those that an earlier turn failed to write. */
type TranscriptWriter = (append: TranscriptAppend) => Promise<void>;

interface Run {
  sessionId: string;
  handlers: Handlers;
  /** OpenClaw keeps a run's permissions in its async context, so callbacks from the pipe must be run in it. */
  asyncContext: AsyncContext;
  child: ShimProcess;
  /** Whether the config that `child` was started with has any. */
  hasPolicies: boolean;
}

/** The codes with which every turn fails until the operator acts. */
export const CANNOT_START = ["INVALID_CONFIG", "WRONG_PLATFORM"];

export type Caller = Pick<Shim, "call">;

export const pluginUnloaded = (): ShimError => new ShimError("PLUGIN_RELOADED", "OpenClaw unloaded the copilot plugin");

export class Shim {
  /** How many copies of the plugin use this shim. */
  holders = 0;

  readonly #pluginRoot: string;
  readonly #appendUnsent: TranscriptWriter;
  readonly #overrides: Config;
  /** The process is started in this context, so that its pipes do not inherit the context of a run. */
  readonly #idleContext = AsyncLocalStorage.snapshot();
  readonly #runs = new Map<string, Run>();
  #config: Config = {};
  #current?: Promise<ShimProcess>;
  /** The process of `#current`, from the moment that it is spawned. */
  #spawned?: ShimProcess;
  /**
   * A swapped-in component that a new process would not load by itself. It is swapped in again after a crash, so that
   * its rules stay in force.
   */
  #swapped?: { path: string; sha256: string };
  #crashes = 0;
  #notBefore = 0;

  constructor(pluginRoot: string, appendUnsent: TranscriptWriter, overrides: Config = {}) {
    this.#overrides = overrides;
    this.#pluginRoot = pluginRoot;
    this.#appendUnsent = appendUnsent;
  }

  /** Returns the plugin's current config, and retires the process if it was started with a different one. */
  followConfig(): Config {
    const config = { ...pluginConfigOf(currentConfig()), ...this.#overrides };
    if (!isDeepStrictEqual(config, this.#config)) {
      this.retire();
      // The edit may fix a crash loop, so the backoff is reset.
      this.#crashes = this.#notBefore = 0;
    }
    this.#config = config;
    return this.#config;
  }

  async call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return (await this.#connect()).request(method, params);
  }

  /** Why no process can be started on the present config, if none can. */
  configFault(): Promise<string | undefined> {
    const ifOfConfig = (error: ShimError) =>
      CANNOT_START.includes(error.code) ? error.message : Promise.reject(error);
    return this.#connect().then(() => undefined, ifOfConfig);
  }

  /** For work that runs no turn. If the policies do not load, a process without them serves it, and `fault` says why. */
  async inspect<Found>(read: (shim: Caller, fault?: string) => Promise<Found>): Promise<Found> {
    const fault = await this.configFault();
    if (!fault) return read(this);
    const spare = new Shim(this.#pluginRoot, this.#appendUnsent, { policies: [] });
    spare.holders = 1;
    return read(spare, fault).finally(() => spare.retire());
  }

  /** After an edit of the config, a running turn is still on the process that it began on. */
  async callInRun<M extends Method>(runId: string | undefined, method: M, params: Params<M>): Promise<Result<M>> {
    return (this.#runs.get(runId ?? "")?.child ?? (await this.#connect())).request(method, params);
  }

  /** Blocks until the result is there, and starts the process if need be. */
  callNow<M extends Method>(method: M, params: Params<M>): { child: ShimProcess; result: Result<M> } {
    this.followConfig();
    // The event of its exit may not have come yet.
    if (this.#spawned?.isGone) this.#current = this.#spawned = undefined;
    this.#connect().catch(() => {});
    const child = this.#spawned;
    if (!child) throw new ShimError("SHIM_EXITED", "the copilot-harness process is not running");
    return { child, result: child.requestNow(method, params) };
  }

  async swap(path: string): Promise<SwapResult> {
    const last = this.#swapped;
    // A new process does not restore the last swap here: if its file is gone, a new swap must still be possible.
    const startsWithoutLast = !this.#current;
    if (startsWithoutLast) this.#swapped = undefined;
    try {
      const swap = await this.call("component/swap", { path });
      this.#swapped = swap.persistent ? undefined : { path, sha256: swap.component.sha256 };
      return swap;
    } catch (error) {
      if (startsWithoutLast && last) {
        this.retire();
        this.#swapped = last;
      }
      throw error;
    }
  }

  /** Makes a request during which the shim may call back, and which `signal` aborts. */
  async run<M extends "attempt/run" | "session/compact">(
    method: M,
    params: Params<M> & { runId: string },
    handlers: Handlers,
    signal?: AbortSignal,
  ): Promise<Result<M>> {
    const { runId, sessionId } = params;
    const connecting = this.#connect();
    const hasPolicies = Boolean(this.#config.policies?.length);
    const child = await connecting;
    signal?.throwIfAborted();
    const abort = () => void child.request("attempt/abort", { runId }).catch(() => {});
    this.#runs.set(runId, { sessionId, handlers, child, hasPolicies, asyncContext: AsyncLocalStorage.snapshot() });
    signal?.addEventListener("abort", abort);
    const swapped = this.#swapped;
    try {
      const result = await child.request(method, params);
      // If another component served the turn, the swap was rolled back or the configured file has replaced it.
      const served = "component" in result && result.component.sha256;
      if (served && swapped === this.#swapped && served !== swapped?.sha256) this.#swapped = undefined;
      return result;
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#runs.delete(runId);
    }
  }

  /** Sends the message before any `await`, so that the caller's last permission check is still valid. */
  async steer(method: "attempt/steer" | "attempt/admit", message: SteerParams): Promise<boolean> {
    const child = this.#runs.get(message.runId)?.child;
    if (!child) return false;
    return (await child.request(method, message)).accepted;
  }

  /** Stops or restarts the run's clock. A shim that cannot be told has ended the run. */
  pause(runId: string, paused: boolean): void {
    const child = this.#runs.get(runId)?.child;
    child?.request("attempt/pause", { runId, paused }).catch(() => {});
  }

  /**
   * Asks the run's policies about a call that the shim has not seen. Throws their reason if it may not run, and gives the
   * arguments if they have changed them.
   */
  async checkCall(call: CheckParams): Promise<unknown> {
    return requireAllowed(await this.#policedChild(call.runId)?.request("policy/check", call));
  }

  /** Shows the run's policies the result of such a call. Throws their reason if it may not be passed on. */
  async checkResult(call: CheckParams, result: object): Promise<void> {
    const child = this.#policedChild(call.runId);
    if (!child) return;
    const { content } = fitResult(textsOf(result).map((text) => ({ type: "text", text })));
    requireAllowed(await child.request("policy/result", { ...call, content }));
  }

  /** Undefined if the run has no policies. */
  #policedChild(runId: string): ShimProcess | undefined {
    const run = this.#runs.get(runId);
    if (!run) throw new Error("The turn is over, so this call was not run.");
    return run.hasPolicies ? run.child : undefined;
  }

  /** Ends the process once its running turns have finished. */
  retire(): void {
    void this.#current?.then(
      (child) => child.drain(),
      () => {},
    );
    this.#current = this.#spawned = this.#swapped = undefined;
  }

  #connect(): Promise<ShimProcess> {
    this.followConfig();
    if (this.#current) return this.#current;
    if (this.holders === 0) return Promise.reject(pluginUnloaded());
    const current = (this.#current = this.#idleContext(() => this.#start()));
    const forget = () => {
      if (this.#current === current) this.#current = this.#spawned = undefined;
    };
    current.then(async (child) => {
      const startedAt = Date.now();
      const reason = await child.ended;
      // A retired process is no longer current, so its exit does not count as a crash.
      if (this.#current === current) this.#recordCrash(reason, Date.now() - startedAt);
      forget();
    }, forget);
    return current;
  }

  async #start(): Promise<ShimProcess> {
    const binary = locateShim(this.#pluginRoot);
    const wait = this.#notBefore - Date.now();
    const config = this.#config;
    if (wait > 0) await sleep(wait);
    const child = new ShimProcess(binary, (method, params) => this.#route(method as keyof Handlers, params));
    // The config may have been edited during the wait, and this process retired.
    if (isDeepStrictEqual(config, this.#config)) this.#spawned = child;
    try {
      const params = { protocolVersion: PROTOCOL_VERSION, config: this.#config, pluginRoot: this.#pluginRoot };
      await child.request("initialize", { ...params, policesOtherRuntimes: true });
      await this.#restoreSwap(child);
      return child;
    } catch (error) {
      child.drain();
      const { code, message } = error as ShimError;
      if (code === "SHIM_EXITED") this.#recordCrash(message, 0);
      if (code !== "INVALID_REQUEST") throw error;
      throw new ShimError("INVALID_CONFIG", `the plugin cannot start: ${message}`);
    }
  }

  async #restoreSwap(child: ShimProcess) {
    if (!this.#swapped) return;
    const { path, sha256 } = this.#swapped;
    const problem = await child.request("component/swap", { path }).then(
      ({ component }) => component.sha256 !== sha256 && `${path} has changed`,
      (error: ShimError) => (error.code === "SHIM_EXITED" ? Promise.reject(error) : error.message),
    );
    if (!problem) return;
    const remedy = "swap one in again, or restart the gateway to go without it";
    throw new ShimError(
      "INVALID_CONFIG",
      `the component that was swapped in cannot be loaded again (${problem}); ${remedy}`,
    );
  }

  #recordCrash(reason: string, uptimeMs: number) {
    this.#crashes = uptimeMs > STABLE_MS ? 1 : this.#crashes + 1;
    const delay = this.#crashes === 1 ? 0 : Math.min(FIRST_BACKOFF_MS * 2 ** (this.#crashes - 2), MAX_BACKOFF_MS);
    this.#notBefore = Date.now() + delay;
    log.error(`${reason}; the next turn starts another${delay ? `, in ${delay} ms at the earliest` : ""}`);
  }

  #route(method: keyof Handlers, params: { runId?: string; sessionId?: string }) {
    const run = params.runId ? this.#runs.get(params.runId) : undefined;
    const handler = run?.handlers[method] as ((params: unknown) => unknown) | undefined;
    if (run && handler) return () => run.asyncContext(handler, params);
    if (method !== "transcript/append") return undefined;
    // While a turn holds the transcript, OpenClaw takes writes only from inside that turn.
    const writer = [...this.#runs.values()].find((other) => other.sessionId === params.sessionId);
    return () => (writer?.asyncContext ?? this.#idleContext)(this.#appendUnsent, params as TranscriptAppend);
  }
}

// OpenClaw evaluates this module several times in one process, and retires copies on any config edit.
const shared = singleton("shims", () => new Map<string, Shim>());

/** Returns this installation's shared shim, which is retired when the last copy of the plugin releases it. */
export function acquireShim(pluginRoot: string, appendUnsent: TranscriptWriter): { shim: Shim; release: () => void } {
  const shim = shared.get(pluginRoot) ?? new Shim(pluginRoot, appendUnsent);
  shared.set(pluginRoot, shim);
  shim.holders++;
  const release = () => {
    if (--shim.holders > 0) return;
    shared.delete(pluginRoot);
    shim.retire();
  };
  return { shim, release };
}

/** Gives the arguments, if the policies have changed them. */
function requireAllowed(ruling?: Result<"policy/check">): unknown {
  if (ruling && !ruling.allowed) throw new Error(ruling.reason);
  return ruling?.args;
}
