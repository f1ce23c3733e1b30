// Everyday jobs on Telegram, each played on OpenClaw's own runtime and on this one, in one gateway.
// COPILOT_TEST_TOPICS names the topics to run, separated by commas.
import fs from "node:fs";
import { after, before, describe, test } from "node:test";
import { runJob } from "./differential/job.mjs";
import { loadTopic, stage } from "./differential/stage.mjs";

const all = fs
  .readdirSync(new URL("differential/jobs", import.meta.url))
  .flatMap((file) => /^(.*)\.mjs$/.exec(file)?.[1] ?? []);
const names = process.env.COPILOT_TEST_TOPICS?.split(",") ?? all;
const topics = await Promise.all(names.map(loadTopic));

const jobs = topics.flatMap((topic, at) =>
  Object.entries(topic.jobs).map(([name, job]) => ({ ...job, name: `${names[at]}: ${name}` })),
);

describe("the same job on OpenClaw's own runtime and on this one", () => {
  before(() => stage.start(topics));
  after(() => stage.close());
  // One at a time, because OpenClaw's state database times out when many agents are busy on two cores.
  for (const job of jobs.toSorted((a, b) => (a.phase ?? 0) - (b.phase ?? 0))) {
    test(job.name, () => runJob(job));
  }
});
