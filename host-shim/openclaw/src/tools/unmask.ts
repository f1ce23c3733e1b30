// Keeps a model from writing a mask over the secret that it stands for. OpenClaw and the runtime both mask what a file
// shows, and cannot undo that, but the file still has the real line.
import fs from "node:fs/promises";
import path from "node:path";
import type { AttemptContext } from "../common/attempt.ts";
import { isRecord, mapValues, record } from "../common/json.ts";
import { maskText } from "../common/masking.ts";
import * as sdk from "../sdk/exports.ts";

const MASK = /\*\*\*|…/;
/** What OpenClaw leaves of a private key's body. */
const MASKED_KEY = "…redacted…";
const MASKED_BY_RUNTIME =
  /Bearer\s+[^\s"';]+|\b(?:[Pp]assword|PASSWORD|[Pp]wd|PWD)=(?:"[^"]*"|[^\s"';]+)|\b[a-z]+:\/\/[^\s:/@]+:[^\s@]+@/g;
const PATCH_HEADING = /^\*\*\* (?:Add|Update) File:(.+)/;
const MAX_FILE_BYTES = 8 << 20;
const MAX_CONTEXT_LINES = 12;

interface Originals {
  present: Set<string>;
  /** By each place in which a model may have been shown a masked line, the file's real lines. */
  byPlace: Map<string, Set<string>>;
  /** Each mask with the signs before it, by which it is known on a line that has been changed. */
  masks: Set<string>;
}

async function readFile(file: string, { sandbox, cwd }: AttemptContext): Promise<string> {
  if (sandbox) return `${(await sandbox.fsBridge?.readFile({ filePath: file, cwd })) ?? ""}`;
  const whole = path.resolve(cwd, file.startsWith("~") ? sdk.resolveUserPath(file) : file);
  const stats = await fs.stat(whole);
  return stats.isFile() && stats.size <= MAX_FILE_BYTES ? fs.readFile(whole, "utf8") : "";
}

/** The comma that a line gains or loses with its place in a list is no change. */
const coreOf = (line: string) => line.trim().replace(/[,;]$/, "");
const maskedBy = (line: string) => [...line.matchAll(/\S.{3}(?:\*\*\*|…)/g)].map(([part]) => part);

/** A line, and then the line with more and more of those before it. */
function placesOf(lines: string[], at: number): string[] {
  const depths = Array.from({ length: Math.min(at + 1, MAX_CONTEXT_LINES) }, (_, depth) => depth);
  return depths.map((depth) => lines.slice(at - depth, at + 1).join("\n"));
}

/** OpenClaw masks more in a `.env` file than in any other. */
function originalsIn(text: string): Originals {
  const lines = text.split("\n");
  const originals: Originals = { present: new Set(lines.map(coreOf)), byPlace: new Map(), masks: new Set() };
  const masked = [maskText(text), sdk.redactToolPayloadText(text) ?? text].map((whole) => whole.split("\n"));
  for (const shown of masked.flatMap((it) => [it, it.map((line) => line.replace(MASKED_BY_RUNTIME, "******"))])) {
    const cores = shown.map(coreOf);
    let next = 0;
    for (const [at, core] of cores.entries()) {
      const start = next;
      next = core === MASKED_KEY ? lines.findIndex((it, i) => i > start && it.includes(cores[at + 1]!)) : start + 1;
      if (next < 0) break;
      if (!MASK.test(core) || originals.present.has(core)) continue;
      const real = core === MASKED_KEY ? lines.slice(start, next).join("\n") : coreOf(lines[start] ?? "");
      for (const place of placesOf(cores, at))
        originals.byPlace.set(place, (originals.byPlace.get(place) ?? new Set()).add(real));
      for (const mask of maskedBy(core)) originals.masks.add(mask);
    }
  }
  return originals;
}

/** Lines that were masked alike are told apart by the lines before them. */
function restoreLines(text: string, { present, byPlace, masks }: Originals, signs = /^/): string {
  const lines = text.split("\n");
  const cores = lines.map((line) => coreOf(line.replace(signs, "")));
  function restore(line: string, at: number): string {
    const core = cores[at]!;
    const isAltered = !present.has(core) && maskedBy(core).some((mask) => masks.has(mask));
    if (!byPlace.has(core) && !isAltered) return line;
    const [real] = placesOf(cores, at).flatMap((place) =>
      byPlace.get(place)?.size === 1 ? [...byPlace.get(place)!] : [],
    );
    if (real === undefined)
      throw new Error(`${JSON.stringify(core)} would replace a masked secret of this file. Edit only the other lines.`);
    return core === MASKED_KEY
      ? real.replace(/(?<=^|\n)/g, signs.exec(line)?.[0] ?? "")
      : line.replace(core, () => real);
  }
  return lines.map(restore).join("\n");
}

function mapStrings(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  return isRecord(value) ? mapValues(value, (field) => mapStrings(field, change)) : value;
}

/** Throws if a mask could stand for several lines, or its line has been changed. */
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
    return named ? restoreLines(section, await originalsOf(named), /^[ +-]/) : section;
  };
  // An indented heading may be one or a line of the file, so nothing after it is restored.
  const sections = `${input}`.split(/^(?=[ \t]*\*\*\* (?:Add|Update) File:)/m);
  return { ...others, input: (await Promise.all(sections.map(restoreSection))).join("") };
}
