// Stock OpenClaw in a throw-away folder, with the packed plugin installed.
//
//   const claw = await installOpenClaw();
//   claw.writeConfig(claw.scriptedConfig(model.url));
//   const { stdout } = await claw.run(["agent", "--local", "--agent", "main", "-m", "hi"]);
//   const gateway = await claw.startGateway();
//   const { state, text } = await gateway.chat("agent:main:demo", "hi");
//   await claw.close();
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { ON_COPILOT, root as repo, runtimes, until as poll } from "../support/shim.mjs";
import { keepInstall, reuseInstall } from "./first-install.mjs";

const cli = path.join(repo, "node_modules/openclaw/openclaw.mjs");
const PATIENCE_MS = 180_000;
/** A gateway with many channel accounts starts slowly beside two others on two cores. */
const START_PATIENCE_MS = 600_000;

const packagePath = path.resolve(process.env.COPILOT_HARNESS_TGZ ?? path.join(repo, "dist/openclaw-copilot-wasm.tgz"));
export const PROVIDER_KEY = "sk-planted-gateway-key-91c4e7";

/** With more patience and a slower beat, for a gateway. */
export const until = (probe, timeoutMs = 120_000) => poll(probe, timeoutMs, 50);

/** The text of a message, whether its content is a string or a list of blocks. */
export const textOf = ({ content = "" } = {}) =>
  typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join("");

/**
 * Leaves a gateway the plugins that its config has entries for, and of OpenClaw's own only `bundled`, since each is
 * prepared for every agent at the start and after each edit. Also ends the turns that OpenClaw starts by the clock,
 * which would reach the scripted model in the middle of some test.
 */
export function pareDown(config, ...bundled) {
  const { plugins } = config;
  plugins.allow = [...bundled, ...Object.keys(plugins.entries)];
  if (bundled.includes("memory-core")) plugins.entries["memory-core"] = { config: { dreaming: { enabled: false } } };
  // Watching would have OpenClaw read every agent's skills again whenever a test writes a file.
  config.skills = { ...config.skills, load: { watch: false }, workshop: { autonomous: { mode: "off" } } };
  return config;
}

/** OpenClaw gives a thread five seconds to take a lease on its state, which a busy machine can miss. */
async function retryOnLateLease(start, triesLeft = 2) {
  try {
    return await start();
  } catch (error) {
    if (triesLeft === 0 || !error.message.includes("state lease heartbeat did not become ready")) throw error;
    return retryOnLateLease(start, triesLeft - 1);
  }
}

/**
 * A gateway listens long after its port is chosen, and again after a restart. So the port lies below those that the
 * system hands out, and a listener on the one before it keeps other tests from choosing it or those derived from it.
 */
async function reservePort() {
  const port = 22_001 + 200 * randomInt(50);
  const reservation = net.createServer().unref();
  try {
    await once(reservation.listen(port - 1, "127.0.0.1"), "listening");
    return { port, release: () => reservation.close() };
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return reservePort();
  }
}

/**
 * `offline: false` lets OpenClaw reach the network. `env` is added to an environment that inherits only PATH. `source`
 * prepares the machine, and gives what to install. Without it, the packed plugin's first install is reused.
 */
export async function installOpenClaw({ offline = true, env, source } = {}) {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "claw-")));
  const claw = new OpenClaw(root, await reservePort(), offline);
  Object.assign(claw.env, env);
  try {
    if (source) {
      await install(claw, source(claw));
    } else if (!reuseInstall(packagePath, claw)) {
      await install(claw, packagePath);
      keepInstall(packagePath, claw);
    }
  } catch (error) {
    await claw.close();
    throw error;
  }
  return claw;
}

function install(claw, spec) {
  // The config comes after the install: one that names the runtime makes OpenClaw fetch the official plugin.
  fs.writeFileSync(claw.configPath, JSON.stringify({ logging: { file: claw.logPath } }));
  return claw.run(["plugins", "install", spec, "--force", "--accept-capabilities"]);
}

class OpenClaw {
  token = randomUUID();
  /** The config last written. */
  config;
  gateway;
  #releasePort;

