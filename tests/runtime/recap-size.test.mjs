// A recap is as large as the model's window allows, and no larger.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { OVERFLOWS } from "../support/chat.mjs";
import * as see from "../support/inspect.mjs";
import { assertIncludes, assertLacks, lastConversation, noticeKinds, succeeded } from "../support/inspect.mjs";
import { catalogEntry } from "../support/model.mjs";
import { startWorld, tool } from "../support/shim.mjs";

const world = await startWorld();
after(world.close);

/** Each word is one token. */
const words = (count) => "word ".repeat(count);
const chatOf = (messages, text = words(200)) =>
  Array.from({ length: messages }, (_, at) => ({ role: at % 2 ? "assistant" : "user", content: `#${at}# ${text}` }));
const withWindow = (contextWindow, maxTokens = 1000) => world.byokModel({ contextWindow, maxTokens });

async function recapOf(attempt) {
  const notices = noticeKinds(succeeded(await world.shim.run(attempt)));
  const [text] = lastConversation(world);
  return { text, notices, words: see.occurrences(text, "word ") };
}

/** A message's frame costs a few tokens too, so its words take a little less than the room. */
const assertFills = ({ words }, room) => assert.ok(words <= room && words > room * 0.85, `${words} of ${room}`);

test("a recap holds the newest messages that fit, and counts the others", async () => {
  const history = chatOf(1000);
  const recap = await recapOf(world.byok({ history, model: withWindow(101_000) }));
  const lines = recap.text.split("\n").filter((line) => line.startsWith("{"));
  const [{ olderMessagesLeftOut }, ...quoted] = lines.map((line) => JSON.parse(line));
  assert.deepEqual(
    quoted.map(({ text }) => text),
    history.slice(olderMessagesLeftOut).map(({ content }) => content),
  );
  assert.deepEqual(recap.notices, ["recap-shortened"]);
  assertFills(recap, 70_000);
});

test("a recap leaves room for the answer, the system prompt, the tools and the prompt", async () => {
  const tenThousandTokens = "abc".repeat(10_000);
  const attempt = world.byok({
    history: chatOf(500),
    model: withWindow(100_000, 30_000),
    systemPrompt: tenThousandTokens,
    tools: [{ ...tool("t"), description: tenThousandTokens }],
    prompt: tenThousandTokens,
    recapShare: 1,
  });
  assertFills(await recapOf(attempt), 40_000);
});

test("a recap is sized by the window that the subscription's catalog or the host states", async () => {
  const small = catalogEntry("gpt-5-mini");
  small.capabilities.limits.max_prompt_tokens = 30_000;
  world.model.routes["/models"] = () => ({ data: [catalogEntry("gpt-4.1"), small] });
  const recapOn = (model) =>
    recapOf(world.subscription({ history: chatOf(600), model: { provider: "github-copilot", ...model } }));
  assertFills(await recapOn({ id: "gpt-5-mini", contextTokens: 400_000 }), 21_000);
  assertFills(await recapOn({ id: "auto", contextTokens: 50_000 }), 35_000);
  assertFills(await recapOn({ id: "auto" }), 89_600);
});

test("text of many tokens to the byte gets fewer bytes", async () => {
  for (const [text, bytesPerToken] of [
    ["潮".repeat(200), 3],
    ["1 2 ".repeat(100), 1],
  ]) {
    const recap = await recapOf(world.byok({ history: chatOf(200, text), model: withWindow(21_000), recapShare: 1 }));
    assert.ok(Buffer.byteLength(recap.text) < 20_000 * bytesPerToken * 1.2, `${Buffer.byteLength(recap.text)} bytes`);
  }
});

test("nothing is cut while there is room, and then a tool's output goes before a word of the chat", async () => {
  const long = (fact) => `START ${words(3000)} ${fact} ${words(3000)} END`;
  const history = [
    { role: "user", content: long("ASKED") },
    { role: "assistant", content: [{ type: "toolCall", name: "t", arguments: { text: long("PASSED") } }] },
    { role: "toolResult", content: [{ type: "text", text: long("RETURNED") }] },
  ];
  const whole = await recapOf(world.byok({ history, model: withWindow(50_000) }));
  assertIncludes(whole.text, "ASKED", "PASSED", "RETURNED");
  const tight = await recapOf(world.byok({ history, model: withWindow(15_000) }));
  assertIncludes(tight.text, "ASKED", "characters left out");
  assertLacks(tight.text, "PASSED", "RETURNED");
  assert.equal(see.occurrences(tight.text, " END"), 3);
});

test("the largest history that the adapter sends is recapped for a window of a million tokens", async () => {
  const attempt = world.byok({ history: chatOf(16_000), model: withWindow(1_001_000), ephemeral: true });
  assertFills(await recapOf(attempt), 700_000);
});

test("a recap that overflows a window smaller than the stated one is shortened until it fits", async (t) => {
  const overflow = { status: 400, body: OVERFLOWS["openai-completions"] };
  world.model.intercept = (body) => JSON.stringify(body).length > 150_000 && overflow;
  t.after(() => delete world.model.intercept);
  const attempt = world.byok({ sessionId: "overstated", history: chatOf(1000), model: withWindow(128_000) });
  assert.equal(see.failed(await world.shim.run(attempt), "CONTEXT_OVERFLOW").compactAndRetry, true);
  assert.equal((await world.shim.call("session/compact", attempt)).compacted, true);
  assertIncludes((await recapOf(attempt)).text, "#999#", "#950#");
});
