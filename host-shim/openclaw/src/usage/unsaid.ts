// A policy says each thing once, so what a chat is told waits until there is an answer to put it under.
import { remember } from "../common/cache.ts";
import { singleton } from "../sdk/singleton.ts";
import type { RunParams } from "../shim/protocol.ts";

const [MAX_READERS, MAX_LINES] = [1024, 5];

type Turn = Pick<RunParams, "facts">;

const waiting = singleton("unsaid", () => new Map<string, string[]>());

/** In a group, a sender's own budget is no news for the others. */
const readerOf = ({ facts }: Turn) => JSON.stringify([facts?.conversation, facts?.sender]);

export function keepForAnswer(turn: Turn, message: string): void {
  remember(waiting, readerOf(turn), [...(waiting.get(readerOf(turn)) ?? []), message].slice(-MAX_LINES), MAX_READERS);
}

export const takeUnsaid = (turn: Turn): string[] => waiting.get(readerOf(turn))?.splice(0) ?? [];
