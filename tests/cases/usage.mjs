// Cases for `usage` in wit/turn.wit.
import { table } from "./builders.mjs";

const tokens = (rest) => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, reasoning: 0, ...rest });
const event = (data) => ["m", JSON.stringify(data)];
const counted = (counts, premiumRequests = 0) => ({ model: "m", tokens: tokens(counts), premiumRequests });

export default [
  ...table("usage.count", [
    [
      "input and output are counted",
      event({ inputTokens: 100, outputTokens: 20 }),
      counted({ input: 100, output: 20 }),
    ],
    [
      "cached tokens are taken out of the input",
      event({ inputTokens: 100, cacheReadTokens: 60, cacheWriteTokens: 30 }),
      counted({ input: 10, cacheRead: 60, cacheWrite: 30 }),
    ],
    [
      "the input is never negative",
      event({ inputTokens: 50, cacheReadTokens: 40, cacheWriteTokens: 30 }),
      counted({ cacheRead: 40, cacheWrite: 30 }),
    ],
    [
      "reasoning stays part of the output",
      event({ outputTokens: 20, reasoningTokens: 15 }),
      counted({ output: 20, reasoning: 15 }),
    ],
    ["a count may exceed 32 bits", event({ inputTokens: 2 ** 40 }), counted({ input: 2 ** 40 })],
    ["absent fields are zero", event({}), counted()],
    ["null fields are zero", event({ inputTokens: null, outputTokens: 2, cost: null }), counted({ output: 2 })],
    [
      "a malformed field is zero, and the rest still count",
      event({ inputTokens: -1, cacheReadTokens: "3", outputTokens: 2, cost: "1" }),
      counted({ output: 2 }),
    ],
    ["data that is not JSON counts as nothing", ["m", "{"], counted()],
    ["the model's name is not read from the data", event({ model: "[redacted]" }), counted()],
    ["a call that the user starts is charged", event({ initiator: "user", cost: 3 }), counted({}, 3)],
    ["a charge may be a fraction", event({ initiator: "user", cost: 0.33 }), counted({}, 0.33)],
    ...[undefined, null, ""].map((initiator) => [
      `a call whose initiator is ${JSON.stringify(initiator)} is charged`,
      event({ initiator, cost: 1 }),
      counted({}, 1),
    ]),
    ...["agent", "sub-agent"].map((initiator) => [
      `a call whose initiator is "${initiator}" is free, but its tokens count`,
      event({ initiator, cost: 1, outputTokens: 2 }),
      counted({ output: 2 }),
    ]),
  ]),

  ...table("usage.total", [
    ["no tokens add up to zero", [tokens()], 0],
    [
      "input, output and cached tokens are added",
      [tokens({ input: 1, output: 20, cacheRead: 300, cacheWrite: 4000 })],
      4321,
    ],
    ["reasoning is not added twice", [tokens({ output: 20, reasoning: 15 })], 20],
    // Both hosts compare numbers as doubles, in which the largest u64 is 2 ** 64.
    ["the sum saturates", [tokens({ input: 2 ** 63, output: 2 ** 63, cacheRead: 2 ** 63 })], 2 ** 64],
  ]),
];
