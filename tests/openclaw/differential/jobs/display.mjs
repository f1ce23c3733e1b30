// What the user sees of a turn: previews, streams, blocks, reasoning, tool progress, approvals and cost.
import assert from "node:assert/strict";
import { PNG } from "../../../support/inspect.mjs";
import { textOf, until } from "../../gateway.mjs";
import { call } from "../job.mjs";
import { stage } from "../stage.mjs";

const files = {
  "tide.png": Buffer.from(PNG, "base64"),
  "safe.txt": "SAFE-CODE-4711",
  "odd.txt": "BREAK-THE-REDACTOR",
  "ask.txt": "ASK-FIRST",
};

export const assistants = {
  displayPreview: {
    telegram: { streaming: { mode: "partial" } },
    model: { reasoning: true },
    agent: { thinkingDefault: "low" },
    files,
  },
  displayBlocks: {
    // OpenClaw's idle timer would race with the staging of an attachment, and decide by chance which blocks are joined.
    telegram: { streaming: { mode: "partial", block: { enabled: true, coalesce: { maxChars: 60, idleMs: 0 } } } },
    files,
  },
  displayProgress: { telegram: { streaming: { mode: "progress" } }, files },
  displayGuarded: {
    model: { reasoning: true, cost: { input: 1000, output: 2000, cacheRead: 100, cacheWrite: 0 } },
    agent: { thinkingDefault: "low", tools: { exec: { host: "gateway", mode: "ask" } } },
    telegram: { execApprovals: { enabled: false } },
    files,
  },
};

export function configure(config) {
  // These take effect only where block streaming is on.
  config.agents.defaults.blockStreamingChunk = { minChars: 20, maxChars: 60 };
  stage.addPlugin(config, "redactor");
}

