// The protocol's schema and the adapter's types come from the Rust types. Every test that plays the host also checks
// what the shim writes against that schema.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { generate } from "../../scripts/generate-protocol.mjs";
import { assertFitsSchema } from "../support/protocol.mjs";
import { root, shimPath, worldFor } from "../support/shim.mjs";

for (const [file, text] of await generate(shimPath)) {
  test(`${path.relative(root, file)} is up to date; if not, run ./dev generate`, () => {
    assert.equal(fs.readFileSync(file, "utf8"), text);
  });
}

test("the schema and the shim require the same params", async (t) => {
  const world = await worldFor(t);
  const { runId, prompt, sessionId, workspaceDir, agentId, model } = world.subscription();
  for (const [method, params] of [
    ["attempt/run", { agentId, model, sessionId, workspaceDir, runId, prompt }],
    ["attempt/abort", { runId }],
    ["attempt/steer", { runId, text: "more" }],
    ["session/compact", { agentId, model, sessionId, workspaceDir }],
    ["session/reset", { agentId, sessionId }],
    ["runtime/warm", { agentId, model }],
  ]) {
    assertFitsSchema("callsFromHost", method, "params", params);
    await world.shim.call(method, params);
    for (const field of Object.keys(params)) {
      const [lacking, message] = [{ ...params, [field]: undefined }, new RegExp(field)];
      assert.throws(() => assertFitsSchema("callsFromHost", method, "params", lacking), { message });
      await assert.rejects(world.shim.call(method, lacking), { code: -32602, message });
    }
  }
});
