// The adapter's folders and files import one way, and only sdk/ loads anything of OpenClaw's.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import ts from "typescript";

/** A file may import from its own folder and from the entries before it. Type imports count. */
const ORDER = [
  "sdk",
  "common",
  "untyped-sdk.d.ts",
  "platform.ts",
  "shim",
  "routes",
  "policy",
  "mcp",
  "reply",
  "tools",
  "prompt",
  "usage",
  "alerts",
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
  "openclaw/plugin-sdk/memory-host-core",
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
const localImports = imports
  .filter(({ specifier }) => specifier.startsWith("."))
  .map(({ file, specifier }) => ({ from: file, to: path.join(path.dirname(file), specifier) }));

const rank = (file) => ORDER.indexOf(file.split(path.sep)[0]);
const isUnstable = (specifier) =>
  DEPRECATED.includes(specifier) || !openclaw.exports[specifier.replace("openclaw", ".")]?.types;

test("every folder and top-level file has a place in the order", () => {
  assert.deepEqual(fs.readdirSync(src).sort(), ORDER.toSorted());
});

test("no file imports from a later entry of the order", () => {
  assert.notEqual(localImports.length, 0);
  assert.deepEqual(
    localImports.filter(({ from, to }) => rank(to) > rank(from)),
    [],
  );
});

test("no files import each other in a circle, inside a folder either", () => {
  const circles = [];
  const finished = new Set();
  function visit(file, trail) {
    if (trail.includes(file)) return circles.push([...trail.slice(trail.indexOf(file)), file].join(" -> "));
    if (finished.has(file)) return;
    for (const { from, to } of localImports) if (from === file) visit(to, [...trail, file]);
    finished.add(file);
  }
  for (const { from } of localImports) visit(from, []);
  assert.deepEqual(circles, []);
});

test("only sdk/ names an OpenClaw subpath that is untyped or deprecated", () => {
  const unstable = imports.filter(({ specifier }) => specifier.startsWith("openclaw/") && isUnstable(specifier));
  assert.deepEqual([...new Set(unstable.map(({ file }) => path.dirname(file)))], ["sdk"]);
});

test("no packed bundle imports from OpenClaw, so no missing export can keep it from loading", () => {
  const archive = process.env.COPILOT_HARNESS_TGZ ?? path.join(repo, "dist/openclaw-copilot-wasm.tgz");
  const tar = (...args) => execFileSync("tar", args, { encoding: "utf8", maxBuffer: 2 ** 26 });
  const bundles = tar("-tzf", archive).match(/^.*\.js$/gm);
  assert.ok(bundles.includes("package/index.js"));
  for (const bundle of bundles) {
    const specifiers = ts.preProcessFile(tar("-xzOf", archive, bundle)).importedFiles.map(({ fileName }) => fileName);
    assert.deepEqual(
      specifiers.filter((specifier) => /^openclaw(\/|$)/.test(specifier)),
      [],
      bundle,
    );
  }
});
