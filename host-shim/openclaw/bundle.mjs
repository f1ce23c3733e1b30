// Bundles the adapter's TypeScript and its libraries.
import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";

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

/** Gives each file's content by its name. */
export async function bundle() {
  const { outputFiles, metafile } = await build({
    entryPoints: {
      index: "src/index.ts",
      "doctor-contract-api": "src/doctor-contract-api.ts",
      [MCP_CLIENT]: "src/mcp/connection.ts",
    },
    absWorkingDir: here,
    outdir: here,
    write: false,
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["openclaw"],
    plugins: [mcpClientApart],
    metafile: true,
  });
  const files = outputFiles.map((file) => [path.basename(file.path), file.text]);
  return { ...Object.fromEntries(files), "THIRD-PARTY-NOTICES": thirdPartyNotices(metafile) };
}
