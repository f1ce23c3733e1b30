// Whole turns over stdio, against GitHub's Node SDK.
import { setTimeout as sleep } from "node:timers/promises";
import { Attached, Baseline, chatWithHistory, Harness, withContenders } from "../contenders.mjs";
import { compared, figureOf, line, timesAsFast, timesAtMost, under, withinMs } from "../figures.mjs";
import { interleave, sample, sampleWork, tokenDelays } from "../measure.mjs";
import { pacedReply, reply } from "../workload.mjs";

const ALL = [Harness, Baseline, Attached];
const SHORT_HISTORY = 10;
const IDLE_MS = 500;
const IDLE_TTL_MS = 300;
/** One more than a runtime that is kept ready leaves attached. */
const IDLE_CHATS = 5;

/** `openWork(contender)` sets up and gives the work to time. */
function race(bench, route, { measure, targets, shimCpu, ...plan }, openWork) {
  return withContenders(bench, route, ALL, async (contenders) => {
    const samples = await sampleWork(contenders, plan, openWork, (contender) => contender);
    const [ours, ...others] = contenders.map(({ name }, index) => figureOf(name, samples[index]));
    const lines = others.map((other) => line({ measure, ours, other, target: targets[other.name], charted: true }));
    return shimCpu ? [...lines, line({ ...shimCpu, ours: figureOf("Harness", samples[0], "shimCpu") })] : lines;
  });
}

/** A subscription's traffic goes straight to GitHub, so where the runtime does all the work, it has no target. */
const onByok = (route, target) => ({ Baseline: route === "BYOK" ? target : undefined, Attached: compared });

const turnsAfter = (history, deltas) => async (contender) => {
  const chat = await chatWithHistory(contender, history);
  return () => chat.turn(reply(deltas));
};

export function warm(bench, route) {
  const targets = { Baseline: timesAsFast(2.5), Attached: timesAsFast(route === "BYOK" ? 1 : 0.98) };
  const shimCpu = { measure: "Shim CPU for a warm turn", target: under(4, "ms") };
  const plan = { rounds: bench.rounds(100), discard: bench.rounds(5), reopenEvery: SHORT_HISTORY };
  return race(bench, route, { measure: "Warm turn, short history", targets, shimCpu, ...plan }, turnsAfter(1));
}

export function history(bench, route) {
  const turns = bench.size(200);
  const measure = `Warm turn, ${turns} turns of history`;
  const plan = { rounds: bench.rounds(25), discard: 1 };
  return race(bench, route, { measure, targets: onByok(route, timesAsFast(2)), ...plan }, turnsAfter(turns));
}

export function burst(bench, route) {
  const deltas = bench.size(10_000);
  const measure = `A burst of ${deltas.toLocaleString("en")} deltas`;
  const plan = { rounds: bench.rounds(3), reopenEvery: 1 };
  return race(bench, route, { measure, targets: onByok(route, timesAsFast(5)), ...plan }, turnsAfter(1, deltas));
}

/** Opens `count` chats, and gives the work of one turn in all of them at once. */
export async function crowdOf(contender, count) {
  const chats = await Promise.all(Array.from({ length: count }, () => chatWithHistory(contender)));
  return async () => void (await Promise.all(chats.map((chat) => chat.turn(reply()))));
}

export function chats(bench, route) {
  const count = bench.size(50);
  const plan = { measure: `${count} chats at once`, targets: { Baseline: timesAsFast(5) }, rounds: bench.rounds(5) };
  return race(bench, route, plan, (contender) => crowdOf(contender, count));
}

export async function first(bench, route) {
  const samples = await interleave([Harness, Baseline], { rounds: bench.rounds(15) }, async (Kind) => {
    const contender = new Kind(bench, route);
    try {
      // A gateway starts and warms the shim as it comes up. The official plugin starts nothing until a turn needs it.
      if (Kind === Harness) {
        await contender.start();
        await contender.warm();
        await sleep(IDLE_MS);
      }
      return await sample(contender, async () => {
        if (Kind === Baseline) await contender.start();
        await contender.openChat().turn(reply());
      });
    } finally {
      await contender.stop();
    }
  });
  const [ours, other] = [figureOf("Harness", samples[0]), figureOf("Baseline", samples[1])];
  return [line({ measure: "First turn of a gateway that is up", ours, other, target: timesAsFast(4), charted: true })];
}

/** Chats take turns so that some are the agent's latest, whose threads stay attached, and some have to be resumed. */
export async function idle(bench, route) {
  class Idling extends Harness {
    config = { pool: { idleTtlMs: IDLE_TTL_MS } };
  }
  return withContenders(bench, route, [Idling], async ([harness]) => {
    await harness.warm();
    const chats = [];
    while (chats.length < IDLE_CHATS) chats.push(await chatWithHistory(harness, SHORT_HISTORY / 2));
    const timed = (chat, how) => sample(harness, () => chat.turn(reply(), undefined, { how }));
    const [warm, latest, older] = [[], [], []];
    for (let round = 0; round < bench.rounds(15); round++) {
      const chat = chats[round % IDLE_CHATS];
      await sleep(2 * IDLE_TTL_MS);
      older.push(await timed(chat, "resumed"));
      warm.push(await timed(chat, "attached"));
      await sleep(2 * IDLE_TTL_MS);
      latest.push(await timed(chat, "attached"));
    }
    const beside = { other: figureOf("Warm turn", warm), target: timesAtMost(3) };
    return [
      line({ measure: "Turn after the idle time, in a recent chat", ours: figureOf("Harness", latest), ...beside }),
      line({ measure: "Turn after the idle time, in an older chat", ours: figureOf("Harness", older), ...beside }),
    ];
  });
}

export function paced(bench, route) {
  return withContenders(bench, route, [Harness, Attached], async (contenders) => {
    const chats = new Map();
    for (const contender of contenders) chats.set(contender, await chatWithHistory(contender));
    const [ours, theirs] = await interleave(contenders, { rounds: bench.rounds(41), discard: 1 }, (contender) =>
      sample(contender, async (start) => {
        const { firstAt, delays } = await tokenDelays(chats.get(contender), pacedReply(100));
        return { firstToken: firstAt - start, delays };
      }),
    );
    const compare = (measure, field, target) =>
      line({ measure, ours: figureOf("Harness", ours, field), other: figureOf("Attached", theirs, field), target });
    return [
      compare("Paced model: first token", "firstToken", withinMs(3)),
      compare("Paced model: each token's delay", "delays", withinMs(3)),
      compare("Paced model: CPU for 100 tokens", "cpu"),
    ];
  });
}
