// OpenClaw judges a config by the manifest's schema, which must take what the stock policies take and catch their typos.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deskFor } from "../support/cli.mjs";
import { chunkWith } from "../support/openclaw-chunks.mjs";
import { root } from "../support/shim.mjs";

const readJson = (file) => JSON.parse(fs.readFileSync(path.join(root, file), "utf8"));
const { configSchema: schema } = readJson("host-shim/openclaw/openclaw.plugin.json");
const { validateJsonSchemaValue } = await chunkWith("schema-validator-*.mjs", "validateJsonSchemaValue");

function faultsOf(entry) {
  const { errors = [] } = validateJsonSchemaValue({ schema, value: { policies: [entry] }, applyDefaults: true });
  return errors.map(({ text }) => text).join("\n");
}

/** Why the policy itself refuses the settings, if it does. */
async function refusalOf(desk, use, settings) {
  const input = `{ export: "admit", input: {}, outcome: "allow" }`;
  const { stderr } = await desk.cli(["policy", "test", use, "-", "--settings", JSON.stringify(settings)], { input });
  return /refused --settings: (.*)/.exec(stderr)?.[1];
}

const denies = { tool: "exec", action: "deny" };
const limited = { on: "call", limit: { perHour: 2 } };

const TAKEN = [
  [
    "budget",
    { creditsPerDay: 0, tokensPerTurn: 1e6, creditsPerMonth: null, by: "job", warnAt: " 80 % ", then: " a/b/c " },
  ],
  [
    "budget",
    { warnAt: 0.8, backgroundShare: 100, by: null, senders: { 5003: { creditsPerDay: 1.5, then: "a/b", by: null } } },
  ],
  ["redact", {}],
  ["redact", { kinds: ["ip"], regions: [" uk"], patterns: ["a+"], phrases: ["b"], except: ["c"], reversible: false }],
  ["tools", { default: "ask" }],
  [
    "tools",
    { rules: [{ ...denies, tool: ["Exec"], when: { sender: [5003], tainted: true }, unless: null, reason: null }] },
  ],
  [
    "rules",
    { rules: [limited, { on: "call", if: null, set: { a: [] }, limit: null }, { on: "turn", model: "a / b" }] },
  ],
];

const REFUSED = [
  ["budget", { creditPerDay: 5 }, "creditPerDay"],
  ["budget", { creditsPerDay: "5" }, "creditsPerDay"],
  ["budget", { creditsPerDay: -1 }, "creditsPerDay"],
  ["budget", { creditsPerDay: 5, by: "user" }, "allowed"],
  ["budget", { creditsPerDay: 5, warnAt: "80" }, "warnAt"],
  ["budget", { creditsPerDay: 5, warnAt: 120 }, "warnAt"],
  ["budget", { creditsPerDay: 5, then: "cheap" }, "then"],
  ["budget", { senders: { 5003: { creditsPerDay: 5, by: "chat" } } }, "5003.by"],
  ["budget", {}, "settings"],
  ["redact", { kinds: ["emails"] }, "kinds"],
  ["redact", { patterns: "a+" }, "patterns"],
  ["tools", {}, "settings"],
  ["tools", { rules: [{ ...denies, action: "block" }] }, "action"],
  ["tools", { rules: [{ tool: "exec" }] }, "action"],
  ["tools", { rules: [{ ...denies, unless: { senderIsOwner: true } }] }, "senderIsOwner"],
  ["rules", {}, "rules"],
  ["rules", { rules: [{ on: "turn", refuses: "No." }] }, "refuses"],
  ["rules", { rules: [{ on: "turn", deny: "No." }] }, "deny"],
  ["rules", { rules: [{ on: "call", refuse: "No." }] }, "refuse"],
  ["rules", { rules: [{ on: "call", limit: { perHour: 0 } }] }, "perHour"],
];

test("the schema takes what a policy takes, in any spelling of its name", async (t) => {
  const desk = await deskFor(t);
  for (const [use, settings] of TAKEN) {
    const verdicts = [await refusalOf(desk, use, settings), faultsOf({ use: ` ${use.toUpperCase()}`, settings })];
    assert.deepEqual(verdicts, [undefined, ""], JSON.stringify(settings));
  }
  assert.equal(faultsOf({ path: "budget.wasm", name: "budget", settings: { anything: 1 } }), "");
});

test("the schema refuses what a policy refuses, and names the setting", async (t) => {
  const desk = await deskFor(t);
  for (const [use, settings, named] of REFUSED) {
    assert.ok(await refusalOf(desk, use, settings), JSON.stringify(settings));
    for (const spelt of [use, `${use.toUpperCase()} `]) {
      assert.ok(faultsOf({ use: spelt, settings }).includes(named), JSON.stringify(settings));
    }
  }
  assert.match(faultsOf({ use: "budgte" }), /policies\.0\.use: .*"budget", "redact", "rules", "tools"/);
});

test("the schema lists just the names that a policy expects", async (t) => {
  const [desk, { budget, redact, rules, tools }] = [await deskFor(t), readJson("policies/settings.schema.json")];
  const [ofRules, ofTools] = [rules, tools].map(({ properties }) => properties.rules.items);
  for (const [use, settings, { properties, enum: values }] of [
    ["budget", { x: 1 }, budget],
    ["budget", { by: "x" }, budget.properties.by],
    ["redact", { x: 1 }, redact],
    ["redact", { kinds: ["x"] }, redact.properties.kinds.items],
    ["tools", { rules: [{ x: 1 }] }, ofTools],
    ["tools", { rules: [{ action: "x" }] }, ofTools.properties.action],
    ["tools", { rules: [{ when: { x: 1 } }] }, ofTools.properties.when],
    ["tools", { rules: [{ unless: { x: 1 } }] }, ofTools.properties.unless],
    ["rules", { rules: [{ x: 1 }] }, ofRules],
    ["rules", { rules: [{ limit: { x: 1 } }] }, ofRules.properties.limit],
    ["rules", { rules: [{ limit: { by: "x" } }] }, ofRules.properties.limit.properties.by],
  ]) {
    const expected = (await refusalOf(desk, use, settings)).split("expected one of ")[1].match(/[\w-]+/g);
    assert.deepEqual((values?.filter(Boolean) ?? Object.keys(properties)).sort(), expected.sort());
  }
});
