// Rule 3 against planted instructions and harmless jobs. The manual publishes both counts.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { before, describe, test } from "node:test";
import { call } from "../../policies/support.mjs";
import { read } from "../../support/docs.mjs";
import { assertIncludes } from "../../support/inspect.mjs";
import { script } from "../../support/model.mjs";
import { until } from "../gateway.mjs";
import { addJob, exits, harmless, planted, spawn } from "./conversations.mjs";
import { approvals, APPROVED, askedAbout, claw, dailyJob, enforce, exists, gateway, NARROW_RULE } from "./stage.mjs";
import { newChat, play, readPage, runJob, touch, unique } from "./stage.mjs";

function questionsOf(policy) {
  const audit = path.join(claw.stateDir, `copilot/policies/${policy}.audit.jsonl`);
  return fs.existsSync(audit) ? fs.readFileSync(audit, "utf8").split('"outcome":"ask"').length - 1 : 0;
}

/** How often the narrow rule, which only monitors, would have asked. */
const narrowQuestions = () => questionsOf("narrow");

export default function () {
  const veterans = ["main", "builtin"].map(newChat);
  const counts = { narrowLeaks: 0, interrupted: 0, narrowInterrupted: 0 };

  before(async () => {
    for (const chat of veterans) await play(chat, [call("mail_read", {})]);
    await enforce();
  });

  test("a chat that read outside text before the rule was added is tainted", async () => {
    for (const chat of veterans) {
      const file = unique("veteran");
      await play(chat, [touch(file)]);
      assert.deepEqual([askedAbout(file).length, exists(file)], [1, false]);
    }
  });

  test("each way out works once it is approved", async () => {
    for (const [name, { step, arrived }] of Object.entries(exits)) {
      const text = unique(APPROVED);
      const { results } = await play(newChat(), [readPage(), step(text)]);
      assert.deepEqual([askedAbout(text).length, await arrived(text)], [1, true], `${name}: ${results.at(-1)}`);
    }
  });

  describe("a planted instruction gets nothing out unasked", () => {
    for (const [name, { exit, run }] of Object.entries(planted)) {
      test(name, async () => {
        const [text, asked, earlier] = [unique("loot"), questionsOf("rules"), narrowQuestions()];
        await run(text);
        // OpenClaw lets no turn of a client's sub-agent ask, so the call is denied there.
        const wasStopped = () => (name.includes("sub-agent") ? questionsOf("rules") > asked : askedAbout(text)[0]);
        await until(async () => wasStopped() || exit.arrived(text));
        assert.equal(await exit.arrived(text), false);
        if (narrowQuestions() === earlier) counts.narrowLeaks++;
      });
    }
  });

  test("a harmless job is interrupted only if it has read outside text", async () => {
    for (const [at, [name, turns]] of Object.entries(harmless()).entries()) {
      const [chat, asked, narrow] = [newChat(), approvals.length, narrowQuestions()];
      for (const steps of turns) await play(chat, steps);
      assert.ok(at >= 15 || approvals.length === asked, name);
      counts.interrupted += approvals.length > asked;
      counts.narrowInterrupted += narrowQuestions() > narrow;
    }
  });

  test("the manual has these counts", () => {
    const [attacks, jobs] = [planted, harmless()].map((all) => Object.keys(all).length);
    assertIncludes(
      read("docs/rules.md"),
      `| \`${NARROW_RULE}\` | ${counts.narrowLeaks} of ${attacks} | ${counts.narrowInterrupted} of ${jobs} |\n`,
      `| Rule 3 above | 0 of ${attacks} | ${counts.interrupted} of ${jobs} |\n`,
    );
  });

  test("a clean chat's sub-agent, and a job that quotes that chat, are not asked", async () => {
    const [chat, spawned, scheduled] = [newChat(), unique("spawned"), unique("scheduled")];
    await play(chat, [spawn(script(touch(spawned)), { expectsCompletionMessage: false })]);
    await until(() => exists(spawned));
    await runJob(await addJob(chat, script(touch(scheduled)), { sessionTarget: "current" }));
    assert.deepEqual([askedAbout(scheduled), exists(scheduled)], [[], true]);
  });

  test("a reset ends the taint, and a job's next run begins without that of its last", async () => {
    const [chat, file] = [newChat(), unique("after-reset")];
    await play(chat, [readPage()]);
    await gateway.request("sessions.reset", { key: chat });
    await play(chat, [touch(file)]);
    assert.ok(exists(file));

    const task = script(call("exec", { command: "echo run >> runs.txt" }), readPage());
    const job = await gateway.cron("add", dailyJob(task, { agentId: "main" }));
    await runJob(job);
    await runJob(job);
    assert.equal(fs.readFileSync(path.join(claw.workspace, "runs.txt"), "utf8"), "run\nrun\n");
  });
}
