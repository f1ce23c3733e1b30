// The shim's own commands, which each start OpenClaw to ask for the config. That takes seconds, so a test checks all
// that it can at once, and handover.test.mjs has the cases that need no OpenClaw process.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { exited } from "../support/cli.mjs";
import { assertIncludes, assertLacks, filesHolding, writeFile } from "../support/inspect.mjs";
import { startModel } from "../support/model.mjs";
import { GITHUB_TOKEN, runtimes } from "../support/shim.mjs";
import { runShim } from "./alone.mjs";
import { installOpenClaw } from "./gateway.mjs";

let model, claw;

before(async () => {
  model = await startModel();
  claw = await installOpenClaw();
});

after(async () => {
  await claw?.close();
  model?.close();
});

const place = (name, text) => writeFile(path.join(claw.stateDir, name), text);

async function findings() {
  const { stdout, stderr } = exited(await runShim(claw, ["doctor", "--json"]), 1);
  assertLacks(stdout + stderr, "sk-planted");
  return JSON.parse(stdout).findings;
}

test("run takes the file, its includes, its variables and its secrets as OpenClaw reads them", async () => {
  const { logging, gateway, plugins } = claw.scriptedConfig(model.url);
  const vault = place("secrets.json", JSON.stringify({ key: "sk-planted-file" }));
  fs.chmodSync(vault, 0o600);
  const sources = ["PROCESS", "FOLDER", "STATE", "BLOCK"];
  const lines = (names, value) => names.map((name) => `IN_${name}=${value}\r\n`).join("");
  writeFile(path.join(claw.root, ".env"), lines(["PROCESS", "FOLDER"], "folder"));
  place(".env", `\uFEFFOWNER=O'Brien\r\nexport ${lines(["PROCESS", "STATE"], "ab$cd")}`);
  const headers = Object.fromEntries(sources.map((name) => [`x-${name}`, `\${IN_${name}}`]));
  place(
    "parts/models.json5",
    `{ $include: ['acme.json5'], providers: { Acme: { headers: ${JSON.stringify(headers)} } } }`,
  );
  place(
    "parts/acme.json5",
    `{ providers: { Acme: {
      baseUrl: " ${model.url.replace("http", "HTTP")}/v1/ ",
      apiKey: { source: "file", provider: "vault", id: "/key" },
      models: [{ id: "acme-1", name: "Acme 1", maxTokens: 0x100, contextWindow: 2e5, },],
    } } }`,
  );
  const rest = {
    logging,
    gateway,
    plugins,
    secrets: { providers: { vault: { source: "file", path: vault, mode: "json" } } },
    env: { vars: { IN_STATE: "block", IN_BLOCK: "block" } },
  };
  const text = `\uFEFF// Typed on Windows. Don't { panic.
  {
    agents: { entries: { Work: { model: { primary: ' ACME/acme-1 ' } } } }, /* no defaults */
    models: { $include: "./parts/models.json5" },
    ${JSON.stringify(rest).slice(1, -1)},
  }  `.replaceAll("\n", "\r\n");
  const file = place("typed.json", text);

  const options = { input: "hello", env: { IN_PROCESS: "process" } };
  const { stdout, stderr } = exited(await runShim(claw, ["run", "--agent", "WORK", "--config", file], options), 0);
  assert.deepEqual([stdout, stderr], ["ok\n", ""]);
  assert.partialDeepStrictEqual(model.calls().at(-1), {
    url: "/v1/chat/completions",
    // The name of the limit is one of OpenClaw's defaults for a provider.
    body: { model: "acme-1", max_completion_tokens: 256 },
    headers: {
      authorization: "Bearer sk-planted-file",
      "x-process": "process",
      "x-folder": "folder",
      "x-state": "ab$cd",
      "x-block": "block",
    },
  });
  assert.ok(fs.existsSync(path.join(claw.stateDir, "agents/work/agent/copilot")));
  assert.equal(fs.readFileSync(file, "utf8"), text);
  assert.deepEqual(filesHolding(claw.root, "sk-planted-file"), [vault]);
});

test("openclaw copilot login hands the config over, and leaves stdin to the token", async () => {
  const config = claw.scriptedConfig(model.url);
  config.agents.entries = { main: { default: true }, work: {} };
  config.plugins.entries.copilot.config.runtime.path = runtimes.full;
  claw.writeConfig(config);
  // The runtime caches GitHub's endpoints by token, so its cache must not outlive this mock.
  const env = { XDG_CACHE_HOME: path.join(claw.root, "cache") };
  await claw.run(["copilot", "login", "--agent", "work", "--with-token"], { input: `${GITHUB_TOKEN}\n`, env });
  const stored = path.join(claw.stateDir, "agents/work/agent/copilot/config.json");
  assert.deepEqual(filesHolding(claw.stateDir, GITHUB_TOKEN), [stored]);
});

test("a config that OpenClaw refuses is reported in its words, without quoting a secret", async () => {
  place("openclaw.json", '{\n  apiKey: "sk-planted" oops }');
  const [finding, ...others] = await findings();
  assert.deepEqual([finding.code, others], ["bad-config", []]);
  assert.match(finding.message, /^Invalid config at .*openclaw\.json.*JSON5.* at 2:\d+$/s);

  place("openclaw.json", '{ $include: "openclaw.json" }');
  assert.match(exited(await runShim(claw, ["run", "hello"]), 2).stderr, /^error: Invalid config .*circular/is);
});

test("where the plugin is not installed, doctor says so, and nothing is fetched in its place", async () => {
  claw.writeConfig(claw.scriptedConfig(model.url));
  const state = path.join(claw.root, "fresh");
  const { stdout } = exited(await runShim(claw, ["doctor"], { env: { OPENCLAW_STATE_DIR: state } }), 1);
  assertIncludes(stdout, "[plugin-not-loaded]", 'the command "copilot"', "openclaw plugins install");
  assert.ok(!fs.existsSync(path.join(state, "npm")));
});
