// Started by check-install, which names the binary that `cargo install` made and the log of that build.
import assert from "node:assert/strict";
import { execFile, execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { installOpenClaw } from "../tests/openclaw/gateway.mjs";
import { writeProgram } from "../tests/support/inspect.mjs";
import { script, startModel } from "../tests/support/model.mjs";
import { root, runtimes } from "../tests/support/shim.mjs";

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

/** A folder for PATH that holds this Node and the system's programs, less any of Rust's. */
function pathWithoutRust(folder) {
  fs.symlinkSync(process.execPath, path.join(folder, "node"));
  const taken = new Set(["node"]);
  for (const system of ["/usr/bin", "/bin"]) {
    for (const name of fs.readdirSync(system)) {
      if (/^(cargo|rust|clippy)/.test(name) || taken.has(name)) continue;
      fs.symlinkSync(path.join(system, name), path.join(folder, name));
      taken.add(name);
    }
  }
  return folder;
}

test("the package installs into an OpenClaw outside the checkout and runs a turn without Rust", async (t) => {
  const model = await modelFor(t);
  const claw = await installOpenClaw({ env: { PATH: pathWithoutRust(scratchFor(t)) } });
  t.after(() => claw.close());
  assert.ok(!claw.stateDir.startsWith(root + path.sep), `${claw.stateDir} is inside the checkout`);
  for (const tool of ["cargo", "rustc"]) assert.equal(spawnSync(tool, { env: claw.env }).error?.code, "ENOENT");

  claw.writeConfig(claw.scriptedConfig(model.url));
  const prompt = script({ text: "installed from the package" });
  const { stdout } = await claw.run(["agent", "--local", "--agent", "main", "--json", "-m", prompt]);
  const { payloads, meta } = JSON.parse(stdout);
  assert.deepEqual([payloads[0].text, meta.agentMeta.agentHarnessId], ["installed from the package", "copilot"]);
});

test("the binary from cargo install runs a turn", async (t) => {
  const model = await modelFor(t);
  const home = scratchFor(t);
  const provider = { baseUrl: `${model.url}/v1`, api: "openai-completions", apiKey: "key", models: [{ id: "m1" }] };
  const plugin = { runtime: { path: runtimes.bundled }, byok: { allowOrigins: [model.url] } };
  const config = {
    models: { providers: { scripted: provider } },
    plugins: { entries: { copilot: { config: plugin } } },
  };
  fs.writeFileSync(path.join(home, "openclaw.json"), JSON.stringify(config));

  const args = ["--config", "openclaw.json", "run", "--model", "scripted/m1", script({ text: "installed by cargo" })];
  const { stdout } = await promisify(execFile)(process.env.INSTALLED_BINARY, args, { cwd: home, env: { HOME: home } });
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
