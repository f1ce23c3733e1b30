// What doctor checks the policies against: the gateway's agents and tools, and the model calls that no plugin sees.
import { fallbacksOf, primaryOf } from "../common/model-choice.ts";
import type { Config } from "../common/types.ts";
import { ACP_MODEL } from "../external/dispatch.ts";
import { toolNames } from "../external/route.ts";
import { nameOf, resolveModels } from "../routes/agent-models.ts";
import * as sdk from "../sdk/exports.ts";

export interface GatewaySurvey {
  agents: string[];
  tools: string[];
  toolPrefixes: string[];
  unseen: { key: string; agentId: string; model: string; isTurn: boolean }[];
}

/** Some of OpenClaw's own tools exist only in certain turns, so a rule on one is no mistake. */
const CORE_GROUPS = ["group:openclaw", "group:fs", "group:runtime"];

/** The settings that name a model for calls outside any agent's loop. */
function sideModels(config: Config, agentId: string): Record<string, (string | undefined)[]> {
  const [own, shared] = [sdk.resolveAgentConfig(config, agentId), config.agents?.defaults];
  const all = (choice: Parameters<typeof primaryOf>[0]) => [primaryOf(choice), ...fallbacksOf(choice)];
  return {
    "agents.defaults.imageModel": all(shared?.imageModel),
    "agents.defaults.pdfModel": all(shared?.pdfModel),
    "tools.exec.reviewer.model": all(own?.tools?.exec?.reviewer?.model ?? config.tools?.exec?.reviewer?.model),
    "tools.media.models": (config.tools?.media?.models ?? []).map(
      ({ provider, model }) => provider && `${provider}/${model ?? "*"}`,
    ),
    "tts.summaryModel": [config.tts?.summaryModel],
  };
}

export async function surveyGateway(config: Config, agentIds: string[]): Promise<GatewaySurvey> {
  const servers = sdk.assignMcpCatalogSafeServerNames(Object.keys(config.mcp?.servers ?? {}));
  const unseen = agentIds.flatMap((agentId) => [
    ...Object.entries(sideModels(config, agentId)).flatMap(([key, names]) =>
      resolveModels(config, agentId, names).map((model) => ({
        key,
        agentId,
        model: nameOf(model),
        isTurn: false,
      })),
    ),
    ...(config.acp?.enabled ? [{ key: "acp", agentId, model: nameOf({ agentId, ...ACP_MODEL }), isTurn: true }] : []),
  ]);
  const agents = sdk.listAgentIds(config);
  const tools = await Promise.all(agents.map((id) => toolNames(config, id)));
  return {
    agents,
    tools: [...new Set([...sdk.toolPolicy.expandToolGroups(CORE_GROUPS), ...tools.flat()])],
    toolPrefixes: [...servers.values()].map((name) => `${name.toLowerCase()}__`),
    unseen,
  };
}
