// What the shim's commands make of a config. OpenClaw's own code resolves it, loaded once into this process, since a
// process for each case would take seconds.
import "./offline.mjs";
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import JSON5 from "json5";
import { deskFor, exited } from "../support/cli.mjs";
import { captures, configsIn, pages } from "../support/docs.mjs";
import { assertIncludes, lastCall, tokensSeen, writeFile } from "../support/inspect.mjs";
import { catalogEntry } from "../support/model.mjs";
import { BYOK_KEY, embeddedComponent, GITHUB_TOKEN, ON_COPILOT, root, scratchEnv, sha256 } from "../support/shim.mjs";

const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "handover-")));
after(() => fs.rmSync(home, { recursive: true, force: true, maxRetries: 5 }));

function setEnvironment(added) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, scratchEnv(home), added);
}

// OpenClaw finds its folders as it loads.
setEnvironment();
process.chdir(home);
const { createPluginRuntime } = await import(path.join(root, "node_modules/openclaw/dist/plugins/runtime/index.js"));
const { clearRuntimeConfigSnapshot } = await import("openclaw/plugin-sdk/runtime-config-snapshot");
const { prepareHandover, printHandover } = await import("../../host-shim/openclaw/src/commands/handover.ts");
const { setPluginApi } = await import("../../host-shim/openclaw/src/sdk/runtime.ts");
setPluginApi({ runtime: createPluginRuntime() });

/** `config` gets the desk's runtime and GitHub, and the desk's model as the gateway that is asked for secrets. */
async function resolve(desk, config, command, { env, ...options } = {}) {
  const entries = { copilot: { config: desk.pluginConfig(config.plugins?.entries?.copilot?.config) } };
  const own = { logging: { file: path.join(home, "log") }, gateway: { port: Number(new URL(desk.model.url).port) } };
  const whole = { ...own, ...config, plugins: { ...config.plugins, entries } };
  writeFile(path.join(home, ".openclaw/openclaw.json"), JSON.stringify(whole));
  setEnvironment(env);
  clearRuntimeConfigSnapshot();
  return prepareHandover(home, command, options);
}

const run = async (desk, config, options) =>
  exited(await desk.cli(["run", "hello"], { handover: await resolve(desk, config, "run", options) }), 0);
const doctor = async (desk, config, options) =>
  desk.doctor([], { handover: await resolve(desk, config, "doctor", options) });

function byok(desk, { name = "acme", ...settings } = {}) {
  const models = [{ id: "acme-1", name: "Acme 1" }];
  const provider = { baseUrl: `${desk.model.url}/v1`, apiKey: BYOK_KEY, models, ...ON_COPILOT, ...settings };
  return { agents: { defaults: { model: `${name}/acme-1` } }, models: { providers: { [name]: provider } } };
}

test("run reads a provider as OpenClaw does: completions by default, and its request block", async (t) => {
  const desk = await deskFor(t);
  const config = byok(desk, {
    headers: { "x-team": "blue" },
    models: [{ id: "acme-1", name: "Acme 1", headers: { "X-Team": "red" } }],
    request: { auth: { mode: "authorization-bearer", token: "other" } },
  });
  await run(desk, config);
  const { url, headers } = lastCall(desk);
  assert.deepEqual([url, headers["x-team"], headers.authorization], ["/v1/chat/completions", "red", "Bearer other"]);
});

test("run sends the config's params, an agent's over a model's over the defaults", async (t) => {
  const desk = await deskFor(t);
  const config = byok(desk);
  config.agents.defaults.params = { temperature: 1, topP: 1, seed: 1 };
  config.agents.defaults.models = { "acme/acme-1": { params: { temperature: 0.5, topP: 0.5 } } };
  config.agents.entries = { main: { params: { temperature: 0 } } };
  await run(desk, config);
  assert.partialDeepStrictEqual(lastCall(desk).body, { temperature: 0, top_p: 0.5, seed: 1 });
});

test("--model takes a name, an alias, or a bare id of the provider that lists it or else of the agent's", async (t) => {
  const desk = await deskFor(t);
  const config = byok(desk);
  config.agents.defaults = { model: "acme-1", models: { "acme/org/acme-3": { alias: "Big" } } };
  const other = { baseUrl: `${desk.model.url}/other/v1`, apiKey: BYOK_KEY, models: [{ id: "o-1", name: "O 1" }] };
  config.models.providers.other = other;
  for (const model of [undefined, "acme/acme-2", "big", "unlisted", "o-1"]) await run(desk, config, { model });
  assert.deepEqual(
    desk.model.calls().map(({ url, body }) => `${url.split("/")[1]} ${body.model}`),
    ["v1 acme-1", "v1 acme-2", "v1 org/acme-3", "v1 unlisted", "other o-1"],
  );
});

