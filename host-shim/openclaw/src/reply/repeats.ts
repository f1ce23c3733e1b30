// Tells whether the model is writing what a tool has already sent. The rules are OpenClaw's, which exports none of them.

const MIN_CHARS = 10;

const comparable = (text: string): string =>
  text
    .replace(/[\p{Emoji_Presentation}\p{Extended_Pictographic}]/gu, "")
    .split(/\s+/)
    .join(" ")
    .trim()
    .toLowerCase();

/** True if one text holds the other, and that is at least half of it. */
function overlaps(a: string, b: string): boolean {
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  return short.length >= Math.max(MIN_CHARS, long.length / 2) && long.includes(short);
}

export const repeats = (answer: string, sentTexts: string[]): boolean =>
  sentTexts.some((sent) => overlaps(comparable(answer), comparable(sent)));

export const beginsToRepeat = (draft: string, sentTexts: string[]): boolean =>
  sentTexts.some((sent) => comparable(sent).startsWith(comparable(draft)));
