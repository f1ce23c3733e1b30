// What the process remembers of a chat between turns. Every reader has a safe course for a note that is missing.
import { remember } from "../common/cache.ts";
import { singleton } from "../sdk/singleton.ts";

const MAX_CHATS = 1024;

interface Notes {
  /** Where the history limit cut the chat when its thread last answered. */
  windowStart?: string;
  /** The key of the last message that a memory flush has read. */
  flushedKey?: string;
  /** Whether the shim has heard of all the outside text up to the last turn. */
  isTaintFollowed?: boolean;
  /** The facts that say who set it going: under a chat's key the last to do so, and under a sub-agent's id the first. */
  startedBy?: Record<string, string>;
}

const chats = singleton("chat-notes", () => new Map<string, Notes>());

export const notesOn = (sessionId: string): Notes => remember(chats, sessionId, chats.get(sessionId) ?? {}, MAX_CHATS);
