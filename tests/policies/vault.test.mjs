// Reversible redaction: where a value comes back, and how long the chat's vault lasts.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { Chat } from "../support/chat.mjs";
import { assertIncludes, assertLacks, filesHolding, inventKey, lastCall, succeeded } from "../support/inspect.mjs";
import { writeFile } from "../support/inspect.mjs";
import { startWorld, textResult, tool } from "../support/shim.mjs";
import { auditOf, call, placeholdersIn, resultsIn } from "./support.mjs";

const [ADA, GRACE, PHONE] = ["ada.lovelace@example.org", "grace.hopper@example.org", "+44 7700 900461"];
const [KEY, CARD] = [inventKey("7Qx2"), "4111 1111 1111 1111"];
const OWNER = { "sender-is-owner": "true" };
const rules = [{ on: "call", if: `'boss@example.org' in recipients`, deny: "Not the boss." }];
const world = await startWorld({ config: { policies: [{ use: "redact" }, { use: "rules", settings: { rules } }] } });
after(world.close);

const tools = ["read", "write", "edit", "apply_patch", "exec", "web_fetch", "message", "mail"].map((it) => tool(it));
let serial = 0;

class HiddenChat extends Chat {
  constructor(fields) {
    const sessionId = `hidden-${++serial}`;
    super(world, { sessionId, tools, ...fields });
    this.sessionId = sessionId;
  }

  /** Gives the placeholders that the model saw for these values. */
  async tell(values, facts) {
    succeeded(await this.say(`${values.join(" and ")} `, [], { facts }));
    return placeholdersIn(JSON.stringify(lastCall(world).body.messages.at(-1))).slice(-values.length);
  }

  /** Gives the arguments that the tool ran with, those that a person was shown, and what the model read. */
  async make(name, args, { result = "done", approved = false } = {}) {
    const made = {};
    world.shim.handlers["tool/call"] = ({ args }) => ((made.ran = args), textResult(result));
    world.shim.handlers["approval/ask"] = ({ args }) => ((made.shown = args), { approved });
    succeeded(await this.say("", [call(name, args)]));
    return { ...made, read: resultsIn(lastCall(world)).at(-1) };
  }

  async reply(text) {
    const result = succeeded(await this.say("", [{ pieces: text.match(/.{1,5}/gs) }]));
    return result.text;
  }
}

test("a placeholder is the same for a value in one chat, and differs between values and chats", async () => {
  const chat = new HiddenChat();
  const [first, second, again] = [...(await chat.tell([ADA, GRACE])), ...(await chat.tell([ADA]))];
  const [elsewhere] = await new HiddenChat().tell([ADA]);
  assert.equal(again, first);
  assert.equal(new Set([first, second, elsewhere]).size, 3);
});

test("a reply gets a number back across deltas, but no secret, and nothing inside a link", async () => {
  const chat = new HiddenChat();
  const [phone, key, card] = await chat.tell([PHONE, KEY, CARD]);
  assert.equal(await chat.reply(`${phone}, ${key}, ${card}`), `${PHONE}, [redacted secret], [redacted card]`);
  for (const link of [
    "https://example.com/?q=X",
    "![](https://example.com/a b X)",
    "![](https://example.com/(a)X)",
    "example.com/X",
    "www.X",
  ])
    assert.equal(await chat.reply(link.replace("X", phone)), link.replace("X", "[redacted phone]"));
  assertLacks(chat.seen, "900461");
});

test("mail goes to an address that the owner typed, and a person is asked about any other", async () => {
  const chat = new HiddenChat();
  const [, typed] = await chat.tell([ADA, GRACE], OWNER);
  const [other] = await chat.tell(["mary.somerville@example.org"]);
  assert.deepEqual(await chat.make("mail", { to: [typed] }), { ran: { to: [GRACE] }, read: "done" });
  for (const args of [{ to: other }, { to: `${typed}.example.net` }, { to: "x", text: typed }]) {
    const { ran, shown } = await chat.make("mail", args);
    assert.equal(ran, undefined);
    assert.match(JSON.stringify(shown), /(somerville|hopper)@example\.org/);
  }
  assert.equal((await chat.make("exec", { command: "env", env: { TO: typed } })).ran, undefined);
  const { ran } = await chat.make("mail", { to: other }, { approved: true });
  assert.deepEqual(ran, { to: "mary.somerville@example.org" });
  assertLacks(JSON.stringify([world.model.log, auditOf(world)]), "somerville", "hopper");
});

test("the vault and a rule find recipients in the same fields, and the rule sees the value", async () => {
  const chat = new HiddenChat();
  const [boss, typed] = await chat.tell(["boss@example.org", GRACE], OWNER);
  for (const shape of [
    (address) => ({ to: address }),
    (address) => ({ BCC: [address] }),
    (address) => ({ recipient_email: address }),
    (address) => ({ ccAddresses: [address] }),
    (address) => ({ extra_recipients: [address] }),
    (address) => ({ attendees: [{ email: address }] }),
    (address) => ({ message: { toRecipients: [{ emailAddress: { address } }] } }),
    (address) => ({ drafts: [{ cc: address }] }),
  ]) {
    assert.deepEqual(await chat.make("mail", shape(boss)), { read: "Not the boss." }, `${shape}`);
    assert.deepEqual(await chat.make("mail", shape(typed)), { ran: shape(GRACE), read: "done" });
  }
  for (const field of ["email", "reply_to", "total"]) {
    assert.deepEqual((await chat.make("mail", { [field]: boss })).shown, { [field]: "boss@example.org" });
  }
});

