// Resolves what each of the shim's commands needs of OpenClaw's config, so that the shim never reads the config itself.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { HARNESS_ID } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import { resolveSubscription } from "../routes/route.ts";
import * as sdk from "../sdk/exports.ts";
import { resolveStateDir } from "../sdk/runtime.ts";
import { loadConfig } from "../sdk/successors.ts";
import { leadAgent, selectAgents, selectModel } from "./agents.ts";
import { findUnresolved, resolveConfig, resolveTurn, type Unresolved } from "./resolved-config.ts";
import { BadUsage, handoverOf } from "./run-shim.ts";
import { takeSurvey } from "./survey.ts";

interface Options {
  agent?: string;
  model?: string;
}

/** A reference such as `${VAR}` must never be sent in place of its value. */
function refuse(unresolved?: Unresolved): void {
  if (!unresolved) return;
  const { key, variable, reason } = unresolved;
  throw new BadUsage(variable ? `${key} uses \${${variable}}, which is not set` : reason);
}

function refuseOwnTransport(config: Config, provider: string): void {
  const { proxy, tls } = sdk.findNormalizedProviderValue(config.models?.providers, provider)?.request ?? {};
  if (!proxy && !tls) return;
  const remedy = "use HTTPS_PROXY or the plugin's caFile";
  throw new BadUsage(`models.providers.${provider} sets request.proxy or request.tls; ${remedy}`);
}

/** The runtime reads nothing in it, but it must exist. It is part of a named chat's key, so this rule cannot change. */
function workspaceOf(config: Config, agentId: string): string {
  const named = sdk.resolveAgentConfig(config, agentId)?.workspace ?? config.agents?.defaults?.workspace;
  const workspace = named ? sdk.resolveUserPath(named) : path.join(resolveStateDir(), "workspace");
  return fs.existsSync(workspace) ? workspace : os.tmpdir();
}

async function inputOf(pluginRoot: string, command: string, agentIds: string[], name?: string): Promise<object> {
  if (command === "doctor") return takeSurvey(pluginRoot, agentIds);
  const { config, unresolved } = await resolveConfig(command);
  const agentId = leadAgent(config, agentIds);
  refuse(findUnresolved(unresolved, "plugins.entries", HARNESS_ID));
  if (command === "login") return { agentId, agentDir: sdk.resolveAgentDir(config, agentId) };
  if (command === "models") return resolveSubscription(config, agentId);

  const model = selectModel(config, agentId, name);
  refuse(findUnresolved(unresolved, "models.providers", model.provider));
  refuseOwnTransport(config, model.provider);
  const workspaceDir = workspaceOf(config, agentId);
  return { ...(await resolveTurn(config, model)), workspaceDir };
}

export async function prepareHandover(pluginRoot: string, command: string, { agent, model }: Options): Promise<object> {
  const config = await loadConfig();
  return handoverOf(pluginRoot, config, await inputOf(pluginRoot, command, selectAgents(config, agent), model));
}

/** Answers a shim that was started by itself. */
export async function printHandover(pluginRoot: string, command: string, options: Options): Promise<void> {
  const stdout = fs.fstatSync(process.stdout.fd);
  if (!stdout.isFIFO() && !stdout.isSocket()) throw new BadUsage("a handover holds credentials, and is for the shim");
  const handover = await prepareHandover(pluginRoot, command, options).catch((error) => ({
    refused: errorText(error),
  }));
  await new Promise((written) => process.stdout.write(`\n${JSON.stringify(handover)}\n`, written));
}