  constructor(root, { port, release }, offline) {
    this.root = root;
    this.port = port;
    this.#releasePort = release;
    this.stateDir = path.join(root, "state");
    this.workspace = path.join(root, "workspace");
    this.configPath = path.join(this.stateDir, "openclaw.json");
    this.logPath = path.join(root, "openclaw.log");
    this.pluginRoot = path.join(this.stateDir, "extensions/copilot");
    this.env = {
      PATH: `${path.dirname(process.execPath)}:/usr/bin:/bin`,
      HOME: path.join(root, "home"),
      TMPDIR: path.join(root, "tmp"),
      XDG_CACHE_HOME: path.join(repo, ".dev/cache"),
      NODE_COMPILE_CACHE: path.join(repo, ".dev/cache/node"),
      OPENCLAW_STATE_DIR: this.stateDir,
      OPENCLAW_CONFIG_PATH: this.configPath,
      OPENCLAW_DISABLE_BONJOUR: "1",
      // One process instead of a launcher and its child, so that the pid we hold is the gateway's.
      OPENCLAW_NO_RESPAWN: "1",
      OPENCLAW_PACKAGED_COMPILE_CACHE_RESPAWNED: "1",
      NO_COLOR: "1",
      ...(offline && { NODE_OPTIONS: `--import=${import.meta.resolve("./offline.mjs")}` }),
    };
    for (const dir of [this.stateDir, this.workspace, this.env.HOME, this.env.TMPDIR]) fs.mkdirSync(dir, 0o700);
  }

  /** A config with no model: this folder, a loopback gateway, and the plugin on the runtime in node_modules. */
  baseConfig() {
    return {
      logging: { file: this.logPath },
      update: { checkOnStart: false },
      gateway: { mode: "local", bind: "loopback", port: this.port, auth: { mode: "token", token: this.token } },
      agents: { defaults: { workspace: this.workspace, skipBootstrap: true, heartbeat: { every: "0m" }, models: {} } },
      plugins: { entries: { copilot: { enabled: true, config: { runtime: { path: runtimes.bundled } } } } },
    };
  }

  /**
   * The base config plus the scripted model at `url`, as `scripted/m1` (the default) and `github-copilot/auto` on
   * Copilot, and as `scripted/builtin` on OpenClaw's own runtime.
   */
  scriptedConfig(url) {
    const config = this.baseConfig();
    const models = ["m1", "builtin"].map((id) => ({ id, name: id, input: ["text", "image"], contextWindow: 200_000 }));
    config.models = {
      providers: { scripted: { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: PROVIDER_KEY, models } },
    };
    config.agents.defaults.model = "scripted/m1";
    config.agents.defaults.models = {
      "scripted/m1": ON_COPILOT,
      "github-copilot/auto": ON_COPILOT,
      "scripted/builtin": { agentRuntime: { id: "openclaw" } },
    };
    const plugin = config.plugins.entries.copilot.config;
    plugin.runtime.env = { COPILOT_DEBUG_GITHUB_API_URL: url };
    plugin.byok = { allowOrigins: [url] };
    return config;
  }

  writeConfig(config) {
    this.config = config;
    fs.writeFileSync(`${this.configPath}.new`, JSON.stringify(config, null, 2), { mode: 0o600 });
    fs.renameSync(`${this.configPath}.new`, this.configPath);
  }

  /** OpenClaw's log file so far. */
  log() {
    return fs.existsSync(this.logPath) ? fs.readFileSync(this.logPath, "utf8") : "";
  }

  spawn(args, env) {
    const child = spawn(process.execPath, [cli, ...args], { cwd: this.root, env: { ...this.env, ...env } });
    const output = { stdout: "", stderr: "" };
    for (const name of Object.keys(output))
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    return { child, output };
  }

  /** Runs `openclaw ARGS` and gives `{code, stdout, stderr}`. Throws on a failure unless `check` is false. */
  run(args, options) {
    return retryOnLateLease(() => this.#runOnce(args, options));
  }

  async #runOnce(args, { env, input = "", check = true } = {}) {
    const { child, output } = this.spawn(args, env);
    child.stdin.on("error", () => {}).end(input);
    const timer = setTimeout(() => child.kill("SIGKILL"), PATIENCE_MS);
    const [code] = await once(child, "close");
    clearTimeout(timer);
    if (check && code !== 0)
      throw new Error(`openclaw ${args.join(" ")} ended with ${code}\n${output.stderr}${output.stdout}`);
    return { code, ...output };
  }

  /** A `busy` gateway serves many tests, and is spared some of OpenClaw's waits. */
  async startGateway({ env, busy } = {}) {
    const preload = `--import=${import.meta.resolve("./fewer-waits.mjs")}`;
    this.gateway = new Gateway(this, busy && { NODE_OPTIONS: `${this.env.NODE_OPTIONS} ${preload}` });
    await this.gateway.start({ env });
    return this.gateway;
  }

