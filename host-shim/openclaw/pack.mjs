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
const MCP_CLIENT = "mcp-client";

/** Keeps the MCP client out of index.js, which OpenClaw reads several times whether or not a server is configured. */
const mcpClientApart = {
  name: "mcp-client-apart",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/connection\.ts$/ }, () => ({ path: `./${MCP_CLIENT}.js`, external: true })),
};

/** The licence of each package that has code in the bundles. */
function thirdPartyNotices(metafile) {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const roots = new Set(inputs.flatMap((input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const notices = [...roots].map((root) => {
    const read = (name) => fs.readFileSync(path.resolve(here, root, name), "utf8");
    const { name, version } = JSON.parse(read("package.json"));
    const licence = fs.readdirSync(path.resolve(here, root)).find((file) => /^licen[cs]e/i.test(file));
    if (!licence) throw new Error(`${name} is bundled, but has no licence file`);
    return `${name} ${version}\n\n${read(licence).trim()}\n`;
  });
  return notices.sort().join(`\n${"-".repeat(80)}\n\n`);
}

const staging = fs.mkdtempSync(path.join(os.tmpdir(), "copilot-pack-"));
const folder = path.join(staging, "package");
try {
  const { metafile } = await build({
    entryPoints: {
      index: "src/index.ts",
      "doctor-contract-api": "src/doctor-contract-api.ts",
      [MCP_CLIENT]: "src/mcp/connection.ts",
    },
    absWorkingDir: here,
    outdir: folder,
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["openclaw"],
    plugins: [mcpClientApart],
    metafile: true,
  });
  fs.writeFileSync(path.join(folder, "THIRD-PARTY-NOTICES"), thirdPartyNotices(metafile));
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
