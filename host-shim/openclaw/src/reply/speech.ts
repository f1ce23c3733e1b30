// Takes the tags with which a model asks for speech out of a reply. OpenClaw exports no parser that keeps their values.
import * as sdk from "../sdk/exports.ts";
import type { Directives } from "./parse.ts";

/** `[[tts]]` and `[[tts:text]]` open a passage, and a slash closes it. Any other `[[tts:…]]` holds settings. */
const TAG = /\[\[\s*(\/\s*)?tts\s*(?::([^[\]]*))?\]\]/gi;

/** Its `text` is what to say in place of the reply. */
type Speech = NonNullable<Directives["tts"]>;

export function splitSpeech(written: string): { text: string; speech?: Speech } {
  if (written.search(TAG) < 0) return { text: written };
  const code = sdk.findCodeRegions(written);
  const tags = [...written.matchAll(TAG)].filter(({ index }) => !sdk.isInsideCode(index, code));
  if (tags.length === 0) return { text: written };

  const speech: Speech = { tagged: true };
  const pieces: string[] = [];
  let end = 0;
  let passage: { firstPiece: number; isShown: boolean } | undefined;
  for (const { 0: tag, 1: closes, 2: body, index } of tags) {
    pieces.push(written.slice(end, index));
    end = index + tag.length;
    if (closes && passage) {
      const spoken = pieces.splice(passage.firstPiece).join("").trim();
      speech.text ??= spoken;
      if (passage.isShown) pieces.push(spoken);
      passage = undefined;
    } else if (closes) continue;
    else if (body === undefined || body.trim().toLowerCase() === "text") {
      passage = { firstPiece: pieces.length, isShown: body === undefined };
    } else if (body.includes("=")) (speech.directives ??= []).push(readSettings(body));
  }
  return { text: (pieces.join("") + written.slice(end)).trim(), speech };
}

function readSettings(body: string) {
  const pairs = body.split(/\s+/).flatMap((word) => {
    const [, key, value] = /^([^=]+)=(.+)$/.exec(word) ?? [];
    return key && value ? [[key.toLowerCase(), value] as const] : [];
  });
  const { provider, ...values } = Object.fromEntries(pairs);
  return { provider: provider?.toLowerCase(), values };
}
