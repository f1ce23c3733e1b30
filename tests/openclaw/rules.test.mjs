// Rules, taint and reversible redaction in one gateway. The topics run in this order.
import { after, before, describe } from "node:test";
import { setUp, tearDown } from "./rules/stage.mjs";

describe("in a household's gateway", async () => {
  before(setUp);
  after(tearDown);
  for (const topic of ["taint", "six-rules", "redaction"])
    describe(topic, (await import(`./rules/${topic}.mjs`)).default);
});
