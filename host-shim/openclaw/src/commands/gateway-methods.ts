// The gateway methods through which a client reaches the running shim.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { errorText } from "../common/log.ts";
import { resolveSubscription } from "../routes/route.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Shim } from "../shim/shim.ts";

type Params = Record<string, unknown>;

async function listModels(shim: Shim, params: Params) {
  const config = currentConfig();
  const agentId = String(params.agentId ?? sdk.resolveAgentId({ config }));
  if (!sdk.listAgentIds(config).includes(agentId)) throw new Error(`there is no agent ${JSON.stringify(agentId)}`);
  return shim.call("models/list", await resolveSubscription(config, agentId));
}

export const METHODS = {
  "copilot.status": { scope: "operator.read", handle: (shim: Shim) => shim.call("status", {}) },
  "copilot.models": { scope: "operator.read", handle: listModels },
  "copilot.swap": {
    scope: "operator.admin",
    // The shim checks the type of the path, and its error names the field.
    handle: (shim: Shim, { path }: Params) => shim.swap(path as string),
  },
} as const;

export function registerGatewayMethods(api: OpenClawPluginApi, shim: Shim): void {
  for (const [name, { scope, handle }] of Object.entries(METHODS)) {
    api.registerGatewayMethod(
      name,
      async ({ params, respond }) => {
        try {
          respond(true, await handle(shim, params));
        } catch (error) {
          respond(false, undefined, { code: "UNAVAILABLE", message: errorText(error) });
        }
      },
      { scope },
    );
  }
}
