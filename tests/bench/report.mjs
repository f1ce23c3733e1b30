// A run as Markdown, padded so that it also reads in a terminal.
//
// A line is `{measure, route, unit, ours, beside, theirs}`: our samples, and if there is one, the name and the samples
// of what is beside them, round for round.
import fs from "node:fs";
import { median, quantile, ratioOf } from "./measure.mjs";

/** The ratio to another shim beyond which a line counts as worse. */
const TOLERANCE = 1.05;
const RESULTS = /(?<=<!-- results -->\n).*(?=<!-- \/results -->)/s;

const rounded = (value) => (value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

function markdown(header, rows) {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  const format = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [header, widths.map((width) => "-".repeat(width)), ...rows].map(format).join("\n");
}

function cells({ measure, route, unit, ours, beside, theirs }) {
  const figure = (values) => {
    const spread = [0.1, 0.9].map((fraction) => rounded(quantile(values, fraction))).join("–");
    return `${rounded(median(values))} ${unit}${values.length > 1 ? ` (${spread})` : ""}`;
  };
  if (!beside) return [measure, route, figure(ours), "", ""];
  const { ratio, interval } = ratioOf(ours, theirs);
  const noise = interval ? ` (${interval.map(rounded).join("–")})` : "";
  return [measure, route, figure(ours), `${beside}: ${figure(theirs)}`, `${rounded(ratio)}${noise}`];
}

/** Whether a line is more than the tolerance worse than the other shim's. */
export function verdictOf({ ours, theirs }) {
  const [low, high] = ratioOf(ours, theirs).interval ?? [0, Infinity];
  if (low > TOLERANCE) return "worse";
  return high <= TOLERANCE ? "ok" : "unclear";
}

export function table({ setting, lines }, { judged }) {
  const header = ["Measure", "Route", "Harness", "Beside", "Ratio"];
  const rows = lines.map((line) => (judged ? [...cells(line), verdictOf(line)] : cells(line)));
  return `${markdown(judged ? [...header, "Verdict"] : header, rows)}\n\n${setting}`;
}

export function publish(results, page) {
  const text = fs.readFileSync(page, "utf8");
  if (!RESULTS.test(text)) throw new Error(`${page} has lost its <!-- results --> comments`);
  fs.writeFileSync(
    page,
    text.replace(RESULTS, () => `\n${results}\n\n`),
  );
}
