import assert from "node:assert/strict";
import { test } from "node:test";
import { FAULTS } from "../faults/plan.mjs";
import { runFaults } from "../faults/run.mjs";

test("a short seeded fault run keeps every invariant", { timeout: 240_000 }, async () => {
  // This seed has every fault in the first chat of some lane, so the machine's pace cannot leave one out.
  const { violations, faults, outcomes, seen, messages } = await runFaults({ turns: 400, seed: 35, intensity: 4 });
  assert.deepEqual(violations, []);
  assert.deepEqual(Object.keys(faults).sort(), Object.keys(FAULTS).sort());
  for (const name of ["automatic compaction", "requested compaction", "thread-replaced", "message-withheld"]) {
    assert.ok(seen[name] > 0, `the run met no ${name}: ${JSON.stringify(seen)}`);
  }
  assert.ok(outcomes.ok > 160, JSON.stringify(outcomes));
  assert.ok(messages.excused < messages.due / 2, `notices stood for most messages: ${JSON.stringify(messages)}`);
});
