// Recalls what the agent has noted about the repository that it works in, however far down MEMORY.md that is.
import { bestEffort } from "../common/log.ts";
import type { BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { clip, oneLine } from "./text.ts";

// These are the built-in runtime's limits.
const MAX_CANDIDATES = 48;
const MAX_NOTE_CHARS = 600;
const MAX_CHARS = 2000;

/** Gives a line for each note, the most important first. */
export async function recallProjectNotes(attempt: BaseAttempt, agentId: string): Promise<string[]> {
  const activeProjectKeys = [...(attempt.preparedModelRuntime?.activeProjectKeys ?? [])];
  const notes: string[] = [];
  if (activeProjectKeys.length === 0) return notes;
  await bestEffort("recalling a project's memories", async () => {
    const { manager } = await sdk.getActiveMemorySearchManager({ cfg: attempt.config ?? {}, agentId });
    const found = (await manager?.listCuratedProjectCandidates?.({ activeProjectKeys, limit: MAX_CANDIDATES })) ?? [];
    let room = MAX_CHARS;
    for (const entry of found.toSorted((first, second) => (second.importance ?? 0) - (first.importance ?? 0))) {
      const isOurs = entry.projectKey?.split(";").every((key) => activeProjectKeys.includes(key.trim()));
      if (!isOurs || !/^(\.\/)?MEMORY\.md$/i.test(entry.path) || !sdk.isAutomaticMemoryEntryEligible(entry)) continue;
      const text = clip(oneLine(sdk.stripMemoryAnnotationCarriers(entry.snippet)), MAX_NOTE_CHARS);
      const note = `- MEMORY.md:${entry.startLine}: ${text}`;
      if (note.length > room) continue;
      room -= note.length;
      notes.push(note);
    }
  });
  return notes;
}
