// The sums, names and addresses behind the bill's reports and alerts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { findCause } from "../../host-shim/openclaw/src/commands/find-cause.ts";
import { formatCsv, formatUsage } from "../../host-shim/openclaw/src/commands/usage-text.ts";
import { project, rowsOf } from "../../host-shim/openclaw/src/commands/usage.ts";
import { ownersAddress } from "../../host-shim/openclaw/src/alerts/address.ts";

const totals = (more) => ({
  turns: 1,
  input: 10,
  output: 1,
  cacheRead: 0,
  cacheWrite: 0,
  credits: 1,
  premiumRequests: 0,
  ...more,
});
const agentWith = (...causes) => ({
  agentId: "main",
  days: [],
  causes: causes.map((cause) => ({ cause, totals: totals() })),
});

test("a projection continues the pace of the quota's month, or else of the calendar's", () => {
  const on = (date) => Date.parse(`2027-04-${date}Z`);
  assert.equal(project(100, undefined, on("11T00:00")), 300);
  assert.equal(project(100, "2027-04-21", on("11T00:00")), (100 * 31) / 21);
  assert.equal(project(100, "2999-01-01", on("11T00:00")), 300);
  assert.equal(project(10, undefined, on("01T00:05")), 300);
  const quota = { inCredits: true, entitlement: 1500, used: 600, remainingPercent: 60, projected: 1800 };
  assert.match(formatUsage({ agents: [{ ...agentWith(), quotas: [quota] }] }), /on course for 1,800 \(120% of it\)/);
});

test("premium requests that were stored without a price count at the list price, marked as an estimate", () => {
  const models = {
    "p/old": totals({ credits: 0, premiumRequests: 3 }),
    "p/cut": totals({ estimatedCalls: 1 }),
    "p/new": totals({ credits: 4, premiumRequests: 1 }),
  };
  const rows = rowsOf([{ agentId: "main", days: [{ date: "2027-01-01", models }] }], "model");
  assert.deepEqual(
    rows.map(({ id, dollars, estimated }) => [id, dollars, estimated]),
    [
      ["p/old", 0.12, true],
      ["p/new", 0.04, false],
      ["p/cut", 0.01, true],
    ],
  );
});

test("in CSV, no name becomes a formula, a number or another row", () => {
  const cellOf = (chatName) =>
    formatCsv("chat", rowsOf([agentWith({ chat: "c", chatName })], "chat"))
      .split("\r\n")[1]
      .split(',"c",')[0];
  for (const name of ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", "007", "1/2"])
    assert.equal(cellOf(`\t\r ${name}`), `"'${name}"`);
  assert.equal(cellOf('Bo\n=1,"x"'), '"Bo =1,""x"""');
});

test("a name that a sender has borrowed is ambiguous, but not that of their own direct chat", () => {
  const group = { chat: "agent:main:telegram:group:-1", chatName: "Family" };
  const agents = [
    agentWith(
      { ...group, sender: "telegram:6", senderName: "family" },
      { chat: "agent:main:telegram:direct:7", chatName: "Ada", sender: "telegram:7", senderName: "Ada" },
      { chat: "agent:main:cron:j", job: "j", jobName: "Tides" },
    ),
  ];
  const find = (typed) => findCause(agents, ["sender", "job", "chat"], typed);
  assert.throws(() => find("Family"), /fits several/);
  assert.deepEqual(
    [" ADA ", "6", "tides", group.chat].map((typed) => find(typed).id),
    ["telegram:7", "telegram:6", "j", group.chat],
  );
  assert.equal(find("j").chat, "agent:main:cron:j");
});

test("the owner's address is the first that a channel reaches, and never one of several allowed senders", () => {
  const channels = {
    defaults: {},
    discord: { enabled: false },
    telegram: { allowFrom: [1, 2] },
    whatsapp: { allowFrom: ["+15550100", "*"] },
  };
  const addressOf = (ownerAllowFrom, more) => {
    const address = ownersAddress({ channels, commands: { ownerAllowFrom }, ...more }, "main");
    return address && Object.values(address).filter(Boolean).join(" ");
  };
  assert.equal(addressOf(["*", "discord:9", "slack:9", " Telegram:2 "]), "telegram Telegram:2");
  assert.equal(addressOf(["+15550100"]), "whatsapp +15550100");
  assert.deepEqual([addressOf(["9"]), addressOf(["telegram:*"]), addressOf([])], [undefined, undefined, undefined]);
  const bindings = [{ agentId: "main", match: { channel: "telegram", accountId: "home" } }];
  const alone = { telegram: { accounts: { home: { allowFrom: [7] } } } };
  assert.equal(addressOf(undefined, { channels: alone, bindings }), "telegram home 7");
});
