// An operator's machine: an empty HOME with an OpenClaw config, a scripted model, and the command line.
//
//   const desk = await deskFor(t);
//   desk.configure(desk.byok());
//   const { code, stdout } = await desk.cli(["run", "hello"]);
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { writeFile } from "./inspect.mjs";
import { startModel } from "./model.mjs";
import { BYOK_KEY, ON_COPILOT, runtimes, scratchEnv, shimPath } from "./shim.mjs";

/** Checks a command's exit code, and returns its result. */
export function exited(result, code) {
  assert.equal(result.code, code, `exit ${result.code ?? result.signal}\n${result.stdout}\n${result.stderr}`);
  return result;
}

/** A machine that ends with the test `t`. */
export async function deskFor(t) {
  const model = await startModel();
  const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "copilot-harness-")));
  const state = path.join(home, ".openclaw");
  const started = [];
  t.after(async () => {
    for (const { child } of started) child.kill("SIGKILL");
    await Promise.all(started.map(({ done }) => done));
    model.close();
    fs.rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });

  const plugins = (config = {}) => {
    // The runtime caches GitHub's endpoints by token, so its cache must not outlive this mock.
    const env = { COPILOT_DEBUG_GITHUB_API_URL: model.url, XDG_CACHE_HOME: path.join(home, ".cache") };
    const runtime = { path: runtimes.bundled, ...config.runtime, env: { ...config.runtime?.env, ...env } };
    return { entries: { copilot: { config: { byok: { allowOrigins: [model.url] }, ...config, runtime } } } };
  };

  const desk = {
    model,
    home,
    state,
    /** The only folder on PATH. */
    bin: path.join(home, "bin"),
    homeOf: (agentId) => path.join(state, "agents", agentId, "agent/copilot"),
    plugins,

    /** OpenClaw configs. `config` is laid over the plugin's, and `provider` over the provider's. */
    subscription: (config) => ({
      agents: { defaults: { model: "github-copilot/auto", models: { "github-copilot/auto": ON_COPILOT } } },
      plugins: plugins(config),
    }),
    byok: (config, { name = "acme", ...provider } = {}) => ({
      agents: { defaults: { model: `${name}/acme-1` } },
      models: {
        providers: {
          [name]: {
            baseUrl: `${model.url}/v1`,
            api: "openai-completions",
            apiKey: BYOK_KEY,
            models: [{ id: "acme-1", name: "Acme 1" }],
            ...ON_COPILOT,
            ...provider,
          },
        },
      },
      plugins: plugins(config),
    }),

    /** Writes text, or a value as JSON, into OpenClaw's state folder. */
    configure(content, name = "openclaw.json") {
      return writeFile(path.join(state, name), typeof content === "string" ? content : JSON.stringify(content));
    },

    /** A running command. `stdout` and `stderr` grow, and `done` resolves with them, `code` and `signal`. */
    start(args, { env, input = "", ...options } = {}) {
      const child = spawn(shimPath, args, { cwd: home, env: { ...scratchEnv(home), ...env }, ...options });
      const command = { child, stdout: "", stderr: "" };
      child.stdin.on("error", () => {}).end(input);
      for (const name of ["stdout", "stderr"]) {
        child[name].setEncoding("utf8").on("data", (text) => (command[name] += text));
      }
      command.done = once(child, "close").then(([code, signal]) => {
        return { code, signal, stdout: command.stdout, stderr: command.stderr };
      });
      started.push(command);
      return command;
    },

    cli: (args, options) => desk.start(args, options).done,

    /** `doctor --json`, checked for what holds of every report. `problems` are the codes of its failures. */
    async doctor(args = [], options) {
      const calls = model.calls().length;
      const result = await desk.cli(["doctor", "--json", ...args], options);
      assert.ok(result.stdout, result.stderr);
      const { ok, findings } = JSON.parse(result.stdout);
      const failures = findings.filter((finding) => !finding.ok);
      assert.deepEqual([ok, result.code], failures.length ? [false, 1] : [true, 0]);
      for (const failure of failures) assert.ok(failure.code && failure.remedy, JSON.stringify(failure));
      assert.equal(model.calls().length, calls, "doctor called the model");
      const said = (check) => findings.filter((finding) => finding.check === check).map(({ message }) => message);
      return { ...result, findings, failures, problems: failures.map(({ code }) => code), said };
    },
  };
  return desk;
}
