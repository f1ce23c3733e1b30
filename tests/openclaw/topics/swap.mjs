import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { writeFile } from "../../support/inspect.mjs";
import { script } from "../../support/model.mjs";
import { embeddedComponent, sha256, withSection } from "../../support/shim.mjs";
import { until } from "../gateway.mjs";
import { claw, gateway, isAlive, newChat, say, status } from "../stage.mjs";

const CHATS = 20;
const SWAPS = 100;

function variant(name) {
  const shim = path.join(claw.pluginRoot, "bin/copilot-harness");
  const bytes = withSection(embeddedComponent(claw.env, shim), name);
  return {
    path: writeFile(path.join(claw.root, `${name}.wasm`), bytes),
    sha256: sha256(bytes),
  };
}

const swap = (file) => gateway.request("copilot.swap", { path: file.path });

export default function () {
  test("100 swaps while 20 chats stream and call tools fail no turn, restart nothing and leak no memory", async (t) => {
    const files = [variant("left"), variant("right")];
    const chats = Array.from({ length: CHATS }, () => newChat());
    const turn = async (chat) => {
      const prompt = script({ tools: [{ name: "probe_echo" }] }, { deltas: 40, gapMs: 100 });
      assert.equal((await say(chat, prompt)).trim(), "tok ".repeat(40).trim());
    };
    for (const file of files) await swap(file);
    await Promise.all(chats.map(turn));
    const before = await status();

    let swaps = 0;
    let drained = false;
    const load = Promise.all(
      chats.map(async (chat) => {
        while (swaps < SWAPS) await turn(chat);
      }),
    );
    load.catch(() => (swaps = SWAPS));
    for (; swaps < SWAPS; swaps++) {
      await until(async () => (await status()).attempts > 0);
      const file = files[swaps % 2];
      assert.equal((await swap(file)).component.sha256, file.sha256);
      drained ||= (await status()).draining.length > 0;
    }
    await load;

    const after = await status();
    const pidsOfMain = ({ runtimes }) => runtimes.filter(({ agentId }) => agentId === "main").map(({ pid }) => pid);
    t.diagnostic(
      `${after.usage.main.turns - before.usage.main.turns} turns; shim RSS ${before.rssBytes} to ${after.rssBytes}`,
    );
    assert.ok(drained, "some turn finished on a component that had been swapped out");
    assert.deepEqual([after.pid, after.draining, after.recentErrors], [before.pid, [], before.recentErrors]);
    assert.ok(pidsOfMain(after).every((pid) => pidsOfMain(before).includes(pid)));
    // Keeping even a tenth of the compiled components would pass this margin.
    assert.ok(after.rssBytes < before.rssBytes + 20e6);
  });

  test("a swap needs the admin scope, and the status does not", async () => {
    const operator = await gateway.connect(["operator.read", "operator.write"]);
    try {
      await assert.rejects(operator.request("copilot.swap", { path: variant("denied").path }), /operator\.admin/);
      assert.equal((await operator.request("copilot.status")).pid, (await status()).pid);
    } finally {
      operator.stop();
    }
  });

  test("a bad file is refused with the reason, and the old component keeps serving", async () => {
    const { component } = await status();
    await assert.rejects(swap({ path: writeFile(path.join(claw.root, "bad.wasm"), "not wasm") }), /wasm|component/i);
    assert.deepEqual((await status()).component, component);
    assert.equal(await say(newChat(), "still there?"), "ok");
  });

  test("openclaw copilot swap takes a relative path and says that a restart undoes it", async () => {
    const file = variant("by-command");
    const { stdout } = await claw.run(["copilot", "swap", "by-command.wasm"]);
    assert.ok(stdout.includes(file.sha256));
    assert.match(stdout, /will not outlast a restart/);
    assert.equal((await status()).component.sha256, file.sha256);
  });

  test("a swap outlasts a crash of the shim, and if its file is gone no turn runs without it", async () => {
    const crash = async () => {
      const { pid } = await status();
      process.kill(pid, "SIGKILL");
      await until(() => !isAlive(pid));
    };
    const file = variant("durable");
    await swap(file);
    await crash();
    assert.equal((await status()).component.sha256, file.sha256);

    fs.rmSync(file.path);
    await crash();
    assert.match((await gateway.chat(newChat(), "hello")).error, /swapped in cannot be loaded again/);
    await swap(variant("another"));
    assert.equal(await say(newChat(), "and now?"), "ok");
  });
}
