// What people call a turn's chat, sender and job, for the stored usage.
import * as sdk from "../sdk/exports.ts";
import { readEntry, type SessionEntry } from "../sdk/runtime.ts";
import type { Names } from "../shim/protocol.ts";

/** OpenClaw's sub-agents nest no deeper. */
const MAX_SPAWN_DEPTH = 5;

interface Named {
  sessionKey?: string;
  senderName?: string | null;
  senderUsername?: string | null;
}

/** An incognito chat has none. */
export function namesOf(
  { sessionKey, senderName, senderUsername }: Named,
  entry?: Partial<SessionEntry>,
): Names | undefined {
  if (sdk.isIncognitoSessionKey(sessionKey)) return undefined;
  const names = { senderName: senderName ?? senderUsername ?? undefined };
  // Its cost is that of the chat which started it.
  if (sdk.isSubagentSessionKey(sessionKey) || entry?.spawnedBy) return names;
  // OpenClaw labels a job's session with the job's name.
  if (sdk.isCronSessionKey(sessionKey)) return { jobName: entry?.label?.replace(/^(Automation|Cron): /, "") };
  // Every direct chat may share this one, so it has no one person's name.
  const ofMain = sdk.parseAgentSessionKey(sessionKey)?.rest === "main" ? "main" : undefined;
  const ofSender = entry?.chatType === "direct" ? names.senderName : undefined;
  return {
    ...names,
    chatName: entry?.label ?? entry?.subject ?? entry?.groupChannel ?? ofMain ?? ofSender ?? entry?.displayName,
  };
}

export const entryOf = (sessionKey?: string, agentId?: string): Promise<SessionEntry> =>
  sessionKey ? readEntry({ agentId, sessionKey }).catch(() => undefined) : Promise.resolve(undefined);

/** The chat that set a sub-agent to work, through however many others. It pays for that work. */
export async function firstSpawner(spawnedBy?: string | null): Promise<string | undefined> {
  let key = spawnedBy ?? undefined;
  for (let depth = 0; depth < MAX_SPAWN_DEPTH && sdk.isSubagentSessionKey(key); depth++) {
    const parent = (await entryOf(key))?.spawnedBy;
    if (!parent) break;
    key = parent;
  }
  return key;
}
