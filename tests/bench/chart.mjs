// The report as an SVG: a row for each measure and a column for each route. The bars of a row share one scale.
import { rounded } from "./figures.mjs";
import { groupsOf } from "./table.mjs";
import { ROUTES } from "./workload.mjs";

const COLOURS = { Harness: "#0969da", Baseline: "#bc4c00", Attached: "#8c959f", "Built-in": "#8250df" };
const [MARGIN, COLUMN, NAME, LONGEST_BAR, PITCH] = [20, 400, 70, 240, 18];

const text = (x, y, content, style = "") => `<text x="${x}" y="${y}"${style && ` ${style}`}>${content}</text>`;
const columnOf = (route) => MARGIN + ROUTES.indexOf(route) * COLUMN;

function bar({ name, median, low, high }, x, y, scale) {
  const at = (value) => (x + NAME + value * scale).toFixed(1);
  return [
    text(x, y + 11, name),
    `<rect x="${x + NAME}" y="${y}" width="${(median * scale).toFixed(1)}" height="13" fill="${COLOURS[name]}"/>`,
    `<path d="M${at(low)} ${y + 6.5}H${at(high)}" stroke="#1f2328"/>`,
    text(at(high + 6 / scale), y + 11, `${rounded(median)} ms`),
  ];
}

export function chart({ lines }) {
  const title = "Time with a scripted model: median, and 10th to 90th percentile. Shorter is better.";
  const parts = [text(MARGIN, 26, title, 'font-size="14"')];
  let y = 58;
  for (const [measure, groups] of Map.groupBy(groupsOf(lines), ({ measure }) => measure)) {
    const scale = LONGEST_BAR / Math.max(...groups.flatMap(({ figures }) => figures.map(({ high }) => high)));
    for (const { route, figures } of groups) {
      parts.push(text(columnOf(route), y, `${measure} (${route})`, 'font-weight="bold"'));
      parts.push(...figures.flatMap((figure, index) => bar(figure, columnOf(route), y + 8 + index * PITCH, scale)));
    }
    y += groups[0].figures.length * PITCH + 36;
  }
  const size = `viewBox="0 0 ${2 * MARGIN + ROUTES.length * COLUMN} ${y - 16}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    "</svg>\n",
  ].join("\n");
}