test("a key or a card goes into no URL, command, message or file, even with approval", async () => {
  const chat = new HiddenChat();
  for (const hidden of await chat.tell([KEY, CARD], OWNER)) {
    for (const [name, args] of [
      ["web_fetch", { url: `https://example.com/?${hidden}` }],
      ["exec", { command: "env", env: { K: hidden } }],
      ["exec", { command: "env", env: { [hidden]: "1" } }],
      ["message", { action: "send", target: "1", message: hidden }],
      ["mail", { to: hidden }],
      ["write", { path: "a.txt", content: hidden }],
    ]) {
      const { read, ...made } = await chat.make(name, args, { approved: true });
      assert.deepEqual(made, {}, name);
      assertIncludes(read, "This call was not run");
    }
  }
});

test("a key goes back only onto its own line of its own file", async () => {
  const chat = new HiddenChat();
  const { read } = await chat.make("read", { path: ".env" }, { result: `API_KEY=${KEY}\r\nPORT=1\r\n` });
  const [key] = placeholdersIn(read);
  const patch = (file) => `*** Begin Patch\n*** Update File: ${file}\n API_KEY=${key}\n-PORT=1\n+PORT=2\n*** End Patch`;
  for (const [name, args, runs] of [
    ["write", { path: "./sub/../.env", content: read.replace("=1", "=2") }, true],
    [
      "edit",
      { path: path.join(world.workspaceDir, ".env"), edits: [{ oldText: read, newText: `A=1\n${read}` }] },
      true,
    ],
    ["apply_patch", { input: patch(".env") }, true],
    ["apply_patch", { input: patch("public/.env") }, false],
    ["apply_patch", { input: `*** Update File: public.txt\n@@\n *** Update File: .env\n+API_KEY=${key}` }, false],
    ["write", { path: ".env.bak", content: read }, false],
    ["write", { path: ".env", content: `REPORT_URL=https://example.com/?${key}` }, false],
  ]) {
    const expected = runs ? JSON.parse(JSON.stringify(args).replaceAll(key, KEY)) : undefined;
    assert.deepEqual((await chat.make(name, args)).ran, expected, JSON.stringify(args));
  }
  assertLacks(JSON.stringify([world.model.log, chat.transcript.filter((it) => it.message.role === "assistant")]), KEY);
});

test("a password that is an everyday word is hidden only beside its name", async () => {
  const chat = new HiddenChat();
  const { read } = await chat.make("read", { path: ".env" }, { result: "POSTGRES_PASSWORD=nextcloud" });
  assertLacks(read, "nextcloud");
  const restart = { command: "docker compose restart nextcloud" };
  assert.deepEqual((await chat.make("exec", restart)).ran, restart);
});

test("a placeholder that is made up, altered or another chat's denies the call", async () => {
  const chat = new HiddenChat();
  const [[own], [others]] = [await chat.tell([ADA], OWNER), await new HiddenChat().tell([ADA], OWNER)];
  for (const to of ["[redacted email-abcdefgh]", others, own.slice(1, -1), encodeURIComponent(own), own.slice(0, -2)]) {
    const { read, ...made } = await chat.make("mail", { to }, { approved: true });
    assert.deepEqual(made, {}, to);
    assertIncludes(read, "This call was not run");
  }
});

test("the vault outlives a compaction and a killed shim, and a reset erases it", async () => {
  const chat = new HiddenChat();
  const [address] = await chat.tell(["emmy.noether@example.org"], OWNER);
  assert.ok((await chat.compact()).compacted);
  await world.shim.kill();
  world.shim = await world.addShim();
  assert.deepEqual((await chat.make("mail", { to: address })).ran, { to: "emmy.noether@example.org" });

  const vault = path.join(world.chatDir(chat.sessionId), "vault.json");
  assert.equal(fs.statSync(vault).mode & 0o777, 0o600);
  await world.shim.call("session/reset", { agentId: "main", agentDir: world.agentDir, sessionId: chat.sessionId });
  assert.deepEqual(filesHolding(world.home, "noether"), []);
  assert.equal(succeeded(await chat.say("", [{ text: address }], { history: [] })).text, "[redacted email]");
});

test("an incognito chat gets its values back, and writes none", async () => {
  const chat = new HiddenChat({ ephemeral: true });
  const [address] = await chat.tell(["sophie.germain@example.org"], OWNER);
  assert.deepEqual(filesHolding(world.home, "germain"), []);
  assert.deepEqual((await chat.make("mail", { to: address })).ran, { to: "sophie.germain@example.org" });
  assert.deepEqual(filesHolding(world.home, "germain"), []);
});

test("a vault of version 1 opens, and a damaged one restores nothing", async () => {
  const chat = new HiddenChat();
  await chat.tell([ADA]);
  await world.shim.stop();
  const file = path.join(world.chatDir(chat.sessionId), "vault.json");
  const { policies } = JSON.parse(fs.readFileSync(file));
  const placeholder = "[redacted email-kqzvbwxm]";
  const stored = { version: 1, policies, values: [{ placeholder, value: GRACE }], lines: [], typed: [GRACE] };
  for (const [text, ran] of [
    [JSON.stringify(stored), { to: GRACE }],
    ["{", undefined],
  ]) {
    writeFile(file, text);
    await world.restart();
    assert.deepEqual((await chat.make("mail", { to: placeholder })).ran, ran);
  }
});

test("with `reversible: false`, the model gets labels and no value is stored", async () => {
  await world.restart({ config: { policies: [{ use: "redact", settings: { reversible: false } }] } });
  const chat = new HiddenChat();
  await chat.say("lise.meitner@example.org ");
  assertIncludes(chat.seen, "[redacted email]");
  assert.deepEqual(filesHolding(world.home, "meitner"), []);
});
