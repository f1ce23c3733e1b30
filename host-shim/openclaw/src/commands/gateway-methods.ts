// The gateway methods through which a client reaches the running shim.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { currentOutages } from "../alerts/outages.ts";
import type { Outage } from "../alerts/store.ts";
import { errorText } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import type { AgentModel } from "../routes/forecast.ts";
import { resolveRoute, resolveSubscription } from "../routes/route.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig } from "../sdk/successors.ts";
import type { Account, Status } from "../shim/protocol.ts";
import type { Caller, Shim } from "../shim/shim.ts";

type Params = Record<string, unknown>;

async function listModels(shim: Shim, params: Params) {
  const config = currentConfig();
  const agentId = String(params.agentId ?? sdk.resolveAgentId({ config }));
  if (!sdk.listAgentIds(config).includes(agentId)) throw new Error(`there is no agent ${JSON.stringify(agentId)}`);
  const route = await resolveSubscription(config, agentId);
  return shim.inspect(async (shim) => {
    // A running runtime repeats the list that it has, even once GitHub rejects the credential.
    await shim
      .call("quota/read", route)
      .catch((error) => errorText(error).startsWith("AUTH_REJECTED") && Promise.reject(error));
    return shim.call("models/list", route);
  });
}

export interface GatewayStatus extends Status {
  /** Why no turn can run. The rest is then of a process that was started for this answer. */
  configFault?: string;
  outages: Outage[];
  /** In milliseconds since the epoch. */
  startedAt: number;
}

const readStatus = (shim: Shim): Promise<GatewayStatus> =>
  shim.inspect(async (shim, configFault) => ({
    ...(await shim.call("status", {})),
    configFault,
    outages: currentOutages(),
    startedAt: performance.timeOrigin,
  }));

/** The credential that each of these would use in this process, or null if that cannot be told. */
export function readAccounts(shim: Caller, config: Config, models: AgentModel[]): Promise<(Account | null)[]> {
  const read = async ({ agentId, provider, modelId, authProfileId }: AgentModel) =>
    shim.call("account/read", await resolveRoute({ config, agentId, provider, modelId, authProfileId }));
  return Promise.all(models.map((model) => read(model).catch(() => null)));
}

export const METHODS = {
  "copilot.status": { scope: "operator.read", handle: readStatus },
  "copilot.accounts": {
    scope: "operator.admin",
    handle: (shim: Shim, { models }: Params) =>
      shim.inspect((shim) => readAccounts(shim, currentConfig(), models as AgentModel[])),
  },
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

export async function callGateway<Result>(
  method: keyof typeof METHODS,
  params: object,
  options: object,
): Promise<Result> {
  return (await sdk.callGatewayFromCli(method, options, params, { scopes: [METHODS[method].scope] })) as Result;
}
