// Chats that a release left must go on as they would have in that release: on the same thread, under the same keys.
//
// A build of commit 5e795e4 wrote each file in released/recordings/, and they are never edited. To add a chat:
//
//   COPILOT_HARNESS_BIN=<that build> node tests/runtime/released/record.mjs NAME
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { auditOf } from "../policies/support.mjs";
import { failed, writeFile } from "../support/inspect.mjs";
import { worldFor } from "../support/shim.mjs";
import { CHATS, POLICED } from "./released/chats.mjs";
import { startDesk, takeUp } from "./released/desk.mjs";

const recording = (name) =>
  JSON.parse(fs.readFileSync(path.join(import.meta.dirname, `released/recordings/${name}.json`)));

const [plain, policed] = await Promise.all([startDesk(), startDesk(POLICED)]);
after(() => Promise.all([plain.close(), policed.close()]));

for (const [name, chat] of Object.entries(CHATS)) {
  test(`the released chat "${name}" goes on as it did in the release`, async () => {
    const { outcome: expected, ...left } = recording(name);
    const outcome = await takeUp(chat.config ? policed : plain, name, chat, left);
    // A binding may gain fields.
    const binding = Object.fromEntries(Object.keys(expected.binding).map((field) => [field, outcome.binding[field]]));
    assert.deepEqual({ ...outcome, binding }, expected);
  });
}

const accounts = Object.entries(recording("redacted").accounts);
const accountFile = (ending) => accounts.find(([file]) => file.endsWith(ending));

test("what the release counted against a budget stays spent", async (t) => {
  const world = await worldFor(t, { config: { policies: [{ use: "budget", settings: { tokensPerMonth: 100 } }] } });
  const [file, text] = accountFile("budget.counters.jsonl");
  const thisMonth = text
    .replace(/ \d{4}-\d\d /g, ` ${new Date().toISOString().slice(0, 7)} `)
    .replace(/(?<="expires":)\d+/g, 2 ** 40);
  writeFile(path.join(world.home, file), thisMonth);
  assert.match(failed(await world.shim.run(world.byok()), "POLICY_REFUSED").message, /105 of 100 tokens/);
});

test("the release's audit opens whole", () => {
  const [file, text] = accountFile("budget.audit.jsonl");
  plain.restore({ [file]: text });
  assert.deepEqual(auditOf(plain.world), text.trim().split("\n").map(JSON.parse));
});

test("the release's usage opens whole", async () => {
  const [file, text] = accounts.find(([name]) => name.startsWith("harness/usage/"));
  const agentDir = path.join(plain.world.home, "released");
  writeFile(path.join(agentDir, "copilot", file), text);
  const totals = { turns: 1, input: 100, output: 5, cacheRead: 0, cacheWrite: 0, credits: 0, premiumRequests: 0 };
  assert.partialDeepStrictEqual(await plain.world.shim.call("usage/read", { agentId: "main", agentDir }), {
    days: [{ date: path.basename(file, ".jsonl"), ...totals, models: { "acme/acme-1": totals } }],
  });
});
