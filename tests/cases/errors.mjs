// Cases for `runtime-errors` and `failover` in wit/errors.wit.
import { errorCodes, table } from "./builders.mjs";

const conditions = ["no-such-thread", "no-such-event", "nothing-to-compact"];
/** Each message, and the only condition that it reports. */
const messages = [
  ["Request session.send failed with message: Session not found: 1234", "no-such-thread"],
  ["SESSION NOT FOUND", "no-such-thread"],
  ["Event 5678 not found in session 1234", "no-such-event"],
  ["Not Found In Session", "no-such-event"],
  ["Compaction failed: Nothing to compact.", "nothing-to-compact"],
  ["session_not_found"],
  ["session 1234 not found"],
  ["model not found"],
  [""],
];

const reasons = { AUTH_REJECTED: "auth", BILLING: "billing", RATE_LIMITED: "rate_limit", STALLED: "timeout" };
const installationFaults = ["COPILOT_SDK_MISSING", "HOME_UNUSABLE", "RUNTIME_INCOMPATIBLE"];
const otherCodes = errorCodes
  .map((code) => code.toUpperCase().replaceAll("-", "_"))
  .filter((code) => !(code in reasons) && !installationFaults.includes(code));

export default [
  ...table(
    "runtime-errors.reports",
    messages.flatMap(([message, reported]) =>
      conditions.map((condition) => [`"${message}" as ${condition}`, [message, condition], condition === reported]),
    ),
  ),

  ...table("failover.advise", [
    ...Object.entries(reasons).map(([code, reason]) => [`${code} has a reason`, [code], { target: "model", reason }]),
    ...installationFaults.map((code) => [
      `${code} rules out this harness`,
      [code],
      { target: "runtime", reason: null },
    ]),
    ...[...otherCodes, "CONTENT_FILTERED", "A_LATER_CODE", ""].map((code) => [
      `"${code}" is left to the host`,
      [code],
      { target: "model", reason: null },
    ]),
  ]),
];
