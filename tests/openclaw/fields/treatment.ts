/**
 * What becomes of a field of OpenClaw's.
 * - honoured: the adapter acts on it.
 * - passed on: it is honoured by a function of OpenClaw's that the adapter calls with the whole attempt.
 * - declined: it has no effect here, and someone is told.
 * - no concern: it asks nothing of a harness like this one.
 */
export type Treatment = "honoured" | "passed on" | "declined" | "no concern";