test("every agent's named chats stay keyed to the shared workspace", async (t) => {
  const desk = await deskFor(t);
  const config = byok(desk);
  config.agents.entries = { main: { default: true }, work: {} };
  const workspace = path.dirname(writeFile(path.join(home, ".openclaw/workspace/note.txt"), ""));
  const { resolved } = await resolve(desk, config, "run", { agent: "work" });
  assert.equal(resolved.input.workspaceDir, workspace);
});

test("with no model in the config, run uses the subscription", async (t) => {
  const desk = await deskFor(t);
  await run(desk, {}, { env: { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN } });
  assert.deepEqual(tokensSeen(desk.model.log), [GITHUB_TOKEN]);
});

test("a key comes from a variable in each spelling, and from gateway.env", async (t) => {
  const desk = await deskFor(t);
  const file = writeFile(path.join(home, ".config/openclaw/gateway.env"), "GATEWAY_KEY=from-gateway");
  t.after(() => fs.rmSync(file));
  const keys = ["$ACME_KEY", { source: "env", provider: "default", id: "ACME_KEY" }, "$GATEWAY_KEY"];
  for (const apiKey of keys) await run(desk, byok(desk, { apiKey }), { env: { ACME_KEY: BYOK_KEY } });
  assert.deepEqual(
    desk.model.calls().map(({ headers }) => headers.authorization),
    [BYOK_KEY, BYOK_KEY, "from-gateway"].map((key) => `Bearer ${key}`),
  );
});

test("models sees a token variable that only OpenClaw's .env holds", async (t) => {
  const desk = await deskFor(t);
  desk.model.routes["/models"] = () => ({ data: [catalogEntry("claude-sonnet-4.6")] });
  const file = writeFile(path.join(home, ".openclaw/.env"), `OPENCLAW_GITHUB_TOKEN=${GITHUB_TOKEN}\n`);
  t.after(() => fs.rmSync(file));
  const { stdout } = exited(await desk.cli(["models"], { handover: await resolve(desk, {}, "models") }), 0);
  assertIncludes(stdout, "github-copilot/claude-sonnet-4.6");
  assert.deepEqual(tokensSeen(desk.model.log), [GITHUB_TOKEN]);
});

test("a handover is not printed to a file", async (t) => {
  t.mock.method(fs, "fstatSync", () => fs.statSync(import.meta.filename), { times: 1 });
  await assert.rejects(printHandover(home, "run", {}), /holds credentials/);
});

test("run refuses what it could not send as the config asks, and names the cause", async (t) => {
  const desk = await deskFor(t);
  const secrets = { providers: { vault: { source: "file", path: path.join(home, "absent.json"), mode: "json" } } };
  const lost = { source: "file", provider: "vault", id: "/acme" };
  const auth = { gitHubToken: "${TEAM_TOKEN}", profileId: "team", profileVersion: "1" };
  const cases = [
    [byok(desk), /no agent "nobody"; it has main/, { agent: "nobody" }],
    [byok(desk), /acme:work/, { model: "acme/acme-1@acme:work" }],
    [byok(desk, { request: { proxy: { mode: "env-proxy" } } }), /request\.proxy.*HTTPS_PROXY/],
    [byok(desk, { apiKey: "${ACME_KEY}" }), /acme\.apiKey uses \$\{ACME_KEY\}, which is not set/],
    [byok(desk, { apiKey: "$ACME_KEY" }), /acme\.apiKey uses \$\{ACME_KEY\}, which is not set/],
    [byok(desk, { apiKey: lost }), /models\.providers\.acme\.apiKey/],
    [byok(desk, { headers: { "X-Key": lost } }), /acme\.headers.*X-Key/],
    [byok(desk, { request: { auth: { mode: "authorization-bearer", token: lost } } }), /acme\.request\.auth\.token/],
    [{ plugins: { entries: { copilot: { config: { auth } } } } }, /gitHubToken uses \$\{TEAM_TOKEN\}/],
  ];
  for (const [config, cause, options] of cases) {
    await assert.rejects(resolve(desk, { ...config, secrets }, "run", options), cause);
  }
  const { stdout, stderr } = exited(await desk.cli(["run", "hello"], { handover: { refused: "the cause" } }), 2);
  assert.deepEqual([stdout, stderr, desk.model.calls()], ["", "error: the cause\n", []]);
});

