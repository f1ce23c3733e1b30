import assert from "node:assert/strict";
import { test } from "node:test";
import { launchOf } from "../../support/inspect.mjs";
import { catalogEntry } from "../../support/model.mjs";
import { PROVIDER_KEY } from "../gateway.mjs";
import { agentDir, claw, gateway, LOGIN_TOKEN, model, newChat, nextRequest, probe, status, TOKENS } from "../stage.mjs";

const PROFILE_TOKEN = "ghu_plantedProfile05";
const CONFIG_TOKEN = "ghu_plantedConfig06";
const TENANT_TOKEN = "ghu_plantedTenant07";

export const tokenOf = async (agentId) =>
  (await nextRequest(newChat(agentId))).headers.authorization.replace("Bearer ", "");

// The last step, a gateway with no token at all, needs a restart and is among the lifetime tests.
export default function () {
  test("OPENCLAW_GITHUB_TOKEN wins over the variable that OpenClaw itself reads", async () => {
    assert.equal(await tokenOf("github"), TOKENS.OPENCLAW_GITHUB_TOKEN);
  });

  test("an auth profile wins over the environment", async () => {
    const credential = { type: "token", provider: "github-copilot", token: PROFILE_TOKEN };
    await probe("profile", { agentDir: agentDir("profiled"), profileId: "github-copilot:work", credential });
    assert.equal(await tokenOf("profiled"), PROFILE_TOKEN);
  });

  test("openclaw copilot models asks GitHub with the agent's profile", async (t) => {
    t.mock.method(model.routes, "/models", () => ({ data: [catalogEntry("gpt-5-mini")] }));
    // A runtime keeps the catalog that it has fetched, so this agent is one with no subscription runtime yet.
    const credential = { type: "token", provider: "github-copilot", token: PROFILE_TOKEN };
    await probe("profile", { agentDir: agentDir("odd"), profileId: "github-copilot:work", credential });
    const { stdout } = await claw.run(["copilot", "models", "--agent", "odd"]);
    assert.match(stdout, /^ {2}github-copilot\/gpt-5-mini: /m);
    assert.equal(model.log.findLast(({ url }) => url === "/models").headers.authorization, `Bearer ${PROFILE_TOKEN}`);
    await assert.rejects(gateway.request("copilot.models", { agentId: "nobody" }), /no agent "nobody"/);
  });

  test("a compaction finds the thread of a profile, and its memory flush uses that profile", async () => {
    const chat = newChat("profiled");
    await nextRequest(chat);
    await nextRequest(chat);
    const since = model.log.length;
    assert.equal((await gateway.request("sessions.compact", { key: chat })).compacted, true);
    const requests = model.log.slice(since).filter(({ body }) => body.messages);
    assert.deepEqual(
      requests.map(({ headers }) => headers.authorization),
      Array(2).fill(`Bearer ${PROFILE_TOKEN}`),
    );
  });

  test("an enterprise profile's token is not sent to another host", async () => {
    const expires = Date.now() + 86_400_000;
    const grant = { access: TENANT_TOKEN, refresh: TENANT_TOKEN, expires, enterpriseUrl: "acme.ghe.com" };
    const credential = { type: "oauth", provider: "github-copilot", ...grant };
    await probe("profile", { agentDir: agentDir("replaced"), profileId: "github-copilot:acme", credential });
    assert.match((await gateway.chat(newChat("replaced"), "hello")).error, /acme\.ghe\.com.*githubHost/);
    assert.ok(!model.log.some(({ headers }) => headers.authorization?.includes(TENANT_TOKEN)));
  });

  test("githubHost, however it is typed, takes that profile to its tenant", async (t) => {
    t.mock.method(model.routes, "/models", () => ({ data: [catalogEntry("gpt-4o")] }));
    await gateway.editConfig((_, plugin) => {
      plugin.githubHost = " https://ACME.ghe.com/ ";
      plugin.pool = { prewarm: false };
    });
    assert.equal(await tokenOf("replaced"), TENANT_TOKEN);
    const [{ pid }] = (await status()).runtimes;
    assert.equal(launchOf(pid).env.COPILOT_GH_HOST, "acme.ghe.com");
  });

  test("a token in the plugin's config wins over a profile, and leaves BYOK alone", async () => {
    await gateway.editConfig((_, plugin) => {
      plugin.auth = { gitHubToken: CONFIG_TOKEN, profileId: "mine", profileVersion: "1" };
      delete plugin.githubHost;
    });
    assert.equal(await tokenOf("profiled"), CONFIG_TOKEN);
    assert.equal(await tokenOf("main"), PROVIDER_KEY);
  });

  test("useLoggedInUser wins over every token", async () => {
    await gateway.editConfig((_, plugin) => (plugin.auth = { ...plugin.auth, useLoggedInUser: true }));
    assert.equal(await tokenOf("profiled"), LOGIN_TOKEN);
  });

  test("no credential is in OpenClaw's log", () => {
    assert.doesNotMatch(claw.log(), /(gh[uo]_|sk-)planted/);
  });
}
