// The bill and the account's models, as a user sees them. The agent is new, so that its runtime asks the mock afresh.
import assert from "node:assert/strict";
import { before, test } from "node:test";
import { assertIncludes, assertLacks } from "../../support/inspect.mjs";
import { meterQuota, pricedEntry, script } from "../../support/model.mjs";
import { ON_COPILOT } from "../../support/shim.mjs";
import { until } from "../gateway.mjs";
import { claw, gateway, model, newChat, say } from "../stage.mjs";

const AGENT = "payer";
const MODELS = [
  { ...pricedEntry("deep", { efforts: ["low", "high", "max"], window: 400_000 }), supported_endpoints: ["/responses"] },
  pricedEntry("plain", { window: 64_000, input: 10 }),
  { ...pricedEntry("banned"), policy: { state: "disabled" } },
];

export default function () {
  let left = 900;
  const chat = newChat(AGENT);

  before(async () => {
    meterQuota(model, () => left);
    const chosen = model.routes["/auto"]();
    model.routes["/models"] = () => ({ data: MODELS });
    model.routes["/auto"] = () => ({ ...chosen, selected_model: MODELS[1] });
    await gateway.editConfig((config, plugin) => {
      plugin.auth = { gitHubToken: "ghu_plantedPayer08", profileId: "payer", profileVersion: "1" };
      delete plugin.policies;
      const models = { "github-copilot/*": ON_COPILOT };
      const modelPolicy = { allow: ["github-copilot/*"] };
      config.agents.entries[AGENT] = { workspace: claw.workspace, model: "github-copilot/auto", models, modelPolicy };
    });
  });

  test("/status has the window of the model that auto chose, its cost, and with /verbose its name", async () => {
    assert.equal(await say(chat, script({ text: "Hello.", credits: 21 })), "Hello.");
    await say(chat, "/verbose on");
    const status = await say(chat, "/status");
    await say(chat, "/verbose off");
    assertIncludes(
      status,
      "Model: github-copilot/auto",
      "/56k",
      "$0.21",
      "auto chose plain, with a window of 56k tokens",
    );
    assertLacks(status, "Fallback");
  });

  test("/copilot gives the credits and the quota, with no model call", async () => {
    const calls = model.calls().length;
    assertIncludes(
      (await gateway.chat(chat, "/copilot")).text,
      "github-copilot/plain: 21 credits, 1 turn, 105 tokens",
      "Quota: 900 of 1,500 credits left (60%), resets on 2999-01-01",
      "auto chose plain",
    );
    assert.equal(model.calls().length, calls);
  });

  test("/models offers the account's models, and /think their levels, on one thread", async () => {
    const offered = await until(async () => /deep.*/s.exec(await say(chat, "/models github-copilot"))?.input);
    assertIncludes(offered, "github-copilot/auto", "github-copilot/plain");
    assertLacks(offered, "banned");

    await say(chat, "/model github-copilot/deep");
    assert.match(await say(chat, "/think xhigh"), /not supported/);
    await say(chat, "/think max");
    await say(chat, script({ text: "Deep." }));
    const { body } = model.calls().at(-1);
    assert.deepEqual([body.model, body.reasoning.effort], ["deep", "max"]);
    assert.match(JSON.stringify(body.input.find(({ role }) => role === "assistant")), /Hello\./);
    assertIncludes(await say(chat, "/status"), "/392k");
    assertLacks((await gateway.chat(chat, "/copilot")).text, "auto chose");
  });

  test("the owner is warned once of a quota near its end, and not in a group", async () => {
    left = 120;
    const [group, own] = [`agent:${AGENT}:telegram:group:-1`, newChat(AGENT)];
    assert.equal(await say(group, "hello"), "ok");
    assertIncludes(await say(own, "hello"), "⚠️ 8% of your Copilot quota is left until 2999-01-01");
    assert.equal(await say(own, "hello"), "ok");
  });

  test("openclaw copilot usage draws it by day, agent and model, and models has the prices", async () => {
    const usage = (...args) => claw.run(["copilot", "usage", "--agent", AGENT, ...args], { check: false });
    const { stdout, stderr } = await usage();
    // One turn was billed 21 credits. Four more were premium requests, at 4 credits each, and one of those was on deep.
    const rows = { "\\d{4}-\\d\\d-\\d\\d": 37, [AGENT]: 37, "github-copilot/plain": 33 };
    for (const [label, credits] of Object.entries(rows)) {
      assert.match(stdout, new RegExp(`^${label} .* ${credits}  █{20}$`, "m"), stdout + stderr);
    }
    assertIncludes(stdout, `Quota for ${AGENT}: 120 of 1,500 credits left (8%), resets on 2999-01-01`);
    const { agents } = JSON.parse((await usage("--json")).stdout);
    assert.partialDeepStrictEqual(agents, [{ agentId: AGENT, days: [{ credits: 37 }], quotas: [{ used: 1380 }] }]);

    assertIncludes(
      (await claw.run(["copilot", "models", "--agent", AGENT])).stdout,
      "deep, 400k window, thinks low/high/max, 200 in, 20 cached, 800 out (credits per million tokens)",
    );
  });
}
