// The type check keeps the lists of OpenClaw's fields complete. These tests keep them true.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ATTEMPT_FIELDS } from "./fields/attempt.ts";
import { RESULT_FIELDS } from "./fields/result.ts";

const repo = path.join(import.meta.dirname, "../..");
const read = (pattern, exclude) =>
  fs.globSync(pattern, { cwd: repo, exclude }).map((file) => fs.readFileSync(path.join(repo, file), "utf8"));

/** The fields with this treatment that `code` does not name. */
function unnamed(fields, treatment, code) {
  const words = new Set(code.replace(/\/\/ .*|\/\*\*[^]*?\*\//g, "").match(/\w+/g));
  return Object.keys(fields).filter((field) => fields[field] === treatment && !words.has(field));
}

test("the adapter's code names each field that is listed as honoured", () => {
  const adapter = read("host-shim/openclaw/src/**/*.ts", ["**/*.generated.ts"]).join("\n");
  assert.deepEqual(unnamed(ATTEMPT_FIELDS, "honoured", adapter), []);
  assert.deepEqual(unnamed(RESULT_FIELDS, "honoured", adapter), []);
});

test("OpenClaw's function reads each field that is listed as passed on", async () => {
  const { buildEmbeddedAttemptToolRunContext } = await import("openclaw/plugin-sdk/agent-harness-runtime");
  assert.deepEqual(unnamed(ATTEMPT_FIELDS, "passed on", String(buildEmbeddedAttemptToolRunContext)), []);
});
