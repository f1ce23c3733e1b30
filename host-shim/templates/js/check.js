// The build leaves out whatever wit/world.wit does not list, and such a rule would never be asked.
import fs from "node:fs";
import { register } from "node:module";

const host = "data:text/javascript,export let fact, count, note, quote, seal, tell";
const hooks = `export const resolve = (name, _, next) => next(name.startsWith("copilot:") ? "${host}" : name);`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);

const policy = await import("./policy.js");
const world = fs.readFileSync("wit/world.wit", "utf8").replace(/\/\/.*|\/\*[^]*?\*\//g, "");
for (const name of ["admission", "allowances", "amendments", "calls", "routing", "text", "usage"]) {
  if (!(name in policy) || world.includes(`copilot:policy/${name}@`)) continue;
  console.error(`policy.js exports ${name}, so wit/world.wit needs the line: export copilot:policy/${name}@1.1.0;`);
  process.exitCode = 1;
}
