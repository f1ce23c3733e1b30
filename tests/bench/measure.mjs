// Taking samples: wall time, CPU time and memory, in interleaved rounds.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { now } from "./workload.mjs";

/** Work that trails a turn counts as its CPU, and must not slow the next contender. */
const SETTLE_MS = 20;

/** Nanoseconds on a CPU, by thread. The total for a process comes only in ticks of 10 ms. */
function threadTimes(pids) {
  const times = new Map();
  for (const pid of pids) {
    for (const thread of fs.readdirSync(`/proc/${pid}/task`)) {
      try {
        times.set(thread, parseInt(fs.readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8")));
      } catch (error) {
        const threadEnded = !fs.existsSync(`/proc/${pid}/task/${thread}`);
        if (!threadEnded) throw error;
      }
    }
  }
  return times;
}

function cpuMsSince(before, pids) {
  let nanoseconds = 0;
  for (const [thread, time] of threadTimes(pids)) nanoseconds += time - (before.get(thread) ?? 0);
  return nanoseconds / 1e6;
}

export function residentMb(pids) {
  const kilobytes = (pid) => Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  return pids.reduce((sum, pid) => sum + (kilobytes(pid) * 1024) / 1e6, 0);
}

/** One sample, in milliseconds. `hostCpu` is this process's: the SDK, or the adapter's end of the shim's pipe. */
export async function sample(contender, work) {
  const before = threadTimes(Object.values(contender.pids()).flat());
  const hostBefore = process.cpuUsage();
  const start = now();
  const extra = await work(start);
  const wall = now() - start;
  const { user, system } = process.cpuUsage(hostBefore);
  await sleep(SETTLE_MS);
  const { shim, runtime } = contender.pids();
  const hostCpu = (user + system) / 1000;
  const [shimCpu, runtimeCpu] = [shim, runtime].map((pids) => cpuMsSince(before, pids));
  return { wall, cpu: hostCpu + shimCpu + runtimeCpu, hostCpu, shimCpu, runtimeCpu, ...extra };
}

/**
 * Calls `take(entrant, round)` for each entrant in turn, starting one further along each round, so that drift in the
 * machine's speed falls on all alike. Gives each entrant's samples. The first `discard` rounds only warm up.
 */
export async function interleave(entrants, { rounds, discard = 0 }, take) {
  const samples = entrants.map(() => []);
  for (let round = 0; round < discard + rounds; round++) {
    for (let offset = 0; offset < entrants.length; offset++) {
      const index = (round + offset) % entrants.length;
      const taken = await take(entrants[index], round);
      if (round >= discard) samples[index].push(taken);
    }
  }
  return samples;
}

/** Interleaved samples of the work that `open(entrant)` sets up, and sets up again every `reopenEvery` rounds. */
export async function sampleWork(entrants, { reopenEvery = Infinity, ...plan }, open, contenderOf) {
  const work = new Map();
  for (const entrant of entrants) work.set(entrant, await open(entrant));
  return interleave(entrants, plan, async (entrant, round) => {
    if (round && round % reopenEvery === 0) work.set(entrant, await open(entrant));
    return sample(contenderOf(entrant), work.get(entrant));
  });
}

/** Plays a paced exchange. Gives when its first token came, and each token's time from the model to here. */
export async function tokenDelays(chat, exchange, onFirstToken) {
  const delays = [];
  let firstAt;
  await chat.turn(exchange, (delta) => {
    const arrival = now();
    if (!firstAt) onFirstToken?.();
    firstAt ??= arrival;
    for (const sentAt of delta.split(" ").filter(Boolean)) delays.push(arrival - Number(sentAt));
  });
  return { firstAt, delays };
}