test("doctor says which runtime takes each agent and model", async (t) => {
  const desk = await deskFor(t);
  const config = byok(desk);
  config.agents = {
    defaults: { model: { primary: "acme/acme-1", fallbacks: ["other/model"] } },
    entries: {
      main: { default: true },
      work: { models: { "acme/acme-1": { agentRuntime: { id: "openclaw" } }, "github-copilot/auto": ON_COPILOT } },
    },
  };
  const work = [
    "work: acme/acme-1 runs on openclaw",
    "work: github-copilot/auto runs on copilot",
    "work: other/model runs on openclaw",
  ];
  assert.deepEqual((await doctor(desk, config)).said("route"), [
    "main: acme/acme-1 runs on copilot",
    "main: other/model runs on openclaw",
    ...work,
  ]);
  assert.deepEqual((await doctor(desk, config, { agent: "work" })).said("route"), work);
});

test("doctor catches an owned provider id used for BYOK", async (t) => {
  const desk = await deskFor(t);
  for (const name of ["OpenAI", "litellm"]) {
    const { problems, failures } = await doctor(desk, byok(desk, { name }));
    assert.deepEqual(problems, ["provider-declined"]);
    assertIncludes(failures[0].message, "a provider id of its own");
  }
});

test("doctor catches an unset variable and names its key", async (t) => {
  const desk = await deskFor(t);
  const config = byok(desk, { apiKey: "${ACME_KEY}" });
  assert.deepEqual(
    (await doctor(desk, config)).failures.map(({ code, message }) => [code, message]),
    [["unset-variable", "models.providers.acme.apiKey uses ${ACME_KEY}, which is not set"]],
  );
  const file = writeFile(path.join(home, ".openclaw/.env"), `ACME_KEY=${BYOK_KEY}\n`);
  t.after(() => fs.rmSync(file));
  assert.deepEqual((await doctor(desk, config)).problems, []);
});

/** A page's config, with the test's own origin for every provider, and the embedded component where it names a file. */
function pointedAt(desk, config) {
  const typed = config.plugins?.entries?.copilot?.config ?? {};
  const origins = [];
  for (const provider of Object.values(config.models?.providers ?? {})) {
    const { origin, protocol } = new URL(provider.baseUrl);
    origins.push(origin);
    assert.ok(protocol === "https:" || typed.byok?.allowOrigins.includes(origin), `${origin} would be refused`);
    provider.baseUrl = provider.baseUrl.replace(origin, desk.model.url);
  }
  for (const origin of typed.byok?.allowOrigins ?? []) assert.ok(origins.includes(origin), `${origin} is unused`);
  typed.byok &&= { ...typed.byok, allowOrigins: [desk.model.url] };
  if (typed.component) {
    const bytes = embeddedComponent(scratchEnv(desk.home));
    typed.component = writeFile(path.join(desk.home, "engine.wasm"), bytes);
    typed.componentSha256 &&= sha256(bytes);
  }
  const agents = { defaults: { model: "github-copilot/auto", models: { "github-copilot/auto": ON_COPILOT } } };
  return { agents, ...config };
}

for (const page of pages) {
  for (const [index, text] of configsIn(page).entries()) {
    test(`config ${index + 1} of ${page} passes doctor and runs a turn`, async (t) => {
      const desk = await deskFor(t);
      const config = pointedAt(desk, JSON5.parse(text));
      // A rule may name a model of a provider that the page does not show.
      const corp = { baseUrl: desk.model.url, apiKey: "sk-planted", models: [{ id: "cheap", name: "cheap" }] };
      if (text.includes('model: "corp/cheap"')) config.models = { providers: { corp } };
      const secrets = captures(text, /\$\{(\w+)\}/g).map((name) => [name, `secret-of-${name}`]);
      const env = { COPILOT_GITHUB_TOKEN: GITHUB_TOKEN, ...Object.fromEntries(secrets) };

      const { failures, said } = await doctor(desk, config, { env });
      assert.deepEqual(failures, []);
      assertIncludes(said("route").join("\n"), "runs on copilot");
      assert.equal((await run(desk, config, { env })).stdout, "ok\n");
      for (const [name, secret] of secrets) assert.ok(tokensSeen(desk.model.log).includes(secret), `${name} is unused`);
    });
  }
}
