// The order and number of calls that a channel gets, in cases that a real gateway cannot be made to produce on cue.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { sendApprovalNotice } from "../../host-shim/openclaw/src/tools/approval-notice.ts";
import { Deliveries } from "../../host-shim/openclaw/src/tools/deliveries.ts";
import { ReplyStream } from "../../host-shim/openclaw/src/turn/reply-stream.ts";
import { finishReply, toAttemptResult } from "../../host-shim/openclaw/src/turn/result.ts";

const said = (text, ...more) => ({ role: "assistant", content: [{ type: "text", text }, ...more] });

function open(settings, tools) {
  const seen = { previews: [], blocks: [], events: [] };
  const attempt = {
    runId: "run",
    trigger: "user",
    blockReplyChunking: { minChars: 10, maxChars: 40 },
    onPartialReply: ({ text }) => void seen.previews.push(text),
    onBlockReply: ({ text }) => void seen.blocks.push(text),
    onAgentEvent: ({ data }) => void seen.events.push(data.text ?? data.progressText),
    ...settings,
  };
  const stream = new ReplyStream(attempt, tools);
  async function write(id, text, ...more) {
    stream.add("text", id, text);
    await tick();
    stream.complete(id, said(text, ...more));
  }
  /** Ends the turn, and gives the text of its final reply. */
  async function finish(text, notices) {
    const result = { assistantTexts: [text], lastAssistant: said(text) };
    await finishReply(attempt, { status: "ok", text, notices }, result, stream);
    return result.lastAssistant.content[0].text;
  }
  return { seen, stream, write, finish };
}

test("an answer that a hook has revised is retracted, and never becomes a block", async () => {
  const { seen, stream, write, finish } = open();
  await write("a", "At five.");
  stream.retractLast();
  await finish("At five.");
  assert.deepEqual(seen, { previews: ["At five."], blocks: [], events: ["At five.", ""] });
});

test("each answer of a steered turn becomes a block, and the words before a tool do not", async () => {
  const { seen, write, finish } = open();
  await write("a", "Looking.", { type: "toolCall" });
  await write("b", "At six.");
  await write("c", "At seven.");
  await finish("At six.\n\nAt seven.");
  assert.deepEqual(seen.blocks, ["At six.", "At seven."]);
});

test("the final reply adds up to the blocks, also with a split fence and a notice", async () => {
  const { seen, write, finish } = open();
  const text = `\`\`\`\n${Array.from({ length: 8 }, (_, line) => `line number ${line}\n`).join("")}\`\`\``;
  await write("a", text);
  const final = await finish(text, [{ forUser: true, message: "Cut off." }]);
  assert.ok(seen.blocks.length > 2);
  assert.equal(seen.blocks.at(-1), "⚠️ Cut off.");
  assert.equal(final, seen.blocks.join("\n\n"));
});

test("an answer that repeats a tool's message is left to the final reply", async () => {
  const { seen, write, finish } = open({}, { replacesReply: false, sentTexts: ["The tide turns at six."] });
  await write("a", "The tide turns at six.");
  assert.equal(await finish("The tide turns at six."), "The tide turns at six.");
  assert.deepEqual([seen.previews, seen.blocks], [[], []]);
});

test("an answer that went out as blocks is not in the final reply beside a repeated one", async () => {
  const { seen, write, finish } = open({}, { replacesReply: false, sentTexts: ["ok", "The tide turns at six."] });
  await write("a", "Look at the book.");
  await write("b", "The tide turns at six.");
  assert.equal(await finish("Look at the book.\n\nThe tide turns at six."), "The tide turns at six.");
  assert.deepEqual(seen.blocks, ["Look at the book."]);
});

test("a channel that never answers holds a turn neither past an abort nor for good", async (t) => {
  const onPartialReply = () => new Promise(() => {});
  const aborted = open({ onPartialReply, abortSignal: AbortSignal.abort() });
  await aborted.write("a", "At six.");
  assert.equal(await aborted.finish("At six."), "At six.");

  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { seen, stream, write, finish } = open({ onPartialReply });
  await write("a", "At six.");
  const settled = stream.settle();
  t.mock.timers.tick(120_000);
  await settled;
  await finish("At six.");
  assert.deepEqual(seen.blocks, ["At six."]);
});

