import assert from "node:assert/strict";
import { test } from "node:test";
import { runFaults } from "./faults.mjs";

test("a short seeded fault run keeps every invariant", { timeout: 240_000 }, async () => {
  const { violations, faults, outcomes } = await runFaults({ turns: 200, seed: 1, intensity: 4 });
  assert.deepEqual(violations, []);
  for (const fault of ["abort", "swap", "badRequest", "cutStream", "killRuntime", "killShim"]) {
    assert.ok(faults[fault] > 0, `the run met no ${fault}: ${JSON.stringify(faults)}`);
  }
  assert.ok(outcomes.ok > 80, JSON.stringify(outcomes));
});
