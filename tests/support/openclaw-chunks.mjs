// OpenClaw's own functions that its SDK does not export, as judges of ours.
import fs from "node:fs";
import path from "node:path";

const dist = path.join(import.meta.dirname, "../../node_modules/openclaw/dist");

/** The source of the chunk that defines this function, and its exports by their own names. */
export async function chunkWith(pattern, name) {
  const files = fs.globSync(pattern, { cwd: dist }).map((file) => path.join(dist, file));
  const file = files.find((candidate) => fs.readFileSync(candidate, "utf8").includes(`function ${name}(`));
  const exported = Object.values(await import(file)).map((value) => [value?.name, value]);
  return { source: fs.readFileSync(file, "utf8"), ...Object.fromEntries(exported) };
}
