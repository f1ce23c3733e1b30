// Files as format version 1 wrote them. They must open in every later release, so these literals are never edited.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { noticeKinds, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { textResult, tool, worldFor } from "../support/shim.mjs";

const bindingV1 = (thread, key) => `{"version":1,"thread":"${thread}","key":"${key}","memory":{"mark":{"replyKey":"k",
  "promptsSinceReply":0,"prompts":1,"firstPrompt":"a","lastPrompt":"a"},"unanswered":null,"compactionFailures":1,
  "compactionPause":2},"lastKept":["e"],"cutFrom":null,"retired":[]}`;

const unsentV1 = `{"version":1,"sessionId":"chat","target":{"at":1},"runId":"old",
  "entries":[{"key":"left-over","message":{"role":"user","content":"hi"}}]}`;

test("a binding and an unsent write of version 1 open whole", async (t) => {
  const world = await worldFor(t);
  succeeded(await world.shim.run(world.byok({ sessionId: "chat" })));
  const file = world.bindingFile("chat");
  const { thread, key } = JSON.parse(fs.readFileSync(file));
  const shim = await world.restart();
  writeFile(file, bindingV1(thread, key));
  writeFile(path.join(world.chatDir("chat"), "unsent/00000007.json"), unsentV1);

  const result = succeeded(await shim.run(world.byok({ sessionId: "chat", historyCursor: "k" })));
  assert.deepEqual([result.thread, noticeKinds(result)], [{ id: thread, how: "resumed" }, ["compaction-paused"]]);
  assert.deepEqual(shim.callsOf("history/read"), []);
  assert.deepEqual(shim.callsOf("transcript/append")[0], {
    sessionId: "chat",
    target: { at: 1 },
    entries: [{ key: "left-over", message: { role: "user", content: "hi" } }],
  });
});

test("a write of version 1 that was set aside opens whole", async (t) => {
  const world = await worldFor(t);
  const write = { sessionId: "chat", entries: [{ key: "refused", message: { role: "user", content: "hi" } }] };
  const setAsideV1 = `{"version":1,"before":"later","ofEarlierTurn":false,"write":${JSON.stringify(write)}}`;
  writeFile(path.join(world.chatDir("chat"), "set-aside/00000007.json"), setAsideV1);
  succeeded(await world.shim.run(world.byok({ sessionId: "chat" })));
  assert.deepEqual(world.shim.callsOf("transcript/append")[0], write);
});

test("a call of version 1 that a killed shim left open is charged whole, once its policies can hear of it", async (t) => {
  const world = await worldFor(t);
  const { agentDir, copilotHome } = world;
  const estimate = `{"turns":1,"input":263,"output":2,"cacheRead":3,"cacheWrite":4,"credits":0.5,"premiumRequests":1.0,
    "estimatedCalls":1}`;
  const openCallV1 = `{"version":1,"date":"2027-01-01","agent":"main","provider":"acme","model":"acme-1",
    "estimate":${estimate},"facts":{"agent":"main","chat":"chat","run":"old"}}`;
  writeFile(path.join(copilotHome, "harness/open-calls/left"), openCallV1);
  assert.deepEqual((await world.shim.call("usage/read", { agentId: "main", agentDir })).days, []);
  const shim = await world.restart({ config: { policies: [{ use: "budget", settings: { creditsPerDay: 1 } }] } });
  await shim.call("usage/read", { agentId: "main", agentDir });
  const { lines } = await shim.call("policy/describe", { facts: { agent: "main" }, named: "agent" });
  assert.deepEqual(lines, ["budget: Today's budget has 0.5 of 1 credits left."]);
  assert.partialDeepStrictEqual(await shim.call("usage/read", { agentId: "main", agentDir }), {
    days: [{ date: "2027-01-01", models: { "acme/acme-1": JSON.parse(estimate) } }],
  });
});

test("an open call that a killed shim had not finished writing is erased, and one of a later format is kept", async (t) => {
  const { shim, agentDir, copilotHome } = await worldFor(t);
  const folder = path.join(copilotHome, "harness/open-calls");
  const files = { empty: "", torn: `{"version":1,"da`, later: `{"version":2}` };
  for (const [name, text] of Object.entries(files)) writeFile(path.join(folder, name), text);
  assert.deepEqual((await shim.call("usage/read", { agentId: "main", agentDir })).days, []);
  assert.deepEqual(fs.readdirSync(folder), ["later"]);
});

test("a binding that cannot be written costs a notice, not the answer", async (t) => {
  const world = await worldFor(t);
  const file = world.bindingFile("chat");
  world.shim.handlers["tool/call"] = () => {
    fs.rmSync(file);
    fs.mkdirSync(file);
    return textResult("done");
  };
  const prompt = script({ tools: [{ name: "break" }] }, { text: "the answer" });
  const result = succeeded(await world.shim.run(world.byok({ sessionId: "chat", tools: [tool("break")], prompt })));
  assert.deepEqual([result.text, noticeKinds(result)], ["the answer", ["binding-not-saved"]]);
});
