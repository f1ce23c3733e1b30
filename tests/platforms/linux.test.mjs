// The packed shim on the oldest glibc that it claims, on each Linux CPU. On arm64, it and the runtime run under qemu.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { locateShim } from "../../host-shim/openclaw/src/platform.ts";
import { assertIncludes, assertLacks, succeeded, writeProgram } from "../support/inspect.mjs";
import { script } from "../support/model.mjs";
import { provideNpm, registryFor, runtimeArchive } from "../support/npm-registry.mjs";
import { root, scratchEnv, tool, worldFor } from "../support/shim.mjs";

const emulation = path.join(root, ".dev/emulation");
const x64 = path.join(emulation, "x86_64-conda-linux-gnu/sysroot");
const arm64 = path.join(emulation, "aarch64-conda-linux-gnu/sysroot");
const [armGcc] = fs.globSync(path.join(emulation, "lib/gcc/aarch64-conda-linux-gnu/*"));

const PLATFORMS = {
  "linux-x64": {
    dist: "dist",
    launcher: `"${x64}/lib64/ld-linux-x86-64.so.2" --inhibit-cache --library-path "${x64}/lib64"`,
  },
  "linux-arm64": {
    dist: "dist/linux-arm64",
    launcher: `"${emulation}/bin/qemu-execve-aarch64" -L "${arm64}" -E LD_LIBRARY_PATH="${arm64}/lib64:${armGcc}"`,
  },
};

for (const [platform, { dist, launcher }] of Object.entries(PLATFORMS)) {
  test(`on ${platform}, the shim downloads the runtime, and runs turns with tools and policies`, async (t) => {
    const registry = await registryFor(t, runtimeArchive(platform));
    const world = await worldFor(t, async ({ home }) => {
      const wrap = (file) =>
        writeProgram(path.join(home, "wrapped", path.basename(file)), `exec ${launcher} "${file}" "$@"`);
      const archive = path.join(root, dist, `npm/openclaw-copilot-wasm-${platform}.tgz`);
      execFileSync("tar", ["-xzf", archive, "-C", home]);
      const program = wrap(locateShim(path.join(home, "package"), platform));

      provideNpm(registry.url, home);
      await promisify(execFile)(program, ["install"], { env: scratchEnv(home) });
      const [runtime] = fs.globSync(path.join(home, ".openclaw/npm-runtime/**", platform, "copilot-runtime"));
      const policies = [{ use: "redact" }, { use: "budget", settings: { tokensPerDay: 1_000_000 } }];
      // The runtime looks for its library beside the running program, which under a loader is the loader.
      return { program, config: { runtime: { path: platform === "linux-x64" ? runtime : wrap(runtime) }, policies } };
    });

    for (const route of [world.byok, world.subscription]) {
      const prompt = `I am ada@example.com. ${script({ tools: [{ name: "look", args: {} }] }, { text: "Seen." })}`;
      assert.equal(succeeded(await world.shim.run(route({ prompt, tools: [tool("look")] }))).text, "Seen.");
      const sent = JSON.stringify(world.model.calls().at(-1).body);
      assertIncludes(sent, "look ran");
      assertLacks(sent, "ada@example.com");
    }
  });
}
