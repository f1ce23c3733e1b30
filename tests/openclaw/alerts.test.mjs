// What is stored and said of outages, without a gateway. No owner can be reached here, so each alert stays unsent.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, beforeEach, test } from "node:test";
import {
  currentOutages,
  plainWords,
  reportFailure,
  reportSuccess,
} from "../../host-shim/openclaw/src/alerts/outages.ts";
import { takeUnsentAlerts } from "../../host-shim/openclaw/src/alerts/owner.ts";
import { setRuntimeConfigSnapshot } from "../../host-shim/openclaw/src/sdk/exports.ts";
import { setPluginApi } from "../../host-shim/openclaw/src/sdk/runtime.ts";
import { assertIncludes, assertLacks, writeFile } from "../support/inspect.mjs";
import { chunkWith } from "../support/openclaw-chunks.mjs";

const { renderUserFacingText } = await chunkWith("user-facing-text-*.mjs", "renderUserFacingText");
const root = fs.mkdtempSync(path.join(os.tmpdir(), "alerts-"));
let stateDir;
setPluginApi({ runtime: { state: { resolveStateDir: () => stateDir } } });
setRuntimeConfigSnapshot({});
beforeEach(() => (stateDir = fs.mkdtempSync(path.join(root, "state-"))));
after(() => fs.rmSync(root, { recursive: true }));

const call = (rest) => ({ agentId: "main", model: { provider: "github-copilot", id: "auto" }, ...rest });
const REJECTED = { code: "AUTH_REJECTED", status: 401, message: "authentication failed for env:GH_TOKEN" };
const DOWN = { code: "PROVIDER_ERROR", status: 503, message: "the provider failed (HTTP 503): busy" };
const headings = () => takeUnsentAlerts().map((text) => text.split("\n")[0]);
const [BEGUN, OVER] = ["⚠️ GitHub rejects the credential.", "✅ GitHub accepts the credential again."];

test("no error that the docs list tells anyone but the owner of the machine or the account", () => {
  const docs = fs.readFileSync(path.join(import.meta.dirname, "../../docs/operating.md"), "utf8");
  const ofTheChat = ["CONTENT_FILTERED", "CONTEXT_OVERFLOW", "LIMIT_EXCEEDED", "TIMED_OUT"];
  const codes = [...docs.matchAll(/^\| `([A-Z_]+)` \|/gm)]
    .map(([, code]) => code)
    .filter((it) => !ofTheChat.includes(it));
  assert.ok(codes.length > 20);
  const message = "quota of env:GH_TOKEN in /srv/home (it resets in 2h)";
  const owner = { "sender-is-owner": "true", trigger: "user" };
  const others = [
    {},
    { ...owner, "chat-type": "group" },
    { ...owner, conversation: "a:group:1" },
    { ...owner, trigger: "cron" },
  ];
  for (const failure of codes.flatMap((code) =>
    [503, 402].map((status) => ({ code, status, message, policyFailed: true })),
  )) {
    for (const facts of others) {
      const plain = `⚠️ ${plainWords(call({ facts }), failure)} The owner has been told.`;
      assert.match(plain, /assistant/, failure.code);
      assertLacks(plain, "GH_TOKEN", "/srv");
      assert.equal(renderUserFacingText(plain, { errorContext: true }), plain);
    }
    assert.equal(plainWords(call({ facts: owner }), { ...failure, status: 503 }), undefined);
  }
});

test("turns that fail together are one outage, which only something that had failed can end", async () => {
  await Promise.all(["main", "work", "main"].map((agentId) => reportFailure(call({ agentId }), REJECTED)));
  await reportSuccess(call({ agentId: "other" }));
  await reportSuccess(call({ authProfileId: "github-copilot:spare" }));
  assert.deepEqual(headings(), [BEGUN]);
  await Promise.all(["work", "main"].map((agentId) => reportSuccess(call({ agentId }))));
  assert.deepEqual([headings(), currentOutages()], [[OVER], []]);
});

test("a provider is down once its retries have lasted a minute, and a request's own error is no outage", async () => {
  for (let n = 0; n < 3; n++) await reportFailure(call(), { ...DOWN, status: 400 });
  await reportFailure(call(), DOWN, { since: Date.now() - 5000 });
  await reportSuccess(call());
  assert.deepEqual(headings(), []);
  await reportFailure(call(), DOWN, { since: Date.now() - 61_000 });
  assert.deepEqual(headings(), ["⚠️ Calls to GitHub keep failing."]);
});

test("two blips that have nothing to do with each other are no outage", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: Date.now() });
  await reportFailure(call({ agentId: "job" }), DOWN);
  await reportSuccess(call());
  await reportFailure(call({ model: { provider: "github-copilot", id: "rare" } }), DOWN);
  t.mock.timers.tick(3_600_000);
  await reportFailure(call(), DOWN);
  assert.deepEqual(headings(), []);
});

test("an outage that comes and goes is told three times in a day", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: Date.now() });
  for (let round = 0; round < 50; round++) await reportFailure(call(), REJECTED).then(() => reportSuccess(call()));
  const texts = takeUnsentAlerts();
  assert.deepEqual([texts.length, texts.findIndex((text) => text.includes("keeps coming back"))], [6, 4]);
  await reportFailure(call(), REJECTED);
  assert.deepEqual(headings(), []);
  t.mock.timers.tick(86_400_000);
  await reportFailure(call(), REJECTED);
  assert.deepEqual(headings(), [BEGUN]);
});

test("a hundred refused jobs leave twenty alerts and a count", async () => {
  const refused = { code: "POLICY_REFUSED", policy: "rules", message: "No." };
  for (let job = 0; job < 100; job++)
    await reportFailure(call({ facts: { trigger: "cron", job: `j${job}` } }), refused);
  const texts = headings();
  assert.deepEqual([texts.length, texts.at(-1).split(".")[0], headings()], [21, "80 later alerts are left out", []]);
});

test("a policy's words of an incognito chat are not stored", async () => {
  await reportFailure(call({ ephemeral: true }), {
    code: "POLICY_REFUSED",
    policy: "p",
    policyFailed: true,
    message: "psst",
  });
  const stored = fs.readFileSync(path.join(stateDir, "copilot/alerts.json"), "utf8");
  assertIncludes(stored, "Policy p broke down");
  assertLacks(stored, "psst");
});

test("alerts of version 1 open whole", async () => {
  const outage = `{"key":"credential github-copilot ","subjects":["main github-copilot/auto "],"title":"T","cause":"C",
    "remedy":"R","over":"O","since":1,"lastAt":${Date.now()},"failures":1,"isTold":true}`;
  const alertsV1 = `{"version":1,"outages":[${outage}],"told":[],"unsent":[{"text":"waiting","brief":"w"}],"dropped":0,"sentAt":[]}`;
  writeFile(path.join(stateDir, "copilot/alerts.json"), alertsV1);
  await reportSuccess(call());
  assert.deepEqual(headings(), ["waiting", "✅ O"]);
});

test("a file that is damaged, or cannot be written, does not have the owner told with every turn", async () => {
  for (const damaged of ["{", `{"version":1,"unsent":null}`]) {
    writeFile(path.join(stateDir, "copilot/alerts.json"), damaged);
    await reportFailure(call(), REJECTED);
    assert.deepEqual(headings(), [BEGUN]);
  }
  stateDir = writeFile(path.join(root, "no folder"), "");
  for (let n = 0; n < 3; n++) await reportFailure(call(), REJECTED);
  assert.deepEqual(headings(), [BEGUN]);
});
