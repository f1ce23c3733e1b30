// Cases for `staleness` in wit/threads.wit.
import { errorCodes, memory, table } from "./builders.mjs";

const failure = (code) => ({ code, message: "it failed" });
const binding = (key, rest) => ({ key, memory: memory(rest) });
const allBut = (code) => errorCodes.filter((other) => other !== code);

export default [
  ...table("staleness.is-stale", [
    ["a thread with the same key is current", [binding("a"), "a"], false],
    ["a thread with another key is stale", [binding("a"), "b"], true],
    ["a thread with an empty key is stale", [binding(""), "a"], true],
    ["the memory does not matter", [binding("a", { unanswered: "k", compactionFailures: 9 }), "a"], false],
  ]),

  ...table("staleness.after-failed-resume", [
    ...[0, 1, 2].map((counted) => [
      `an unexplained failure after ${counted} others is counted`,
      [failure("runtime-error"), counted],
      "fail-and-count",
    ]),
    ...[3, 4, 2 ** 32 - 1].map((counted) => [
      `an unexplained failure after ${counted} others replaces the thread`,
      [failure("runtime-error"), counted],
      "replace-thread",
    ]),
    ...allBut("runtime-error").flatMap((code) => [
      [`${code} is not counted`, [failure(code), 0], "fail"],
      [`${code} never replaces the thread`, [failure(code), 3], "fail"],
    ]),
  ]),

  ...table("staleness.needs-reload", [
    ["an overflow needs a reload", [failure("context-overflow")], true],
    ...allBut("context-overflow").map((code) => [`${code} needs no reload`, [failure(code)], false]),
  ]),
];
