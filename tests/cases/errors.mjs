// Cases for what an error means: to the host, and to an attempt that can recover from it.
import { errorCodes, has, table, tagged } from "./builders.mjs";
import { binding, done, failure, script } from "./scripts.mjs";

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

const [sent, ended] = [{ tag: "send" }, (tag) => tagged("finish", { ending: { tag } })];
/** For each condition, a script that meets the error, and its result if the error does and does not report it. */
const conditions = (error) => ({
  "no-such-thread": [script(["send"], { answers: { send: [error, done] } }), [sent, sent], [sent]],
  "no-such-event": [script(["send"], { stored: binding({ cutFrom: "e" }), answers: { cut: [error] } }), [sent], []],
  "nothing-to-compact": [
    script(["finish"], { stored: binding(), prompt: null, inputs: [tagged("compacted", error)] }),
    [ended("skipped")],
    [ended("failed")],
  ],
});

const reasons = { "auth-rejected": "auth", billing: "billing", "rate-limited": "rate_limit", stalled: "timeout" };
const installationFaults = ["copilot-sdk-missing", "home-unusable", "runtime-incompatible"];
const otherCodes = errorCodes.filter((code) => !(code in reasons) && !installationFaults.includes(code));

export default [
  ...table(
    "admission.classify",
    [
      [401, "query", '{"message":"bad key"}', "auth-rejected"],
      [undefined, undefined, "Failed to fetch Copilot user info: 401 Unauthorized", "auth-rejected"],
      [undefined, undefined, "Failed to fetch Copilot user info: 500 Internal Server Error", "provider-error"],
      [undefined, undefined, "Failed to load session events: Session not found: x", "runtime-error"],
      [429, "query", "too many tokens per minute", "rate-limited"],
      [undefined, "query", "rate_limit_error: slow down", "rate-limited"],
      [undefined, "query", "Incorrect API key provided", "auth-rejected"],
      [402, "quota", "no quota", "billing"],
      [400, "query", "This model's maximum context length is 8192 tokens", "context-overflow"],
      [400, "query", "prompt is too long: 210000 tokens", "context-overflow"],
      [400, "query", "unknown field", "provider-error"],
      [402, "query", "Insufficient Balance", "billing"],
      [402, "query", "Your weekly usage limit is reached", "rate-limited"],
      [429, "query", "slow down", "rate-limited"],
      [400, "query", "blocked by the content filter", "content-filtered"],
      [undefined, undefined, "insufficient credit", "billing"],
    ].map(([status, kind, message, code]) => [
      message,
      [{ status, kind, message }, "env:GH_TOKEN"],
      { code, ...(code === "auth-rejected" && { message: has("env:GH_TOKEN") }) },
    ]),
  ),

  ...table(
    "chat.turn",
    messages.flatMap(([message, reported]) =>
      Object.entries(conditions(failure("invalid-request", message))).map(([condition, [args, ifSo, ifNot]]) => [
        `"${message}" as ${condition}`,
        args,
        condition === reported ? ifSo : ifNot,
      ]),
    ),
  ),

  ...table("admission.advise-failover", [
    ...Object.entries(reasons).map(([code, reason]) => [`${code} has a reason`, [code], { target: "model", reason }]),
    ...installationFaults.map((code) => [
      `${code} rules out this harness`,
      [code],
      { target: "runtime", reason: null },
    ]),
    ...otherCodes.map((code) => [`"${code}" is left to the host`, [code], { target: "model", reason: null }]),
  ]),
];
