// The stdio transport. The MCP project's own stops only the server's first process, and only while its parent lives.
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { JSONRPCMessageSchema, type JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { drainOutput, eachLine } from "../common/child-output.ts";
import { mendAnswer } from "./messages.ts";
import { MAX_MESSAGE_BYTES, TOO_LARGE, type StdioEndpoint } from "./settings.ts";

const INHERITED_ENV = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
const STDERR_TAIL_CHARS = 2_000;

/**
 * Waits for the end of its input, which also comes when the gateway is killed. It then gives the process group `$1`
 * half a second to exit, two more after SIGTERM, and kills what is left.
 */
const WATCHDOG = `
  outlives() {
    for _ in $2; do kill -s 0 -- "-$1" || return 1; sleep "$3"; done
  }
  read -r _
  outlives "$1" "1 2 3 4 5" 0.1 || exit
  kill -s TERM -- "-$1"
  outlives "$1" "1 2 3 4 5 6 7 8 9 10" 0.2 || exit
  kill -s KILL -- "-$1"
`;

/** Returns a function that ends the process group `pid`, which is also ended if this process dies first. */
function guardGroup(pid: number): () => Promise<unknown> {
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "mcp-watchdog", String(pid)], {
    detached: true,
    env: { PATH: "/usr/bin:/bin:" + process.env.PATH },
    stdio: ["pipe", "ignore", "ignore"],
  });
  const exited = once(watchdog, "exit").catch(() => {});
  return () => {
    watchdog.stdin?.destroy();
    return exited;
  };
}

export class StdioTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;

  readonly #endpoint: StdioEndpoint;
  readonly #onBroken: (reason: string) => void;
  #child?: ChildProcessWithoutNullStreams;
  #endGroup?: () => Promise<unknown>;
  #closed?: Promise<void>;
  #stderr = "";

  constructor(endpoint: StdioEndpoint, onBroken: (reason: string) => void) {
    this.#endpoint = endpoint;
    this.#onBroken = onBroken;
  }

  /** The last lines that the server wrote to stderr. A cut line is left out, since half a secret cannot be redacted. */
  get stderr(): string {
    return this.#stderr.length < STDERR_TAIL_CHARS ? this.#stderr : this.#stderr.replace(/^[^\n]*/, "");
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.#endpoint;
    const inherited = Object.fromEntries(INHERITED_ENV.map((name) => [name, process.env[name]]));
    const child = (this.#child = spawn(command, args, { cwd, env: { ...inherited, ...env }, detached: true }));
    if (child.pid) this.#endGroup = guardGroup(child.pid);
    await once(child, "spawn");

    const limit = { bytes: MAX_MESSAGE_BYTES, onExceeded: () => this.#onBroken(TOO_LARGE) };
    eachLine(child.stdout, (line) => this.#deliver(line), limit);
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    // A write fails only when the server is exiting, and the exit is the better reason to report.
    child.stdin.on("error", () => {});
    child.on("exit", (code, signal) => {
      void this.#endGroup?.()
        .then(() => drainOutput(child))
        .then(() => this.#onBroken(`it exited with ${signal ?? `code ${code}`}`));
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  /** Fails the pending requests at once, and resolves when the server's processes are gone. */
  close(): Promise<void> {
    if (this.#closed) return this.#closed;
    this.#closed = this.#stop();
    this.onclose?.();
    return this.#closed;
  }

  async #stop() {
    const child = this.#child;
    child?.stdin?.end();
    await this.#endGroup?.();
    // This matters only if the watchdog could not run.
    child?.kill("SIGKILL");
    for (const stream of child?.stdio ?? []) stream?.destroy();
  }

  #deliver(line: string) {
    // Many servers print banners and logs among their messages.
    if (this.#closed || !line.trimStart().startsWith("{")) return;
    try {
      this.onmessage?.(JSONRPCMessageSchema.parse(mendAnswer(JSON.parse(line))));
    } catch (error) {
      this.onerror?.(error as Error);
    }
  }
}
