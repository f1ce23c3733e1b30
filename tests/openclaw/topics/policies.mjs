// Each rule is judged by what the provider received and by what ran.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { formatStatus } from "../../../host-shim/openclaw/src/commands/status-text.ts";
import { buildNewPolicy, call, labelled } from "../../policies/support.mjs";
import { assertIncludes, assertLacks, isCompaction, writeFile } from "../../support/inspect.mjs";
import { script } from "../../support/model.mjs";
import { ON_COPILOT } from "../../support/shim.mjs";
import { textOf, until } from "../gateway.mjs";
import { claw, gateway, model, newChat, nextRequest, probe, requestsFor, say, status } from "../stage.mjs";
import { TOKENS, toolNames, toolResults, toolStarts, transcript } from "../stage.mjs";

const [ADDRESS, LABEL] = ["ada.lovelace@example.org", "[redacted email]"];

const OWNER_IN_GROUP = { SenderId: "chief", ChatType: "group", WasMentioned: true };
const RULES = [
  { tool: "exec", when: { "chat-type": "group" }, action: "deny" },
  { tool: "exec", unless: { "sender-is-owner": true }, action: "deny" },
  { tool: "exec", arguments: { command: "touch forbidden" }, action: "deny", reason: "Not that file." },
  { tool: ["probe_echo", "probe_hidden"], arguments: { value: "^risky" }, action: "ask", reason: "Is it safe?" },
  { tool: "probe_hidden", arguments: { value: "^fatal" }, action: "stop", reason: "That was too much." },
  { tool: "write", when: { "chat-type": "group" }, action: "deny" },
  { tool: "probe_wait", arguments: { ms: "^1000$" }, action: "deny", reason: "Too long." },
  { tool: "edit", arguments: { edits: "poison" }, action: "deny", reason: "No poison." },
];

const exists = (name) => fs.existsSync(path.join(claw.workspace, name));
const touch = (name) => ({ command: `touch ${name}` });
const everythingSince = (index) => JSON.stringify(model.log.slice(index));

/** Plays one call and gives the result that the model read. */
async function resultOf(chat, name, args) {
  const prompt = script(call(name, args));
  await say(chat, prompt);
  return toolResults(requestsFor(prompt).at(-1)).at(-1);
}

/** What a chat channel is given for a message. */
const delivered = async (text, sessionKey = newChat(), route) =>
  (await probe("inbound", { sessionKey, text, route })).delivered.join("\n");

