// The report as Markdown, padded so that it also reads in a terminal.
import { rounded } from "./figures.mjs";

function markdown(header, rows) {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  const format = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [header, widths.map((width) => "-".repeat(width)), ...rows].map(format).join("\n");
}

function cell({ median, low, high, unit, values }) {
  const spread = values.length > 1 ? ` (${rounded(low)}–${rounded(high)})` : "";
  return `${rounded(median)} ${unit}${spread}`;
}

export function targetTable(lines) {
  const rows = lines.map(({ measure, route = "", ours, other, result = "", target, met }) => [
    measure,
    route,
    cell(ours),
    other ? `${other.name}: ${cell(other)}` : "",
    result,
    target ? `${target}: ${met ? "met" : "MISSED"}` : "",
  ]);
  return markdown(["Measure", "Route", "Harness", "Beside", "Result", "Target"], rows);
}

/** The charted lines, as one group for each measure and route. */
export function groupsOf(lines) {
  const groups = Map.groupBy(
    lines.filter(({ charted }) => charted),
    ({ measure, route }) => `${measure}/${route}`,
  );
  return [...groups.values()].map((group) => ({ ...group[0], figures: [group[0].ours, ...group.map((l) => l.other)] }));
}

function cpuTable(lines) {
  const rows = groupsOf(lines)
    .filter(({ ours }) => "cpu" in ours)
    .map(({ measure, route, ours, figures }) => {
      const total = (name) => figures.filter((figure) => figure.name === name).map(({ cpu }) => rounded(cpu));
      const parts = [ours.runtimeCpu, ours.shimCpu, ours.hostCpu].map(rounded).join(" + ");
      return [measure, route, `${total("Harness")} (${parts})`, `${total("Baseline")}`, `${total("Attached")}`];
    });
  const header = ["CPU time, ms", "Route", "Harness (runtime + shim + host)", "Baseline", "Attached"];
  return rows.length ? markdown(header, rows) : undefined;
}

/** The figures that matter most: a row of the benchmark, its measure, its route, and what is beside it. */
const HEADLINES = [
  ["telegram", /12 of a direct/],
  ["telegram", /100 of a direct/],
  ["telegram", /100 of a group/],
  ["telegram", /over a day/],
  ["idle", /recent/, "subscription"],
  ["gateway", /^Gateway turn$/, "subscription"],
  ["warm", /^Warm/, "subscription", "Baseline"],
  ["warm", /^Warm/, "subscription", "Attached"],
  ["warm", /^Shim CPU/, "subscription"],
  ["memory", /one chat/, "subscription"],
];

/** The headline figures and the other lines, so that each is published once. */
export function splitHeadlines(lines) {
  const find = ([row, measure, route, beside]) =>
    lines.find(
      (line) =>
        line.row === row &&
        measure.test(line.measure) &&
        (!route || line.route === route) &&
        (!beside || line.other.name === beside),
    );
  const headlines = HEADLINES.map(find);
  return { headlines, others: lines.filter((line) => !headlines.includes(line)) };
}

/** `listed` are the lines of the first table. */
export function tables({ setting, lines }, listed = lines) {
  const { date, cpu, cores, memoryGb, system, load, versions, quick } = setting;
  const judged = lines.filter(({ target }) => target);
  const heading = [
    `Measured on ${date}: ${cpu}, ${cores} cores, ${memoryGb} GB, ${system}, load ${load} at the start.`,
    `${versions}.`,
    `Figures are medians (10th–90th percentile). Targets met: ${judged.filter(({ met }) => met).length} of ${judged.length}.`,
    ...(quick ? ["A quick run has few samples and a fifth of the sizes: it shows only that each row works."] : []),
  ];
  return [heading.join("\n"), targetTable(listed), cpuTable(lines)].filter(Boolean).join("\n\n");
}
