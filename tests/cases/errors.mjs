// Cases for `runtime-errors`, `retries` and `failover` in wit/errors.wit.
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

const failure = (code, status, message = "") => ({ code, status, message });
const down = failure("provider-error", 503);
const limit = (message) => failure("rate-limited", 429, message);
const outage = (fields) => ({ retries: 0, elapsedMs: 0, hasFallback: false, random: 0.5, ...fields });

export default [
  ...table(
    "retries.is-transient",
    [
      [limit(), true],
      [failure("rate-limited", null, "[rate_limit_exceeded]"), true],
      [failure("rate-limited", 429, "billing problem for the key"), false],
      [failure("rate-limited", 413, "Request too large on tokens per minute"), false],
      ...[408, 500, 502, 503, 504, 529].map((status) => [failure("provider-error", status), true]),
      ...[400, 404, 409, 422, 501].map((status) => [failure("provider-error", status, "try again"), false]),
      [failure("provider-error", null, "cannot resolve api.example.com: no such host"), true],
      [failure("provider-error", null, "the connection failed: reset by peer"), true],
      [failure("provider-error", null, "Oops [server_error]"), true],
      [failure("provider-error", null, "Overloaded [overloaded_error]"), true],
      [failure("provider-error", null, "Fix it and try again [invalid_request_error]"), false],
      [failure("provider-error", null, "No response was returned"), false],
      [failure("provider-error", 502, "cannot reach it: invalid peer certificate: Expired"), false],
      [failure("auth-rejected", 401), false],
      [failure("context-overflow", 500), false],
    ].map(([given, expected]) => [JSON.stringify(given), [given], expected]),
  ),

  ...table("retries.delay", [
    ...[1, 2, 4, 8, 16, 30, 30, 30].map((s, retries) => [
      `retry ${retries + 1}`,
      [down, outage({ retries })],
      s * 1000,
    ]),
    ["the least jitter", [down, outage({ random: 0 })], 500],
    ["the most jitter", [down, outage({ random: 1 })], 1500],
    ["jitter stays under the cap", [down, outage({ retries: 7, random: 1 })], 30_000],
    ["no ninth retry", [down, outage({ retries: 8 })], null],
    ["a wait that ends within 90 s", [down, outage({ elapsedMs: 89_000 })], 1000],
    ["none that ends later", [down, outage({ elapsedMs: 89_001 })], null],
    ["a rate limit has a tenth try, at any time", [limit(), outage({ retries: 8, elapsedMs: 900_000 })], 30_000],
    ["and no eleventh", [limit(), outage({ retries: 9 })], null],
    ...[
      ["Please try again in 1m30.5s. Visit us.", 90_500],
      ["Please retry after 26 seconds.", 26_000],
      ["wait for the limit to reset in 1 hour 2 minutes", 3_720_000],
      ["Try again in 2s. (try again in 8s 500ms)", 8500],
      ["try again in 20ms", 1000],
      ["try again in a while", 1000],
      ["Quota exceeded for requests per minute", 1000],
      ["You have reached your weekly limit (try again in 8s)", null],
      ["wait for the limit to reset on January 3, 2999", null],
    ].map(([message, expected]) => [message, [limit(message), outage()], expected]),
    ["with a fallback, a minute is waited", [limit("try again in 60s"), outage({ hasFallback: true })], 60_000],
    ["but no more", [limit("try again in 61s"), outage({ hasFallback: true })], null],
    ["and an outage of 4 s is the end", [down, outage({ hasFallback: true, elapsedMs: 4000 })], null],
  ]),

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
