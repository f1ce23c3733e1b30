// Keeps a model from writing a mask over the secret that it stands for. OpenClaw and the runtime both mask what a file
// shows, and cannot undo that, but the file still has the real line.
import fs from "node:fs/promises";
import path from "node:path";
import type { AttemptContext } from "../common/attempt.ts";
import { record } from "../common/json.ts";
import { maskText } from "../common/masking.ts";
import * as sdk from "../sdk/exports.ts";

const MASK = /\*\*\*|…/;
/** What OpenClaw leaves of a private key's body. */
const MASKED_KEY = "…redacted…";
const MASKED_BY_RUNTIME =
  /Bearer\s+[^\s"';]+|\b(?:[Pp]assword|PASSWORD|[Pp]wd|PWD)=(?:"[^"]*"|[^\s"';]+)|\b[a-z]+:\/\/[^\s:/@]+:[^\s@]+@/g;
const PATCH_HEADING = /^\*\*\* (?:Add|Update) File:(.+)/;
const MAX_FILE_BYTES = 8 << 20;

/** By each line that a model may have been shown in their place, the file's real ones. */
type Originals = Map<string, string[]>;

async function readFile(file: string, { sandbox, cwd }: AttemptContext): Promise<string> {
  if (sandbox) return `${(await sandbox.fsBridge?.readFile({ filePath: file, cwd })) ?? ""}`;
  const whole = path.resolve(cwd, file.startsWith("~") ? sdk.resolveUserPath(file) : file);
  const stats = await fs.stat(whole);
  return stats.isFile() && stats.size <= MAX_FILE_BYTES ? fs.readFile(whole, "utf8") : "";
}

/** OpenClaw masks more in a `.env` file than in any other. */
function originalsIn(text: string): Originals {
  const lines = text.split("\n");
  const [present, byMask] = [new Set(lines.map((line) => line.trim())), new Map<string, Map<number, string>>()];
  for (const masked of [maskText(text), sdk.redactToolPayloadText(text) ?? text]) {
    const shown = masked.split("\n");
    let next = 0;
    for (const [at, line] of shown.entries()) {
      const start = next;
      next =
        line === MASKED_KEY
          ? lines.findIndex((real, i) => i > start && real.includes(shown[at + 1]!.trim()))
          : start + 1;
      if (next < 0) break;
      const real = lines.slice(start, next).join("\n").trim();
      for (const mask of [line.trim(), line.trim().replace(MASKED_BY_RUNTIME, "******")]) {
        if (MASK.test(mask) && !present.has(mask)) byMask.set(mask, (byMask.get(mask) ?? new Map()).set(start, real));
      }
    }
  }
  return new Map(
    [...byMask].map(([mask, reals]) => [mask, [...reals].sort(([a], [b]) => a - b).map(([, real]) => real)]),
  );
}

/** Lines that were masked alike are told apart by their order, if the text has them all. */
function restoreLines(text: string, originals: Originals, signs = /^/): string {
  const lines = text.split("\n");
  const maskOf = (line: string) => line.replace(signs, "").trim();
  const places = Map.groupBy(lines.keys(), (at) => maskOf(lines[at]!));
  for (const [mask, reals] of originals) {
    const found = places.get(mask) ?? [];
    if (found.length > 0 && found.length !== reals.length && new Set(reals).size > 1)
      throw new Error(`Several lines of this file are shown as ${JSON.stringify(mask)}. Edit only the other lines.`);
    for (const [nth, at] of found.entries()) lines[at] = lines[at]!.replace(mask, () => reals[nth] ?? reals[0]!);
  }
  return lines.join("\n");
}

function mapStrings(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (typeof value !== "object" || !value) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, mapStrings(field, change)]));
}

/** Throws if a mask could stand for several lines. */
export async function unmaskArguments(tool: string, args: unknown, context: AttemptContext): Promise<unknown> {
  if (!["write", "edit", "apply_patch"].includes(tool) || !MASK.test(JSON.stringify(args))) return args;
  // A file that cannot be read has nothing to keep, and the tool says what is wrong.
  const originalsOf = async (file: unknown) => originalsIn(await readFile(`${file}`.trim(), context).catch(() => ""));
  const { path: file, input, ...others } = record(args);
  if (tool !== "apply_patch") {
    const originals = await originalsOf(file);
    return { ...record(args), ...record(mapStrings(others, (text) => restoreLines(text, originals))) };
  }
  const restoreSection = async (section: string) => {
    const named = PATCH_HEADING.exec(section)?.[1];
    return named ? restoreLines(section, await originalsOf(named), /^[+-]/) : section;
  };
  const sections = `${input}`.split(/^(?=\*\*\* (?:Add|Update) File:)/m);
  return { ...others, input: (await Promise.all(sections.map(restoreSection))).join("") };
}
