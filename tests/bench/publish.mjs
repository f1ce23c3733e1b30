// Puts a run's tables and chart into the performance page.
import fs from "node:fs";
import path from "node:path";
import { chart } from "./chart.mjs";
import { splitHeadlines, tables, targetTable } from "./table.mjs";

const CHART = "![Turn times of the harness and of what it is compared with](performance.svg)";

function fill(text, name, content) {
  const section = new RegExp(`(?<=<!-- ${name} -->\\n).*(?=<!-- /${name} -->)`, "s");
  if (!section.test(text)) throw new Error(`performance.md has lost its <!-- ${name} --> markers`);
  return text.replace(section, () => `\n${content}\n\n`);
}

export function publish(report, docs) {
  const page = path.join(docs, "performance.md");
  const { headlines, others } = splitHeadlines(report.lines);
  const opened = fill(fs.readFileSync(page, "utf8"), "headlines", `${targetTable(headlines)}\n\n${CHART}`);
  fs.writeFileSync(page, fill(opened, "results", tables(report, others)));
  fs.writeFileSync(path.join(docs, "performance.svg"), chart(report));
}
