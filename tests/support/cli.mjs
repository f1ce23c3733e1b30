// An operator's machine: an empty HOME, a scripted model, and the command line. Like the plugin, the desk hands each
// command a resolved config. What OpenClaw makes of a config is tested in tests/openclaw/.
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
import { startModel } from "./model.mjs";
import { BYOK_KEY, runtimes, scratchEnv, shimPath } from "./shim.mjs";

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

  const pluginConfig = (config = {}) => {
    // The runtime caches GitHub's endpoints by token, so its cache must not outlive this mock.
    const env = { COPILOT_DEBUG_GITHUB_API_URL: model.url, XDG_CACHE_HOME: path.join(home, ".cache") };
    const runtime = { path: runtimes.bundled, ...config.runtime, env: { ...config.runtime?.env, ...env } };
    return { byok: { allowOrigins: [model.url] }, ...config, runtime };
  };
  const agentDirOf = (agentId) => path.join(state, "agents", agentId, "agent");

  let configured;
  /** Doctor gets the whole survey, and another command the agent's first route. */
  function handoverFor(args, environment) {
    if (!configured || !["run", "doctor", "login", "models"].includes(args[0])) return undefined;
    const { pluginConfig, ...rest } = configured;
    const survey = { pluginPaths: [], notes: [], unset: [], ...rest };
    const agent = args.includes("--agent") ? args[args.indexOf("--agent") + 1] : "main";
    const input =
      args[0] === "doctor" ? survey : survey.routes.find(({ agentId }) => agentId === agent).resolution.resolved.params;
    return { resolved: { settings: { pluginConfig, environment }, input } };
  }

  const desk = {
    model,
    home,
    state,
    /** The only folder on PATH. */
    bin: path.join(home, "bin"),
    homeOf: (agentId) => path.join(agentDirOf(agentId), "copilot"),
    pluginConfig,

    /** A survey's route on this plugin. `params` are laid over those of agent `main` on a subscription. */
    route({ agentId = "main", model = { provider: "github-copilot", id: "auto" }, ...rest } = {}) {
      const params = { agentId, agentDir: agentDirOf(agentId), workspaceDir: home, model, ...rest };
      const resolution = { resolved: { params, profiles: [] } };
      return { agentId, model: `${model.provider}/${model.id}`, runtime: "copilot", resolution };
    },

    /** A survey, with the plugin's config beside it. `config` is laid over that, and `details` over the model's. */
    subscription: (config, params) => ({ pluginConfig: pluginConfig(config), routes: [desk.route(params)] }),
    byok(config, details) {
      const acme = { provider: "acme", id: "acme-1", api: "openai-completions", baseUrl: `${model.url}/v1` };
      return desk.subscription(config, { model: { ...acme, ...details }, resolvedApiKey: BYOK_KEY });
    },

    configure: (survey) => void (configured = survey),

    /** A running command. `stdout` and `stderr` grow, and `done` resolves with them, `code` and `signal`. */
    start(args, { env: added, input = "", handover, ...options } = {}) {
      const env = { ...scratchEnv(home), ...added };
      handover ??= handoverFor(args, env);
      const stdio = ["pipe", "pipe", "pipe", handover ? "pipe" : "ignore"];
      const child = spawn(shimPath, handover ? ["--handover=3", ...args] : args, { cwd: home, env, stdio, ...options });
      child.stdio[3]?.on("error", () => {}).end(JSON.stringify(handover));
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