const MARKERS = /think|final|\[\[|reply_to|audio_as|MEDIA|tide\.png|NO_REPLY|<<<|secret/;
const ANSWER = "The tide turns at six, and the harbour gate opens half an hour after that.";
const MARKED = `<think>secret</think><final>[[reply_to_current]] ${ANSWER}</final>\nMEDIA:./tide.png`;
const PARAGRAPHS = [
  "The tide turns at six in the morning.",
  "The gate opens half an hour later.",
  "Boats leave at seven, not before.",
];

/** The step in which the model writes `text` three characters at a time. */
const slowly = (text, gapMs = 5) => ({ pieces: text.match(/[^]{1,3}/g), gapMs });

/** Waits for a message within a step of the model, where an error would end the whole test run. */
const glimpse = (chat, pattern) => chat.waitFor(pattern).catch(() => undefined);

/** A turn from a gateway client. Gives a function from a stream's name to its events. */
async function viaGateway(chat, ...steps) {
  const { runId } = await chat.sayOnWeb("Go on.", ...steps);
  return (stream) => stage.gateway.streamed(runId, stream);
}

/** Gives the events of a streamed answer from OpenClaw's HTTP API. */
const viaHttp = async (chat, route, fields, step) => (await chat.post(route, { stream: true, ...fields }, step)).parts;

const storedMessages = async (chat, role) =>
  // OpenClaw refuses the request while another chat's turn is changing the store.
  (await until(() => stage.gateway.history(chat.sessionKey).catch(() => undefined))).filter(
    (message) => message.role === role,
  );

export const jobs = {
  "a preview shows no markers": {
    assistant: "displayPreview",
    async play(chat) {
      await chat.say("When?", slowly(`<think>secret</think>[[audio_as_voice]] ${ANSWER}`, 40));
      return chat.shown.filter((text) => MARKERS.test(text));
    },
    expect: { seen: [ANSWER], value: [] },
  },
  "a reply tag quotes the user's message, and is not stored as text": {
    async play(chat) {
      await chat.say("When?", { text: "[[reply_to_current]] At six." });
      return (await storedMessages(chat, "assistant")).map(textOf)[0];
    },
    expect: { seen: [{ text: "At six.", isReply: true }], value: "At six." },
  },
  "a gateway client's stream shows no markers": {
    async play(chat) {
      const events = await viaGateway(chat, slowly(`<think>secret</think>[[reply_to_current]] ${ANSWER}`));
      const texts = events("assistant").map(({ text }) => text);
      return { marked: texts.filter((text) => MARKERS.test(text)), last: texts.at(-1) };
    },
    expect: { value: { marked: [], last: ANSWER } },
  },
  "the HTTP streams show no markers": {
    assistant: "displayProgress",
    async play(chat) {
      const messages = [{ role: "user", content: "When?" }];
      const chunks = await viaHttp(chat, "chat/completions", { messages }, slowly(MARKED));
      const events = await viaHttp(chat, "responses", { input: "When?" }, slowly(MARKED));
      const deltas = events.filter(({ type }) => type === "response.output_text.delta");
      return [
        chunks.map(({ choices, error }) => error?.message ?? choices[0]?.delta.content).join(""),
        deltas.map(({ delta }) => delta).join(""),
        events.at(-1).type,
      ];
    },
    expect: { value: [ANSWER, ANSWER, "response.completed"] },
  },
  "a long answer comes in blocks, and only once": {
    assistant: "displayBlocks",
    play: (chat) =>
      chat.say(
        "When?",
        { text: "Let me look.", ...call("read", { path: "note.txt" }) },
        { text: PARAGRAPHS.join("\n\n") },
      ),
    expect: { seen: PARAGRAPHS },
  },
  "blocks split a code fence, and the last one carries the attachment": {
    assistant: "displayBlocks",
    play: (chat) =>
      chat.say("Show me.", {
        text: `\`\`\`\n${PARAGRAPHS.slice(0, 2).join("\n")}\n\`\`\`\n\nThat is the whole table.\nMEDIA:./tide.png`,
      }),
    expect: {
      seen: [
        "<pre><code>The tide turns at six in the morning.\nThe gate opens\n</code></pre>",
        { text: "<pre><code> half an hour later.\n</code></pre>\nThat is the whole table.", media: "photo" },
      ],
    },
  },
  "a block that repeats an earlier one is not lost": {
    assistant: "displayBlocks",
    play: (chat) => chat.say("Sing.", { text: [PARAGRAPHS[0], PARAGRAPHS[1], PARAGRAPHS[0]].join("\n\n") }),
    differs: { seen: "a repeated block is joined to the one before it" },
    check: (ours, theirs) => assert.equal(ours.seen.join("\n\n"), theirs.seen.join("\n\n")),
  },
  "blocks that end in a silent token are sent once": {
    assistant: "displayBlocks",
    play: (chat) => chat.say("When?", { text: [...PARAGRAPHS, "NO_REPLY"].join("\n\n") }),
    differs: { seen: "the built-in runtime sends the whole answer again" },
    expect: { seen: PARAGRAPHS },
  },
  "a stream that breaks and is retried leaves no block behind": {
    assistant: "displayBlocks",
    play: (chat) =>
      chat.say("When?", { ...slowly(PARAGRAPHS.join("\n\n")), cut: "reset" }, { text: "At six, after all." }),
    differs: { seen: "the built-in runtime also sends the blocks of the broken try" },
    expect: { seen: ["At six, after all."] },
  },
  "/reasoning on shows the thoughts": {
    assistant: "displayGuarded",
    async play(chat) {
      await chat.command("/reasoning on");
      await chat.say("When?", { reasoning: ["The moon ", "is full."], text: "At six." });
    },
    check: ({ seen }) => assert.match(seen.slice(1).join("|"), /^[^|]*The moon is full\.[^|]*\|At six\.$/),
  },
  "/reasoning stream previews the thoughts": {
    assistant: "displayPreview",
    async play(chat) {
      await chat.command("/reasoning stream");
      let thought;
      const thinks = {
        reasoning: ["The moon is full, so the tide will be high."],
        ...call("read", { path: "note.txt" }),
      };
      await chat.say("When?", thinks, async () => {
        thought = await glimpse(chat, /The moon is full/);
        return { text: "At six." };
      });
      // The thought and the draft about the tool are deleted one after the other.
      await until(() => chat.seen.length === 2);
      assert.ok(thought, "the thought was not previewed");
    },
    check: ({ seen }) => assert.equal(seen.at(-1), "At six."),
  },
  // Telegram shows no verbose messages while previews are off.
  "/verbose on names the tools": {
    assistant: "displayPreview",
    async play(chat) {
      await chat.command("/verbose on");
      await chat.say("Look.", call("read", { path: "note.txt" }), call("exec", { command: "echo ebb" }), {
        text: "Six.",
      });
    },
    check({ seen }) {
      assert.match(seen.join("\n"), /note\.txt[^]*Exec/);
      assert.doesNotMatch(seen.join("\n"), /ebb|the tide turns/);
    },
  },
  "/verbose full adds their output": {
    assistant: "displayPreview",
    async play(chat) {
      await chat.command("/verbose full");
      await chat.say("Look.", call("exec", { command: "cat note.txt" }), { text: "Six." });
    },
    check: ({ seen }) => assert.match(seen.join("\n"), /the tide turns at six/),
  },
  "the progress draft has the model's words and its plan": {
    assistant: "displayProgress",
    async play(chat) {
      const plan = [{ step: "Read the tide table", status: "in_progress" }];
      let draft;
      await chat.say(
        "When?",
        { text: "Checking the harbour log.", ...call("tool_call", { id: "progress_card", args: { plan } }) },
        async () => {
          draft = await glimpse(chat, /Checking the harbour log[^]*Read the tide table/);
          return { text: "At six." };
        },
      );
      await until(() => chat.seen.length === 1);
      assert.ok(draft, "no draft had the words and the plan");
      return draft;
    },
    expect: { seen: ["At six."] },
  },
  "a gateway client gets a command's output as it runs": {
    async play(chat) {
      const events = await viaGateway(chat, call("exec", { command: "echo ebb" }), { text: "Done." });
      return events("command_output").map(({ phase, output, status, exitCode }) => [
        phase,
        output?.trim(),
        status,
        exitCode,
      ]);
    },
    expect: {
      value: [
        ["delta", "ebb", "running", null],
        ["end", "ebb", "completed", 0],
      ],
    },
  },
  "a command that needs an approval tells the user how to give it": {
    assistant: "displayGuarded",
    play: (chat) => chat.say("Tidy up.", call("exec", { command: "touch tidy.txt" }), { text: "I could not." }),
    check: ({ seen }) => assert.match(JSON.stringify(seen), /approv/i),
  },
  // Telegram drops the harness's own request, because it sends one with buttons for every real approval.
  "a pending approval keeps the model from passing on a wrong command": {
    assistant: "displayGuarded",
    play: (chat) => chat.say("Tidy up.", call("read", { path: "ask.txt" }), { text: "Type /approve wrong-id." }),
    expect: { seen: [], calls: 2 },
  },
  "an image that the model reads is not sent to the user": {
    assistant: "displayBlocks",
    play: (chat) => chat.say("Look.", call("read", { path: "tide.png" }), { text: "A dot." }),
    expect: { seen: ["A dot."] },
  },
  "/usage full and the stored messages have a price": {
    assistant: "displayGuarded",
    async play(chat) {
      await chat.command("/usage full");
      await chat.say(
        "When?",
        { ...call("read", { path: "note.txt" }), promptTokens: 100 },
        { text: "At six.", promptTokens: 200, cachedTokens: 100 },
      );
      return (await storedMessages(chat, "assistant")).flatMap(({ usage }) =>
        usage?.cost?.total ? usage.cost.total.toFixed(2) : [],
      );
    },
    check({ seen, value }) {
      assert.match(seen.at(-1), /0\.2300/);
      assert.deepEqual(value, ["0.11", "0.12"]);
    },
  },
  "another plugin's middleware rewrites a result, and one that fails withholds it": {
    assistant: "displayGuarded",
    async play(chat) {
      await viaGateway(chat, call("read", { path: "safe.txt" }), call("read", { path: "odd.txt" }), { text: "Done." });
      return (await storedMessages(chat, "toolResult")).map(textOf);
    },
    check({ results, value }) {
      assert.equal(results[0], "[redacted]");
      assert.doesNotMatch(JSON.stringify([results, value]), /4711|BREAK/);
      assert.equal(value.length, 2);
    },
  },
};
