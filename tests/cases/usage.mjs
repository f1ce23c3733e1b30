// Cases for the tokens that a turn reports. The bill is the shim's.
import { table, tagged } from "./builders.mjs";
import { idle, prompted, script, usage } from "./scripts.mjs";

export default table(
  "chat.turn",
  [
    ["no tokens add up to zero", usage(), { contextTokens: 0 }],
    [
      "input, output and cached tokens are added",
      usage({ input: 1, output: 20, cacheRead: 300, cacheWrite: 4000 }),
      { contextTokens: 4321 },
    ],
    [
      "reasoning is not added twice",
      usage({ output: 20 }, { reasoningTokens: 15 }),
      { contextTokens: 20, reasoningTokens: 15 },
    ],
    ["a count may exceed 32 bits", usage({ input: 2 ** 40 }), { contextTokens: 2 ** 40 }],
    // Both hosts compare numbers as doubles, in which the largest u64 is 2 ** 64.
    ["the sum saturates", usage({ input: 2 ** 63, output: 2 ** 63, cacheRead: 2 ** 63 }), { contextTokens: 2 ** 64 }],
  ].map(([name, used, outcome]) => [
    name,
    script(["finish"], { inputs: [prompted, ...used, idle] }),
    [tagged("finish", outcome)],
  ]),
);
