// Cases for wit/recovery.wit.
import { has, table, tagged } from "./builders.mjs";

const refusals = (rest) => ({ streak: 0, held: false, suspects: [], leftOut: [], ...rest });
const failure = (code, message, status = 400) => ({ code, message, status });
const [tooLong, filtered, badImage, unknown, outage] = [
  failure("context-overflow", "prompt is too long"),
  failure("provider-error", "The prompt triggered the content management policy."),
  failure("provider-error", "You uploaded an unsupported image."),
  failure("provider-error", "the fjord is closed"),
  failure("provider-error", "overloaded", 503),
];
const message = (role, text, key) => ({ role, content: JSON.stringify(text), key });
const ended = (failure, rest) => ({
  failure,
  prompt: '"hi"',
  replied: false,
  unanswered: [],
  settingsChanged: false,
  recapBytes: 9000,
  ...rest,
});
const opening = (rest) => ({
  unseenReplies: 0,
  withheld: false,
  historyMissing: false,
  partialSummary: false,
  ...rest,
});
const fresh = (why) => ({ freshThread: has("refused: ", why) });
const sameThread = { freshThread: null };

export default [
  ...table("recovery.after-turn", [
    ["an outage is no refusal", [refusals(), ended(outage)], { streak: 0, ...sameThread }],
    ["a reply ends a streak", [refusals({ streak: 2 }), ended(undefined, { replied: true })], { streak: 0 }],
    ["a filtered prompt costs no thread", [refusals(), ended(filtered)], { leftOut: [has()], ...sameThread }],
    ["a filtered result does", [refusals(), ended(filtered, { replied: true })], fresh("content filter")],
    ["so does an image that the prompt did not bring", [refusals(), ended(badImage)], fresh("an image")],
    ["one refusal in unknown words leaves nothing out", [refusals(), ended(unknown)], { leftOut: [], ...sameThread }],
    [
      "a second overflow halves the recap",
      [refusals({ streak: 1, recapBytes: 9000 }), ended(tooLong)],
      { recapBytes: 4500, ...fresh("too long") },
    ],
    ["a third filtered turn drops the recap", [refusals({ streak: 2 }), ended(filtered)], { recapBytes: 0 }],
  ]),

  ...table("recovery.after-compaction", [
    ["one that overflows gives way to a recap", [refusals(), tagged("err", tooLong)], fresh("too long")],
    ["one that meets an outage does not", [refusals(), tagged("err", outage)], sameThread],
  ]),

  ...table("recovery.withhold", [
    ["nothing was refused", [refusals(), [message("user", "hi", "a")]], null],
    [
      "only the refused message is replaced",
      [refusals({ leftOut: ["a"] }), [message("user", "bad", "a"), message("assistant", "good", "b")]],
      [{ content: has("left out") }, { content: '"good"' }],
    ],
  ]),

  ...table("recovery.explain", [
    ["a thread that is in step needs no notice", [opening()], []],
    [
      "the user is told of a replaced thread",
      [opening({ reason: "refused: too long", recap: "…" })],
      [{ kind: "thread-replaced", message: "too long, so this chat goes on from a recap", forUser: true }],
    ],
    [
      "the operator is told of a catch-up",
      [opening({ unseenReplies: 1, recap: "…" })],
      [{ kind: "thread-caught-up", forUser: false }],
    ],
  ]),
];
