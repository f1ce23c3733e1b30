import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { lostPolicyNotes } from "../../host-shim/openclaw/src/commands/lost-policies.ts";
import { writeFile } from "../support/inspect.mjs";

test("doctor names the policies that left files, once the config has none", (t) => {
  const state = fs.mkdtempSync(path.join(os.tmpdir(), "state-"));
  t.after(() => fs.rmSync(state, { recursive: true }));
  assert.deepEqual(lostPolicyNotes({}, state), []);

  for (const name of ["budget.counters.jsonl", "budget.audit.jsonl", "redact.audit.jsonl", "redact.lock"]) {
    writeFile(path.join(state, "copilot/policies", name), "");
  }
  assert.match(lostPolicyNotes({}, state)[0].message, /ran here before: budget, redact$/);
  const withPolicy = { plugins: { entries: { copilot: { config: { policies: [{ use: "redact" }] } } } } };
  assert.deepEqual(lostPolicyNotes(withPolicy, state), []);
});
