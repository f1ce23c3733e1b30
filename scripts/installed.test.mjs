// Started by check-install, which names the binary that `cargo install` made and the log of that build.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import manifest from "../host-shim/openclaw/package.json" with { type: "json" };
import { libcProblem, PLATFORMS, requiredGlibc, shimPackage } from "../host-shim/openclaw/src/platform.ts";
import { runShim } from "../tests/openclaw/alone.mjs";
import { installOpenClaw, until } from "../tests/openclaw/gateway.mjs";
import { writeFile, writeProgram } from "../tests/support/inspect.mjs";
import { script, startModel } from "../tests/support/model.mjs";
import { packArchive, provideNpm, registryFor, runtimeArchive } from "../tests/support/npm-registry.mjs";
import { platform as thisPlatform, root, runtimes, shimPath } from "../tests/support/shim.mjs";
import { startTelegram } from "../tests/support/telegram.mjs";

const dist = path.join(root, "dist");

function scratchFor(t) {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "copilot-install-")));
  t.after(() => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

async function modelFor(t) {
  const model = await startModel();
  t.after(model.close);
  return model;
}

/** A folder for PATH that holds the system's programs, less any of Rust's. */
function pathWithoutRust(folder) {
  const taken = new Set();
  for (const system of ["/usr/bin", "/bin"]) {
    for (const name of fs.readdirSync(system)) {
      if (/^(cargo|rust|clippy)/.test(name) || taken.has(name)) continue;
      fs.symlinkSync(path.join(system, name), path.join(folder, name));
      taken.add(name);
    }
  }
  return folder;
}

/** An OpenClaw outside the checkout, with no Rust, whose npm asks `registry`. */
async function installFrom(t, spec, registry) {
  const PATH = pathWithoutRust(scratchFor(t));
  const source = ({ env }) => (provideNpm(registry.url, env.HOME, PATH), spec);
  const claw = await installOpenClaw({ env: { PATH }, source });
  t.after(() => claw.close());
  assert.ok(!claw.stateDir.startsWith(root + path.sep), `${claw.stateDir} is inside the checkout`);
  for (const tool of ["cargo", "rustc"]) assert.equal(spawnSync(tool, { env: claw.env }).error?.code, "ENOENT");
  return claw;
}

/** The package of a shim for another platform, which has no program in it. */
function foreignShim(t, platform) {
  const folder = scratchFor(t);
  const [system, cpu] = platform.split("-");
  const foreign = { name: shimPackage(platform), version: manifest.version, os: [system], cpu: [cpu] };
  writeFile(path.join(folder, "package/package.json"), JSON.stringify(foreign));
  return packArchive(folder);
}

for (const [kind, spec] of [
  ["a file", path.join(dist, `${manifest.name}.tgz`)],
  ["a git URL", `git:${pathToFileURL(path.join(dist, `${manifest.name}.git`))}`],
]) {
  test(`the plugin installs from ${kind} and runs a turn`, async (t) => {
    const [model, registry] = await Promise.all([modelFor(t), registryFor(t)]);
    const claw = await installFrom(t, spec, registry);
    claw.writeConfig(claw.scriptedConfig(model.url));
    const prompt = script({ text: "installed" });
    const { stdout } = await claw.run(["agent", "--local", "--agent", "main", "--json", "-m", prompt]);
    const { payloads, meta } = JSON.parse(stdout);
    assert.deepEqual([payloads[0].text, meta.agentMeta.agentHarnessId], ["installed", "copilot"]);
  });
}

test("from npm, only this platform's shim comes, and the first chat hears why it waits for the runtime", async (t) => {
  const ours = [manifest.name, shimPackage(thisPlatform)];
  const archives = ours.map((name) => path.join(dist, `npm/${name}.tgz`));
  const others = PLATFORMS.filter((platform) => platform !== thisPlatform).map((other) => foreignShim(t, other));
  const registry = await registryFor(t, ...archives, ...others, runtimeArchive());
  const [model, telegram] = await Promise.all([modelFor(t), startTelegram()]);
  t.after(telegram.close);
  const claw = await installFrom(t, `npm:${manifest.name}`, registry);
  assert.deepEqual(new Set(registry.downloads), new Set(ours.map((name) => `${name}-${manifest.version}.tgz`)));

  const [bot, owner] = [100, 7];
  const config = claw.scriptedConfig(model.url);
  delete config.plugins.entries.copilot.config.runtime.path;
  config.plugins.allow = ["copilot", "telegram"];
  const account = { botToken: `${bot}:x`, apiRoot: telegram.url, dmPolicy: "allowlist", allowFrom: [`${owner}`] };
  config.channels = { telegram: { ...account, enabled: true, network: { dangerouslyAllowPrivateNetwork: true } } };
  claw.writeConfig(config);
  const gateway = await claw.startGateway();
  await until(() => telegram.listeners() === 1);

  const said = (text) => telegram.log.some(({ body }) => body.text?.includes(text));
  // The archive is held back until the chats have been told, so the notice cannot be one that comes with the answer.
  const { send } = registry;
  const release = Promise.withResolvers();
  registry.send = (...reply) => release.promise.then(() => send(...reply));
  const from = { id: owner, is_bot: false, first_name: "Owner" };
  telegram.send(bot, { from, chat: { id: owner, type: "private" }, text: script({ text: "Here I am." }) });
  const web = await gateway.send("agent:main:web", script({ text: "And here." }));
  await until(() => said("Copilot runtime, about") && gateway.streamed(web.runId, "plan")[0]?.explanation);
  release.resolve();
  await until(() => said("Here I am."));
  assert.equal((await web.done).text, "And here.");
  assert.equal(
    gateway.events.filter(({ payload }) => payload?.runId === web.runId && payload.state === "final").length,
    1,
  );
  assert.match(registry.downloads.at(-1), /^copilot-sdk-/);
});

test("the shim needs no newer glibc than GitHub's runtime", () => {
  const [ours, theirs] = [shimPath, path.join(runtimes.bundled, "../runtime.node")].map((file) =>
    requiredGlibc(fs.readFileSync(file)),
  );
  assert.equal(ours && libcProblem(ours, { name: "glibc", version: theirs }), undefined);
});

test("the binary from cargo install runs a turn", async (t) => {
  const model = await modelFor(t);
  const claw = await installOpenClaw();
  t.after(() => claw.close());
  claw.writeConfig(claw.scriptedConfig(model.url));

  const args = ["run", "--model", "scripted/m1", script({ text: "installed by cargo" })];
  const { stdout } = await runShim(claw, args, { program: process.env.INSTALLED_BINARY });
  assert.equal(stdout.trim(), "installed by cargo");
});

test("a toolchain without the wasm target is told how to add it", (t) => {
  const lines = fs.readFileSync(process.env.CARGO_MESSAGES, "utf8").trim().split("\n");
  const buildScript = lines
    .map((line) => JSON.parse(line))
    .find(({ target }) => target?.src_path.endsWith("host-shim/build.rs")).filenames[0];

  // The real compiler, with a library folder that holds no target.
  const sysroot = scratchFor(t);
  const rustc = writeProgram(path.join(sysroot, "rustc"), 'exec rustc --sysroot "$(dirname "$0")" "$@"');
  assert.match(execFileSync(rustc, ["--version"], { encoding: "utf8" }), /^rustc /);

  const { status, stderr } = spawnSync(buildScript, { env: { ...process.env, RUSTC: rustc }, encoding: "utf8" });
  assert.equal(status, 1);
  assert.match(stderr, /run `rustup target add wasm32-unknown-unknown`/);
});
