// Puts a run's tables and chart into the performance page.
import fs from "node:fs";
import path from "node:path";
import { chart } from "./chart.mjs";
import { tables } from "./table.mjs";

const RESULTS = /(?<=<!-- results -->\n).*(?=<!-- \/results -->)/s;

export function publish(report, docs) {
  const page = path.join(docs, "performance.md");
  const before = fs.readFileSync(page, "utf8");
  if (!RESULTS.test(before)) throw new Error(`${page} has lost its <!-- results --> markers`);
  const results = `\n![Turn times of the harness and of what it is compared with](performance.svg)\n\n${tables(report)}\n\n`;
  fs.writeFileSync(path.join(docs, "performance.svg"), chart(report));
  fs.writeFileSync(
    page,
    before.replace(RESULTS, () => results),
  );
}
