// Erases the threads of chats that OpenClaw has removed without telling a plugin, as `openclaw sessions cleanup` does.
import { bestEffort, log } from "../common/log.ts";
import * as sdk from "../sdk/exports.ts";
import { listSessionEntries, loadConfig } from "../sdk/successors.ts";
import { storePathOf } from "../sdk/runtime.ts";
import type { Shim } from "../shim/shim.ts";

const INTERVAL_MS = 20 * 60_000;

async function eraseDeletedChats(shim: Shim) {
  const [config, listedAt] = [await loadConfig(), Date.now()];
  const agentIds = sdk.listAgentIds(config);
  // Agents may share a home, so nothing is erased unless the chats of all are known.
  const sessionIds: string[] = [];
  for (const agentId of agentIds) {
    const storePath = storePathOf(config.session?.store, { agentId });
    for (const { entry } of await listSessionEntries({ agentId, storePath, readOnly: true })) {
      sessionIds.push(entry.sessionId);
    }
  }
  for (const agentId of agentIds) {
    await bestEffort(`erasing the deleted chats of agent ${agentId}`, async () => {
      const agentDir = sdk.resolveAgentDir(config, agentId);
      const { erased } = await shim.call("session/retain", { agentId, agentDir, sessionIds, listedAt });
      if (erased > 0) log.info(`erased the threads of ${erased} deleted chat(s) of agent ${agentId}`);
    });
  }
}

export function createCleanupService(shim: Shim) {
  const run = () => void bestEffort("looking for deleted chats", () => eraseDeletedChats(shim));
  let timer: NodeJS.Timeout | undefined;
  return {
    start() {
      timer = setInterval(run, INTERVAL_MS).unref();
      run();
    },
    stop: () => clearInterval(timer),
  };
}
