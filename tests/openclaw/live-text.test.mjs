// What a reply shows while it is written, and once it is complete.
import assert from "node:assert/strict";
import { test } from "node:test";
import { continuation, LiveText } from "../../host-shim/openclaw/src/reply/live-text.ts";
import {
  parseReply,
  splitDirectives,
  withoutSilentAnswers,
  withoutSilentToken,
} from "../../host-shim/openclaw/src/reply/parse.ts";
import { splitSpeech } from "../../host-shim/openclaw/src/reply/speech.ts";

const CONTEXT = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nsecret\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>";

function live(deltas) {
  const filter = new LiveText();
  return deltas.map((delta) => filter.push(delta)).join("");
}

const whole = (text) => splitSpeech(withoutSilentToken(parseReply(text).text)).text;

/** A seeded source of whole numbers below `limit`. */
function randomFrom(seed) {
  return (limit) => Math.floor(((seed = (seed * 48_271) % 0x7fffffff) / 0x7fffffff) * limit);
}

test("a marker is dropped or stops the preview, wherever the text is split", () => {
  // The text, its preview, and the whole reply if that is more.
  const cases = [
    ["[[reply_to_current]] Hi there", "Hi there"],
    ["a [[ Reply_To: 12 ]] b[[audio_as_voice]]c", "a b c"],
    ["[[[audio_as_voice]]x", "[ x"],
    ["[[reply_to_current] Hi", "", "Hi"],
    ["See\nMEDIA:/tmp/a.png\nthere", "See\nthere"],
    ['See\nMEDIA:"/tmp/a b.png"\nthere', "See", "See\nthere"],
    ["Media: the press came.\nGood.", "", "Media: the press came.\nGood."],
    ["x <think>secret</think>b", "x", "x b"],
    ["<final>Hi</final>", "", "Hi"],
    ["Hi <relevant-memories>secret</relevant-memories>", "Hi"],
    [`Hi\n${CONTEXT}\nthere`, "Hi", "Hi\nthere"],
    ['Look.\n[tool:read] {"path":"secret"}\nDone', "Look.", "Look.\nDone"],
    ['[read]\n{"path":"secret"}\n[END_TOOL_REQUEST]', ""],
    ['commentary to=read code {"path":"secret"}', ""],
    ["Hi\nTool call: secret", "Hi"],
    ["Hi\n📖 Read: secret\nthere", "Hi", "Hi\nthere"],
    ["📝 Notes: use `[[reply_to_current]]`\n[1]\nTools", "📝 Notes: use `[[reply_to_current]]`\n[1]\nTools"],
    ["Hi [[tts:text]]secret[[/tts:text]]there", "Hi", "Hi there"],
    ["NO_REPLY", ""],
    ["**no_reply**", ""],
    ['{"action":"NO_REPLY"}', ""],
    ["Done.\n\nNO_REPLY", "Done."],
    ["No", "", "No"],
    ["No reply yet, 1 < 2, [[wiki]] and <b>🙂</b>.", "No reply yet, 1 < 2, [[wiki]] and <b>🙂</b>."],
    ["Use `[[reply_to_current]]` or `<think>`.", "Use `[[reply_to_current]]` or `<think>`."],
    ["```\nMEDIA:/tmp/a.png\n```\n[[audio_as_voice]]Hi", "```\nMEDIA:/tmp/a.png\n```\nHi"],
    ["```\n<think>\n<think>\n```\n<think>secret</think>", "```\n<think>\n<think>\n```"],
    ["``a ` <think>`` and `b` <think>secret</think>", "``a ` <think>`` and `b`"],
    ["a\n\n    <think>code\n\nb <think>secret</think>", "a\n\n    <think>code\n\nb"],
  ];
  for (const [text, preview, reply = preview] of cases) {
    for (let at = 0; at <= text.length; at++) assert.equal(live([text.slice(0, at), text.slice(at)]), preview, text);
    assert.equal(preview + continuation(preview, whole(text)), reply, text);
  }
});

test("any mix of markers, split anywhere, shows none of them and never takes text back", () => {
  const random = randomFrom(20_260_913);
  const prose = ["The tide ", "turns. ", "é🙂 ", "\n", "\n\n", "No ", "Me ", "[1] ", "a < b ", "`code` "];
  const markers = [
    "[[reply_to_current]]",
    "[[reply_to:77]]",
    "[[audio_as_voice]]",
    "<think>secret</think>",
    "<final>Yes</final>",
    "\nMEDIA:/tmp/secret.png\n",
    `\n${CONTEXT}\n`,
  ];
  const pick = (list) => list[random(list.length)];
  for (let round = 0; round < 500; round++) {
    const parts = Array.from({ length: 1 + random(10) }, () => pick(random(3) ? prose : markers));
    const text = parts.join("") + (random(5) ? "" : "\nNO_REPLY");
    const deltas = [];
    for (let at = 0; at < text.length; at += deltas.at(-1).length) deltas.push(text.slice(at, at + 1 + random(8)));
    const [preview, reply] = [live(deltas), whole(text)];
    assert.equal(preview, live([text]), text);
    assert.notEqual(continuation(preview, reply), undefined, text);
    assert.doesNotMatch(preview + reply, /secret|\[\[|<[/<a-z]|MEDIA|NO_/, text);
  }
});

test("a reply's tags and attachments are read, except from code", () => {
  assert.deepEqual(parseReply("[[reply_to_current]] [[reply_to: 7]] [[audio_as_voice]] Hi\nMEDIA:/tmp/a.ogg"), {
    text: "Hi",
    mediaUrls: ["/tmp/a.ogg"],
    directives: { replyToId: "7", audioAsVoice: true },
  });
  assert.deepEqual(parseReply("Hi\n[[audio_as_voice]]\nMEDIA:/tmp/a.ogg").mediaUrls, ["/tmp/a.ogg"]);
  assert.deepEqual(parseReply("`[[audio_as_voice]]`").directives, {});
});

test("a message that is stored loses its tags, and keeps its MEDIA lines and its silent token", () => {
  for (const text of ["", "NO_REPLY", "Hi\nMEDIA:/tmp/a.ogg", "Hi\n\nthere"]) {
    assert.deepEqual(splitDirectives(`[[reply_to_current]] ${text}`), { text, directives: { replyToCurrent: true } });
  }
});

test("a steered turn's silent answers are left out, unless all are silent", () => {
  const joined = (...answers) => withoutSilentAnswers(answers.join("\n\n"), answers);
  assert.equal(joined("At six.", "NO_REPLY", "At seven."), "At six.\n\nAt seven.");
  assert.equal(joined("NO_REPLY", "NO_REPLY"), "NO_REPLY");
  assert.equal(joined("Say\n\nNO_REPLY\n\nto be silent."), "Say\n\nNO_REPLY\n\nto be silent.");
});

test("a whole reply that does not continue the preview is told apart", () => {
  assert.equal(continuation("a  b", "a b c"), " c");
  assert.equal(continuation("a b", "a c"), undefined);
});

test("a marker that stays undecided is given up, because each character has it judged again", () => {
  for (const [start, unit] of ["< ", "[a", "t-", "📝a"].map((pair) => [...pair])) {
    const text = `${start}${unit.repeat(400)}.`;
    assert.equal(live([text]), text);
  }
  assert.equal(live([`Hi [[reply_to:${"7".repeat(400)}]] there`]), "Hi");
});
