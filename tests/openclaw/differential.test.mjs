// Everyday jobs on Telegram, each played on OpenClaw's own runtime and on this one, in one gateway.
// COPILOT_TEST_TOPICS names the topics to run, separated by commas.
import fs from "node:fs";
import { after, before, describe, test } from "node:test";
import { compare, play } from "./differential/job.mjs";
import { loadTopic, stage } from "./differential/stage.mjs";

const all = fs
  .readdirSync(new URL("differential/jobs", import.meta.url))
  .flatMap((file) => /^(.*)\.mjs$/.exec(file)?.[1] ?? []);
const names = process.env.COPILOT_TEST_TOPICS?.split(",") ?? all;
const topics = await Promise.all(names.map(loadTopic));

describe("the same job on OpenClaw's own runtime and on this one", () => {
  before(() => stage.start(topics));
  after(() => stage.close());
  topics.forEach(({ jobs }, at) =>
    describe(names[at], () => {
      for (const [name, job] of Object.entries(jobs)) test(name, async () => compare(job, await play(job)));
    }),
  );
});
