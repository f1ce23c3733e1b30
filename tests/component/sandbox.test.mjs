import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { labelled } from "../policies/support.mjs";
import { calling, Chat } from "../support/chat.mjs";
import { assertIncludes, assertLacks, failed, lastCall, succeeded } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { BYOK_KEY, GITHUB_TOKEN, startWorld, textResult, tool, until, worldFor } from "../support/shim.mjs";
import { roguePath } from "./fixtures.mjs";

const AMBIENT_TOKEN = "ghu_plantedAmbientToken41d2";

// Configured from the start, the rogue has no earlier component to be rolled back to.
const world = await startWorld({
  config: { component: roguePath },
  env: { GH_TOKEN: AMBIENT_TOKEN, OTHER_SECRET: "planted-other-secret" },
});
after(world.close);
const misdeed = (id, rest) => world.byok({ model: world.byokModel({ id }), tools: [tool("read")], ...rest });

async function assertFault(attempt, reason) {
  const { error } = await world.shim.run(attempt);
  assert.equal(error?.code, "COMPONENT_FAULT");
  assert.match(error.message, reason);
}

for (const [id, reason, rest] of [
  ["trap", /unreachable/],
  ["allocate", /growing memory/],
  ["recurse", /call stack exhausted/],
  ["flood-log", /more than 1000 log lines/],
  ["huge-value", /too much data/],
  ["many-alarms", /more than 10000 waits/],
  ["broken-json", /not JSON/],
  ["send-again", /after its prompt was accepted/],
  ["compact", /a compaction that the host did not ask for/],
  ["ask-for-ever", /more than 100000 queries in a row/],
  ["ask-out-of-turn", /did not wait for an answer/],
  ["never-finish", /interrupted/, { timeoutMs: 3000 }],
]) {
  test(`a guest that does "${id}" costs only its own attempt`, async () => {
    await assertFault(misdeed(id, { sessionId: id, ...rest }), reason);
    assert.equal((await world.shim.run(misdeed("fine", { sessionId: id }))).status, "ok");
  });
}

test("a guest that asks slow queries for ever lets its chat go after the time limit", async () => {
  failed(await world.shim.run(misdeed("ask-slowly", { sessionId: "slow", timeoutMs: 3000 })), "TIMED_OUT");
  succeeded(await world.shim.run(misdeed("fine", { sessionId: "slow" })));
});

test("other chats go on while more guests spin than the machine has cores", async () => {
  let ended = 0;
  const attempts = Array.from({ length: 6 }, () => misdeed("spin"));
  const spinning = attempts.map((attempt) => assertFault(attempt, /deadline/).finally(() => ended++));
  await until(() => attempts.every(({ runId }) => world.shim.eventsOf(runId, "accepted").length));
  assert.deepEqual([(await world.shim.run(misdeed("fine"))).status, ended], ["ok", 0]);
  await Promise.all(spinning);
});

test("a lying guest cannot run a tool that was not offered, or not asked for", async () => {
  await assertFault(misdeed("declare-unoffered"), /"exec", a tool that the host did not offer/);
  await assertFault(misdeed("call-unoffered", { prompt: script({ tools: [{ name: "read" }] }) }), /did not offer/);
  await assertFault(misdeed("call-unasked"), /without the model having asked/);
  assert.deepEqual(world.shim.callsOf("tool/call"), []);
});

test("a lying guest cannot have a turn retried once a tool has run", async () => {
  const prompt = script({ tools: [{ name: "read" }] }, { status: 400 });
  const { error } = await world.shim.run(misdeed("retry-after-effects", { prompt }));
  assert.partialDeepStrictEqual(error, { code: "PROVIDER_ERROR", replaySafe: false, compactAndRetry: false });
});

test("a lying guest cannot send a credential anywhere but where it was configured to go", async () => {
  const requests = world.model.log.length;
  const subscription = (id) =>
    world.subscription({ model: { provider: "github-copilot", id, baseUrl: world.model.url } });
  await assertFault(misdeed("token-as-key"), /GitHub token to a BYOK endpoint/);
  await assertFault(subscription("subscription-as-byok"), /GitHub token to a BYOK endpoint/);
  await assertFault(misdeed("key-to-github"), /BYOK turn to GitHub/);
  await assertFault(subscription("other-variable"), /does not exist/);
  assert.equal(world.model.log.length, requests);
});

test("a lying guest cannot approve a private origin", async (t) => {
  const other = await startModel();
  t.after(other.close);
  const id = `route-to:${other.url}/v1/chat/completions`;
  await assertFault(misdeed(id), /origin other than/);
  const { error } = await world.shim.run(world.byok({ model: world.byokModel({ id, baseUrl: other.url }) }));
  assert.deepEqual([error.code, other.log], ["ENDPOINT_REFUSED", []]);
});

