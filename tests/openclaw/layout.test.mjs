// The adapter's folders import one way, and only sdk.ts imports the unstable parts of OpenClaw's SDK.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import ts from "typescript";

/** A file may import from its own folder and from the entries before it. Type imports count. */
const ORDER = [
  "common",
  "fields",
  "untyped-sdk.d.ts",
  "sdk.ts",
  "platform.ts",
  "shim",
  "routes",
  "mcp",
  "reply",
  "tools",
  "prompt",
  "turn",
  "external",
  "commands",
  "harness.ts",
  "index.ts",
  "doctor-contract-api.ts",
];
/** These have types, so only OpenClaw's docs/plugins/sdk-subpaths.md tells that they are deprecated. */
const DEPRECATED = [
  "openclaw/plugin-sdk/agent-runtime",
  "openclaw/plugin-sdk/infra-runtime",
  "openclaw/plugin-sdk/plugin-config-runtime",
  "openclaw/plugin-sdk/plugin-runtime",
];

const repo = path.join(import.meta.dirname, "../..");
const src = path.join(repo, "host-shim/openclaw/src");
const openclaw = JSON.parse(fs.readFileSync(path.join(repo, "node_modules/openclaw/package.json"), "utf8"));

const imports = fs.globSync("**/*.ts", { cwd: src }).flatMap((file) => {
  const { importedFiles } = ts.preProcessFile(fs.readFileSync(path.join(src, file), "utf8"));
  return importedFiles.map(({ fileName }) => ({ file, specifier: fileName }));
});

const rank = (file) => ORDER.indexOf(file.split(path.sep)[0]);
const isUnstable = (specifier) =>
  DEPRECATED.includes(specifier) || !openclaw.exports[specifier.replace("openclaw", ".")]?.types;

test("every folder and top-level file has a place in the order", () => {
  assert.deepEqual(fs.readdirSync(src).sort(), ORDER.toSorted());
});

test("no file imports from a later entry of the order", () => {
  const local = imports.filter(({ specifier }) => specifier.startsWith("."));
  assert.notEqual(local.length, 0);
  assert.deepEqual(
    local.filter(({ file, specifier }) => rank(path.join(path.dirname(file), specifier)) > rank(file)),
    [],
  );
});

test("only sdk.ts imports an OpenClaw subpath that is untyped or deprecated", () => {
  const unstable = imports.filter(({ specifier }) => specifier.startsWith("openclaw/") && isUnstable(specifier));
  assert.deepEqual([...new Set(unstable.map(({ file }) => file))], ["sdk.ts"]);
});
