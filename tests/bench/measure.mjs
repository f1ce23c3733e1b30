// Taking samples: wall time, and the shim's CPU time and memory, in interleaved rounds.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { now } from "./workload.mjs";

/** Work that trails a turn counts as its CPU, and must not slow the next contender. */
const SETTLE_MS = 20;

/** Nanoseconds on a CPU, by thread. The total for a process comes only in ticks of 10 ms. */
function threadTimes(pid) {
  const times = new Map();
  for (const thread of fs.readdirSync(`/proc/${pid}/task`)) {
    try {
      times.set(thread, parseInt(fs.readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8")));
    } catch (error) {
      const threadEnded = !fs.existsSync(`/proc/${pid}/task/${thread}`);
      if (!threadEnded) throw error;
    }
  }
  return times;
}

function cpuMsSince(before, pid) {
  let nanoseconds = 0;
  for (const [thread, time] of threadTimes(pid)) nanoseconds += time - (before.get(thread) ?? 0);
  return nanoseconds / 1e6;
}

const residentMb = (pid) => (/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1] * 1024) / 1e6;

/** One sample of `work`, with the fields that it gives. A contender without a shim has only the wall time. */
export async function sample({ shim }, work) {
  const before = shim && threadTimes(shim.pid);
  const start = now();
  const fields = await work();
  const wall = now() - start;
  await sleep(SETTLE_MS);
  return { wall, ...(shim && { shimCpu: cpuMsSince(before, shim.pid), shimMemory: residentMb(shim.pid) }), ...fields };
}

/**
 * Calls `take(entrant)` for each entrant in turn, starting one further along each round, so that drift in the machine's
 * speed falls on all alike. Gives each entrant's samples. The first `discard` rounds only warm up.
 */
export async function interleave(entrants, { rounds, discard, first = 0 }, take) {
  const samples = entrants.map(() => []);
  for (let round = 0; round < discard + rounds; round++) {
    for (let offset = 0; offset < entrants.length; offset++) {
      const index = (first + round + offset) % entrants.length;
      const taken = await take(entrants[index]);
      if (round >= discard) samples[index].push(taken);
    }
  }
  return samples;
}

export const median = (values) => quantile(values, 0.5);

export function quantile(values, fraction) {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * fraction;
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

/**
 * The median of the ratios within each round, and its 95% confidence interval by the sign test, which assumes nothing
 * about the shape of the noise. Fewer than six rounds have no interval.
 */
export function ratioOf(ours, theirs) {
  const ratios = ours.map((value, round) => value / theirs[round]).sort((a, b) => a - b);
  const count = ratios.length;
  const rank = Math.max(1, Math.floor((count + 1 - 1.96 * Math.sqrt(count)) / 2));
  return { ratio: median(ratios), interval: count < 6 ? undefined : [ratios[rank - 1], ratios[count - rank]] };
}
