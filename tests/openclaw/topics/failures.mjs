import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { chunk, ending } from "../../support/answers.mjs";
import { FILTERED } from "../../support/chat.mjs";
import { WEEKLY_LIMIT } from "../../support/github.mjs";
import { script } from "../../support/model.mjs";
import { textOf, until } from "../gateway.mjs";
import { agentDir, claw, gateway, newChat, nextRequest, probe, requestsFor, say, startStreaming } from "../stage.mjs";
import { model, status, timesSeen, toolResults, toolStarts, transcript } from "../stage.mjs";

const OVERFLOW = {
  error: { code: "context_length_exceeded", message: "This model's maximum context length is 8192 tokens." },
};
const LONG_LIMIT = { status: 429, headers: { "retry-after": "600" } };

export default function () {
  test("a rate limit sends the turn to the fallback model, which sees the prompt once", async () => {
    const chat = newChat("resilient");
    await say(chat, "before the limit");
    const prompt = script({ ...LONG_LIMIT, times: 1, text: "from the spare" });
    assert.match(await say(chat, prompt), /from the spare/);
    const requests = requestsFor(prompt);
    assert.deepEqual(
      requests.map(({ body }) => body.model),
      ["m1", "spare"],
    );
    assert.deepEqual([timesSeen(requests[1], prompt), timesSeen(requests[1], "before the limit")], [1, 1]);
    assert.deepEqual((await transcript(chat)).map(textOf), ["before the limit", "ok", prompt, "from the spare"]);
  });

  test("an outage is waited out if the only fallback has no key", async () => {
    const prompt = script({ status: 429, headers: { "retry-after": "5" }, times: 2, text: "after the wait" });
    assert.equal(await say(newChat("stranded"), prompt), "after the wait");
    assert.deepEqual(
      requestsFor(prompt).map(({ body }) => body.model),
      ["m1", "m1", "m1"],
    );
  });

  test("a rejected key rotates to the next profile, which sees the prompt once", async () => {
    for (const name of ["first", "second"]) {
      const credential = { type: "api_key", provider: "keyless", key: `sk-planted-${name}-profile` };
      await probe("profile", { agentDir: agentDir("rotating"), profileId: `keyless:${name}`, credential });
    }
    const prompt = script({ status: 401, times: 1, text: "with the other key" });
    const { text } = await gateway.chat(newChat("rotating"), prompt);
    assert.match(text, /^with the other key\n\n.*⚠️ keyless rejects the credential/s);
    const requests = requestsFor(prompt);
    assert.deepEqual(requests.map(({ headers }) => headers.authorization).sort(), [
      "Bearer sk-planted-first-profile",
      "Bearer sk-planted-second-profile",
    ]);
    assert.equal(timesSeen(requests[1], prompt), 1);
  });

  test("a subscription at its limit rotates to the next profile, which runs the turn's tool", async () => {
    for (const name of ["First", "Second"]) {
      const credential = { type: "token", provider: "github-copilot", token: `ghu_planted${name}` };
      await probe("profile", { agentDir: agentDir("subscriber"), profileId: `github-copilot:${name}`, credential });
    }
    const read = { name: "read", args: { path: "note.txt" } };
    const prompt = script({ ...LONG_LIMIT, times: 1, tools: [read] }, { text: "on the other account" });
    assert.equal(await say(newChat("subscriber"), prompt), "on the other account");
    const requests = requestsFor(prompt);
    const [limited, other, last] = requests.map(({ headers }) => headers.authorization);
    assert.deepEqual([limited, other].sort(), ["Bearer ghu_plantedFirst", "Bearer ghu_plantedSecond"]);
    assert.deepEqual([last, timesSeen(requests[2], prompt), timesSeen(requests[2], "tide turns")], [other, 1, 1]);
  });

  test("an overflow compacts the thread and is tried again, with the prompt once", async () => {
    const chat = newChat();
    await say(chat, script({ text: "a bulky reply" }));
    await say(chat, "and more");
    const prompt = script({ status: 400, body: OVERFLOW, times: 1, text: "it fits now" });
    assert.equal(await say(chat, prompt), "it fits now");
    const retry = requestsFor(prompt).at(-1);
    assert.deepEqual([timesSeen(retry, prompt), timesSeen(retry, "a bulky reply")], [1, 0]);
  });

  test("an overflow, its compaction and the retry share the turn's time", async () => {
    const chat = newChat();
    for (const words of ["one", "two"]) await say(chat, words);
    // One wait and the compaction must fit in the turn's time on a busy machine too, and two waits must not.
    const overflow = { status: 400, body: OVERFLOW, times: 1, waitMs: 16_000, text: "too late" };
    const message = script(overflow);
    assert.equal((await gateway.agent({ sessionKey: chat, message, timeout: 30 })).status, "timeout");
    assert.equal(requestsFor(message).length, 2);
  });

  test("OpenClaw's watchdog hears of progress during a slow model call or a wait, but not during a tool", async () => {
    const [slow, limited, working] = [newChat(), newChat(), newChat()];
    await Promise.all([
      say(slow, script({ waitMs: 12_000, text: "at last" })),
      say(limited, script({ status: 429, headers: { "retry-after": "12" }, times: 1, text: "let in" })),
      say(working, script({ tools: [{ name: "probe_wait", args: { value: "watched", ms: 12_000 } }] })),
    ]);
    const seen = await probe("seen");
    const progressed = (chat, events = seen) => events.some(({ progressOf }) => progressOf === chat);
    const [start, end] = seen.flatMap(({ value }, at) => (value === "watched" ? at : []));
    const duringTool = progressed(working, seen.slice(start, end));
    assert.deepEqual([progressed(slow), progressed(limited), duringTool], [true, true, false]);
  });

  test("five commands with long output run once each, and the model sees each cut", async () => {
    const log = path.join(claw.workspace, "runs.log");
    const command = (n) => `echo ${n} >> ${log}; seq 100000 127000`;
    const chat = newChat();
    await gateway.request("sessions.patch", { key: chat, model: "scripted/narrow" });
    const prompt = script({ tools: [1, 2, 3, 4, 5].map((n) => ({ name: "exec", args: { command: command(n) } })) }, {});
    assert.equal(await say(chat, prompt), "ok");
    assert.deepEqual(fs.readFileSync(log, "utf8").trim().split("\n").sort(), ["1", "2", "3", "4", "5"]);
    // The results fill the window, so a memory flush quotes the prompt as well.
    const results = toolResults(requestsFor(prompt).findLast((request) => !timesSeen(request, "memory flush")));
    assert.equal(results.filter((result) => result.includes("output truncated")).length, 5);
  });

  test("a model that keeps sending arguments which OpenClaw refuses is stopped", async (t) => {
    t.after(() => (model.intercept = undefined));
    model.intercept = () => ({ tools: [{ name: "probe_wait", args: { ms: "soon" } }] });
    const { text, error } = await gateway.chat(newChat(), "wait for a while");
    assert.match(text || error, /calls that cannot run/);
    assert.ok(requestsFor("wait for a while").length <= 11);
  });

  test("the message after a filtered one is answered, and the user is told what the model is not shown", async (t) => {
    t.after(() => (model.intercept = undefined));
    model.intercept = (body) =>
      JSON.stringify(body).includes("UNSAYABLE") ? { status: 400, body: FILTERED } : undefined;
    const chat = newChat();
    await say(chat, "a harmless remark");
    const { text, error } = await gateway.chat(chat, "something UNSAYABLE");
    assert.match(text || error, /filter|policy/i);
    assert.match(await say(chat, "something else"), /^ok\s+⚠️ .*refused an earlier message/);
    assert.equal(timesSeen(requestsFor("something else").at(-1), "a harmless remark"), 1);
  });

  test("with nowhere to fall back the user gets the reason and the time, and the log the run id", async () => {
    const { runId, state, error } = await gateway.chat(newChat(), script(WEEKLY_LIMIT));
    assert.equal(state, "error");
    assert.match(error, /rate.?limit.*in 2h/i);
    await until(() =>
      claw
        .log()
        .split("\n")
        .some((line) => line.includes("RATE_LIMITED") && line.includes(`runId=${runId}`)),
    );
    assert.equal((await status()).recentErrors.find((recent) => recent.runId === runId).code, "RATE_LIMITED");
  });

  test("a turn that fails after a tool ran is not played again", async () => {
    const prompt = script({ tools: [{ name: "probe_echo", args: { value: "only-once" } }] }, WEEKLY_LIMIT);
    const { text, error } = await gateway.chat(newChat("resilient"), prompt);
    assert.match(text || error, /rate.?limit/i);
    assert.equal(await toolStarts("only-once"), 1);
    assert.deepEqual(
      requestsFor(prompt).map(({ body }) => body.model),
      ["m1", "m1"],
    );
  });

  test("the provider's words reach the chat after a tool ran", async () => {
    const refusal = { status: 400, body: [{ error: { message: "the fjord is closed" } }] };
    const { text, error } = await gateway.chat(newChat(), script({ tools: [{ name: "probe_echo" }] }, refusal));
    assert.match(text || error, /the fjord is closed/);
  });

  test("an empty account reads as billing, as on the built-in runtime", async () => {
    // Its own provider, since OpenClaw rests one that has a billing problem.
    const chat = newChat();
    await gateway.request("sessions.patch", { key: chat, model: "unpaid/m1" });
    const { text, error } = await gateway.chat(chat, script({ status: 402, body: { error: "Insufficient Balance" } }));
    assert.match(text || error, /billing/i);
    assert.doesNotMatch(text || error, /rate.?limit/i);
  });

  test("a window that is too small for the guidance and tools names contextWindow", async () => {
    const chat = newChat();
    await gateway.request("sessions.patch", { key: chat, model: "scripted/tiny" });
    const { text, error } = await gateway.chat(chat, "hello");
    assert.match(text || error, /contextWindow/);
  });

  for (const [reason, words] of [
    ["content_filter", /content filter/],
    ["length", /output limit/],
  ]) {
    test(`the chat gets a reply that ended with ${reason}, and is told so`, async (t) => {
      t.after(() => (model.intercept = undefined));
      model.intercept = (body, req, res) => {
        res.writeHead(200, { "content-type": "text/event-stream" }).end(chunk({ content: "half " }) + ending(reason));
        return true;
      };
      const text = await say(newChat(), "go on");
      assert.match(text, /^half/);
      assert.match(text, words);
    });
  }

  test("a stream that is cut and retried is shown once", async () => {
    assert.equal(await say(newChat(), script({ text: "said once", cut: "reset", times: 1, gapMs: 200 })), "said once");
  });

  test("a killed runtime ends the turn with the reason, and the next turn works", async () => {
    const chat = newChat();
    const prompt = script({ deltas: 2000, gapMs: 50 });
    const { done } = await startStreaming(chat, prompt);
    process.kill((await status()).runtimes.find(({ busy }) => busy > 0).pid, "SIGKILL");
    assert.match((await done).error, /RUNTIME_EXITED/);
    assert.equal(requestsFor(prompt).length, 1);
    assert.ok(await nextRequest(chat, script({})));
  });

  test("a turn that outlasts its time limit ends, and closes the provider's stream", async () => {
    const message = script({ deltas: 20_000, gapMs: 50 });
    assert.equal((await gateway.agent({ sessionKey: newChat(), message, timeout: 5 })).status, "timeout");
    await until(() => requestsFor(message).every(({ closedAt }) => closedAt));
  });

  test("a tool result over the line limit is cut, and the model is told", async () => {
    const prompt = script({ tools: [{ name: "probe_huge" }] }, { text: "carried on" });
    assert.equal(await say(newChat(), prompt), "carried on");
    // Later requests are those of a memory flush, which quotes the prompt.
    assert.equal(timesSeen(requestsFor(prompt)[1], "over the limit of 32 MiB"), 1);
  });

  test("a model that the account lacks is refused", async () => {
    assert.match((await gateway.chat(newChat("replaced"), "hello")).error, /has no model "gpt-4o"/);
  });
}
