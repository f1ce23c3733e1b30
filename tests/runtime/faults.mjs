// A seeded run of many chats under random faults, checked against the invariants that must survive any of them.
//
//   node tests/runtime/faults.mjs --turns 5000 --seed 1
//
// The seed fixes each chat's turns and faults. How the chats interleave is up to the machine.
import assert from "node:assert/strict";
import fs from "node:fs";
import { parseArgs } from "node:util";
import { runFaults } from "../faults/run.mjs";

const option = (fallback) => ({ type: "string", default: fallback });
const options = { turns: option("5000"), seed: option("1"), intensity: option("1"), trace: option() };
const { values } = parseArgs({ options });
const [turns, intensity] = [Number(values.turns), Number(values.intensity)];
assert.ok(turns > 0 && intensity >= 0, "--turns and --intensity take numbers");
const row = (cells) => console.log(cells.map((cell) => String(cell).padStart(12)).join(""));
row(["turns", "seconds", "shim pid", "RSS (MB)", "descriptors", "home files", "home (MB)"]);

function trace({ api, window }, { id, fault, notices, due, shown }, { status, error, thread, unsent }) {
  const line = { id, api, window, fault, status, error: error?.message, thread, unsent, notices, due, shown };
  fs.appendFileSync(values.trace, `${JSON.stringify(line)}\n`);
}
const { violations, faults, outcomes, seen, messages } = await runFaults({
  turns,
  seed: values.seed,
  intensity,
  onSample: (sample) => row(Object.values(sample)),
  onViolation: console.log,
  onResult: values.trace ? trace : undefined,
});
console.log({ seed: values.seed, faults, outcomes, seen, messages });
console.log(violations.length ? `${violations.length} violations.` : "Every invariant held.");
process.exitCode = violations.length ? 1 : 0;
