// The time to read and print the usage of 400 days of 2,000 calls, from 200 causes.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { formatUsage } from "../../../host-shim/openclaw/src/commands/usage-text.ts";
import { writeFile } from "../../support/inspect.mjs";
import { startWorld } from "../../support/shim.mjs";
import { interleave, sample } from "../measure.mjs";

const [CALLS, CAUSES] = [2000, 200];
const dateOf = (age) => new Date(Date.now() - age * 86_400_000).toISOString().slice(0, 10);

export async function usage(bench) {
  const world = await startWorld();
  try {
    const { shim, agentDir, copilotHome } = world;
    const facts = {
      trigger: "user",
      conversation: "agent:main:telegram:group:-100CAUSE",
      channel: "telegram",
      sender: "5000CAUSE",
    };
    const model = world.byokModel({ cost: { input: 3, output: 15 } });
    const turn = () =>
      shim.run(world.byok({ model, sessionId: "s", facts, names: { chatName: "Harbour", senderName: "Ada" } }));
    await turn();
    await turn();
    const fileOf = (age) => path.join(copilotHome, `harness/usage/${dateOf(age)}.jsonl`);
    const line = fs.readFileSync(fileOf(0), "utf8").split("\n").at(-1);
    const day = Array.from({ length: CALLS }, (_, n) => `\n${line.replaceAll("CAUSE", n % CAUSES)}`).join("");
    const days = bench.size(400);
    for (let age = 0; age < days; age++) writeFile(fileOf(age), day);

    async function print() {
      const stored = await shim.call("usage/read", { agentId: "main", agentDir, detail: "causes" });
      assert.ok(stored.days.reduce((sum, { turns }) => sum + turns, 0) >= days * CALLS);
      formatUsage({ agents: [{ agentId: "main", ...stored }] }, ["day", "chat"]);
    }
    async function lineFor(measure) {
      const [samples] = await interleave([{}], { rounds: bench.rounds(10), discard: 1 }, (it) => sample(it, print));
      return { measure, route: "either", unit: "ms", ours: samples.map(({ wall }) => wall) };
    }
    const unsummed = await lineFor("Usage report, nothing summed");
    // A day's first call sums up the days before it.
    fs.rmSync(fileOf(0));
    await turn();
    fs.appendFileSync(fileOf(0), day);
    return [await lineFor("Usage report"), unsummed];
  } finally {
    await world.close();
  }
}
