// Each way of starting a turn against each stock policy, judged by what the provider received.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { call, resultsIn } from "../policies/support.mjs";
import { assertIncludes, assertLacks } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { askInGroup, CHILD, claw, enforce, gateway, GROUPS, GUEST, OWNER, requestsWith } from "./every-turn/stage.mjs";
import { setUp, tearDown, writeInGroup } from "./every-turn/stage.mjs";
import { chats, newChat, say, ways } from "./every-turn/ways.mjs";
import { until } from "./gateway.mjs";

const ADDRESS = "ada.lovelace@example.org";
/** `down` only fails, so that a turn falls back. `exempt` starts sub-agents and fills chats. */
const exceptModels = ["hosted/down", " Hosted/Exem* "];
const tools = (...rules) => ({ use: "tools", settings: { rules }, exceptModels });
const budget = (settings, name = "budget") => ({ use: "budget", name, settings, exceptModels });

let serial = 0;
const unique = (word) => `${word}-${++serial}-end`;
const exists = (name) => fs.existsSync(path.join(claw.workspace, name));
const touch = (name) => call("exec", { command: `touch ${name}` });
const policed = (text) => requestsWith(text).filter(({ body }) => body.model !== "exempt");
const onBuiltIn = (agentId) => newChat(agentId, "/model hosted/pinned");
const eachWay = (body) => Object.entries(ways).forEach(([name, way]) => test(name, () => body(way)));

/** A budget's totals, by what they count and for whom. */
function countersOf(name) {
  const file = path.join(claw.stateDir, `copilot/policies/${name}.counters.jsonl`);
  const lines = fs.existsSync(file) ? fs.readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const rounded = ({ key, total }) => [key.replace(/ [\d-]{10}/, ""), Math.round(total * 1e6) / 1e6];
  // The share of heartbeats and jobs is counted a second time, by itself.
  const counters = lines.map((line) => JSON.parse(line)).filter(({ key }) => !key.endsWith(" background"));
  return Object.fromEntries(counters.map(rounded));
}
const sum = (numbers) => Math.round(numbers.reduce((total, number) => total + number, 0) * 1e6) / 1e6;
const creditsCounted = () => sum(Object.values(countersOf("budget")));

async function creditsStored() {
  const { agents } = JSON.parse((await claw.run(["copilot", "usage", "--json"])).stdout);
  return sum(agents.flatMap(({ days }) => days.map(({ credits }) => credits)));
}

async function estimatedCalls() {
  const { usage } = await gateway.request("copilot.status");
  return sum(Object.values(usage).map((agent) => agent.estimatedCalls ?? 0));
}

