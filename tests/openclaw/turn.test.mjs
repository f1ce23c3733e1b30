// The shortest proof that the package installs, loads and runs a tool in a real gateway.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { assertIncludes, writeFile } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { installOpenClaw } from "./gateway.mjs";

test("a turn with a tool runs on the plugin", async (t) => {
  const [model, claw] = await Promise.all([startModel(), installOpenClaw()]);
  t.after(() => claw.close().then(model.close));
  const config = claw.scriptedConfig(model.url);
  // OpenClaw's other plugins take most of its start.
  config.plugins.allow = ["copilot"];
  claw.writeConfig(config);
  writeFile(path.join(claw.workspace, "note.txt"), "the tide turns at six");
  const gateway = await claw.startGateway();

  const prompt = script({ tools: [{ name: "read", args: { path: "note.txt" } }] }, { text: "At six." });
  assert.partialDeepStrictEqual(await gateway.chat("agent:main:main", prompt), { state: "final", text: "At six." });
  assertIncludes(JSON.stringify(model.calls().at(-1).body), "the tide turns at six");
  assert.equal((await gateway.request("copilot.status")).usage.main.turns, 1);
});
