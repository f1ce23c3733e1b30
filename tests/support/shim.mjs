// Plays the host of `copilot-harness serve`: starts a shim, calls it, answers its calls and records what it says.
//
//   const world = await startWorld();              // a scripted model, a temp HOME and a shim configured for both
//   const result = await world.shim.run(world.byok({ prompt: script({ text: "hi" }) }));
//   await world.close();
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "./model.mjs";
import { assertFitsSchema } from "./protocol.mjs";

export const root = path.resolve(import.meta.dirname, "../..");
export const shimPath = path.resolve(process.env.COPILOT_HARNESS_BIN ?? path.join(root, "dist/copilot-harness"));

export const platform = `${process.platform}-${process.arch}`;
const packages = path.join(root, "node_modules/@github");
export const runtimes = {
  bundled: path.join(packages, `copilot-sdk-${platform}/prebuilds/${platform}/copilot-runtime`),
  full: path.join(packages, `copilot-${platform}/copilot`),
};
export const schemasDir = path.join(packages, `copilot-sdk-${platform}/schemas`);

export const BYOK_KEY = "sk-planted-provider-key-5b1f0c";
export const GITHUB_TOKEN = "ghu_plantedGitHubToken7e3a9d";
export const ON_COPILOT = { agentRuntime: { id: "copilot" } };

export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
export const textResult = (text, rest) => ({ content: [{ type: "text", text }], ...rest });
export const tool = (name, rest) => ({
  name,
  description: `The ${name} tool.`,
  parameters: { type: "object", properties: { value: { type: "string" } } },
  ...rest,
});

/** Polls until `probe` returns something truthy, and returns that. */
export async function until(probe, timeoutMs = 30_000, pollMs = 10) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`not true after ${timeoutMs} ms: ${probe}`);
    await sleep(pollMs);
  }
}

export const embeddedComponent = (env, program = shimPath) =>
  execFileSync(program, ["component"], { env, maxBuffer: 16 << 20 });

/** The same component under another digest: an empty custom section of this name is added. */
export const withSection = (component, name) =>
  Buffer.concat([component, Buffer.from([0, name.length + 1, name.length]), Buffer.from(name)]);

/** An environment that inherits nothing. Only the cache of compiled components is shared, for speed. */
export const scratchEnv = (home) => ({
  HOME: home,
  TMPDIR: home,
  PATH: path.join(home, "bin"),
  XDG_CACHE_HOME: path.join(root, ".dev/cache"),
});

export class RpcError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const defaultHandlers = {
  "tool/call": ({ name }) => textResult(`${name} ran`),
  "transcript/append": () => ({}),
};

export class Shim {
  /** The params of every `attempt/event`. */
  events = [];
  /** Every call from the shim, as `{method, params}`. */
  calls = [];
  /** The entries that the `transcript/append` handler accepted, as `{sessionId, key, message}`. */
  transcript = [];
  /** Responses that match no call of ours, such as the error for a malformed line. */
  strays = [];
  stderr = "";
  #pending = new Map();
  #nextId = 1;

  /**
   * Starts the process and does not initialize it. `handlers` maps a method of the shim to a function of its params,
   * and may be changed at any time. An "attempt/event" handler sees events. All that the shim writes is checked
   * against the protocol's schema. `record: false` checks nothing, and keeps nothing but stderr.
   */
  constructor({ home, env, handlers, record = true, program = shimPath }) {
    this.handlers = { ...defaultHandlers, ...handlers };
    this.record = record;
    this.child = spawn(program, ["serve"], { cwd: home, env: { ...scratchEnv(home), ...env } });
    this.pid = this.child.pid;
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    // Not readline, which also splits on U+2028 and U+2029.
    let partial = "";
    this.child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines) this.#receive(JSON.parse(line));
    });
    this.exited = once(this.child, "exit").then(([code, signal]) => ({ code, signal }));
    this.child.stdout.on("close", () => {
      this.gone = new Error(`the shim is gone; its stderr ended:\n${this.stderr.slice(-2000)}`);
      for (const { reject } of this.#pending.values()) reject(this.gone);
      this.#pending.clear();
    });
  }

  /** Resolves with the result, or rejects with an `RpcError`. */
  call(method, params = {}) {
    if (this.gone) return Promise.reject(this.gone);
    const id = this.#nextId++;
    this.#send({ id, method, params });
    return new Promise((resolve, reject) => this.#pending.set(id, { method, resolve, reject }));
  }

  run(attempt) {
    return this.call("attempt/run", attempt);
  }

  writeLine(line) {
    this.child.stdin.write(`${line}\n`);
  }

  eventsOf(runId, type) {
    return this.events.filter((event) => event.runId === runId && (!type || event.type === type));
  }

  callsOf(method, runId) {
    return this.calls
      .filter((call) => call.method === method && (!runId || call.params.runId === runId))
      .map((call) => call.params);
  }

  transcriptOf(sessionId) {
    return this.transcript.filter((entry) => entry.sessionId === sessionId);
  }

  /** What a user would be left looking at: every delta, less the retracted messages. */
  streamed(runId, type = "text") {
    const messages = new Map();
    for (const event of this.eventsOf(runId)) {
      if (event.type === type) messages.set(event.messageId, (messages.get(event.messageId) ?? "") + event.delta);
      if (event.type === "retract") messages.delete(event.messageId);
    }
    return [...messages.values()].join("");
  }

  /** Ends the shim's input and waits for it to exit. One that lingers is killed, which the result's `signal` shows. */
  async stop() {
    this.child.stdin.end();
    const timer = setTimeout(() => this.child.kill("SIGKILL"), 20_000);
    return this.exited.finally(() => clearTimeout(timer));
  }

  kill() {
    this.child.kill("SIGKILL");
    return this.exited;
  }

  #send(message) {
    this.writeLine(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  #check({ id, method, params, result }) {
    if (method) assertFitsSchema(id === undefined ? "notifications" : "callsFromShim", method, "params", params);
    else if (result && this.#pending.has(id))
      assertFitsSchema("callsFromHost", this.#pending.get(id).method, "result", result);
  }

  #receive(message) {
    if (this.record) this.#check(message);
    if (message.method && "id" in message) return void this.#answer(message);
    if (message.method) {
      if (this.record) this.events.push(message.params);
      return void this.handlers[message.method]?.(message.params);
    }
    const waiter = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    if (!waiter) this.strays.push(message);
    else if (message.error) waiter.reject(new RpcError(message.error));
    else waiter.resolve(message.result);
  }

  async #answer({ id, method, params }) {
    if (this.record) this.calls.push({ method, params });
    const handler = this.handlers[method];
    if (!handler) return this.#send({ id, error: { code: -32601, message: "method not found" } });
    try {
      const result = (await handler(params)) ?? {};
      if (this.record && method === "transcript/append") {
        this.transcript.push(...params.entries.map((entry) => ({ sessionId: params.sessionId, ...entry })));
      }
      this.#send({ id, result });
    } catch (error) {
      this.#send({ id, error: { code: -32000, message: error.message } });
    }
  }
}

