// Helpers for writing prompt text.
import { CONTEXT_BEGIN, CONTEXT_END } from "../common/ids.ts";

/** A piece of a prompt. Any falsy value leaves it out, so that it can be written as `condition && text`. */
export type Part = string | false | undefined;

const present = (parts: Part[]): string[] => parts.flatMap((part) => (part && part.trim()) || []);

export const lines = (...parts: Part[]): string => present(parts).join("\n");

export const paragraphs = (...parts: Part[]): string => present(parts).join("\n\n");

/** A section with nothing to say has no heading either. */
export function section(title: string, ...parts: Part[]): string {
  const body = lines(...parts);
  return body && `## ${title}\n${body}`;
}

/** Keeps a name or a path on its line, where it cannot pass for an instruction. */
export const oneLine = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ").trim();

export const clip = (text: string, maxChars: number): string =>
  text.length > maxChars ? `${text.slice(0, maxChars).toWellFormed()}…` : text;

/** For a message that quotes names and errors. OpenClaw would make a link, a picture or a directive of these. */
export const withoutLinks = (text: string): string => text.replace(/\](?=\()|\[(?=\[)/g, "$& ");

/** Rewrites the markers that frame OpenClaw's own words, as OpenClaw does, so that other text cannot forge the frame. */
export const escapeMarkers = (text: string): string =>
  text
    .replaceAll(CONTEXT_BEGIN, "[[OPENCLAW_INTERNAL_CONTEXT_BEGIN]]")
    .replaceAll(CONTEXT_END, "[[OPENCLAW_INTERNAL_CONTEXT_END]]");

/** Keeps other text from passing for a chat's or a message's heading. OpenClaw's own tag is no heading, and stays. */
export const escapeHeadings = (text: string): string => text.replace(/⟦(?!openclaw:ctx⟧)/g, "[");
