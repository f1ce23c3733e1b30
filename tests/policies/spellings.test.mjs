// The `tools` policy reads a name as OpenClaw does.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { toolPolicy } from "openclaw/plugin-sdk/agent-harness-runtime";
import { root, worldFor } from "../support/shim.mjs";
import { assertCases } from "./support.mjs";

const manual = fs.readFileSync(
  path.join(root, "node_modules/openclaw/docs/gateway/config-tools/tool-policy.md"),
  "utf8",
);
const groups = [...manual.matchAll(/^\| `(group:\w+)`/gm)]
  .map(([, name]) => name)
  .filter((name) => name !== "group:plugins");
const coreTools = toolPolicy.expandToolGroups(groups);
const tools = [...coreTools, "weather", "notes__search"];
const denying = (rule) => ({ rules: [{ tool: "exec", ...rule, action: "deny" }] });
const withholds = (tool, withheld) => ({
  export: "admit",
  input: { tools },
  settings: denying({ tool }),
  outcome: "withhold",
  tools: withheld,
});

test("a group or an alias matches the tools that it does in OpenClaw", (t) => {
  assert.ok(groups.length > 10);
  const asOpenClaw = (name) =>
    withholds(name, tools.filter(toolPolicy.createToolPolicyMatcher({ allow: [name] }, false)));
  return assertCases(t, "tools", [
    ...[...groups, " Group:FS ", "bash", "cron", "apply-patch"].map(asOpenClaw),
    withholds("group:plugins", ["canvas", "weather", "notes__search"]),
    withholds("bundle-mcp", ["notes__search"]),
  ]);
});

test("a sender is known by every spelling of the id, and only on the channel that it names", (t) => {
  const check = (sender, outcome, facts = { channel: "telegram", sender: "5003" }) => {
    return { export: "check", input: { tool: "exec" }, settings: denying({ when: { sender } }), facts, outcome };
  };
  const same = [
    5003,
    "telegram:5003",
    " Telegram:5003",
    "tg:5003",
    "id:5003",
    "channel:telegram:5003",
    "telegram:user:5003",
    "telegram:*",
  ];
  return assertCases(t, "tools", [
    ...same.map((sender) => check(sender, "deny")),
    ...["discord:5003", "channel:discord:5003", "telegram:500", "t*"].map((sender) => check(sender, "allow")),
    check("<@!77>", "deny", { channel: "discord", sender: "77" }),
    check("e164:+15550100", "deny", { channel: "whatsapp", sender: "+15550100" }),
    check("matrix:@ada:example.org", "deny", { channel: "matrix", sender: "@ada:example.org" }),
  ]);
});

test("a setting that could never match, or never compile, is refused at load", async (t) => {
  const world = await worldFor(t);
  for (const [entry, message] of [
    [{ use: "tools", settings: denying({ tool: "group:shell" }) }, /unknown group `shell`, expected one of fs, /],
    [{ use: "tools", settings: denying({ when: { sender: "@ada" } }) }, /takes an id/],
    [{ use: "tools", settings: denying({ unless: { sender: "username:ada" } }) }, /takes an id/],
    [{ use: "redact", settings: { patterns: [String.raw`(\w{500}){500}`] } }, /patterns\[0\]: .*too large/],
    [{ use: "redact", agents: [] }, /agents: name at least one/],
    [{ use: "redact", exceptModels: ["ollama"] }, /provider\/model/],
  ]) {
    await assert.rejects(world.addShim({ config: { policies: [entry] } }), { message });
  }
});