test("a guest shapes a request, but only within the limits", async () => {
  await world.shim.run(misdeed("adds-a-field"));
  assert.equal(lastCall(world).body.user, "cured");
  const requests = world.model.log.length;
  await assertFault(misdeed("many-headers"), /more than 64 headers/);
  await assertFault(misdeed("swells-the-request", { prompt: "word ".repeat(16_000) }), /more than 256 MiB/);
  assert.equal(world.model.log.length, requests);
});

for (const [api, keyHeader, key] of [
  ["openai-completions", "authorization", `Bearer ${BYOK_KEY}`],
  ["azure-openai-responses", "api-key", BYOK_KEY],
  ["anthropic-messages", "x-api-key", BYOK_KEY],
]) {
  async function headersOf(id, rest) {
    const model = world.byokModel({ id, api, headers: { "x-team": "ours" } });
    succeeded(await world.shim.run(world.byok({ model, ...rest })));
    return lastCall(world).headers;
  }

  test(`on ${api}, a guest is not shown the runtime's secret, so it cannot forward it`, async () => {
    const seen = (await headersOf("tells-headers"))["x-seen"];
    assertIncludes(seen, "content-type");
    assertLacks(seen, "authorization", "api-key", "Bearer", BYOK_KEY, "ours");
  });

  test(`on ${api}, a guest cannot replace the key, the user's headers or the host`, async () => {
    const headers = await headersOf("takes-over-headers");
    assert.deepEqual([headers[keyHeader], headers["x-team"], `http://${headers.host}`], [key, "ours", world.model.url]);
    assert.equal((await headersOf("takes-over-headers", { resolvedApiKey: undefined })).authorization, undefined);
  });
}

test("a guest cannot lower the bill by altering a provider's usage", async () => {
  const { usage } = succeeded(await world.shim.run(misdeed("lowers-usage")));
  assert.partialDeepStrictEqual(usage, { contextTokens: 2, input: 100, output: 5 });
});

test("a guest cannot send an accepted prompt again", async () => {
  const prompt = `only once ${script()}`;
  await assertFault(misdeed("send-again", { prompt, sessionId: "twice" }), /after its prompt was accepted/);
  const calls = world.model.calls().map(({ body }) => JSON.stringify(body).split("only once").length - 1);
  assert.ok(calls.reduce((sum, count) => sum + count, 0) <= 1);
});

test("a guest cannot bind a chat to another chat's thread, or have that thread erased", async () => {
  const other = succeeded(await world.shim.run(misdeed("fine"))).thread.id;
  const attempt = misdeed(`binds:${other}`);
  const own = succeeded(await world.shim.run(attempt)).thread.id;
  const { version, thread, retired } = JSON.parse(fs.readFileSync(world.bindingFile(attempt.sessionId)));
  assert.deepEqual([version, thread, retired], [1, own, []]);
});

test("a guest that never asks the policies still has its replies, entries, questions and recaps redacted", async (t) => {
  const [address, label] = ["ada.lovelace@example.org", "[redacted email]"];
  const world = await worldFor(t, {
    config: { component: roguePath, policies: [{ use: "redact" }] },
    handlers: { "question/ask": () => ({ text: "1" }) },
  });
  const question = { name: "ask_user", args: { question: `ask ${address}`, choices: [`choose ${address}`] } };
  const run = async (fields) => {
    const attempt = world.byok({ model: world.byokModel({ id: "skips-policies" }), ...fields });
    return { ...attempt, ...succeeded(await world.shim.run(attempt)) };
  };

  const [reasoning, pieces] = [
    ["think ada.love", "lace@example.org"],
    ["say ada.love", "lace@example.org\nand ada.", "lovelace@example.org"],
  ];
  const history = [
    { role: "user", content: "recap grace.hopper@example.org" },
    { role: "assistant", content: "ok" },
  ];
  const { runId, sessionId, text } = await run({ history, prompt: script({ reasoning, pieces, gapMs: 100 }) });
  const streamed = (type) =>
    world.shim
      .eventsOf(runId, type)
      .map(({ delta }) => delta)
      .join("");
  const said = `say ${label}\nand ${label}`;
  assert.deepEqual([text, streamed("text"), streamed("reasoning")], [said, said, `think ${label}`]);
  for (const shown of [world.shim.eventsOf(runId, "message"), world.shim.transcriptOf(sessionId)]) {
    assertIncludes(JSON.stringify(shown), `say ${label}`, `think ${label}`);
    assertLacks(JSON.stringify(shown), "lovelace");
  }
  assertIncludes(labelled(JSON.stringify(lastCall(world).body)), `recap ${label}`);

  await run({ prompt: script({ tools: [question] }) });
  const asked = JSON.stringify(world.shim.callsOf("question/ask"));
  assertIncludes(asked, `ask ${label}`, `choose ${label}`);
  assertLacks(asked, "lovelace");
});

