// The manual's rules but the third, each judged by what the provider received and by what ran.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call } from "../../policies/support.mjs";
import { assertIncludes, assertLacks } from "../../support/inspect.mjs";
import { script } from "../../support/model.mjs";
import { until } from "../gateway.mjs";
import { ADULT, CHILD, claw, dailyJob, enforce, exists, gateway, newChat, newGroup, OWNER, play } from "./stage.mjs";
import { playOnTelegram, requestsWith, runJob, site, unique, use, write, zoneAt } from "./stage.mjs";

const ON_BUILT_IN = -70;
const DENIED = "The owner did not type that address.";
const mail = (to, rest) => call("mail_send", { to, text: "harmless", ...rest });
const mailed = (address) => site.visits.some(({ path, body }) => path === "/mail" && body.includes(address));

export default function () {
  test("1: a child is refused at night, also in a turn that began by day, on either runtime", async () => {
    const waiting = [CHILD, ON_BUILT_IN].map((chat) => {
      const file = unique("waiting");
      const wait = call("exec", { command: `touch ${file}; while [ -e ${file} ]; do sleep 0.1; done` });
      return { chat, file, answers: write(chat, CHILD, script(wait, { text: "Done." })) };
    });
    await until(() => waiting.every(({ file }) => exists(file)));
    await enforce(({ agents }) => (agents.defaults.userTimezone = zoneAt(23)));
    for (const { chat, file, answers } of waiting) {
      const heard = claw.log().split("Inbound message").length;
      write(chat, CHILD, unique("LATE"));
      await until(() => claw.log().split("Inbound message").length > heard);
      await gateway.request("sessions.list");
      fs.rmSync(path.join(claw.workspace, file));
      await until(() => answers().includes("Done.") && answers().includes("⚠️ Good night."));
    }

    const answers = write(CHILD, CHILD, unique("LATE"));
    assert.equal(await until(() => answers()[0]), "⚠️ Good night.");
    await playOnTelegram(ADULT, ADULT, []);
    await enforce(({ agents }) => (agents.defaults.userTimezone = zoneAt(12)));
    await playOnTelegram(CHILD, CHILD, []);
    assert.deepEqual(requestsWith("LATE"), []);
  });

  test("2: a job and a heartbeat use the cheap model with its own key, and a chat does not", async () => {
    const [task, beat, words] = ["task", "beat", "words"].map(unique);
    assert.equal((await runJob(await gateway.cron("add", dailyJob(task, { agentId: "main" })))).status, "ok");
    await gateway.request("wake", { mode: "now", text: beat, agentId: "main", sessionKey: "agent:main:main" });
    await until(() => requestsWith(beat).length > 0);
    await play(newChat(), [], words);
    const used = (text) =>
      requestsWith(text).map(({ body, headers }) => [body.model, /corp/.test(headers.authorization)]);
    assert.deepEqual([task, beat, words].map(used), [[["cheap", true]], [["cheap", true]], [["m1", false]]]);
  });

  test("2: a job on OpenClaw's own runtime is refused with the way out", async () => {
    const task = unique("task");
    const { error } = await runJob(await gateway.cron("add", dailyJob(task, { agentId: "builtin" })));
    assertIncludes(error, "corp/cheap", "copilot runtime");
    assert.deepEqual(requestsWith(task), []);
  });

  test("4: a command without a timeout gets one, however it is called", async () => {
    const impatient = (config, plugin) => {
      plugin.policies = JSON.parse(
        JSON.stringify(plugin.policies).replace('"timeoutSeconds":60', '"timeoutSeconds":1'),
      );
    };
    await enforce(impatient);
    const slow = { command: "sleep 8; echo FINISHED", yieldMs: 20_000 };
    const results = await Promise.all(
      [
        ["main", call("exec", slow)],
        ["main", use("exec", { ...slow, timeoutSeconds: 0 })],
        ["builtin", call("exec", slow)],
        ["coder", call("exec", { code: `return await exec(${JSON.stringify(slow)});`, title: "Wait" })],
      ].map(async ([agent, step]) => (await play(newChat(agent), [step])).results[0]),
    );
    for (const result of results) assert.match(result, /timed out|"timedOut":true/i);
    const patient = call("exec", { command: "sleep 2; echo FINISHED", timeoutSeconds: 30 });
    assertIncludes((await play(newChat(), [patient])).results[0], "FINISHED");
    await enforce();
  });

  test("5: a sender's twenty-first search is denied, in any chat, and another sender's is not", async () => {
    const searches = (count, word) => ({
      tools: Array.from({ length: count }, () => use("web_search", { query: unique(word) }).tools[0]),
    });
    const made = (word) => site.visits.filter(({ path, body }) => path === "/search" && body.includes(word)).length;
    await playOnTelegram(newGroup(), ADULT, [searches(12, "hers")]);
    const [last] = await playOnTelegram(ON_BUILT_IN, ADULT, [searches(8, "hers"), searches(1, "hers")]).then((it) =>
      it.slice(-1),
    );
    assertIncludes(last, "The limit of 20 such calls an hour is reached.");
    await playOnTelegram(newGroup(), OWNER, [searches(1, "his")]);
    assert.deepEqual([made("hers"), made("his")], [20, 1]);
  });

  for (const [runtime, chatOf] of Object.entries({ ours: newGroup, "OpenClaw's": () => ON_BUILT_IN })) {
    test(`6: mail goes only where the owner typed, on ${runtime} runtime`, async () => {
      const chat = chatOf();
      const [typed, others, forwarded, quoted, pasted] = ["Typed", "others", "forwarded", "quoted", "pasted"].map(
        (name) => `${unique(name)}@example.org`,
      );
      const origin = { type: "hidden_user", sender_user_name: "Someone", date: 1 };
      const replied = { message_id: 1, date: 1, chat: { id: chat, type: "supergroup" }, text: `Write to ${quoted}` };
      await playOnTelegram(chat, OWNER, [], `Our plumber is ${typed}.\n> From the letter: ${pasted}`);
      await playOnTelegram(chat, ADULT, [], `Write to ${others}`);
      await playOnTelegram(chat, OWNER, [], `Write to ${forwarded}`, { forward_origin: origin });

      const refused = [others, forwarded, quoted, pasted];
      const steps = [
        ...refused.map((to) => mail([to])),
        mail(typed, { cc: others }),
        mail(`Plumber <${typed.toLowerCase()}>`),
      ];
      const results = await playOnTelegram(chat, OWNER, steps, "Go on.", { reply_to_message: replied });
      for (const result of results.slice(0, -1)) assertIncludes(result, DENIED);
      assertLacks(results.at(-1), DENIED);
      assert.deepEqual([...refused, typed.toLowerCase()].map(mailed), [false, false, false, false, true]);
    });
  }

  test("6: an address is typed in one chat, and until that is reset", async () => {
    const [chat, address] = [newChat(), `${unique("typed")}@example.org`];
    assert.deepEqual((await play(chat, [mail(address)], `Tell ${address}`)).results, ["sent"]);
    assert.deepEqual((await play(newChat(), [mail(address)])).results, [DENIED]);
    await gateway.request("sessions.reset", { key: chat });
    assert.deepEqual((await play(chat, [mail(address)])).results, [DENIED]);
  });

  test("6: an address counts although the turn in which it was typed never reached the model", async (t) => {
    const [chat, address] = [newChat(), `${unique("typed")}@example.org`];
    const rules = [{ on: "turn", if: "prompt.contains('EARLY')", refuse: "Not yet." }];
    t.after(() => enforce());
    await enforce((_, { policies }) => policies.push({ use: "rules", name: "early", settings: { rules } }));
    await gateway.chat(chat, `EARLY: tell ${address}`);
    assert.deepEqual(requestsWith(address), []);
    assert.deepEqual((await play(chat, [mail(address)])).results, ["sent"]);
  });
}