test("what the model says after an approval request stays hidden, also once a steering message ends the wait", async () => {
  const tools = { replacesReply: true, sentTexts: [] };
  const { seen, write, finish } = open({}, tools);
  await write("a", "Type /approve.");
  tools.replacesReply = false;
  await write("b", "At six.");
  await finish("Type /approve.\n\nAt six.");
  assert.deepEqual(seen, { previews: ["At six."], blocks: ["At six."], events: ["At six."] });
});

test("a slow channel gets only the latest preview", async () => {
  const busy = Promise.withResolvers();
  const previews = [];
  const { stream } = open({ onPartialReply: (payload) => previews.push(payload) && busy.promise });
  for (const delta of ["One", " two", " three"]) {
    stream.add("text", "a", delta);
    await tick();
  }
  busy.resolve();
  await stream.settle();
  assert.deepEqual(previews, [
    { text: "One", delta: "One" },
    { text: "One two three", delta: " two three" },
  ]);
});

test("a turn without previews shows its whole answer once, and a silent turn shows nothing", async () => {
  const whole = { previews: [], blocks: ["At six."], events: ["At six."] };
  const cases = [
    [{ enforceFinalTag: true }, whole],
    [{ suppressLiveStreamOutput: true }, whole],
    [{ silentExpected: true }, { previews: [], blocks: [], events: [] }],
  ];
  for (const [settings, expected] of cases) {
    const { seen, write, finish } = open(settings);
    await write("a", "At six.");
    await finish("At six.");
    assert.deepEqual(seen, expected);
  }
});

test("a pending approval is sent with its command, and counts only if the channel took it", async () => {
  const ids = { approvalId: "0123abcd-0000", approvalSlug: "0123abcd" };
  const details = { status: "approval-pending", ...ids, host: "gateway", command: "touch tidy.txt" };
  const sent = [];
  assert.equal(await sendApprovalNotice({ onToolResult: ({ text }) => sent.push(text) }, details), true);
  assert.match(sent[0], /\/approve 0123abcd[^]*touch tidy\.txt/);
  assert.equal(await sendApprovalNotice({ onToolResult: () => Promise.reject(new Error("down")) }, details), false);
});

test("the files of a finished background task go with the reply, unless it chooses among them", () => {
  const event = { source: "image_generation", mediaUrls: ["/made/a.png"], attachments: [{ path: "/made/b.png" }] };
  const mediaOf = (reply, source = event.source) =>
    new Deliveries({ internalEvents: [{ ...event, source }], onBlockReply() {} }).mediaFor(reply);
  assert.deepEqual(mediaOf("Here."), { toolMediaUrls: ["/made/a.png", "/made/b.png"], toolTrustedLocalMedia: true });
  assert.deepEqual(mediaOf("MEDIA:/made/b.png").toolMediaUrls, ["/made/b.png"]);
  assert.equal(mediaOf("MEDIA:/made/b.png\nMEDIA:/home/c.png").toolTrustedLocalMedia, undefined);
  assert.equal(mediaOf("Here.", "subagent").toolTrustedLocalMedia, undefined);
});

test("an answer that a plugin may revise is shown only once the turn keeps it", async () => {
  const shown = [];
  const attempt = { runId: "run", onAgentEvent: ({ data }) => void shown.push(data.text) };
  const stream = new ReplyStream(attempt, undefined, true);
  for (const id of ["kept", "revised"]) {
    stream.add("text", id, id);
    await tick();
    stream.complete(id, said(id));
  }
  stream.retractLast();
  await stream.finish();
  assert.deepEqual(shown, ["kept"]);
});

test("each answer of a steered turn has its tagged passage spoken", () => {
  const texts = ["Tide. [[tts:text]]Six.[[/tts:text]]", "Wind. [[tts:text]]North.[[/tts:text]]"];
  const tools = { report: { toolMetas: [] }, deliveries: new Deliveries({}) };
  const exchange = { replies: texts.map((text) => said(text)), compactions: [] };
  const turn = { attempt: {}, route: { model: {} }, transcript: { turn: [] }, tools, stream: {}, exchange };
  const { lastAssistant } = toAttemptResult({ status: "ok", text: texts.join("\n\n") }, turn);
  assert.equal(lastAssistant.openclawDelivery.tts.text, "Six.\n\nNorth.");
});
