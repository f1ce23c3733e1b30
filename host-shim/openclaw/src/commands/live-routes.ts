// The routes of `doctor --live`, with the credentials and settings that a gateway's turn would have.
import os from "node:os";
import type { Config } from "../common/types.ts";
import { resolveCall } from "../routes/call-settings.ts";
import { resolveThinkingDefault } from "../sdk.ts";

export async function resolveLiveRoutes(
  config: Config,
  routed: { agentId: string; name: string }[],
): Promise<object[]> {
  const routes: object[] = [];
  for (const { agentId, name } of routed) {
    const [provider = "", ...rest] = name.split("/");
    const modelId = rest.join("/");
    const thinkLevel = resolveThinkingDefault({ cfg: config, provider, model: modelId, agentId });
    const route = await resolveCall({ config, agentId, provider, modelId, thinkLevel });
    routes.push({ ...route, thinkLevel, workspaceDir: os.tmpdir() });
  }
  return routes;
}
