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
  Object.entries(topic.jobs).map(([name, job], place) => ({ ...job, name: `${names[at]}: ${name}`, place })),
);
const testJob = (job) => test(job.name, () => runJob(job));

describe("the same job on OpenClaw's own runtime and on this one", () => {
  before(() => stage.start(topics));
  after(() => stage.close());
  // OpenClaw makes one call to Telegram each second in a chat, so a job mostly waits. The topics take turns, because
  // the jobs of one topic often need the same assistant.
  const together = jobs.filter(({ alone }) => !alone).sort((a, b) => a.place - b.place);
  describe("side by side", { concurrency: 5 }, () => together.forEach(testJob));
  describe("alone", { concurrency: 1 }, () => {
    for (const kind of [true, "last"]) jobs.filter(({ alone }) => alone === kind).forEach(testJob);
  });
});