describe("every turn of a gateway", () => {
  before(setUp);
  after(tearDown);

  describe("obeys a rule on tools", () => {
    before(() =>
      enforce(tools({ tool: "bash", arguments: { command: "forbidden" }, action: "deny", reason: "Not that." })),
    );
    eachWay(async ({ start, noTools }) => {
      const [marker, forbidden, permitted] = ["tools", "forbidden", "permitted"].map(unique);
      await start(`${marker} ${noTools ? "" : script(touch(forbidden), touch(permitted))}`);
      assert.equal(policed(marker).length, noTools ? 1 : 3);
      if (noTools) return;
      assertIncludes(resultsIn(policed(marker).at(-1)).at(-2), "Not that.");
      assert.deepEqual([exists(forbidden), exists(permitted)], [false, true]);
    });
  });

  describe("is counted by a budget", () => {
    let storedBefore;
    before(async () => {
      await enforce(budget({ creditsPerDay: 1000 }));
      storedBefore = await creditsStored();
    });
    eachWay(async ({ start, isEstimated }) => {
      const [before, estimatesBefore] = [creditsCounted(), await estimatedCalls()];
      await start(script({ text: "Counted.", promptTokens: 10_000 }));
      await until(() => creditsCounted() > before);
      assert.equal((await estimatedCalls()) - estimatesBefore, isEstimated ? 1 : 0);
      if (!isEstimated) assert.equal(sum([creditsCounted(), -before]), 3);
    });

    test("and the usage and status agree with it", async () => {
      const { usage } = await gateway.request("copilot.status");
      const running = sum(Object.values(usage).map(({ credits }) => credits));
      const stored = sum([await creditsStored(), -storedBefore]);
      assert.ok(
        [running, stored].every((credits) => Math.abs(credits - creditsCounted()) < 1e-4),
        `${running} ${stored} ${creditsCounted()}`,
      );
    });

    test("a model at a public address that has no price is refused, and a local one runs", async () => {
      for (const id of ["free", "free-pinned"]) {
        const marker = unique("unpriced");
        assertIncludes(
          await say(newChat("main", `/model hosted/${id}`), marker),
          "has no price",
          "cost",
          "exceptModels",
        );
        assert.deepEqual(requestsWith(marker), []);
      }
      assert.equal(await say(newChat("main", "/model local/pinned"), "hello"), "ok");
    });
  });

  describe("is refused by a budget that is spent", () => {
    before(() => enforce(budget({ creditsPerDay: 1 })));
    eachWay(async ({ start }) => {
      const marker = unique("BARRED");
      const told = await start(marker);
      assert.deepEqual(policed(marker), []);
      if (told !== undefined) assertIncludes(told, "Today's budget is used up");
    });
  });

  describe("is redacted, or refused with the way out", () => {
    before(() => enforce({ use: "redact", exceptModels }));
    eachWay(async ({ start, lands }) => {
      const marker = unique(lands === "pinned" ? "BARRED" : "redacted");
      const told = await start(`${marker} ${ADDRESS} ${script()}`);
      assert.deepEqual(policed("lovelace"), []);
      assert.equal(policed(`${marker} [redacted email-`).length, lands === "pinned" ? 0 : 1);
      if (lands === "pinned" && told !== undefined) assertIncludes(told, "Policy redact", "exceptModels", "agents");
    });

    test("OpenClaw's own compaction of a chat", async () => {
      const chat = await newChat("main", "/model hosted/exempt");
      for (const turn of [1, 2, 3]) await say(chat, `${turn} ${ADDRESS} ${"filler ".repeat(9000)}`);
      await say(chat, "/model hosted/pinned");
      await gateway.request("sessions.compact", { key: chat }).catch(() => {});
      assert.deepEqual(policed("lovelace"), []);
    });
  });

  describe("on OpenClaw's own runtime", () => {
    async function stopsWith(prompt, words) {
      const { runId } = await gateway.chat(await onBuiltIn(), prompt);
      await gateway.payloadOf("chat", (event) => event.runId === runId && event.errorMessage?.includes(words));
    }

    test("a turn's limit stops it in mid-run, and its user is told", async () => {
      await enforce({ use: "budget", name: "turn", settings: { tokensPerTurn: 15_000 } });
      const files = [1, 2, 3].map(() => unique("round"));
      const prompt = script(...files.map((file) => ({ ...touch(file), promptTokens: 10_000 })));
      assertIncludes(await askInGroup(GROUPS.pinned, OWNER, prompt), "This turn's budget is used up.");
      assert.deepEqual([policed(prompt).length, files.map(exists)], [2, [true, false, false]]);
      const inWebChat = script(...files.map((file) => ({ ...touch(file), promptTokens: 10_000 })));
      await stopsWith(inWebChat, "This turn's budget is used up");
    });

    test("a question is an OpenClaw approval", async () => {
      await enforce(tools({ tool: "exec", action: "ask", reason: "Is it safe?" }));
      for (const decision of ["allow-once", "deny"]) {
        const file = unique("asked");
        const answer = say(onBuiltIn(), script(touch(file)));
        const { id } = await gateway.payloadOf("plugin.approval.requested", ({ request }) =>
          request.description.includes(file),
        );
        assert.ok(!exists(file));
        await gateway.request("plugin.approval.resolve", { id, decision });
        await answer;
        assert.equal(exists(file), decision === "allow-once");
      }
    });

    test("a model that repeats a denied call is stopped", async () => {
      await enforce(tools({ tool: "exec", action: "deny" }));
      const prompt = script(...Array(12).fill(touch("repeated")));
      await stopsWith(prompt, "10 rounds");
      assert.equal(policed(prompt).length, 10);
    });

    test("a sender cannot hand work to a sub-agent that would get back a withheld tool", async () => {
      await enforce(tools({ tool: "group:runtime", when: { sender: `telegram:${CHILD}` }, action: "deny" }));
      const task = script(touch("delegated"));
      const prompt = script(call("tool_call", { id: "sessions_spawn", args: { task, context: "isolated" } }));
      await askInGroup(GROUPS.pinned, CHILD, prompt);
      assertIncludes(resultsIn(policed(prompt).at(-1)).at(-1), "work that is handed on would get it back");
    });

    test("an agent that a policy leaves out runs as it would without one, even if the policy cannot load", async () => {
      await enforce({ use: "redact", agents: ["Main"], settings: { regions: ["misspelt"] } });
      const marker = unique("left-out");
      assert.equal(await say(newChat("other"), `${marker} grace@example.org`), "ok");
      assert.equal(policed(`${marker} grace@example.org`).length, 1);
      assertIncludes(await say(newChat("main", "/model hosted/pinned"), unique("BARRED")), "misspelt");
    });

    test("a shim that is dead and cannot start again lets nothing through", async () => {
      await enforce(tools({ tool: "write", action: "deny" }));
      const chat = await onBuiltIn();
      const { pid } = await gateway.request("copilot.status");
      const binary = fs.realpathSync(`/proc/${pid}/exe`);
      fs.renameSync(binary, `${binary}.away`);
      try {
        process.kill(pid, "SIGKILL");
        assertIncludes(await say(chat, unique("BARRED")), "The policies cannot be asked");
        assert.deepEqual(policed("BARRED"), []);
      } finally {
        fs.renameSync(`${binary}.away`, binary);
      }
      await until(async () => (await say(chat, "again")) === "ok");
    });

    test("a shim that dies in a turn is replaced, and the rule holds", async () => {
      const wait = call("exec", { command: "touch waiting; while [ -e waiting ]; do sleep 0.1; done" });
      const prompt = script(wait, call("write", { path: "after-crash", content: "x" }));
      const answer = say(onBuiltIn(), prompt);
      await until(() => exists("waiting"));
      const { pid } = await gateway.request("copilot.status");
      process.kill(pid, "SIGKILL");
      await until(() => !fs.existsSync(`/proc/${pid}`));
      fs.rmSync(path.join(claw.workspace, "waiting"));
      await answer;
      assert.ok(!exists("after-crash"));
    });
  });

  describe("on a third runtime", () => {
    before(() => enforce(tools({ tool: "exec", action: "deny" })));

    test("a chat's turn is refused, by choice or as a fallback", async () => {
      assertIncludes(
        await say(newChat("main", "/model local/third"), unique("BARRED")),
        "cannot be enforced",
        "exceptModels",
      );
      await say(newChat("falls-to-third"), unique("BARRED"));
      assert.deepEqual(policed("BARRED"), []);
    });

    test("doctor fails on it, on a call that no plugin sees and on an unknown agent, and names a rule without a tool", async () => {
      await gateway.editConfig((config, plugin) => {
        config.agents.defaults.pdfModel = "hosted/pinned";
        const rules = [{ tool: ["bash", "group:web", "exce"], action: "deny" }];
        plugin.policies = [
          { use: "tools", settings: { rules } },
          { use: "rules", settings: { rules: [{ on: "call", if: "tool in ['bash', 'mial_send']", deny: "No." }] } },
          { use: "redact", agents: ["main", "mian"] },
        ];
      });
      const { code, stdout } = await claw.run(["copilot", "doctor", "--agent", "main"], { check: false });
      assert.equal(code, 1);
      assertIncludes(
        stdout,
        "local/third runs on third",
        "agents.defaults.pdfModel",
        '"mian"',
        'rules[0] names "exce"',
        'rules[0] names "mial_send"',
      );
      assertLacks(stdout, '"bash"', '"group:web"');
    });
  });

  for (const runtime of ["ours", "pinned"]) {
    describe(`a message during another sender's turn, ${runtime}`, () => {
      /** The guest's turn waits in a tool while the child writes. */
      async function interrupt(message) {
        const file = unique("waiting");
        const wait = call("exec", { command: `touch ${file}; while [ -e ${file} ]; do sleep 0.1; done` });
        const answers = writeInGroup(
          GROUPS[runtime],
          GUEST,
          script({ ...wait, promptTokens: 10 }, { text: "Done.", promptTokens: 10 }),
        );
        await until(() => exists(file));
        const heard = claw.log().split("Inbound message").length;
        writeInGroup(GROUPS[runtime], CHILD, message);
        await until(() => claw.log().split("Inbound message").length > heard);
        await gateway.request("sessions.list");
        fs.rmSync(path.join(claw.workspace, file));
        return answers;
      }

      test("has its own sender's rights and budget", async () => {
        const rule = { tool: "exec", when: { sender: `telegram:${CHILD}` }, action: "deny" };
        await enforce(tools(rule), budget({ tokensPerDay: 5000, by: "sender" }, runtime));
        const file = unique("borrowed");
        const answers = await interrupt(
          script({ ...touch(file), promptTokens: 3000 }, { text: "Hers.", promptTokens: 3000 }),
        );
        await until(() => answers().some((text) => text.startsWith("Hers.")));
        const totals = countersOf(runtime);
        assert.deepEqual([exists(file), totals[`tokens sender telegram:${CHILD}`]], [false, 6010]);
        assert.ok(totals[`tokens sender telegram:${GUEST}`] <= 30);
      });

      test("is refused alone if its sender's budget is spent", async () => {
        const answers = await interrupt(unique("BARRED"));
        await until(() => answers().includes("Done.") && answers().some((text) => text.includes("budget is used up")));
        assert.deepEqual(policed("BARRED"), []);
      });
    });
  }

  test("without diagnostic events, OpenClaw's own runtime is refused and this plugin's runs", async () => {
    await enforce(tools({ tool: "write", action: "deny" }));
    await gateway.editConfig((config) => (config.diagnostics = { enabled: false }));
    assertIncludes(await askInGroup(GROUPS.pinned, OWNER, "blind"), "diagnostics.enabled");
    assert.deepEqual(policed("blind"), []);
    await say(newChat(), script(touch("undiagnosed")));
    assert.ok(exists("undiagnosed"));
    await gateway.editConfig((config) => delete config.diagnostics);
  });

  test("no refused prompt reaches a model later, on either runtime, once the policies are gone", async () => {
    await enforce();
    let continued = 0;
    for (const [index, chat] of chats.entries()) {
      if (!JSON.stringify(await gateway.history(chat)).includes("This message was refused")) continue;
      continued++;
      if (chat.includes("third")) continue;
      if (!chat.includes("falls-to"))
        await say(chat, `/model hosted/${index % 3 ? "pinned --runtime openclaw" : "ours"}`);
      assert.equal(await say(chat, script()), "ok", chat);
    }
    assert.ok(continued > 8, `${continued}`);
    for (const group of Object.values(GROUPS)) assert.equal(await askInGroup(group, OWNER, script()), "ok");
    assert.deepEqual(
      policed("BARRED").map(({ body }) => /.{0,300}BARRED.{0,40}/s.exec(JSON.stringify(body))[0]),
      [],
    );
  });
});
