// Starts a runtime for each agent whose default model runs on Copilot, so that its first turn finds one ready.
import { bestEffort, log } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import { defaultModelOf } from "../sdk/runtime.ts";
import type { Shim } from "../shim/shim.ts";
import { runsHere } from "./catalog.ts";
import { resolveRoute } from "./route.ts";

export function createPrewarmService(shim: Shim) {
  let stopped: AbortController | undefined;
  return {
    start({ config }: { config: Config }) {
      stopped = new AbortController();
      if (shim.followConfig().pool?.prewarm !== false) void warmRuntimes(config, shim, stopped.signal);
    },
    stop: () => stopped?.abort(),
  };
}

async function warmRuntimes(config: Config, shim: Shim, stopped: AbortSignal) {
  for (const agentId of sdk.listAgentIds(config)) {
    await bestEffort(`warming a runtime for agent ${agentId}`, async () => {
      const { provider, model: modelId } = defaultModelOf({ cfg: config, agentId });
      if (!runsHere(config, { agentId, provider, modelId })) return;
      const route = await resolveRoute({ config, agentId, provider, modelId });
      if (stopped.aborted) return;
      const { warmed, reason } = await shim.call("runtime/warm", route);
      log.info(warmed ? `warmed a runtime for agent ${agentId}` : `no runtime warmed for agent ${agentId}: ${reason}`);
    });
  }
}
