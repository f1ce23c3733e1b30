// What the shim itself costs: its start, its memory, and how its CPU time grows with the work.
import { chatWithHistory, Harness, withContenders } from "../contenders.mjs";
import { figure, figureOf, line, timesAtMost, under } from "../figures.mjs";
import { interleave, residentMb, sampleWork } from "../measure.mjs";
import { now, reply, replyAfterTool, toolsOf } from "../workload.mjs";
import { crowdOf } from "./turns.mjs";

/** "Independent of history", with room for noise. */
const FLAT = 1.2;

export async function start(bench) {
  // The discarded start compiles the component and fills the cache.
  const [times] = await interleave([Harness], { rounds: bench.rounds(30), discard: 1 }, async () => {
    const harness = new Harness(bench);
    const began = now();
    await harness.start();
    const took = now() - began;
    await harness.stop();
    return took;
  });
  return [line({ measure: "Shim: start to `initialize`", ours: figure("Harness", times), target: under(30, "ms") })];
}

export async function memory(bench, route) {
  // As on any start but the first, the component comes from the cache.
  await withContenders(bench, route, [Harness], () => {});
  return withContenders(bench, route, [Harness], async ([harness]) => {
    const read = (when, limit) => {
      const { shim, runtime } = harness.pids();
      const [ours, other] = [
        figure("Harness", [residentMb(shim)], "MB"),
        figure("Runtime", [residentMb(runtime)], "MB"),
      ];
      return line({ measure: `Shim memory, ${when}`, ours, other, target: under(limit, "MB") });
    };
    await harness.warm();
    const idle = read("idle", 40);
    const chat = harness.openChat();
    for (let turn = 0; turn < 10; turn++) await chat.turn(reply());
    const alone = read("one chat", 40);
    const count = bench.size(50);
    const turnOfOthers = await crowdOf(harness, count - 1);
    await Promise.all([chat.turn(reply()), turnOfOthers()]);
    return [idle, alone, read(`${count} chats`, 80)];
  });
}

/** For each dimension, `open(harness, size)` sets up and gives the work to time. */
const dimensions = (bench) => [
  {
    what: "history",
    unit: "turns",
    small: bench.size(20),
    limit: FLAT,
    rounds: 9,
    async open(harness, turns) {
      const chat = await chatWithHistory(harness, turns);
      return () => chat.turn(reply());
    },
  },
  {
    what: "tools",
    unit: "tools",
    small: 25,
    rounds: 9,
    async open(harness, count) {
      const chat = await chatWithHistory(harness, 1, toolsOf(count));
      return () => chat.turn(reply());
    },
  },
  {
    what: "result size",
    unit: "KB",
    small: 20,
    rounds: 5,
    // A second result of the larger size would make the runtime compact the thread.
    reopenEvery: 1,
    async open(harness, kilobytes) {
      const chat = await chatWithHistory(harness);
      return () => chat.turn(replyAfterTool("tool_0", { bytes: kilobytes * 1000 }));
    },
  },
  { what: "chats", unit: "chats", small: bench.size(5), rounds: 3, open: crowdOf },
];

export async function scaling(bench, route) {
  const lines = [];
  for (const { what, unit, small, limit = 10, rounds, reopenEvery, open } of dimensions(bench)) {
    const sizes = [small * 10, small];
    const plan = { rounds: bench.rounds(rounds), reopenEvery };
    const samples = await withContenders(bench, route, [Harness], ([harness]) =>
      sampleWork(
        sizes,
        plan,
        (size) => open(harness, size),
        () => harness,
      ),
    );
    const [ours, other] = sizes.map((size, index) => figureOf(`${size} ${unit}`, samples[index], "shimCpu"));
    lines.push(
      line({ measure: `Shim CPU, ten times the ${what} (${ours.name})`, ours, other, target: timesAtMost(limit) }),
    );
  }
  return lines;
}
