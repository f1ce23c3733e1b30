// OpenClaw's config with the providers' secrets filled in. A gateway does this as it starts, but a command has to ask.
import type { Config } from "../common/types.ts";
import { resolveCall } from "../routes/call-settings.ts";
import type { AgentModel } from "../routes/forecast.ts";
import * as sdk from "../sdk/exports.ts";
import { thinkingDefaultOf } from "../sdk/runtime.ts";
import { loadConfig } from "../sdk/successors.ts";

/** The secrets that reach the shim with a route, by their ids in OpenClaw's registry of secret fields. */
const PROVIDER_SECRETS = ["apiKey", "headers.*", "request.headers.*", "request.auth.token", "request.auth.value"].map(
  (field) => `models.providers.*.${field}`,
);
/** OpenClaw names an unset variable only in prose: in one wording for `${VAR}`, and in another for a secret. */
const UNSET_VARIABLE = /(?:Missing env var|Environment variable) "(\w+)"(?: -| is missing)/;

/** A key of the config that OpenClaw could not give a value. */
export interface Unresolved {
  key: string;
  reason: string;
  /** The variable that is not set, if that is the reason. */
  variable?: string;
}

export interface ResolvedConfig {
  config: Config;
  unresolved: Unresolved[];
}

/** Takes each secret from the running gateway, or else from its variable, file or program. */
export async function resolveConfig(command: string): Promise<ResolvedConfig> {
  const loaded = await loadConfig();
  const { resolvedConfig, targetStatesByPath, diagnostics } = await sdk.resolveCommandSecretRefsViaGateway({
    config: loaded,
    commandName: `copilot ${command}`,
    targetIds: new Set(PROVIDER_SECRETS),
    mode: "read_only_operational",
  });
  // OpenClaw looks for a provider's resolved key in the snapshot, whichever config it is given.
  sdk.setRuntimeConfigSnapshot(resolvedConfig, sdk.getRuntimeConfigSourceSnapshot() ?? loaded);

  const secrets = Object.keys(targetStatesByPath)
    .filter((key) => targetStatesByPath[key] === "unresolved")
    .map((key) => explain(key, diagnostics.find((line) => line.includes(` ${key} `)) ?? `${key} has no value`));
  // A secret written `${VAR}` is in both lists, and is reported once.
  const variables = (await sdk.readConfigFileSnapshot()).warnings
    .map(({ path, message }) => explain(path, message))
    .filter(({ key, variable }) => variable && !(key in targetStatesByPath));
  return { config: resolvedConfig, unresolved: [...secrets, ...variables] };
}

function explain(key: string, reason: string): Unresolved {
  return { key, reason, variable: UNSET_VARIABLE.exec(reason)?.[1] };
}

/** The first such key of one entry in a section. OpenClaw puts an id in brackets if it is not a plain word. */
export function findUnresolved(unresolved: Unresolved[], section: string, id: string): Unresolved | undefined {
  const prefixes = [`${section}.${id}.`, `${section}[${JSON.stringify(id)}].`];
  return unresolved.find(({ key }) => prefixes.some((prefix) => key.toLowerCase().startsWith(prefix)));
}

/** The part of a turn's params that comes from the config. */
export async function resolveTurn(config: Config, model: AgentModel) {
  // The function reads `agentId`, though its type leaves that out.
  const choice = { cfg: config, provider: model.provider, model: model.modelId, agentId: model.agentId };
  const thinkLevel = thinkingDefaultOf(choice);
  return { ...(await resolveCall({ config, ...model, thinkLevel })), thinkLevel };
}
