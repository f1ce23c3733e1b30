import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { claw, newChat, say, status } from "../stage.mjs";

export default function () {
  test("openclaw copilot status shows the running gateway's shim", async () => {
    await say(newChat(), "a turn to count");
    const { pid, component } = await status();
    const { stdout } = await claw.run(["copilot", "status"]);
    for (const part of [`Shim: pid ${pid}`, component.sha256]) assert.ok(stdout.includes(part), stdout);
    assert.match(stdout, /main: pid \d+, version [\d.]+, \d+ MB/);
    assert.match(stdout, /main: \d+ turns?, \d+ tokens in/);
  });

  test("openclaw copilot doctor is the shim's doctor, with its options and exit code", async () => {
    const args = ["doctor", "--json", "--agent", "main"];
    const { stdout, code } = await claw.run(["copilot", ...args], { check: false });
    assert.equal(code, JSON.parse(stdout).ok ? 0 : 1);
    assert.match(stdout, /scripted\/m1/);
  });

  test("the manifest's config schema is the shim's, and each key has a hint", () => {
    const { configSchema, uiHints } = JSON.parse(
      fs.readFileSync(path.join(claw.pluginRoot, "openclaw.plugin.json"), "utf8"),
    );
    const schema = execFileSync(path.join(claw.pluginRoot, "bin/copilot-harness"), ["schema"], { env: claw.env });
    assert.deepEqual(configSchema, JSON.parse(schema));
    const hinted = new Set(Object.keys(uiHints).map((key) => key.split(".")[0]));
    assert.deepEqual(hinted, new Set(Object.keys(configSchema.properties)));
  });
}