export default function () {
  const veteran = newChat();
  let sinceEnforced;

  before(async () => {
    await say(veteran, `I am ${ADDRESS}`);
    const house = buildNewPolicy(claw.root, "house", "js");
    await gateway.editConfig((config, plugin) => {
      const { scripted } = config.models.providers;
      const { workspace } = claw;
      // The topic before this one leaves these set.
      delete config.tools;
      delete plugin.stallTimeoutMs;
      config.commands = { ownerAllowFrom: ["chief"] };
      config.models.providers.foreign = { ...scripted, ...ON_COPILOT, api: "google-generative-ai" };
      const fallbacks = ["scripted/builtin"];
      config.agents.entries.thrifty = { workspace, model: { primary: "github-copilot/auto", fallbacks } };
      config.agents.entries.frugal = { workspace, model: "github-copilot/auto" };
      config.agents.entries.foreign = { workspace, model: "foreign/m1" };
      config.agents.entries.guarded = { workspace, model: { primary: "scripted/m1", fallbacks } };
      config.agents.defaults.models["scripted/spare"] = { ...ON_COPILOT, alias: "Scribe" };
      config.agents.defaults.compaction = { memoryFlush: { model: " scribe " } };
      plugin.pool = { prewarm: false };
      plugin.policies = [
        { use: "tools", settings: { rules: RULES } },
        { use: "budget", settings: { creditsPerDay: 10 } },
        { use: "redact" },
        { path: house },
      ];
    });
    sinceEnforced = model.log.length;
  });

  test("a denied command runs neither directly, nor through tool search or code mode", async () => {
    const code = (name) => ({ code: `return await exec(${JSON.stringify(touch(name))});`, title: "Touch" });
    for (const [agent, name, argsFor] of [
      ["main", "exec", touch],
      ["main", "tool_call", (name) => ({ id: "exec", args: touch(name) })],
      ["coder", "exec", code],
    ]) {
      assertIncludes(await resultOf(newChat(agent), name, argsFor("forbidden")), "Not that file.");
      await resultOf(newChat(agent), name, argsFor(`permitted-${agent}-${name}`));
      assert.deepEqual([exists("forbidden"), exists(`permitted-${agent}-${name}`)], [false, true]);
    }
  });

  test("a rule also sees an argument that the model gave under an older name or as another type", async () => {
    const file = writeFile(path.join(claw.workspace, "soup.txt"), "salt");
    assertIncludes(await resultOf(newChat(), "edit", { path: file, oldText: "salt", newText: "poison" }), "No poison.");
    assert.equal(fs.readFileSync(file, "utf8"), "salt");
    assertIncludes(await resultOf(newChat(), "probe_wait", { ms: "1e3" }), "Too long.");
  });

  test("another author's policy rules in the same turn", async () => {
    writeFile(path.join(claw.workspace, "precious/file"), "");
    const prompt = script(call("exec", { command: "rm -rf precious" }), call("exec", touch("forbidden")));
    await say(newChat(), prompt);
    const [first, second] = toolResults(requestsFor(prompt).at(-1));
    assertIncludes(first, "Commands with rm -rf are not allowed.");
    assertIncludes(second, "Not that file.");
    assert.deepEqual([exists("precious/file"), exists("forbidden")], [true, false]);
  });

  for (const [value, decision, name, args, expected] of [
    ["risky-1", "allow-once", "probe_echo", { value: "risky-1" }, /echo risky-1/],
    ["risky-2", "deny", "probe_echo", { value: "risky-2" }, /approval, and it was not given/],
    ["risky-3", "allow-once", "tool_call", { id: "probe_hidden", args: { value: "risky-3" } }, /found risky-3/],
  ]) {
    test(`a question about ${name} is one OpenClaw approval, and ${decision} decides it`, async () => {
      const isOurs = ({ request }) => request.description.includes(value);
      const result = resultOf(newChat(), name, args);
      const { id, request } = await gateway.payloadOf("plugin.approval.requested", isOurs);
      assert.partialDeepStrictEqual(request, { toolName: args.id ?? name });
      assertIncludes(request.description, "Is it safe?");
      assert.equal(await toolStarts(value), 0);
      await gateway.request("plugin.approval.resolve", { id, decision });
      assert.match(await result, expected);
      assert.equal(await toolStarts(value), value === "risky-1" ? 1 : 0);
      const asked = gateway.events.filter(({ event }) => event === "plugin.approval.requested");
      assert.equal(asked.filter(({ payload }) => isOurs(payload)).length, 1);
    });
  }

  test("waiting for an approval does not use up the turn's time", async () => {
    const [value, timeout] = ["risky-late", 20];
    const message = script(call("probe_echo", { value }), { text: "in time" });
    const turn = gateway.agent({ sessionKey: newChat(), message, timeout });
    const { id } = await gateway.payloadOf("plugin.approval.requested", ({ request }) =>
      request.description.includes(value),
    );
    // OpenClaw's queue gives a run 30 s beyond its limit.
    await sleep((timeout + 32) * 1000);
    await gateway.request("plugin.approval.resolve", { id, decision: "allow-once" });
    assert.deepEqual([(await turn).status, await toolStarts(value)], ["ok", 1]);
  });

  test("a stop behind tool search ends the turn with the policy's words, and no other model is tried", async () => {
    const prompt = script(call("tool_call", { id: "probe_hidden", args: { value: "fatal" } }));
    assert.equal(await delivered(prompt, newChat("guarded")), "⚠️ That was too much.");
    assert.equal(requestsFor(prompt, { anywhere: true }).length, 1);
  });

  for (const [who, route, hasShell] of [
    ["the owner", { SenderId: "chief" }, true],
    ["a stranger", {}, false],
    ["the owner in a group", OWNER_IN_GROUP, false],
  ]) {
    test(`${who} has ${hasShell ? "a" : "no"} shell`, async () => {
      const file = who.replaceAll(" ", "-");
      const prompt = script(call("tool_call", { id: "exec", args: touch(file) }));
      await delivered(prompt, newChat(), route);
      const [request] = requestsFor(prompt, { anywhere: true });
      assert.deepEqual([toolNames(request).includes("exec"), exists(file)], [hasShell, hasShell]);
    });
  }

  test("a sub-agent does not get back a tool that its group's turn was denied", async () => {
    const task = script(call("write", { path: "delegated", content: "x" }));
    const spawn = call("tool_call", { id: "sessions_spawn", args: { task, context: "isolated" } });
    await delivered(script(spawn), newChat(), OWNER_IN_GROUP);
    const [request] = await until(() => requestsFor(task).length > 1 && requestsFor(task));
    assert.deepEqual(
      ["read", "write"].filter((name) => toolNames(request).includes(name)),
      ["read"],
    );
    assert.ok(!exists("delegated"));
  });

  test("an automation does not get back a tool that its group's turn was denied", async () => {
    const schedule = { kind: "every", everyMs: 86_400_000 };
    const job = {
      name: "delegated",
      schedule,
      sessionTarget: "isolated",
      payload: { kind: "agentTurn", message: "go" },
    };
    const prompt = script(call("tool_call", { id: "automations", args: { action: "add", job } }));
    await delivered(prompt, newChat(), OWNER_IN_GROUP);
    const stored = (await gateway.cron("list")).jobs.find(({ name }) => name === job.name);
    assert.ok(stored, toolResults(requestsFor(prompt, { anywhere: true }).at(-1)).join());
    assert.deepEqual(
      ["read", "write"].filter((name) => stored.payload.toolsAllow.includes(name)),
      ["read"],
    );
  });

  test("an address is kept from the provider in a prompt, steering, a result, a recap, a flush, a summary and /btw", async () => {
    writeFile(path.join(claw.workspace, "contact.txt"), `result ${ADDRESS}`);
    const chat = newChat();
    const steps = [call("read", { path: "contact.txt" }), call("probe_wait", { value: "redacting", ms: 3000 })];
    const { done } = await gateway.send(chat, `prompt ${ADDRESS} ${script(...steps)}`);
    await until(() => toolStarts("redacting"));
    await gateway.send(chat, `steering ${ADDRESS}`, { queueMode: "steer" });
    assert.equal((await done).state, "final");
    const kinds = ["prompt", "result", "steering"];
    assertIncludes(JSON.stringify(await transcript(chat)), ...kinds.map((kind) => `${kind} ${ADDRESS}`));

    assert.equal((await gateway.request("sessions.compact", { key: chat })).compacted, true);
    const summary = model.calls().findLast(({ body }) => isCompaction(body));
    const flush = requestsFor("Pre-compaction memory flush").at(-1);
    assert.deepEqual([summary.body.model, flush.body.model], ["m1", "spare"]);
    for (const { body } of [summary, flush])
      assertIncludes(labelled(JSON.stringify(body)), ...kinds.map((kind) => `${kind} ${LABEL}`));

    // This chat's thread is from before the policy, and OpenClaw must not summarize its transcript instead.
    assert.equal((await gateway.request("sessions.compact", { key: veteran })).compacted, false);
    assertIncludes(labelled(JSON.stringify((await nextRequest(veteran)).body)), `I am ${LABEL}`);
    await gateway.send(veteran, "/btw who am I?");
    await gateway.payloadOf("chat.side_result", ({ sessionKey }) => sessionKey === veteran);
    assertIncludes(labelled(JSON.stringify(requestsFor("who am I?").at(-1).body)), `I am ${LABEL}`);
    assertLacks(everythingSince(sinceEnforced), "lovelace");
  });

  test("an address that is split across deltas is in no part of the reply", async () => {
    const chat = newChat();
    const pieces = ["Hello.\nWrite to grace.ho", "pper@exam", "ple.org\n", "today."];
    const { runId, text } = await gateway.chat(chat, script({ pieces, gapMs: 200 }));
    assert.equal(text, `Hello.\nWrite to ${LABEL}\ntoday.`);
    assert.ok(gateway.streamed(runId, "assistant").length > 1);
    assertLacks(JSON.stringify([gateway.events, await transcript(chat)]), "grace.ho", "pper@");
  });

  test("a model that would be handed over is refused instead", async () => {
    const from = model.log.length;
    assertIncludes(await delivered("HANDED-OVER", newChat("foreign")), "Policy redact cannot rewrite text");
    assertLacks(everythingSince(from), "HANDED-OVER");
  });

  test("status shows each policy with its digest, mode and counts", async () => {
    const { policies } = await status();
    assert.deepEqual(
      policies.map(({ name }) => name),
      ["tools", "budget", "redact", "house"],
    );
    const stdout = formatStatus(await status());
    assert.match(stdout, new RegExp(`house \\(.*house.wasm\\): sha256:${policies[3].sha256}, enforce, .*1 deny`));
    assertIncludes(
      (await claw.run(["copilot", "policy", "log", "--policy", "house"])).stdout,
      "house  deny  check exec",
    );
  });

  test("an agent's daily budget stops a turn in mid-run, and still holds after a restart", async () => {
    const chat = newChat("thrifty");
    const rounds = [1, 2, 3, 4].map((round) => ({ ...call("probe_echo", { value: `paid-${round}` }), credits: 4 }));
    const prompt = script(...rounds);
    assert.match(await delivered(prompt, chat), /^⚠️ Today's budget is used up\. It renews/);
    assert.equal(requestsFor(prompt, { anywhere: true }).length, 3);
    assert.deepEqual([await toolStarts("paid-2"), await toolStarts("paid-3")], [1, 0]);

    await gateway.stop();
    await gateway.start({ env: TOKENS });
    const from = model.log.length;
    assert.match(await delivered("OVER-BUDGET", chat), /used up/);
    assertLacks(everythingSince(from), "OVER-BUDGET");

    const frugal = newChat("frugal");
    const answer = await delivered(script({ text: "Paid for.", credits: 11 }), frugal);
    assert.match(answer, /^Paid for\.\n\n⚠️ Today's budget is used up\./);

    const calls = model.calls().length;
    await gateway.request("sessions.compact", { key: frugal });
    await until(() => new RegExp(`memory flush of ${frugal} failed: .*used up`).test(claw.log()));
    assert.equal(model.calls().length, calls);

    // Once the budget is given back, the chat goes on without the message that was refused.
    fs.rmSync(path.join(claw.stateDir, "copilot/policies/budget.counters.jsonl"));
    // The empty script keeps the model from playing the one that a recap quotes.
    assertLacks((await nextRequest(chat, script())).body.messages.map(textOf).join(), "OVER-BUDGET");
  });

  test("a policy that cannot load is named to the owner, and the turn goes to no other runtime", async () => {
    await gateway.editConfig(
      (_, plugin) => (plugin.policies = [{ use: "redact", settings: { regions: ["Atlantis"] } }]),
    );
    const from = model.log.length;
    assertIncludes((await gateway.chat(newChat("guarded"), "UNGUARDED")).error, "unknown region `Atlantis`");
    assertLacks(everythingSince(from), "UNGUARDED");
  });
}
