// The plugin's entry point.
import type { OpenClawPluginDefinition } from "openclaw/plugin-sdk/plugin-entry";
import { createWatchService } from "./alerts/watch.ts";
import { registerChatCommand } from "./commands/chat-command.ts";
import { registerCommands } from "./commands/commands.ts";
import { registerGatewayMethods } from "./commands/gateway-methods.ts";
import { HARNESS_ID } from "./common/ids.ts";
import { policeOtherRuntimes } from "./external/hooks.ts";
import { createHarness, eraseChat } from "./harness.ts";
import { holdMcpServers, mcpPool } from "./mcp/shared-pool.ts";
import { createPrewarmService } from "./routes/prewarm.ts";
import { setPluginApi } from "./sdk/runtime.ts";
import { acquireShim, pluginUnloaded } from "./shim/shim.ts";
import { registerSkillEnv } from "./tools/skill-env.ts";
import { createCleanupService } from "./turn/deleted-chats.ts";
import { appendUnsent } from "./turn/transcript.ts";

const OWN_CONFIG = [`plugins.entries.${HARNESS_ID}.config`];

export default {
  id: HARNESS_ID,
  name: "Copilot (Wasm)",
  description: "Runs agent turns through GitHub's Copilot runtime.",
  // Without this, OpenClaw applies a config edit by reloading the plugin, and drops the edit if a turn is running.
  reload: { hotPrefixes: OWN_CONFIG },
  register(api) {
    // OpenClaw runs this module from a temporary copy, which it deletes while the shim may still be needed.
    const pluginRoot = api.rootDir ?? import.meta.dirname;
    setPluginApi(api);
    registerCommands(api, pluginRoot);
    if (api.registrationMode === "cli-metadata") return;

    const { shim, release } = acquireShim(pluginRoot, appendUnsent);
    const releaseMcpServers = holdMcpServers();
    const stopPolicing = policeOtherRuntimes(api, shim);
    const unload = new AbortController();
    api.lifecycle.onDispose?.(() => {
      unload.abort(pluginUnloaded());
      stopPolicing();
      release();
      releaseMcpServers();
    });
    api.registerAgentHarness(createHarness({ shim, unloaded: unload.signal }));
    registerChatCommand(api, shim);
    registerSkillEnv(api);
    if (api.registrationMode !== "full") return;

    // OpenClaw tells a harness of a deletion only if the chat's last turn ran on it.
    api.on("session_end", async ({ reason, sessionId, sessionKey }, { agentId }) => {
      void mcpPool.stop(sessionId);
      if (reason === "deleted") await eraseChat(shim, { sessionId, sessionKey, agentId });
    });
    registerGatewayMethods(api, shim);
    // Only a gateway starts services, so a one-shot command never pays for a warm-up.
    const reload = { configPrefixes: OWN_CONFIG };
    api.registerService({ id: "copilot-prewarm", reload, ...createPrewarmService(shim) });
    api.registerService({ id: "copilot-watch", reload, ...createWatchService(shim) });
    api.registerService({ id: "copilot-cleanup", ...createCleanupService(shim) });
  },
} satisfies OpenClawPluginDefinition;
