// What policies add to a turn and to a check of a tool call.
import assert from "node:assert/strict";
import { buildNewPolicy } from "../../policies/support.mjs";
import { textResult } from "../../support/shim.mjs";
import { chatWithHistory, Harness, withContenders } from "../contenders.mjs";
import { figure, figureOf, line, under, withinMs } from "../figures.mjs";
import { interleave, sampleWork } from "../measure.mjs";
import { now, reply, replyAfterTool } from "../workload.mjs";

const CHECKS = 100;
const REOPEN_EVERY = 10;

const RULES = [
  { tool: ["exec", "process"], unless: { "sender-is-owner": true }, action: "deny" },
  { tool: "tool_1", arguments: { path: "id_rsa|[.]env$" }, action: "ask" },
];
const STOCK = [
  { use: "budget", settings: { creditsPerDay: 1e9, tokensPerMonth: 1e12 } },
  { use: "redact" },
  { use: "tools", settings: { rules: RULES } },
];

const withPolicies = (name, policiesFor) =>
  class extends Harness {
    name = name;
    config = { policies: policiesFor(this.home) };
  };

const OTHER_EXPORTS = String.raw`
  export const admission = { admit: () => [] };
  export const text = { rewrite: (_, text) => text.replaceAll(/ORD-\d+/g, "[order]") };
  export const usage = { spent() {} };`;

/** `policy new`'s example, with its rule turned on the tool that is checked here, and with every other export. */
function inJavaScript(home) {
  const edits = {
    "policy.js": (source) => source.replace('"exec"', '"tool_1"') + OTHER_EXPORTS,
    "wit/world.wit": (world) => world.replaceAll("// export", "export"),
  };
  return [{ path: buildNewPolicy(home, "house", "js", edits) }];
}

const KINDS = [
  withPolicies("No policy", () => []),
  withPolicies("Three stock policies", () => STOCK),
  withPolicies("A JavaScript policy", inJavaScript),
];

/** The time for which `work` kept the policies busy, by the shim's clock. */
async function busyMs({ shim }, work) {
  const total = async () => (await shim.call("status")).policies.reduce((sum, { busyMicros }) => sum + busyMicros, 0);
  const before = await total();
  await work();
  return ((await total()) - before) / 1000;
}

/** Has a turn's tool ask about many calls, one after another. Gives the mean times of one, without the turn's first. */
async function timeChecks(contender) {
  const { shim } = contender;
  const taken = {};
  shim.handlers["tool/call"] = async ({ runId }) => {
    const call = { runId, callId: "nested", name: "tool_1", args: { path: "notes/today.md", command: "ls -l" } };
    const check = async () => assert.ok((await shim.call("policy/check", call)).allowed);
    await check();
    const busy = await busyMs(contender, async () => {
      const start = now();
      for (let n = 0; n < CHECKS; n++) await check();
      taken.wall = (now() - start) / CHECKS;
    });
    taken.busy = busy / CHECKS;
    return textResult("done");
  };
  await contender.openChat().turn(replyAfterTool("tool_0"));
  return taken;
}

export function policies(bench) {
  return withContenders(bench, "BYOK", KINDS, async (contenders) => {
    const plan = { rounds: bench.rounds(100), discard: 5, reopenEvery: REOPEN_EVERY };
    const turnsOf = (measured) => async (contender) => {
      const chat = await chatWithHistory(contender);
      return () => measured(contender, () => chat.turn(reply()));
    };
    const sampleTurns = (measured) => sampleWork(contenders, plan, turnsOf(measured), (contender) => contender);
    const whole = await sampleTurns((_, turn) => turn());
    const inside = await sampleTurns(async (contender, turn) => ({ busy: await busyMs(contender, turn) }));
    const checks = await interleave(contenders, { rounds: bench.rounds(30), discard: 1 }, timeChecks);

    const micros = (name, samples, field) => {
      const values = samples.map((sample) => sample[field] * 1000);
      return figure(name, values, "µs");
    };
    return [1, 2].flatMap((index) => {
      const [{ name }, none, isStock] = [contenders[index], contenders[0].name, index === 1];
      const compared = (field, samples) => ({
        ours: figureOf("Harness", samples[index], field),
        other: figureOf(none, samples[0], field),
      });
      return [
        line({
          measure: `${name}: a turn, by the shim's clock`,
          ours: figureOf("Harness", inside[index], "busy"),
          target: isStock ? under(1, "ms") : undefined,
        }),
        line({
          measure: `${name}: a whole warm turn`,
          ...compared("wall", whole),
          target: isStock ? withinMs(1) : undefined,
        }),
        line({
          measure: `${name}: a check, by the shim's clock`,
          ours: micros("Harness", checks[index], "busy"),
          target: isStock ? under(50, "µs") : undefined,
        }),
        line({
          measure: `${name}: a check over stdio`,
          ...compared("wall", checks),
          target: isStock ? withinMs(0.05) : undefined,
        }),
      ];
    });
  });
}