/** An initialized shim. `shim.initialized` is the answer to `initialize`. */
export async function startShim({ config, pluginRoot, ...options }) {
  const shim = new Shim(options);
  try {
    shim.initialized = await shim.call("initialize", { protocolVersion: 1, config, pluginRoot });
  } catch (error) {
    await shim.stop();
    throw error;
  }
  return shim;
}

let serial = 0;

/**
 * A scripted model (also the mock GitHub), a temp HOME with a workspace, and a shim that knows them.
 * Options are those of `startShim`, laid over the defaults.
 * They may also be a function of the world, for options that name its paths or its model's URL.
 * `modelOptions` are those of `startModel`.
 */
export async function startWorld(options = {}, modelOptions) {
  const model = await startModel(modelOptions);
  const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "copilot-harness-")));
  const workspaceDir = path.join(home, "workspace");
  const agentDir = path.join(home, "agent");
  const copilotHome = path.join(agentDir, "copilot");
  fs.mkdirSync(workspaceDir);
  const shims = [];
  const attempt = (fields) => ({
    runId: `run-${++serial}`,
    sessionId: `chat-${serial}`,
    agentId: "main",
    agentDir,
    workspaceDir,
    prompt: "hello",
    systemPrompt: "You are under test.",
    ...fields,
  });
  const byokModel = (fields) => ({
    provider: "acme",
    id: "acme-1",
    api: "openai-completions",
    baseUrl: `${model.url}/v1`,
    ...fields,
  });

  const world = {
    model,
    home,
    workspaceDir,
    agentDir,
    copilotHome,
    byokModel,
    /** The params of an attempt in a new chat, unless `sessionId` is given. */
    byok: (fields) => attempt({ model: byokModel(), resolvedApiKey: BYOK_KEY, ...fields }),
    subscription: (fields) =>
      attempt({
        model: "github-copilot/auto",
        resolvedApiKey: GITHUB_TOKEN,
        authProfileId: "github-copilot:test",
        ...fields,
      }),
    chatDir: (sessionId) => path.join(copilotHome, "harness/chats", sha256(sessionId)),
    bindingFile: (sessionId) => path.join(world.chatDir(sessionId), "binding.json"),
    threadDir: (threadId) => path.join(copilotHome, "session-state", threadId),

    /** One more shim on the same home. */
    async addShim(overrides = {}) {
      const { config, ...rest } = { ...options, ...overrides };
      // The runtime caches GitHub's endpoints by token, so its cache must not outlive this mock.
      const env = { COPILOT_DEBUG_GITHUB_API_URL: model.url, XDG_CACHE_HOME: path.join(home, ".cache") };
      const runtime = { path: runtimes.bundled, ...config?.runtime, env: { ...env, ...config?.runtime?.env } };
      const shim = await startShim({
        home,
        ...rest,
        config: { byok: { allowOrigins: [model.url] }, ...config, runtime },
      });
      shims.push(shim);
      return shim;
    },

    async restart(overrides) {
      await world.shim.stop();
      return (world.shim = await world.addShim(overrides));
    },

    async close() {
      await Promise.all(shims.map((shim) => shim.stop()));
      fs.rmSync(home, { recursive: true, force: true, maxRetries: 5 });
      model.close();
    },
  };

  try {
    if (typeof options === "function") options = await options(world);
    world.shim = await world.addShim();
  } catch (error) {
    await world.close();
    throw error;
  }
  return world;
}

/** A world that ends with the test `t`. */
export async function worldFor(t, options, modelOptions) {
  const world = await startWorld(options, modelOptions);
  t.after(world.close);
  return world;
}
