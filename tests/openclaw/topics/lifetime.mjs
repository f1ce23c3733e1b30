import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { script } from "../../support/model.mjs";
import { sha256 } from "../../support/shim.mjs";
import { textOf, until } from "../gateway.mjs";
import { claw, gateway, isAlive, LOGIN_TOKEN, newChat, nextRequest, requestsFor, say } from "../stage.mjs";
import { startStreaming, status, timesSeen, toolNames, toolResults, TOKENS, transcript } from "../stage.mjs";
import { agentDir, sessionIdOf } from "../stage.mjs";
import { tokenOf } from "./credentials.mjs";

const endless = () => script({ deltas: 20_000, gapMs: 50 });
const reload = () => gateway.request("plugins.reload", { plugins: [{ pluginId: "copilot" }] });
const roles = ({ body }) => body.messages.map(({ role }) => role);

export default function () {
  const veteran = newChat();

  test("an unrelated config edit keeps the shim and its threads", async () => {
    await say(veteran, script({ text: "a reply from long ago" }));
    const { pid } = await status();
    await gateway.editConfig((config) => (config.tools = { deny: ["probe_echo"] }));
    const request = await nextRequest(veteran);
    assert.ok(!toolNames(request).includes("probe_echo"));
    assert.deepEqual(roles(request), ["system", "user", "assistant", "user"]);
    assert.equal((await status()).pid, pid);
  });

  test("a change to the plugin's config lets a running turn finish, then replaces the shim", async () => {
    const { pid } = await status();
    const { done } = await startStreaming(newChat(), script({ deltas: 40, gapMs: 100 }));
    await gateway.editConfig((_, plugin) => {
      delete plugin.auth;
      Object.assign(plugin, { stallTimeoutMs: 5000, pool: { prewarm: false } });
    });
    assert.equal((await done).text.trim(), "tok ".repeat(40).trim());
    await until(() => !isAlive(pid));
    // Each agent's models are listed again, and no runtime stays for that.
    await until(async () => (await status()).runtimes.length === 0);
  });

  test("a change to the plugin's config is applied while OpenClaw would refuse to reload the plugin", async () => {
    await until(() => reload().catch(() => false));
    const chat = newChat();
    const { done } = await startStreaming(chat, endless());
    await assert.rejects(reload(), /retry after the work finishes/);
    await gateway.editConfig((_, plugin) => (plugin.auth = { useLoggedInUser: true }));
    assert.equal(await tokenOf("github"), LOGIN_TOKEN);
    await gateway.editConfig((_, plugin) => delete plugin.auth);
    assert.equal(await tokenOf("github"), TOKENS.OPENCLAW_GITHUB_TOKEN);
    await gateway.request("chat.abort", { sessionKey: chat });
    assert.equal((await done).state, "aborted");
  });

  for (const key of ["component", "caFile"]) {
    test(`a ${key} that cannot be read is named to the owner`, async () => {
      await gateway.editConfig((_, plugin) => (plugin[key] = path.join(claw.root, "absent-file")));
      const { error } = await gateway.chat(newChat(), "hello");
      await gateway.editConfig((_, plugin) => delete plugin[key]);
      assert.match(error, /the plugin cannot start: .*absent-file/);
    });
  }

  test("a stalled stream sends the turn to the fallback model", async () => {
    const prompt = script({ text: "in the end", cut: "stall", times: 1 });
    assert.match(await say(newChat("resilient"), prompt), /^(?!.*in the end.*in the end).*in the end/s);
    assert.deepEqual(
      requestsFor(prompt).map(({ body }) => body.model),
      ["m1", "spare"],
    );
  });

  test("a killed shim ends its turn with the reason, and the next turn continues the thread", async () => {
    const chat = newChat();
    await say(chat, "before the kill");
    const { done } = await startStreaming(chat, endless());
    const { pid, runtimes } = await status();
    process.kill(pid, "SIGKILL");
    assert.match((await done).error, /killed by SIGKILL/);
    await until(() => runtimes.every((runtime) => !isAlive(runtime.pid)), 5000);
    const request = await nextRequest(chat, script({}));
    assert.deepEqual(roles(request).slice(0, 3), ["system", "user", "assistant"]);
    assert.equal(timesSeen(request, "before the kill"), 1);
  });

  test("a shim that keeps dying is started later each time", async () => {
    const logged = claw.log().length;
    for (const delay of [500, 1000]) {
      process.kill((await status()).pid, "SIGKILL");
      await until(() => claw.log().includes(`in ${delay} ms at the earliest`, logged));
    }
    assert.equal(await say(newChat(), "back again?"), "ok");
  });

  test("a plugin reload cannot cut a turn short, and after one the next turn continues the thread", async () => {
    const chat = newChat();
    const { pid } = await status();
    const { done } = await startStreaming(chat, script({ deltas: 60, gapMs: 100 }));
    await assert.rejects(reload(), /retry after the work finishes/);
    assert.equal((await done).state, "final");
    await until(() => reload().catch(() => false));
    await until(() => !isAlive(pid));
    assert.deepEqual(roles(await nextRequest(chat)), ["system", "user", "assistant", "user"]);
  });

  test("a package built for another platform says so", async () => {
    const record = path.join(claw.pluginRoot, "bin/platform");
    const platform = fs.readFileSync(record);
    const { pid } = await status();
    fs.writeFileSync(record, "plan9-mips\n");
    try {
      process.kill(pid, "SIGKILL");
      await until(() => !isAlive(pid));
      assert.match((await gateway.chat(newChat(), "hello")).error, /built for plan9-mips, but this machine is/);
    } finally {
      fs.writeFileSync(record, platform);
    }
  });

  test("a gateway that stops takes its shim and runtimes with it", async () => {
    await say(newChat(), "one last turn");
    const { pid, runtimes } = await status();
    await gateway.stop();
    await until(() => [{ pid }, ...runtimes].every((child) => !isAlive(child.pid)), 5000);
  });

  test("openclaw agent --local continues the gateway's thread, with tools", async () => {
    const prompt = script({ tools: [{ name: "read", args: { path: "note.txt" } }] }, { text: "said locally" });
    const { stdout } = await claw.run(["agent", "--local", "--session-key", veteran, "--json", "-m", prompt]);
    const { payloads, meta } = JSON.parse(stdout);
    assert.deepEqual([payloads[0].text, meta.agentMeta.agentHarnessId], ["said locally", "copilot"]);
    const request = requestsFor(prompt).at(-1);
    assert.match(toolResults(request)[0], /the tide turns/);
    assert.deepEqual(roles(request).slice(0, 3), ["system", "user", "assistant"]);
  });

  test("the threads of chats that `sessions cleanup` has removed are erased", async () => {
    const chats = () => fs.readdirSync(path.join(agentDir("thinker"), "copilot/harness/chats"));
    const kept = newChat("thinker");
    // OpenClaw deletes the old chats of automations, and tells only the runtime of their last turn.
    const removed = "agent:thinker:hook:once";
    for (const args of [[kept], [removed], [removed, "--model", "scripted/builtin"]]) {
      await claw.run(["agent", "--local", "-m", "hello", "--session-key", ...args]);
    }
    const { config } = claw;
    claw.writeConfig({ ...config, session: { ...config.session, maintenance: { pruneAfter: "1s" } } });
    await claw.run(["sessions", "cleanup", "--agent", "thinker", "--enforce", "--active-key", kept]);
    claw.writeConfig(config);
    const before = chats().length;
    await gateway.start();
    await until(() => chats().length < before);
    assert.deepEqual([chats().length, chats().includes(sha256(await sessionIdOf(kept)))], [before - 1, true]);
  });

  test("after a restart a chat has its thread and each message once, and can be compacted", async () => {
    const stored = await transcript(veteran);
    assert.deepEqual([stored.length, textOf(stored.at(-1))], [8, "said locally"]);
    assert.equal(timesSeen(await nextRequest(veteran), "a reply from long ago"), 1);
    await until(() => reload().catch(() => false));
    assert.equal((await gateway.request("sessions.compact", { key: veteran })).compacted, true);
    assert.equal(timesSeen(await nextRequest(veteran), "a reply from long ago"), 0);
  });

  test("a gateway with no token at all uses the logged-in user, and lets a chat choose auto", async () => {
    assert.equal(await tokenOf("github"), LOGIN_TOKEN);
    const chat = newChat();
    assert.match(await say(chat, "/model github-copilot/auto"), /Model set to github-copilot\/auto/);
    assert.equal((await nextRequest(chat)).headers.authorization, `Bearer ${LOGIN_TOKEN}`);
  });
}
