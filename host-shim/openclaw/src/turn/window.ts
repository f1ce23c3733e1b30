// Works out where in the model's window OpenClaw compacts a chat, where the runtime should, and what an engine may fill.
import type { InfiniteSessions, Model } from "../shim/protocol.ts";

/** OpenClaw compacts a chat that leaves less than this of its window free, or less than a quarter of a small one. */
const HOST_RESERVE_TOKENS = 20_000;
/** The shares of the prompt limit at which the runtime by default starts to compact, and makes the turn wait for it. */
const RUNTIME_STARTS_AT = 0.8;
const RUNTIME_WAITS_AT = 0.95;
/** The runtime needs this much of its prompt limit free to ask for a summary of the whole thread. */
const SUMMARY_ROOM_TOKENS = 2_000;
/** The latest start for a model whose prompt limit only the runtime knows. */
const LATEST_UNKNOWN = 0.92;
/** The share of a recap's room that an engine may fill. The rest is for the recap's frame and for unequal estimates. */
const ENGINE_SHARE = 0.9;

export interface Window {
  /** The model, with its prompt held to the budget. */
  model: Model;
  /** The window as OpenClaw reckons it. */
  budget: number;
  /** The most tokens that a request may hold, by the component's rule. */
  limit: number;
}

const hostReserve = (window: number): number => Math.min(HOST_RESERVE_TOKENS, Math.floor(window / 4));

/** The tokens that a context engine may assemble: what the built-in runtime allows it, if a recap can hold that. */
export function engineBudget({ budget, limit }: Window, taken: { prompts: number; tools: number }): number {
  const builtIn = budget - hostReserve(budget) - taken.prompts;
  const recap = (limit - taken.prompts - taken.tools) * ENGINE_SHARE;
  return Math.max(1, Math.floor(Math.min(builtIn, recap)));
}

/** The size of a thread at which the runtime starts to compact it. */
export function compactsAt(limit: number, { enabled, backgroundCompactionThreshold }: InfiniteSessions = {}): number {
  return enabled === false ? Infinity : limit * (backgroundCompactionThreshold ?? RUNTIME_STARTS_AT);
}

/**
 * A chat should last as long as on the built-in runtime, so the runtime must not compact before OpenClaw would. Its
 * threshold is put halfway between OpenClaw's and the prompt limit, where it still rescues a single long turn. Gives
 * nothing if the prompt limit is too low for that.
 */
export function compactAfterHost({ model, budget, limit }: Window): InfiniteSessions | undefined {
  const halfway = (budget - hostReserve(budget) + limit) / 2;
  if (limit - halfway < SUMMARY_ROOM_TOKENS) return undefined;
  const start = Math.max(RUNTIME_STARTS_AT, Math.min(halfway / limit, model.contextWindow ? 1 : LATEST_UNKNOWN));
  return {
    backgroundCompactionThreshold: start,
    bufferExhaustionThreshold: Math.max(RUNTIME_WAITS_AT, (start + 1) / 2),
  };
}
