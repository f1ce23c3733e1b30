// Writes the protocol's JSON Schema, the adapter's types and the manifest's schema, from the Rust types in the built shim.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { compile } from "json-schema-to-typescript";
import * as prettier from "prettier";

const root = path.resolve(import.meta.dirname, "..");
const MANIFEST = "host-shim/openclaw/openclaw.plugin.json";
const BANNER = "// Generated from host-shim/src/protocol/ by `./dev generate`. Do not edit.";

/**
 * @param {string} shim The path of the binary.
 * @returns {Promise<[file: string, text: string][]>} What each generated file should hold.
 */
export async function generate(shim) {
  const schema = execFileSync(shim, ["schema", "--protocol"], { encoding: "utf8", env: {} });
  // The shim ignores unknown fields, but an index signature would let the adapter misspell one.
  const options = { bannerComment: BANNER, additionalProperties: false, format: false };
  const types = await compile(JSON.parse(schema), "Protocol", options);
  const configSchema = JSON.parse(execFileSync(shim, ["schema"], { encoding: "utf8", env: {} }));
  const manifest = { ...JSON.parse(fs.readFileSync(path.join(root, MANIFEST), "utf8")), configSchema };
  return Promise.all([
    formatted(MANIFEST, JSON.stringify(manifest)),
    formatted("docs/protocol.schema.json", schema),
    formatted("host-shim/openclaw/src/shim/protocol.generated.ts", types),
  ]);
}

/**
 * @param {string} name
 * @param {string} text
 * @returns {Promise<[file: string, text: string]>}
 */
async function formatted(name, text) {
  const filepath = path.join(root, name);
  return [filepath, await prettier.format(text, { ...(await prettier.resolveConfig(filepath)), filepath })];
}

if (import.meta.main) {
  for (const [file, text] of await generate(path.join(root, "dist/copilot-harness"))) fs.writeFileSync(file, text);
}
