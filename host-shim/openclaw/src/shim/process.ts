// One `copilot-harness serve` process, and JSON-RPC over its pipes.
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import type { Socket } from "node:net";
import { drainOutput, eachLine } from "../common/child-output.ts";
import { parseJson } from "../common/json.ts";
import { errorText, log } from "../common/log.ts";
import { MAX_LINE_BYTES, type Method, type Params, type Result } from "./protocol.ts";
import { exchangeLine } from "./side-socket.ts";

const METHOD_NOT_FOUND = -32601;
const CALL_FAILED = -32000;
const EXIT_GRACE_MS = 5_000;
const SIDE_DESCRIPTOR = 3;

/** The error of a request that got no result. `code` has the same form as a turn's error codes. */
export class ShimError extends Error {
  readonly code: string;
  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** Returns the handler for a call from the shim, if there is one. */
type Router = (method: string, params: never) => (() => unknown) | undefined;

interface Frame {
  id?: number | string | null;
  method?: string;
  params: never;
  result?: unknown;
  error?: { code: number; message: string };
}

function encode(frame: object): Buffer {
  const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);
  if (line.length > MAX_LINE_BYTES) {
    const size = (line.length / 2 ** 20).toFixed(1);
    throw new ShimError("LIMIT_EXCEEDED", `a message of ${size} MiB is over the limit of 32 MiB; send less at once`);
  }
  return line;
}

function forwardLog(line: string) {
  const record = parseJson(line) as { level?: string; message?: string; runId?: string } | undefined;
  if (!record) return log.warn(line);
  const { level = "info", message = line, ...fields } = record;
  const method = (["error", "warn", "info"] as const).find((name) => name === level.toLowerCase()) ?? "debug";
  log[method](fields.runId ? `${message} (runId=${fields.runId})` : message, fields);
}

export class ShimProcess {
  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<string>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #side?: Socket;
  readonly #route: Router;
  readonly #pending = new Map<Frame["id"], PromiseWithResolvers<unknown>>();
  #nextId = 1;
  #holds = 0;
  #draining = false;
  #endReason?: string;

  constructor(binary: string, route: Router) {
    this.#route = route;
    const args = ["serve", `--side-socket=${SIDE_DESCRIPTOR}`];
    this.#child = spawn(binary, args, { stdio: ["pipe", "pipe", "pipe", "pipe"], windowsHide: true });
    this.#side = (this.#child.stdio[SIDE_DESCRIPTOR] as Socket | undefined)?.on("error", () => {}).unref();
    // A broken pipe is reported once, by the exit that follows it.
    this.#child.stdin.on("error", () => {});
    eachLine(this.#child.stdout, (line) => this.#receive(line));
    eachLine(this.#child.stderr, forwardLog);
    this.ended = new Promise<string>((resolve) => {
      this.#child.on("error", (error) => resolve(`could not be started: ${error.message}`));
      this.#child.on("exit", (code, signal) => {
        resolve(drainOutput(this.#child).then(() => (signal ? `was killed by ${signal}` : `exited with code ${code}`)));
      });
    }).then((how) => this.#failPending(`the copilot-harness process ${how}`));
  }

  /** Sends a request. It is written to the pipe before this returns. */
  request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    const id = this.#nextId++;
    const reply = Promise.withResolvers<unknown>();
    try {
      if (this.#endReason) throw new ShimError("SHIM_EXITED", this.#endReason);
      this.#send({ id, method, params });
      this.#pending.set(id, reply);
      this.#keepHostAlive(true);
    } catch (error) {
      reply.reject(error);
    }
    return reply.promise as Promise<Result<M>>;
  }

  /** Blocks until the result is there. A process that gives none is ended, since its answer could still come. */
  requestNow<M extends Method>(method: M, params: Params<M>): Result<M> {
    const line = encode({ id: this.#nextId++, method, params });
    let answer: Frame;
    try {
      answer = JSON.parse(exchangeLine(this.#side, line));
    } catch (error) {
      this.#endReason ??= `the copilot-harness process did not answer: ${errorText(error)}`;
      this.#child.kill("SIGKILL");
      throw new ShimError("SHIM_EXITED", this.#endReason);
    }
    if (answer.error) throw new ShimError("INVALID_REQUEST", answer.error.message);
    return answer.result as Result<M>;
  }

  get isGone(): boolean {
    return this.#endReason !== undefined || this.#child.exitCode !== null || this.#child.signalCode !== null;
  }

  /** Keeps `drain` from ending the process until the returned function is called. */
  hold(): () => void {
    this.#holds++;
    return () => {
      this.#holds--;
      if (this.#draining) this.drain();
    };
  }

  /** Lets the requests in flight finish, then ends the process. */
  drain(): void {
    this.#draining = true;
    if (this.#pending.size > 0 || this.#holds > 0) return;
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), EXIT_GRACE_MS).unref();
    void this.ended.then(() => clearTimeout(timer));
  }

  #send(frame: object) {
    this.#child.stdin.write(encode(frame));
  }

  #receive(line: string) {
    const frame = parseJson(line) as Frame | undefined;
    if (!frame) return log.error(`the copilot-harness process wrote ${line.length} characters that are not JSON`);
    if (frame.method) return void this.#answer(frame.method, frame);
    const reply = this.#pending.get(frame.id);
    if (!reply) return log.error(`the copilot-harness process refused a message: ${frame.error?.message}`);
    this.#pending.delete(frame.id);
    if (frame.error) reply.reject(new ShimError("INVALID_REQUEST", frame.error.message));
    else reply.resolve(frame.result);
    if (this.#pending.size > 0) return;
    this.#keepHostAlive(false);
    if (this.#draining) this.drain();
  }

  async #answer(method: string, { id, params }: Frame) {
    const handler = this.#route(method, params);
    try {
      const result = (await handler?.()) ?? {};
      if (id === undefined) return;
      this.#send(handler ? { id, result } : { id, error: { code: METHOD_NOT_FOUND, message: "method not found" } });
    } catch (error) {
      log.warn(`${method} failed: ${errorText(error)}`);
      if (id !== undefined) this.#send({ id, error: { code: CALL_FAILED, message: errorText(error).slice(0, 4096) } });
    }
  }

  #failPending(reason: string) {
    this.#endReason = reason;
    for (const reply of this.#pending.values()) reply.reject(new ShimError("SHIM_EXITED", reason));
    this.#pending.clear();
    return reason;
  }

  // An idle shim must not keep a one-shot command from exiting. The shim exits by itself when its stdin closes.
  #keepHostAlive(keep: boolean) {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as Socket[])]) handle[keep ? "ref" : "unref"]();
  }
}
