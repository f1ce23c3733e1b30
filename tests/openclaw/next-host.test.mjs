// The plugin on a stand-in for OpenClaw's release of January 2027, which next-host/ builds from the published pages.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, afterEach, before, describe, test } from "node:test";
import { call, resultsIn } from "../policies/support.mjs";
import { assertIncludes, assertLacks, writeFile } from "../support/inspect.mjs";
import { MCP_SERVER } from "../support/mcp-server.mjs";
import { script, startModel } from "../support/model.mjs";
import { installOpenClaw, textOf, until } from "./gateway.mjs";
import { nextHost, VERSION } from "./next-host/control.mjs";

const BOTH_VERSIONS = [`OpenClaw ${VERSION}`, "OpenClaw 2026.9.6"];
const RULES = {
  use: "tools",
  settings: {
    rules: [
      { tool: "exec", arguments: { command: "forbidden" }, action: "deny", reason: "Not that." },
      { tool: "write", when: { "chat-type": "direct" }, action: "deny" },
    ],
  },
};

let model, claw, gateway, host;
let serial = 0;
const newChat = (agentId = "main") => `agent:${agentId}:chat-${++serial}`;
const exists = (name) => fs.existsSync(path.join(claw.workspace, name));
const requestsWith = (text) => model.calls().filter(({ body }) => JSON.stringify(body).includes(text));
const enforce = (...policies) => gateway.editConfig((_, plugin) => (plugin.policies = policies));
const assertCalled = (...names) =>
  assert.deepEqual(
    names.filter((name) => !host.journal().includes(name)),
    [],
  );

async function say(chat, message) {
  const { state, text, error } = await gateway.chat(chat, message);
  assert.equal(state, "final", error);
  return text;
}

/** Plays these calls, and gives the results that the model read. */
async function resultsOf(chat, ...steps) {
  const prompt = script(...steps);
  await say(chat, prompt);
  return resultsIn(requestsWith(prompt).at(-1)).slice(-steps.length);
}

async function doctor() {
  const { stdout } = await claw.run(["copilot", "doctor", "--json"], { check: false });
  return JSON.parse(stdout);
}