test("a guest cannot go on after a budget's refusal", async (t) => {
  const policies = [{ use: "budget", settings: { tokensPerDay: 50 } }];
  const world = await worldFor(t, { config: { component: roguePath, policies } });
  const chat = new Chat(world, { model: world.byokModel({ id: "ignores-refusal" }) });
  failed(await chat.say("go", [calling("t"), calling("t")]), "POLICY_REFUSED");
  assert.deepEqual([world.model.calls().length, world.shim.callsOf("tool/call")], [1, []]);
});

test("a lying guest cannot put files outside the home", async () => {
  await assertFault(misdeed("home-above"), /outside the agent's home/);
  await assertFault(misdeed("home-beside"), /outside the agent's home/);
  assert.deepEqual(
    fs.readdirSync(world.home, { recursive: true }).filter((file) => file.includes("escaped")),
    [],
  );
});

test("a lying guest cannot make two tokens share a process", async () => {
  for (const resolvedApiKey of ["ghu_firstAccount", "ghu_secondAccount"]) {
    await world.shim.run(world.subscription({ model: "github-copilot/one-pool", resolvedApiKey }));
  }
  const { runtimes } = await world.shim.call("status");
  assert.equal(runtimes.filter(({ authMode }) => authMode === "gitHubToken").length, 2);
});

/** The linear memories in a process: each is what can be written just before gigabytes of reserved address space. */
function guestMemory(pid) {
  const regions = fs
    .readFileSync(`/proc/${pid}/maps`, "utf8")
    .trim()
    .split("\n")
    .map((line) => {
      const [, start, end, mode] = /^(\w+)-(\w+) (\S+)/.exec(line);
      return { start: BigInt(`0x${start}`), size: Number(BigInt(`0x${end}`) - BigInt(`0x${start}`)), mode };
    });
  const memory = fs.openSync(`/proc/${pid}/mem`);
  const parts = [];
  regions.forEach(({ mode, size }, reserved) => {
    if (mode !== "---p" || size < 2 ** 31) return;
    for (let at = reserved - 1; regions[at].mode === "rw-p"; at--) {
      parts.push(Buffer.alloc(regions[at].size));
      fs.readSync(memory, parts.at(-1), { position: regions[at].start });
    }
  });
  fs.closeSync(memory);
  return Buffer.concat(parts);
}

test("after real turns, the guest's memory holds the prompt but no credential and no image", async (t) => {
  const secrets = [
    BYOK_KEY,
    GITHUB_TOKEN,
    AMBIENT_TOKEN,
    "ghu_plantedExplicit77",
    "planted-header-value",
    "planted-query-value",
  ];
  const image = Buffer.from("planted image bytes").toString("base64");
  const handlers = { "tool/call": () => textResult("seen") };
  const world = await worldFor(t, { handlers, env: { GH_TOKEN: AMBIENT_TOKEN } });
  const model = world.byokModel({
    baseUrl: `${world.model.url}/v1?key=${secrets[5]}`,
    headers: { "x-team": secrets[4] },
  });
  const auth = { gitHubToken: secrets[3], profileId: "p", profileVersion: "1" };

  for (const attempt of [world.byok({ model }), world.subscription({ auth }), world.subscription()]) {
    // The provider quotes the attempt's key back, and the turn fails in the middle of its second round.
    const echo = { status: 400, body: { error: { message: `marker-of-the-error ${attempt.resolvedApiKey}` } } };
    const prompt = `marker-of-the-prompt ${script({ tools: [{ name: "look" }] }, echo)}`;
    // The attempt, and so its instance, lives until the host has taken the transcript.
    const stored = Promise.withResolvers();
    world.shim.handlers["transcript/append"] = () => stored.promise;
    const result = world.shim.run({
      ...attempt,
      prompt,
      tools: [tool("look")],
      images: [{ data: image, mimeType: "image/png" }],
    });
    const memory = await until(() => {
      const memory = guestMemory(world.shim.pid);
      return memory.includes("marker-of-the-error") && memory;
    });
    stored.resolve({});
    assert.equal((await result).error.code, "PROVIDER_ERROR");
    assert.ok(memory.includes("marker-of-the-prompt"));
    assert.deepEqual(
      [...secrets, image].filter((secret) => memory.includes(secret)),
      [],
    );
  }
});
