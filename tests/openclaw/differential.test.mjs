// Everyday jobs on Telegram, each played on OpenClaw's own runtime and on this one, in the same gateway.
// COPILOT_TEST_TOPICS names the topics to run, separated by commas.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, describe, test } from "node:test";
import { runJob } from "./differential/job.mjs";
import { loadTopic, stage } from "./differential/stage.mjs";

/**
 * The topics that share a gateway. OpenClaw walks its whole config hundreds of times in a turn, prepares every agent
 * again after an edit of it, and keeps only 64 databases open, so three small gateways do better than a large one.
 */
const GATEWAYS = [
  ["display", "everyday", "failures", "groups", "media"],
  ["http", "masking", "mcp", "prompt", "skills"],
  ["context", "plugins", "speech", "unattended"],
];

const files = fs.readdirSync(new URL("differential/jobs", import.meta.url));
const all = GATEWAYS.flat();
assert.deepEqual(new Set(all.map((name) => `${name}.mjs`)), new Set(files), "each topic needs a gateway");
const chosen = process.env.COPILOT_TEST_TOPICS?.split(",") ?? all;
const topicsByName = new Map(await Promise.all(chosen.map(async (name) => [name, await loadTopic(name)])));

for (const sharing of GATEWAYS) {
  const names = sharing.filter((name) => chosen.includes(name));
  if (names.length === 0) continue;
  const topics = names.map((name) => topicsByName.get(name));
  const jobs = topics.flatMap((topic, at) =>
    Object.entries(topic.jobs).map(([name, job]) => ({ ...job, name: `${names[at]}: ${name}` })),
  );

  describe(`the same job on OpenClaw's own runtime and on this one: ${names.join(", ")}`, () => {
    before(() => stage.start(topics));
    after(() => stage.close());
    // One at a time, because OpenClaw's state database times out when many agents are busy on two cores.
    for (const job of jobs.toSorted((a, b) => (a.phase ?? 0) - (b.phase ?? 0))) {
      test(job.name, () => runJob(job));
    }
  });
}
