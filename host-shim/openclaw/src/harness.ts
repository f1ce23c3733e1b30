// Implements OpenClaw's agent harness interface.
import type { AgentHarnessV2 } from "openclaw/plugin-sdk/agent-harness";
import { HARNESS_ID } from "./common/ids.ts";
import { bestEffort } from "./common/log.ts";
import type { ParamsOf } from "./common/types.ts";
import { loadMcpToolCatalog } from "./mcp/catalog.ts";
import { mcpPool } from "./mcp/shared-pool.ts";
import { arrivalsIn } from "./policy/arrivals.ts";
import { nameOfChat } from "./policy/taint.ts";
import { loadModelCatalog } from "./routes/catalog.ts";
import { supports } from "./routes/claims.ts";
import * as sdk from "./sdk/exports.ts";
import { loadConfig } from "./sdk/successors.ts";
import type { Shim } from "./shim/shim.ts";
import { CONTEXT_ENGINE_CAPABILITIES } from "./turn/context-engine.ts";
import { answerSideQuestion, compact, completeInIsolation, finalizeSettledTurn } from "./turn/side-calls.ts";
import { clearRecentCache } from "./turn/transcript.ts";
import { runAttempt, type Plugin } from "./turn/turn.ts";

/** A rewind keeps the earlier messages, and so the chat's taint. */
export async function eraseChat(
  shim: Shim,
  { sessionId, sessionKey, agentId: requested }: ParamsOf<"reset">,
  isRewind = false,
): Promise<void> {
  if (!sessionId) return;
  void mcpPool.stop(sessionId);
  const config = await loadConfig();
  const agentId = sdk.resolveAgentId({ config, sessionKey, agentId: requested });
  clearRecentCache(sessionId);
  arrivalsIn(sessionKey ?? sessionId).unheard = undefined;
  const chat = isRewind ? undefined : nameOfChat(sessionKey ?? sessionId);
  await shim.call("session/reset", { sessionId, chat, agentId, agentDir: sdk.resolveAgentDir(config, agentId) });
}

export function createHarness(plugin: Plugin): AgentHarnessV2 {
  const { shim } = plugin;

  // Erasing a thread cannot be undone, so it waits until OpenClaw's transaction has committed.
  const eraseOnCommit =
    (isRewind: boolean): AgentHarnessV2["withSessionDeletion"] =>
    async (session, run) => {
      let committed = false;
      try {
        return await run({ commit: () => void (committed = true), rollback: () => void (committed = false) });
      } finally {
        if (committed) await bestEffort("erasing a chat's thread", () => eraseChat(shim, session, isRewind));
      }
    };

  return {
    id: HARNESS_ID,
    label: "GitHub Copilot",
    authBootstrap: "harness",
    // The model can reach no tool but OpenClaw's, which OpenClaw has already filtered.
    conversationToolPolicySupport: "exact",
    contextEngineHostCapabilities: CONTEXT_ENGINE_CAPABILITIES,
    supports: (route) => supports(route, shim),
    loadModelCatalog: (params) => loadModelCatalog(params, shim),
    loadMcpToolCatalog,
    runAttempt: (attempt) => runAttempt(attempt, plugin),
    compact: (params) => compact(params, shim),
    runIsolatedCompletionV2: (params) => completeInIsolation(params, shim),
    runSideQuestion: (params) => answerSideQuestion(params, shim),
    finalizeSettledTurn: (params) => finalizeSettledTurn(params, shim),
    reset: (session) => eraseChat(shim, session),
    withSessionDeletion: eraseOnCommit(false),
    withSessionContextReset: eraseOnCommit(true),
  };
}
