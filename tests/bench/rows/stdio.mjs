// Whole turns over stdio, beside GitHub's Node SDK or beside another shim.
import { setTimeout as sleep } from "node:timers/promises";
import { AttachedSdk, Harness, ResumingSdk } from "../contenders.mjs";
import { interleave, median, sample } from "../measure.mjs";
import { now, pacedReply, reply, replyInOnePiece, STOCK_POLICIES } from "../workload.mjs";

const IDLE_MS = 300;

/**
 * Samples the work that `open(contender)` sets up, on new processes in each sitting. Gives a function that makes the
 * lines of one field of the samples. Another shim, if the run has one, takes the place of the `peers`.
 */
async function race(bench, { route, config, peers, sittings = 1, rounds, discard = 1 }, open) {
  const lineUp = () => [
    new Harness(bench, route, { config }),
    ...(bench.against
      ? [new Harness(bench, route, { config, name: "Other shim", program: bench.against })]
      : peers.map((Peer) => new Peer(bench, route))),
  ];
  const taken = [];
  let contenders;
  for (let first = 0; first < bench.rounds(sittings) * bench.repeat; first++) {
    contenders = lineUp();
    try {
      const work = new Map();
      for (const contender of first % 2 ? contenders.toReversed() : contenders) {
        await contender.start();
        work.set(contender, await open(contender));
      }
      const plan = { rounds: bench.rounds(rounds), discard, first };
      taken.push(await interleave(contenders, plan, (contender) => sample(contender, work.get(contender))));
    } finally {
      await Promise.all(contenders.map((contender) => contender.stop()));
    }
  }
  return (measure, field = "wall", unit = "ms") => {
    const [own, ...others] = contenders.map(({ name }, index) => ({
      beside: name,
      theirs: taken.flatMap((sitting) => sitting[index].map((fields) => fields[field])),
    }));
    const line = { measure, route, unit, ours: own.theirs };
    const comparable = others.filter(({ theirs }) => theirs[0] !== undefined);
    return comparable.length > 0 ? comparable.map((other) => ({ ...line, ...other })) : [line];
  };
}

async function chatWithHistory(contender, turns = 1) {
  const chat = contender.openChat();
  for (let turn = 1; turn <= turns; turn++) await chat.turn(replyInOnePiece(), { stay: turn < turns });
  return chat;
}

const turnsAfter = (history, deltas) => async (contender) => {
  const chat = await chatWithHistory(contender, history);
  return () => chat.turn(reply(deltas));
};

const WARM = { rounds: 40, discard: 3 };

export async function warm(bench) {
  const peers = [ResumingSdk, AttachedSdk];
  const subscription = await race(bench, { route: "subscription", peers, ...WARM }, turnsAfter(1));
  const byok = await race(bench, { route: "BYOK", peers, ...WARM }, turnsAfter(1));
  return [
    [subscription, byok].map((lines) => lines("Warm turn")),
    [subscription, byok].map((lines) => lines("Shim's CPU in a warm turn", "shimCpu")),
  ].flat(2);
}

export async function policies(bench) {
  class WithoutPolicies extends Harness {
    name = "No policy";
  }
  const plan = { route: "BYOK", config: { policies: STOCK_POLICIES }, peers: [WithoutPolicies], ...WARM };
  const lines = await race(bench, plan, turnsAfter(1));
  return [...lines("Warm turn, stock policies"), ...lines("Shim's CPU, stock policies", "shimCpu")];
}

export async function history(bench) {
  const turns = bench.size(100);
  const lines = await race(bench, { route: "BYOK", peers: [ResumingSdk], rounds: 20 }, turnsAfter(turns));
  return lines(`Warm turn after ${turns} turns`);
}

export async function chats(bench) {
  const count = bench.size(20);
  const plan = { route: "subscription", peers: [ResumingSdk], rounds: 6, discard: 0 };
  const lines = await race(bench, plan, async (contender) => {
    const open = await Promise.all(Array.from({ length: count }, () => chatWithHistory(contender)));
    return async () => void (await Promise.all(open.map((chat) => chat.turn(reply()))));
  });
  return lines(`${count} chats at once`);
}

export async function first(bench) {
  const plan = { route: "subscription", peers: [ResumingSdk], sittings: 6, rounds: 1, discard: 0 };
  const lines = await race(bench, plan, async (contender) => {
    // A gateway warms the shim as it comes up. The official plugin starts nothing until a turn needs it.
    await contender.warm?.();
    await sleep(IDLE_MS);
    return () => contender.openChat().turn(reply());
  });
  // Memory varies more between processes than between turns, so it is read where each sample has a process of its own.
  return [...lines("First turn"), ...lines("Shim's memory", "shimMemory", "MB")];
}

export async function stream(bench) {
  const lines = await race(bench, { route: "BYOK", peers: [AttachedSdk], rounds: 10 }, async (contender) => {
    const chat = await chatWithHistory(contender);
    return async () => {
      const delays = [];
      const onDelta = (delta) => {
        const arrival = now();
        for (const sentAt of delta.split(" ").filter(Boolean)) delays.push(arrival - Number(sentAt));
      };
      await chat.turn(pacedReply(20), { onDelta });
      return { delay: median(delays) };
    };
  });
  return lines("A streamed token's delay", "delay");
}

export async function burst(bench) {
  const deltas = bench.size(5000);
  const lines = await race(bench, { route: "BYOK", peers: [AttachedSdk], rounds: 10 }, turnsAfter(1, deltas));
  return lines(`A burst of ${deltas.toLocaleString("en")} tokens`);
}
