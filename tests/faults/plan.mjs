// What the seed decides: each chat's provider, and each turn's calls and fault.
import { OVERFLOWS } from "../support/chat.mjs";
import { sha256 } from "../support/shim.mjs";

/**
 * Each fault's share of the turns. `step` is the model's first answer, `code` the error that the turn must end in, and
 * `needsCall` gives the turn a tool call for the fault to act on.
 */
export const FAULTS = {
  abort: { rate: 0.04 },
  swap: { rate: 0.01 },
  badRequest: { rate: 0.015, step: { status: 400 }, code: "PROVIDER_ERROR" },
  unauthorized: { rate: 0.002, step: { status: 401 }, code: "AUTH_REJECTED", lasts: true },
  rateLimit: { rate: 0.01, step: { status: 429, headers: { "retry-after": "600" } }, code: "RATE_LIMITED" },
  cutStream: { rate: 0.005, step: { cut: "reset" } },
  bigResults: { rate: 0.02, needsCall: true },
  loop: { rate: 0.004, code: "LIMIT_EXCEEDED" },
  refusedPrompt: { rate: 0.008, code: "CONTENT_FILTERED", refused: true },
  refusedResult: { rate: 0.008, code: "CONTENT_FILTERED", refused: true, needsCall: true },
  refusedImage: { rate: 0.005, code: "PROVIDER_ERROR", refused: true, needsCall: true },
  steer: { rate: 0.015 },
  steerAndAbort: { rate: 0.015 },
  compact: { rate: 0.01 },
  pause: { rate: 0.004 },
  fullDisk: { rate: 0.002 },
  killRuntime: { rate: 0.002 },
  killShim: { rate: 0.004 },
};

/** `refusesOver` is a limit, in bytes of a request, that the model's config does not state. */
const WINDOWS = [
  { name: "roomy" },
  { name: "roomy" },
  { name: "small", contextWindow: 6000 },
  { name: "small", contextWindow: 6000, compactionOff: true },
  { name: "unstated", refusesOver: 20_000 },
];

export function randomFrom(seed) {
  let count = 0;
  return () => parseInt(sha256(`${seed}/${count++}`).slice(0, 12), 16) / 2 ** 48;
}

const pick = (random, choices) => choices[Math.floor(random() * choices.length)];

export function planChat(random) {
  const habits = { readsHistory: random() < 0.5, endsWithReset: random() < 0.3 };
  if (random() < 0.25) return { ...habits, kind: "subscription", api: "openai-completions", window: WINDOWS[0] };
  return { ...habits, kind: "byok", api: pick(random, Object.keys(OVERFLOWS)), window: pick(random, WINDOWS) };
}

/** `rounds` are the ids of the calls that the model makes. */
export function planTurn(random, id, intensity) {
  let roll = random();
  const fault = Object.keys(FAULTS).find((name) => (roll -= FAULTS[name].rate * intensity) < 0);
  const sizes = FAULTS[fault]?.needsCall ? pick(random, [[1], [3], [1, 2]]) : pick(random, [[], [], [1], [2], [1, 1]]);
  const rounds = sizes.map((size, round) => Array.from({ length: size }, (_, n) => `${id}/${round}.${n}`));
  return { id, fault, rounds, delayMs: random() * 150 };
}
