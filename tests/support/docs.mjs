// The manual's pages, and the configs that they show.
import fs from "node:fs";
import path from "node:path";
import JSON5 from "json5";
import { root } from "./shim.mjs";

export const read = (file) => fs.readFileSync(path.join(root, file), "utf8");
export const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

export const topics = fs.readdirSync(path.join(root, "docs")).filter((name) => name.endsWith(".md"));
export const pages = ["README.md", ...topics.map((name) => `docs/${name}`)];
export const configsIn = (page) =>
  captures(read(page), /^```json5?\n(.*?)^```/gms).filter((text) => /\b(agents|providers|plugins)"?: \{/.test(text));

/** The policy with the six rules that the manual shows. */
export const [manualsRules] = JSON5.parse(configsIn("docs/rules.md")[0]).plugins.entries.copilot.config.policies;
