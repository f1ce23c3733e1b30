// Names what a context engine assembled, so that the shim can tell whether the chat's thread still holds it.
import { createHash, hash } from "node:crypto";
import type { Message, Projection } from "../shim/protocol.ts";
import type { Block } from "../shim/sizes.ts";

/** A thread that has missed more turns than this is replaced instead of caught up. */
const MAX_MISSED_TURNS = 16;

/** What a recap shows of a message. Engines that rebuild messages from their own store change everything else. */
function essenceOf({ role, content }: Message): string {
  const blocks: Block[] = Array.isArray(content) ? content : [{ text: String(content ?? "") }];
  const shown = blocks.filter(({ type }) => type !== "thinking");
  return JSON.stringify([role, ...shown.map((block) => block.text ?? [block.type, block.name, block.arguments])]);
}

/** Whether a turn that a thread holds has been changed in the transcript since. */
export function wasRewritten(turn: Message[], transcript: Message[]): boolean {
  const stored = new Set(transcript.map(essenceOf));
  return turn.some((message) => !stored.has(essenceOf(message)));
}

/** For an engine that wants its context given once, and the thread kept until it names another epoch. */
export function projectOnce(assembled: Message[], engineId: string, epoch: string): Projection {
  return { id: hash("sha256", JSON.stringify([engineId, epoch])), messages: assembled };
}

/**
 * For an engine that decides anew in every turn. A thread can only be added to, so it is kept if the assembled
 * messages are those of an earlier turn, followed by all that the transcript has gained since. An id therefore stands
 * for some messages together with the transcript's length at the time.
 */
export function projectEachTurn(assembled: Message[], transcript: Message[]): Projection {
  const essences = assembled.map(essenceOf);
  const offset = transcript.length - assembled.length;
  const lastChanged = essences.findLastIndex((essence, at) => {
    const stored = transcript[at + offset];
    return !stored || essenceOf(stored) !== essence;
  });

  const digest = createHash("sha256");
  const idBefore = (at: number) =>
    digest
      .copy()
      .update(String(at + offset))
      .digest("hex");
  const continues = [];
  for (const [at, essence] of essences.entries()) {
    if (at > lastChanged && assembled[at]!.role === "user") continues.push(idBefore(at));
    digest.update(essence);
  }
  return { id: idBefore(assembled.length), continues: continues.slice(-MAX_MISSED_TURNS), messages: assembled };
}
