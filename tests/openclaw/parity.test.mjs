// One gateway runs a tool turn and a resumed turn for each model config on both runtimes, and their requests must agree.
import assert from "node:assert/strict";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { liveCheckStep } from "../support/answers.mjs";
import { isAlive, writeFile } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { installOpenClaw, PROVIDER_KEY, until } from "./gateway.mjs";
import { CONFIGS } from "./model-configs.mjs";
import { agreedParameters, serveOllama } from "./parameters.mjs";

const RUNTIMES = ["openclaw", "copilot"];
const rows = Object.entries(CONFIGS).map(([name, row], at) => ({ name, at, api: "openai-completions", ...row }));
const providerOf = (row, runtime) => `${runtime}-${row.at}`;
const chatOf = (row, runtime) => `agent:main:${providerOf(row, runtime)}`;

let model, claw, gateway;

function configure() {
  const config = claw.scriptedConfig(model.url);
  config.tools = { allow: ["read", "exec"] };
  for (const row of rows) {
    for (const runtime of RUNTIMES) {
      const provider = providerOf(row, runtime);
      const baseUrl = `${model.url}/${provider}${row.api.startsWith("openai") ? "/v1" : ""}`;
      const models = [{ name: row.name, contextWindow: 200_000, ...row.model }];
      config.models.providers[provider] = { baseUrl, api: row.api, apiKey: PROVIDER_KEY, models };
      config.agents.defaults.models[`${provider}/${row.model.id}`] = {
        agentRuntime: { id: runtime },
        params: row.params,
      };
    }
  }
  return config;
}

async function everyChat(message) {
  for (const row of rows) {
    for (const runtime of RUNTIMES) {
      const { text, error } = await gateway.chat(chatOf(row, runtime), message(), { thinking: row.think });
      (row.answers ??= []).push(error ?? text);
    }
  }
}

describe("the same config on OpenClaw's own runtime and on this one", () => {
  before(async () => {
    model = await startModel();
    model.extensions = ({ url }) => {
      const [, runtime, at] = /^\/(\w+)-(\d+)/.exec(url);
      // OpenClaw sends a past reply to Responses as output blocks without an id, which the SDK's types do not allow.
      return runtime === "openclaw" && url.includes("/responses") ? ["content"] : (rows[at].takes ?? []);
    };
    serveOllama(model);
    claw = await installOpenClaw();
    writeFile(path.join(claw.workspace, "note.txt"), "the tide turns at six\n");
    claw.writeConfig(configure());
    gateway = await claw.startGateway({ busy: true });
    for (const row of rows) {
      for (const runtime of RUNTIMES) {
        const chosen = `${providerOf(row, runtime)}/${row.model.id}`;
        await gateway.request("sessions.patch", { key: chatOf(row, runtime), model: chosen });
      }
    }

    await everyChat(() => script({ tools: [{ name: "read", args: { path: "note.txt" } }] }, { text: "at six" }));
    const { runtimes } = await gateway.request("copilot.status");
    for (const { pid } of runtimes) process.kill(pid, "SIGKILL");
    await until(() => !runtimes.some(({ pid }) => isAlive(pid)));
    await everyChat(() => script({ text: "still six" }));
  });

  after(async () => {
    await claw?.close();
    model?.close();
  });

  for (const row of rows) {
    test(row.name, () => {
      assert.deepEqual(row.answers, ["at six", "at six", "still six", "still six"]);
      const [theirs, ours] = RUNTIMES.map((runtime) =>
        model.log.filter(({ url, body }) => url.startsWith(`/${providerOf(row, runtime)}/`) && body.tools),
      );
      assert.deepEqual([theirs.length, ours.length], [3, 3]);
      assert.match(JSON.stringify(ours[2].body), /the tide turns at six/, "the thread did not resume");
      ours.forEach(({ body }, call) => assert.deepEqual(...agreedParameters(body, theirs[call].body)));
    });
  }

  test("doctor --live sends what a gateway's turn would, with a key that only OpenClaw can read", async () => {
    const row = rows.find(({ name }) => name === "completions, every OpenAI feature");
    const provider = providerOf(row, "copilot");
    const name = `${provider}/${row.model.id}`;
    await gateway.stop();
    const config = structuredClone(claw.config);
    config.models.providers = { [provider]: { ...config.models.providers[provider], apiKey: undefined } };
    Object.assign(config.agents.defaults, { model: name, models: { [name]: config.agents.defaults.models[name] } });
    claw.writeConfig(config);
    await claw.run(["models", "auth", "paste-api-key", "--provider", provider], { input: "sk-planted-profile-key\n" });

    model.log.length = 0;
    model.intercept = liveCheckStep;
    const { stdout, stderr } = await claw.run(["copilot", "doctor", "--live"]);
    assert.match(stderr, /costs three requests/);
    assert.match(stdout, /ok +live .*a tool turn was answered\nok +live .*a resumed turn was answered/);
    const sent = {
      headers: { authorization: "Bearer sk-planted-profile-key" },
      body: { tool_choice: "auto", prompt_cache_retention: "24h" },
    };
    assert.partialDeepStrictEqual(model.calls(), Array(3).fill(sent));
  });
});