describe("on the stand-in for the next OpenClaw", () => {
  before(async () => {
    [model, claw] = await Promise.all([startModel(), installOpenClaw()]);
    host = nextHost(claw.root);
    Object.assign(claw.env, host.envFor(claw), { COPILOT_GITHUB_TOKEN: "ghu_plantedNextHost" });
    writeFile(path.join(claw.workspace, "note.txt"), "the tide turns at six");
    const config = claw.scriptedConfig(model.url);
    const { workspace } = claw;
    config.agents.ownership = "explicit";
    config.agents.entries = {
      main: { workspace },
      github: { workspace, model: "github-copilot/auto" },
      builtin: { workspace, model: "scripted/builtin" },
    };
    config.models.providers.scripted.models.push({ id: "exempt", name: "exempt" });
    config.agents.defaults.models["scripted/exempt"] = { agentRuntime: { id: "openclaw" } };
    config.mcp = { servers: { home: { command: process.execPath, args: [MCP_SERVER] } } };
    config.tts = { auto: "tagged" };
    config.plugins.entries.copilot.config.pool = { prewarm: false };
    claw.writeConfig(config);
    gateway = await claw.startGateway({ busy: true });
  });

  afterEach(() => {
    host.set({});
    assert.deepEqual(
      host.journal().filter((line) => line.startsWith("breach")),
      [],
    );
  });

  after(async () => {
    if (claw && process.env.COPILOT_TEST_LOG) fs.writeFileSync(process.env.COPILOT_TEST_LOG, claw.log());
    await claw?.close();
    model?.close();
  });

  test("a turn runs a tool, with the parts of its prompt that must be awaited", async () => {
    host.set({ watched: "## Watched Sessions\n- the harbour" });
    assert.deepEqual(await resultsOf(newChat(), call("read", { path: "note.txt" })), ["the tide turns at six"]);
    assertIncludes(textOf(model.calls().at(-1).body.messages[0]), "- the harbour", "## Speech");
    assertCalled("createToolSurfaceAsync", "resolveModelAuthModeAsync", "runAgentEndSideEffectsAsync");
  });

  test("tool search finds an MCP server's tool, and calls it for a sub-agent too", async () => {
    const lights = call("tool_call", { id: "home__lights", args: { room: "ahoy" } });
    const [found, lit] = await resultsOf(newChat(), call("tool_search", { query: "lights" }), lights);
    assertIncludes(found, "home__lights");
    assertIncludes(lit, "ahoy");
    const prompt = script(lights);
    await gateway.agent({ sessionKey: "agent:main:subagent:errand", message: prompt });
    assertIncludes(resultsIn(requestsWith(prompt).at(-1)).at(-1), "ahoy");
    assertCalled("createAgentHarnessToolSurfaceRuntimeAsync");
  });

  test("a message steers a turn", async () => {
    const chat = newChat();
    const wait = call("exec", { command: "touch begun; until [ -e steered ]; do sleep 0.1; done" });
    const prompt = script(wait, { text: "turned" });
    const { done } = await gateway.send(chat, prompt);
    await until(() => exists("begun"));
    await gateway.send(chat, "go left instead", { queueMode: "steer" });
    await until(() => host.journal().includes("compatAssertCurrent"));
    writeFile(path.join(claw.workspace, "steered"), "");
    await done;
    assertIncludes(JSON.stringify(requestsWith(prompt)[1].body), "go left instead");
  });

  test("a message answers the model's question", async () => {
    const chat = newChat();
    const prompt = script(call("ask_user", { question: "Which colour?", choices: ["red", "green"] }));
    const { done } = await gateway.send(chat, prompt);
    await gateway.payloadOf("question.requested", ({ sessionKey }) => sessionKey === chat);
    await gateway.send(chat, "2");
    assert.equal((await done).state, "final");
    assertIncludes(resultsIn(requestsWith(prompt).at(-1))[0], "green");
  });

  test("a chat is compacted", async () => {
    const chat = newChat();
    await say(chat, script({ text: "a long-winded reply" }));
    await say(chat, "and more");
    assert.equal((await gateway.request("sessions.compact", { key: chat })).compacted, true);
    await say(chat, "after the summary");
    assertLacks(JSON.stringify(requestsWith("after the summary").at(-1).body), "a long-winded reply");
  });

  test("/copilot tells which model auto chose", async () => {
    const chat = newChat("github");
    await say(chat, "hello");
    assertIncludes(await say(chat, "/copilot"), "In this chat, Copilot's auto chose");
    assertCalled("prepareSessionEntryPatch");
  });

  test("a turn fails, naming both versions, if the host cannot build its tools", async () => {
    host.set({ lacks: ["createToolSurfaceAsync"] });
    const { text, error } = await gateway.chat(newChat(), "TOOLLESS");
    assertIncludes(error ?? text, "Building a turn's tools is unavailable", ...BOTH_VERSIONS);
    assert.deepEqual(requestsWith("TOOLLESS"), []);
  });

  test("a turn fails with its tools' successor, and the older function is not tried", async () => {
    host.set({ keepsOlder: true, fails: ["createToolSurfaceAsync"] });
    assert.equal((await gateway.chat(newChat(), "UNLUCKY")).state, "error");
    assert.deepEqual([requestsWith("UNLUCKY"), host.journal().includes("createToolSurface")], [[], false]);
  });

  for (const [agentId, runtime] of [
    ["main", "this runtime"],
    ["builtin", "OpenClaw's own runtime"],
  ]) {
    test(`a policy that is added to the running gateway holds on ${runtime}`, async () => {
      await enforce({ ...RULES, name: agentId });
      const [forbidden, permitted, written] = ["forbidden", "permitted", "written"].map((name) => `${name}-${agentId}`);
      const touch = (name) => call("exec", { command: `touch ${name}` });
      const write = call("write", { path: written, content: "" });
      const [denial] = await resultsOf(newChat(agentId), touch(forbidden), touch(permitted), write);
      assertIncludes(denial, "Not that.");
      assert.deepEqual([forbidden, permitted, written].map(exists), [false, true, false]);
    });

    test(`a spent budget refuses a turn on ${runtime}, and no later turn sends its prompt`, async () => {
      const chat = newChat(agentId);
      await enforce({ use: "budget", name: `budget-${agentId}`, settings: { tokensPerDay: 1000 } });
      await say(chat, script({ text: "dear", promptTokens: 5000 }));
      const { text, error } = await gateway.chat(chat, `BARRED ${agentId}`);
      assertIncludes(error ?? text, "budget is used up");
      await enforce();
      await say(chat, "and now?");
      assert.deepEqual(requestsWith("BARRED"), []);
      assertLacks(claw.log(), "a refused prompt is still in the transcript");
    });
  }

  test("on OpenClaw's own runtime, /btw and a compaction meet the policies", async () => {
    const chat = newChat("builtin");
    for (const turn of [1, 2, 3]) await say(chat, `${turn} ${"filler ".repeat(9000)}`);
    await enforce({ use: "redact", exceptModels: ["scripted/exempt"] });
    const before = model.calls().length;
    const { text, error } = await gateway.chat(chat, "/btw what?");
    assertIncludes(error ?? text, "Policy redact");
    assertIncludes(
      JSON.stringify(await gateway.request("sessions.compact", { key: chat }).catch(String)),
      "Policy redact",
    );
    assert.equal(model.calls().length, before);
    assertCalled("resolveCommandAuthorizationAsync", "resolveStoredModelOverrideAsync");
  });

  test("a turn that begins before a refused prompt has left the transcript does not send it", async () => {
    const sessionKey = newChat("builtin");
    const appends = () => host.journal().filter((name) => name === "appendMessageAsync").length;
    const before = appends();
    host.set({ stalls: ["openAsync"] });
    await gateway.chat(sessionKey, "OVERTAKEN by the next message");
    await gateway.agent({ sessionKey, message: "hard on its heels", model: "scripted/exempt" });
    assert.equal(appends(), before);
    host.set({});
    await say(sessionKey, "/model scripted/exempt");
    await say(sessionKey, "at leisure");
    assert.deepEqual([requestsWith("hard on its heels").length, requestsWith("OVERTAKEN")], [2, []]);
    assertLacks(claw.log(), "a refused prompt is still in the transcript");
  });

  test("what the policies need to know is never guessed", async () => {
    await enforce(RULES);
    host.set({ fails: ["createOpenClawCodingToolsAsync"] });
    const spawn = call("tool_call", { id: "sessions_spawn", args: { task: "HANDED ON" } });
    assertIncludes((await resultsOf(newChat("builtin"), spawn))[0], "cannot hand work on");

    host.set({ fails: ["getSessionEntryAsync"] });
    const { text, error } = await gateway.chat(newChat("builtin"), "UNREAD");
    assertIncludes(error ?? text, "The policies cannot be asked");
    await gateway.agent({ sessionKey: newChat("builtin"), message: "UNREAD", channel: "telegram" }).catch(() => {});
    assert.deepEqual(requestsWith("UNREAD"), []);
  });

  test("status and usage answer", async () => {
    const [status, usage] = await Promise.all(["status", "usage"].map((name) => claw.run(["copilot", name, "--json"])));
    assert.deepEqual(
      JSON.parse(status.stdout).policies.map(({ name }) => name),
      ["tools"],
    );
    assert.ok(JSON.parse(usage.stdout).agents.find(({ agentId }) => agentId === "main").days.length > 0);
  });

  test("doctor names the host, and each thing that it lacks", async () => {
    host.set({ lacks: ["sandbox", "prepareSessionEntryPatch"] });
    const report = await doctor();
    const notes = report.findings.filter(({ check }) => check === "openclaw").map(({ message }) => message);
    for (const note of notes) assertIncludes(note, ...BOTH_VERSIONS);
    assert.deepEqual(notes.map((note) => note.replace(/ is unavailable.*|,.*/, "")).sort(), [
      "Explaining an approval that nobody can give",
      "Giving skills their keys",
      "Reading and changing a chat's settings",
      "Telling the model of background work",
      `this is OpenClaw ${VERSION}`,
    ]);
    assert.deepEqual(
      report.findings.filter(({ ok }) => !ok),
      [],
    );
  });

  test("without a part of the gate, an enforced policy refuses a turn on OpenClaw's own runtime", async () => {
    await gateway.stop();
    host.set({ lacks: ["onInternalDiagnosticEvent"] });
    const run = (message) => claw.run(["agent", "--local", "--agent", "builtin", "-m", message], { check: false });
    const { stdout, stderr } = await run("UNWATCHED");
    assertIncludes(stdout + stderr, "Policing turns on other runtimes is unavailable", ...BOTH_VERSIONS);
    assert.deepEqual(requestsWith("UNWATCHED"), []);

    const config = structuredClone(claw.config);
    config.plugins.entries.copilot.config.policies[0].mode = "monitor";
    claw.writeConfig(config);
    await run("MONITORED");
    assert.equal(requestsWith("MONITORED").length, 1);
  });
});
