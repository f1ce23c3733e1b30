// Takes the steps of docs/install.md as they are written there. Each test starts from what the one before it left.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { assertIncludes, writeFile } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { packArchive, startRegistry } from "../support/npm-registry.mjs";
import { root } from "../support/shim.mjs";
import { installOpenClaw, textOf, until } from "./gateway.mjs";

const CHAT = "agent:main:main";
const OFFICIAL = "@openclaw/copilot";
const POLICIES = [{ use: "budget", settings: { tokensPerMonth: 3000 } }];

let model, registry, claw, nextRelease;

const policiesInFile = () =>
  JSON.parse(fs.readFileSync(claw.configPath, "utf8")).plugins.entries.copilot.config.policies;
const say = (text, step) => claw.gateway.chat(CHAT, `${text} ${script({ promptTokens: 1000, ...step })}`);

async function takeSteps(heading, source) {
  const page = fs.readFileSync(path.join(root, "docs/install.md"), "utf8");
  const lines = page.split(`\n## ${heading}\n`)[1].split("```")[1].split("\n").slice(1, -1);
  for (const line of lines) {
    const [, ...args] = line.split(" ").map((word) => (word === "PACKAGE" ? source : word));
    // These two ask the machine's service manager, so the test starts the process and sends SIGTERM in its place.
    if (line === "openclaw gateway start") await claw.startGateway();
    else if (line === "openclaw gateway stop") await claw.gateway.stop();
    else await claw.run(args);
  }
}

async function moveStateFolder(name) {
  await claw.gateway.stop();
  const folder = path.join(claw.root, name);
  fs.renameSync(claw.stateDir, folder);
  claw.env.OPENCLAW_STATE_DIR = claw.stateDir = folder;
  claw.env.OPENCLAW_CONFIG_PATH = claw.configPath = path.join(folder, "openclaw.json");
}

/** Packs the folder that `fill` writes. */
function pack(name, fill) {
  const folder = path.join(claw.root, name);
  fill(path.join(folder, "package"));
  return packArchive(folder);
}

function writeNextRelease(folder) {
  const peers = path.join(claw.pluginRoot, "node_modules/openclaw");
  fs.cpSync(claw.pluginRoot, folder, { recursive: true, filter: (file) => file !== peers });
  const file = path.join(folder, "package.json");
  writeFile(file, JSON.stringify({ ...JSON.parse(fs.readFileSync(file, "utf8")), version: "99.0.0" }));
}

/** The official plugin is not among the test's packages. This has its ids, and its refusal of unknown settings. */
function writeOfficialStandIn(folder) {
  const put = (name, value) => writeFile(path.join(folder, name), JSON.stringify(value));
  put("package.json", {
    name: OFFICIAL,
    version: "2026.9.6",
    type: "module",
    openclaw: { extensions: ["./index.js"] },
  });
  put("openclaw.plugin.json", {
    id: "copilot",
    activation: { onAgentHarnesses: ["copilot"] },
    configSchema: { type: "object", additionalProperties: false, properties: { pool: { type: "object" } } },
  });
  writeFile(path.join(folder, "index.js"), 'export default { id: "copilot", register() {} };');
}

before(async () => {
  [model, registry] = await Promise.all([startModel(), startRegistry()]);
  claw = await installOpenClaw({ env: { npm_config_registry: registry.url } });
  nextRelease = pack("next", writeNextRelease);
  registry.publish(nextRelease);
  registry.publish(pack("official", writeOfficialStandIn));
  const config = claw.scriptedConfig(model.url);
  config.agents.defaults.models = { "scripted/m1": config.agents.defaults.models["scripted/m1"] };
  config.plugins.allow = ["copilot"];
  config.plugins.entries.copilot.config.policies = POLICIES;
  claw.writeConfig(config);
});
after(() => claw.close().then(model.close).then(registry.close));

test("an upgrade lets a running turn answer, and keeps its chat", async (t) => {
  const gateway = await claw.startGateway();
  const replies = [];
  const user = await gateway.connect(["operator.admin"], ({ event, payload }) => {
    if (event === "chat" && payload.state === "final") replies.push(textOf(payload.message));
  });
  t.after(() => user.stop());
  const message = `The tide turns at six. ${script({ promptTokens: 1000, text: "Noted.", waitMs: 4000 })}`;
  await user.request("chat.send", { sessionKey: CHAT, message, idempotencyKey: "running" });
  await until(() => model.calls().length > 0);
  assert.deepEqual(replies, []);
  await takeSteps("Upgrading", nextRelease);
  assert.deepEqual(replies, ["Noted."]);

  assert.equal(JSON.parse(fs.readFileSync(path.join(claw.pluginRoot, "package.json"), "utf8")).version, "99.0.0");
  assert.equal((await say("When?", { text: "At six." })).text, "At six.");
  assertIncludes(JSON.stringify(model.calls().at(-1).body), "The tide turns at six.", "Noted.");
});

test("a move keeps the chat, the usage and the budget's count, and fetches no other plugin", async () => {
  await moveStateFolder("moved");
  await takeSteps("Moving the state folder", nextRelease);
  assert.ok(!registry.asked.includes(`/${OFFICIAL}`));

  assert.match((await say("Again?", { text: "Still six." })).text, /^Still six\.\s+.*used up: 3015 of 3000 tokens/);
  assertIncludes(JSON.stringify(model.calls().at(-1).body), "The tide turns at six.", "At six.");
  assertIncludes((await claw.gateway.history(CHAT)).map(textOf).join("\n"), "Noted.", "At six.", "Still six.");
  const { stdout } = await claw.run(["copilot", "usage", "--json"]);
  const { days } = JSON.parse(stdout).agents[0];
  assert.equal(
    days.reduce((sum, { input }) => sum + input, 0),
    3000,
  );
});

test("a move without the steps stops the gateway from starting, and the rules stay in the config", async () => {
  await moveStateFolder("moved-again");
  const { code, stdout, stderr } = await claw.run(["gateway", "run"], { check: false });
  assert.notEqual(code, 0);
  assertIncludes(stdout + stderr, "plugins.entries.copilot.config", '"policies"');
  assert.ok(registry.asked.includes(`/${OFFICIAL}`));
  assert.deepEqual(policiesInFile(), POLICIES);
});

test("once the official plugin is deleted, the steps put this one back, from npm too", async () => {
  const [official] = fs.globSync(`${claw.stateDir}/npm/projects/*/node_modules/${OFFICIAL}`);
  fs.rmSync(path.join(official, "../../.."), { recursive: true });
  await takeSteps("Moving the state folder", "npm:openclaw-copilot-wasm");
  assert.match(JSON.stringify(await say("Once more?")), /used up: 3015 of 3000 tokens/);
  assert.equal(model.calls().length, 3);
});
