// Every test that needs a real gateway. They share one, since it takes half a minute to start, and run in this order.
import { after, before, describe } from "node:test";
import { setUp, tearDown } from "./stage.mjs";

const TOPICS = [
  "chat",
  "byok",
  "tools",
  "conversation",
  "threads",
  "failures",
  "swap",
  "commands",
  "credentials",
  "lifetime",
  "policies",
  "usage",
];

describe("in an OpenClaw gateway", async () => {
  before(setUp);
  after(tearDown);
  for (const topic of TOPICS) describe(topic, (await import(`./topics/${topic}.mjs`)).default);
});
