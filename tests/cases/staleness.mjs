// Cases for when a thread is reloaded or replaced.
import { errorCodes, json, table, tagged } from "./builders.mjs";
import { attached, attaches, binding, failure, memory, prompted, script } from "./scripts.mjs";

const allBut = (...codes) => errorCodes.filter((other) => !codes.includes(other));
const opening = (rest) => script(["attach"], { stored: binding(rest) });
const [resumed, created] = [attaches("resume"), attaches("create")];

const failedResume = (code, failedResumes, message) =>
  script(["attach", "save", "finish"], {
    stored: binding({ failedResumes }),
    prompt: { maxRetries: 0 },
    answers: { attach: [failure(code, message), attached] },
  });
const fails = (code, ...before) => [resumed, ...before, tagged("finish", { ending: tagged("failed", { code }) })];
const counts = (failedResumes) => fails("runtime-error", tagged("save", json({ failedResumes })));
const replaces = [resumed, created];

const endingIn = (code) =>
  script(["set-thread-state"], { inputs: [prompted, tagged("interrupted", tagged("failure", { code, message: "" }))] });

export default table("chat.turn", [
  ["a thread with the same key is current", opening(), [resumed]],
  ["a thread with another key is stale", opening({ key: "other" }), [created]],
  ["a thread with an empty key is stale", opening({ key: "" }), [created]],
  ["the memory does not matter", opening({ memory: memory({ unanswered: "k", compactionFailures: 9 }) }), [resumed]],

  ...[0, 1, 2].map((counted) => [
    `an unexplained failure after ${counted} others is counted`,
    failedResume("runtime-error", counted),
    counts(counted + 1),
  ]),
  ...[3, 4, 2 ** 32 - 1].map((counted) => [
    `an unexplained failure after ${counted} others replaces the thread`,
    failedResume("runtime-error", counted),
    replaces,
  ]),
  [
    "so do missing files",
    failedResume("runtime-error", 0, "Failed to load session events: Session not found: x"),
    replaces,
  ],
  ["and a crash of the runtime", failedResume("runtime-exited", 0), replaces],
  ...allBut("runtime-error", "runtime-exited").flatMap((code) => [
    [`${code} is not counted`, failedResume(code, 0), fails(code)],
    [`${code} never replaces the thread`, failedResume(code, 3), fails(code)],
  ]),

  ["an overflow needs a reload", endingIn("context-overflow"), [tagged("set-thread-state", "dirty")]],
  ...allBut("context-overflow").map((code) => [`${code} needs no reload`, endingIn(code), []]),
]);
