// The adapter's lists of forbidden variables, beside the functions of OpenClaw's that its SDK does not export.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isReservedVariable, isUnsafeVariable } from "../../host-shim/openclaw/src/common/unsafe-env.ts";
import { chunkWith } from "../support/openclaw-chunks.mjs";

const exec = await chunkWith("host-env-security-*.mjs", "isDangerousHostEnvVarName");
const mcp = await chunkWith("mcp-stdio-*.mjs", "toMcpEnvRecord");
const listed = exec.source.match(/(?<=")[A-Z_][A-Z\d_]+(?=")/g).map((name) => name.replace(/_$/, "_ANY"));
const names = [...new Set([...listed, "CARGO_TARGET_ANY_RUNNER", "ld_preload", "TIDE_API_KEY"])];

test("a skill is warned of just the variables that exec drops", () => {
  assert.ok(names.length > 200);
  const drops = (name) =>
    name === "PATH" || exec.isDangerousHostEnvVarName(name) || exec.isDangerousHostEnvOverrideVarName(name);
  assert.deepEqual(names.filter(isReservedVariable), names.filter(drops));
});

test("an MCP server goes without just the variables that OpenClaw would keep from it", () => {
  const env = Object.fromEntries(names.map((name) => [name, "1"]));
  const kept = mcp.resolveStdioMcpServerLaunchConfig({ command: "server", env }).config.env;
  assert.deepEqual(
    names.filter(isUnsafeVariable),
    names.filter((name) => !(name in kept)),
  );
});