  async close() {
    await this.gateway?.stop();
    this.#releasePort();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

class Gateway {
  /** Every event that the client has received, as `{event, payload, at}`. Callers may empty it. */
  events = [];
  #claw;
  #env;
  #process;
  #client;
  #turns = new Map();
  #kill = () => this.#process?.child.kill("SIGKILL");

  /** `env` holds for every start. */
  constructor(claw, env) {
    this.#claw = claw;
    this.#env = env;
  }

  async start({ env } = {}) {
    process.on("exit", this.#kill);
    await retryOnLateLease(() => this.#launch({ ...this.#env, ...env }));
    this.#client = await this.connect(["operator.admin", "operator.approvals", "operator.questions"], (frame) => {
      this.events.push({ event: frame.event, payload: frame.payload, at: performance.now() });
      if (frame.event === "chat" && ["final", "error", "aborted"].includes(frame.payload.state)) {
        this.#turns.get(frame.payload.runId)?.(frame.payload);
      }
    });
  }

  async #launch(env) {
    const { child, output } = (this.#process = this.#claw.spawn(["gateway", "run"], env));
    await until(async () => {
      if (child.exitCode !== null) throw new Error(`the gateway exited\n${output.stderr}${output.stdout}`);
      return (await fetch(`http://127.0.0.1:${this.#claw.port}/readyz`).catch(() => undefined))?.ok;
    }, START_PATIENCE_MS);
  }

  async stop() {
    const { child } = this.#process ?? {};
    this.#client?.stop();
    if (child?.exitCode === null && child.signalCode === null) {
      const timer = setTimeout(this.#kill, 30_000);
      child.kill("SIGTERM");
      await once(child, "exit");
      clearTimeout(timer);
    }
    process.off("exit", this.#kill);
  }

  /** Another client, with the given scopes. The caller stops it. */
  async connect(scopes, onEvent) {
    const { GatewayClient } = await import("openclaw/plugin-sdk/gateway-runtime");
    const connected = Promise.withResolvers();
    const client = new GatewayClient({
      url: `ws://127.0.0.1:${this.#claw.port}`,
      token: this.#claw.token,
      env: this.#claw.env,
      deviceIdentity: null,
      clientName: "gateway-client",
      mode: "backend",
      role: "operator",
      scopes,
      caps: ["tool-events", "approvals", "plugin-approvals"],
      requestTimeoutMs: PATIENCE_MS,
      onEvent,
      onHelloOk: connected.resolve,
      onConnectError: connected.reject,
    });
    client.start();
    await connected.promise.catch((error) => {
      client.stop();
      throw error;
    });
    return client;
  }

  request(method, params = {}) {
    return this.#client.request(method, params);
  }

  /** Calls `cron.METHOD`, which OpenClaw refuses while another thread of its own holds the state database. */
  cron(method, params) {
    return until(() =>
      this.request(`cron.${method}`, params).catch((error) => assert.match(error.message, /Contention/)),
    );
  }

  /** Calls `edit` with the config and the plugin's part of it, saves it, and waits until the gateway runs on it. */
  async editConfig(edit) {
    const config = structuredClone(this.#claw.config);
    edit(config, config.plugins.entries.copilot.config);
    const { appliedConfigHash: before } = await this.request("config.get");
    this.#claw.writeConfig(config);
    await this.followsConfig(before);
  }

  /** Waits until the gateway runs on the config's file, and no longer on the config whose hash is `before`. */
  async followsConfig(before) {
    await until(async () => {
      const { appliedConfigHash, configRevisionHash } = await this.request("config.get").catch(() => ({}));
      return appliedConfigHash && appliedConfigHash !== before && appliedConfigHash === configRevisionHash;
    });
  }

  /** A whole turn through the `agent` method, whose result has the payloads to deliver and the run's metadata. */
  agent(params) {
    return this.#client.request("agent", { idempotencyKey: randomUUID(), ...params }, { expectFinal: true });
  }

  /** Starts a turn. `done` gives `{runId, state, text, error}`, where `state` is final, error or aborted. */
  async send(sessionKey, message, extra) {
    const runId = randomUUID();
    const ended = Promise.withResolvers();
    const timer = setTimeout(() => ended.resolve({ state: "unanswered" }), PATIENCE_MS).unref();
    this.#turns.set(runId, ended.resolve);
    const done = ended.promise.then(({ state, message: reply, errorMessage }) => {
      clearTimeout(timer);
      this.#turns.delete(runId);
      return { runId, state, text: textOf(reply), error: errorMessage };
    });
    await this.request("chat.send", { sessionKey, message, idempotencyKey: runId, ...extra });
    return { runId, done };
  }

  /** A whole turn. */
  async chat(sessionKey, message, extra) {
    return (await this.send(sessionKey, message, extra)).done;
  }

  /** The chat's transcript, as a client sees it. */
  async history(sessionKey) {
    return (await this.request("chat.history", { sessionKey, limit: 1000 })).messages;
  }

  /** Waits for an event whose payload matches, and gives that. */
  async payloadOf(name, matches) {
    return (await until(() => this.events.find(({ event, payload }) => event === name && matches(payload)))).payload;
  }

  /** The data of a run's agent events on one stream, such as "assistant", "thinking" or "tool". */
  streamed(runId, stream) {
    return this.events
      .filter(({ event, payload }) => event === "agent" && payload.runId === runId && payload.stream === stream)
      .map(({ payload }) => payload.data);
  }
}
