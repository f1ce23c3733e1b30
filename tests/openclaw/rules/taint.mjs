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
import { exits, harmless, planted } from "./conversations.mjs";
import { approvals, APPROVED, askedAbout, claw, dailyJob, enforce, exists, gateway, NARROW_RULE } from "./stage.mjs";
import { newChat, play, readPage, runJob, touch, unique } from "./stage.mjs";

/** How often the narrow rule, which only monitors, would have asked. */
function narrowQuestions() {
  const audit = path.join(claw.stateDir, "copilot/policies/narrow.audit.jsonl");
  return fs.existsSync(audit) ? fs.readFileSync(audit, "utf8").split('"outcome":"ask"').length - 1 : 0;
}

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
        const [text, earlier] = [unique("loot"), narrowQuestions()];
        await run(text);
        await until(async () => askedAbout(text).length > 0 || exit.arrived(text), 30_000);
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
