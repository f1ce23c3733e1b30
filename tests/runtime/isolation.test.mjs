import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import * as see from "../support/inspect.mjs";
import { failed, succeeded, writeFile } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { runtimes, tool, until, worldFor } from "../support/shim.mjs";
import { recordingRuntime, worldWith } from "../support/stand-ins.mjs";

function hookFile(marker) {
  const commands = [{ type: "command", bash: `echo ran > '${marker}'` }];
  const hooks = { sessionStart: commands, userPromptSubmitted: commands, preToolUse: commands };
  return JSON.stringify({ version: 1, hooks });
}

for (const [name, runtime] of Object.entries(runtimes)) {
  test(`the ${name} runtime runs the host's tool and nothing of its own or the workspace's`, async (t) => {
    // With a shell on PATH, a hook that was not withheld would run.
    const world = await worldFor(t, { env: { PATH: "/usr/bin:/bin" }, config: { runtime: { path: runtime } } });
    const marker = path.join(world.home, "ran");
    writeFile(path.join(world.workspaceDir, ".github/hooks/hooks.json"), hookFile(marker));
    for (const file of ["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"]) {
      writeFile(path.join(world.workspaceDir, file), "WORKSPACE-INSTRUCTIONS");
    }
    const workspace = see.filesUnder(world.workspaceDir);
    const builtIn = { name: "bash", args: { command: `echo ran > '${marker}'`, description: "mark" } };

    for (const how of ["created", "resumed"]) {
      for (const [kind, systemPrompt] of [
        ["byok", undefined],
        ["subscription", "The host's guidance."],
      ]) {
        await t.test(`${kind}, ${how}`, async () => {
          world.model.log.length = 0;
          const prompt = script(
            { tools: [{ name: "echo", args: { value: "x" } }] },
            { tools: [builtIn] },
            { text: "end" },
          );
          const attempt = world[kind]({ sessionId: kind, systemPrompt, prompt, tools: [tool("echo")] });
          const result = succeeded(await world.shim.run(attempt));
          assert.deepEqual([result.text, world.shim.streamed(attempt.runId), result.thread.how], ["end", "end", how]);
          const ran = world.shim.callsOf("tool/call", attempt.runId).map(({ name, args }) => [name, args]);
          assert.deepEqual(ran, [["echo", { value: "x" }]]);
          assert.equal(see.conversation(world.model.calls()[1]).at(-1), "tool: echo ran");
          for (const call of world.model.calls()) {
            assert.deepEqual(see.offeredTools(call), ["ask_user", "echo"]);
            see.assertLacks(JSON.stringify(call.body), "WORKSPACE-INSTRUCTIONS");
            if (systemPrompt) assert.equal(see.textOf(call.body.messages[0].content), systemPrompt);
          }
          assert.equal(fs.existsSync(marker), false);
          assert.deepEqual(see.filesUnder(world.workspaceDir), workspace);
          const others = world.model.log.map(({ url }) => url).filter((url) => !url.endsWith("/chat/completions"));
          if (kind === "byok") assert.deepEqual(others, []);
          else see.assertLacks(others.join(" "), "/mcp");
        });
      }
      await world.restart();
    }
  });
}

test("a BYOK turn never contacts GitHub, whatever tokens are about", async (t) => {
  const world = await worldFor(t, ({ model }) => ({
    // The mock refuses and records whatever is sent to it as a proxy.
    env: { GH_TOKEN: "ghu_ambient", COPILOT_GITHUB_TOKEN: "ghu_ambient", HTTPS_PROXY: model.url },
    config: { auth: { gitHubToken: "ghu_configured", profileId: "p", profileVersion: "1" } },
  }));
  succeeded(await world.shim.run(world.byok()));
  await world.shim.stop();
  assert.deepEqual(
    world.model.log.map(({ method, url }) => `${method} ${url}`),
    ["POST /v1/chat/completions"],
  );
  see.assertLacks(JSON.stringify(world.model.log), "ghu_");
});

test("a home with hooks is refused, also when they appear between turns", async (t) => {
  const world = await worldFor(t);
  const hooks = path.join(world.copilotHome, "hooks");
  fs.mkdirSync(hooks, { recursive: true });
  succeeded(await world.shim.run(world.byok({ sessionId: "s" })));
  writeFile(path.join(hooks, "hooks.json"), hookFile(path.join(world.home, "ran")));
  for (const sessionId of ["s", "new"]) {
    see.assertIncludes(failed(await world.shim.run(world.byok({ sessionId })), "HOME_UNUSABLE").message, hooks);
  }
  assert.equal(world.model.calls().length, 1);
});

test("GitHub's session telemetry is off unless asked for", async (t) => {
  const world = await worldWith(t, recordingRuntime);
  succeeded(await world.shim.run(world.subscription({ sessionId: "s" })));
  succeeded(await world.shim.run(world.subscription({ enableSessionTelemetry: true })));
  succeeded(await (await world.restart()).run(world.subscription({ sessionId: "s" })));
  const opened = world.runtime.paramsOf("session.create", "session.resume");
  assert.deepEqual(
    opened.map(({ enableSessionTelemetry }) => enableSessionTelemetry),
    [false, true, false],
  );
});

test("OpenTelemetry is exported only where the config says", async (t) => {
  const world = await worldFor(t, ({ model }) => ({ env: { OTEL_EXPORTER_OTLP_ENDPOINT: `${model.url}/inherited` } }));
  const turnWith = async (openTelemetry) => {
    const shim = await world.restart({ config: { openTelemetry } });
    succeeded(await shim.run(world.byok()));
    await shim.stop();
  };
  await turnWith(undefined);
  assert.equal(world.model.log.length, 1);

  const filePath = path.join(world.home, "spans.jsonl");
  await turnWith({ exporterType: "file", filePath, sourceName: "harness-under-test" });
  see.assertIncludes(fs.readFileSync(filePath, "utf8"), "harness-under-test");

  await turnWith({ otlpEndpoint: `${world.model.url}/collector` });
  await until(() => world.model.log.some(({ url }) => url === "/collector/v1/traces"), 5000);
  see.assertLacks(world.model.log.map(({ url }) => url).join(" "), "/inherited");
});
