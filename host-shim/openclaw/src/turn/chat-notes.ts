// What the process remembers of a chat between turns. Every reader has a safe course for a note that is missing.
import { processWide } from "../common/process-wide.ts";

const MAX_CHATS = 1024;

interface Notes {
  /** Where the history limit cut the chat when its thread last answered. */
  windowStart?: string;
  /** The key of the last message that a memory flush has read. */
  flushedKey?: string;
}

/** The least recently used come first. */
const chats = processWide("chat-notes", () => new Map<string, Notes>());

export function notesOn(sessionId: string): Notes {
  const notes = chats.get(sessionId) ?? {};
  chats.delete(sessionId);
  chats.set(sessionId, notes);
  if (chats.size > MAX_CHATS) chats.delete(chats.keys().next().value!);
  return notes;
}
