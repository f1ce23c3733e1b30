// How the shim's work on a tool's redacted result grows with its size.
import { script } from "../../support/model.mjs";
import { textResult } from "../../support/shim.mjs";
import { Harness } from "../contenders.mjs";
import { interleave, sample } from "../measure.mjs";

const USUAL_BYTES = 100_000;

const lineOf = (n) =>
  `Mail user${n}@example.org or call 07700 9${`${n}`.padStart(5, "0")} about order ${n}. DB_PASSWORD=pw${n}x9Qz\n`;

export async function redaction(bench) {
  const policies = [{ use: "redact", settings: { regions: ["GB"] } }];
  const harness = new Harness(bench, "BYOK", { config: { policies } });
  const textOf = (bytes) => Array.from({ length: bytes / lineOf(1000).length }, (_, n) => lineOf(n)).join("");
  const texts = [10, 1].map((times) => textOf(times * bench.size(USUAL_BYTES)));
  const turn = (text) => () => {
    harness.shim.handlers["tool/call"] = () => textResult(text);
    const prompt = script({ tools: [{ name: "tool_0" }] }, { text: "Read." });
    return harness.openChat().turn({ prompt, expected: "Read." });
  };
  await harness.start();
  try {
    const samples = await interleave(texts, { rounds: bench.rounds(10), discard: 1 }, (it) =>
      sample(harness, turn(it)),
    );
    const [ours, theirs] = samples.map((taken) => taken.map(({ shimCpu }) => shimCpu));
    return [{ measure: "Shim's CPU to redact 1 MB", route: "BYOK", unit: "ms", ours, beside: "A tenth", theirs }];
  } finally {
    await harness.stop();
  }
}
