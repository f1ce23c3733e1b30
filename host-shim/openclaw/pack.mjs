// Usage: node pack.mjs BINARY OUT.tgz
// Bundles the adapter and packs it as an OpenClaw plugin, with the shim inside.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { build } from "esbuild";
import { BINARY, GLIBC_RECORD, PLATFORM_RECORD, requiredGlibc, thisPlatform } from "./src/platform.ts";

const [binary, archive] = process.argv.slice(2);
if (!binary || !archive) {
  console.error("usage: node pack.mjs BINARY OUT.tgz");
  process.exit(2);
}

const here = import.meta.dirname;
const staging = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-pack-"));
const folder = path.join(staging, "package");
try {
  await build({
    entryPoints: ["index", "doctor-contract-api"].map((name) => path.join(here, "src", `${name}.ts`)),
    absWorkingDir: here,
    outdir: folder,
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["openclaw"],
  });
  for (const name of ["package.json", "openclaw.plugin.json"])
    fs.cpSync(path.join(here, name), path.join(folder, name));

  fs.cpSync(path.join(here, "../../LICENSE"), path.join(folder, "LICENSE"));
  fs.cpSync(binary, path.join(folder, BINARY), { dereference: true });
  fs.chmodSync(path.join(folder, BINARY), 0o755);
  fs.writeFileSync(path.join(folder, PLATFORM_RECORD), `${thisPlatform}\n`);
  const glibc = requiredGlibc(fs.readFileSync(binary));
  if (glibc) fs.writeFileSync(path.join(folder, GLIBC_RECORD), `${glibc}\n`);
  fs.mkdirSync(path.dirname(path.resolve(archive)), { recursive: true });
  execFileSync("tar", ["-czf", path.resolve(archive), "-C", staging, "package"], { stdio: "inherit" });
} finally {
  fs.rmSync(staging, { recursive: true, force: true });
}
