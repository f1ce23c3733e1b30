// `openclaw copilot setup` in a real OpenClaw. Each test starts from what the one before it left.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { assertIncludes, assertLacks, tokensSeen, writeFile, writeProgram } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { startRegistry } from "../support/npm-registry.mjs";
import { GITHUB_TOKEN, ON_COPILOT, root, runtimes } from "../support/shim.mjs";
import { installOpenClaw, PROVIDER_KEY } from "./gateway.mjs";

const CTRL_C = "\x03";
const REDACT = { use: "redact", settings: { phrases: ["${STREET}"] } };
const KEY_REFERENCE = { source: "env", provider: "default", id: "SCRIPTED_KEY" };

let model, registry, claw;

const inState = (name) => path.join(claw.stateDir, name);
const files = () => ["openclaw.json", "agents.json"].map((name) => fs.readFileSync(inState(name), "utf8"));
const setup = (...args) => claw.run(["copilot", "setup", ...args], { check: false });

/** Runs setup on a terminal, and types each `[question, answer]` when its question appears. */
async function converse(args, ...dialogue) {
  const words = [process.execPath, path.join(root, "node_modules/openclaw/openclaw.mjs"), "copilot", "setup", ...args];
  const command = words.map((word) => `'${word}'`).join(" ");
  const child = spawn("script", ["-qec", command, "/dev/null"], { cwd: claw.root, env: claw.env, timeout: 180_000 });
  let [screen, read] = ["", 0];
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
    if (dialogue.length === 0 || !screen.includes(dialogue[0][0], read)) return;
    read = screen.length;
    child.stdin.write(dialogue.shift()[1]);
  });
  const [code] = await once(child, "close");
  assert.deepEqual(dialogue, [], screen);
  return { code, screen };
}

/** GitHub's device flow cannot be mocked, so this `copilot` gives the real one a token in its place. */
function copilotWithoutBrowser() {
  const [program, token] = ["bin/copilot", "token"].map((name) => path.join(claw.root, name));
  writeFile(token, GITHUB_TOKEN);
  const login = `exec "${runtimes.full}" --no-auto-update login --with-token < "${token}"`;
  writeProgram(program, `case "$*" in *--device-code*) ${login};; esac\nexec "${runtimes.bundled}" "$@"`);
  return program;
}

before(async () => {
  [model, registry] = await Promise.all([startModel(), startRegistry()]);
  claw = await installOpenClaw({ env: { npm_config_registry: registry.url } });
  const config = claw.scriptedConfig(model.url);
  config.meta = JSON.parse(fs.readFileSync(claw.configPath, "utf8")).meta;
  config.models.providers.scripted.apiKey = KEY_REFERENCE;
  config.models.providers.scripted.models[0].cost = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
  config.agents.defaults.model = { primary: "scripted/m1", fallbacks: ["scripted/builtin"] };
  config.agents.defaults.models = { "scripted/m1": { alias: "mine" } };
  config.plugins.allow = ["copilot", "github-copilot"];
  delete config.plugins.entries.copilot.config.runtime.path;
  config.plugins.entries.copilot.config.policies = [REDACT];
  writeFile(inState(".env"), `SCRIPTED_KEY=${PROVIDER_KEY}\nSTREET=Elm Street\n`);
  writeFile(inState("agents.json"), JSON.stringify(config.agents));
  claw.writeConfig({ ...config, agents: { $include: "./agents.json" } });
});
after(() => claw.close().then(model.close).then(registry.close));

test("Ctrl-C at a question changes nothing", async () => {
  const was = files();
  const { code, screen } = await converse(
    [],
    ["Keep scripted/m1", "\r"],
    ["Daily cap", "200\r"],
    ["Go ahead?", CTRL_C],
  );
  assert.equal(code, 130, screen);
  assertIncludes(screen, "will be downloaded", '"creditsPerDay":200');
  assert.deepEqual([files(), registry.asked], [was, []]);
});

test("a runtime that cannot be fetched leaves the config as it was", async () => {
  const was = files();
  const { code, stderr } = await setup("--yes");
  assert.equal(code, 1);
  assertIncludes(stderr, "`openclaw copilot install` failed");
  assert.deepEqual(files(), was);
  claw.config.plugins.entries.copilot.config.runtime.path = copilotWithoutBrowser();
  claw.writeConfig(claw.config);
});

test("--yes with no credential and no terminal says what to do", async () => {
  const was = files();
  const { code, stderr } = await setup("--yes", "--model", "github-copilot/auto");
  assert.equal(code, 1);
  assertIncludes(stderr, "needs a terminal", "COPILOT_GITHUB_TOKEN");
  assert.deepEqual(files(), was);
});

test("--yes keeps a model on the user's own key, and all else in the files, and a running gateway follows", async () => {
  const gateway = await claw.startGateway();
  const { code, stdout, stderr } = await setup("--yes", "--daily-cap", "200");
  assert.equal(code, 0, stdout + stderr);
  assertIncludes(stdout, "on your key for scripted", "needs no restart", "main: scripted/m1 runs on copilot");
  assertLacks(stdout + stderr + files().join(), PROVIDER_KEY, "Elm Street");

  const [config, agents] = files().map((text) => JSON.parse(text));
  assert.deepEqual(config.agents, { $include: "./agents.json" });
  assert.deepEqual(config.models, claw.config.models);
  const cap = { use: "budget", settings: { creditsPerDay: 200 } };
  assert.deepEqual(config.plugins.entries.copilot.config.policies, [REDACT, cap]);
  assert.deepEqual(agents.defaults.model, { primary: "scripted/m1", fallbacks: ["scripted/builtin"] });
  assert.deepEqual(agents.defaults.models, { "scripted/m1": { alias: "mine", ...ON_COPILOT } });

  await gateway.followsConfig();
  assert.equal((await gateway.chat("agent:main:own", script({ text: "Mine." }))).text, "Mine.");
  const { usage, policies } = await gateway.request("copilot.status");
  assert.deepEqual([usage.main.turns, policies.map(({ name }) => name)], [1, ["redact", "budget"]]);
});

test("a second run changes nothing", async () => {
  const was = files();
  const { code, stdout } = await setup("--yes", "--daily-cap", "200");
  assert.equal(code, 0);
  assertIncludes(stdout, "The config needs no change.");
  assert.deepEqual(files(), was);
});

test("on a terminal it shows the move to a subscription, signs in, and the next chat is answered there", async () => {
  const { code, screen } = await converse(["--model", "github-copilot/auto"], ["Go ahead?", "y\r"]);
  assert.equal(code, 0, screen);
  assertIncludes(screen, '"github-copilot/auto", in place of "scripted/m1"', "uses the logged-in user");
  assertLacks(screen, GITHUB_TOKEN);
  assert.deepEqual(JSON.parse(files()[1]).defaults.model.fallbacks, ["scripted/builtin"]);

  await claw.gateway.followsConfig();
  assert.equal((await claw.gateway.chat("agent:main:github", script({ text: "Theirs." }))).text, "Theirs.");
  assert.deepEqual(tokensSeen(model.calls().slice(-1)), [GITHUB_TOKEN]);
});
