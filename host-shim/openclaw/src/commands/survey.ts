// Everything that the shim's doctor checks, as OpenClaw resolved it. host-shim/src/cli/doctor/survey.rs reads it.
import os from "node:os";
import { HARNESS_ID } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import { policiesOf } from "../common/plugin-config.ts";
import type { Config } from "../common/types.ts";
import { runtimeFor } from "../external/route.ts";
import { listAgentModels, nameOf, runtimeSetFor } from "../routes/agent-models.ts";
import { rewritesText } from "../routes/claims.ts";
import { forecastRoute, type AgentModel } from "../routes/forecast.ts";
import * as sdk from "../sdk/exports.ts";
import { assertAvailable, BASICS, MissingExportError, TURN } from "../sdk/missing.ts";
import { resolveStateDir } from "../sdk/runtime.ts";
import { ensureAuthProfileStore } from "../sdk/successors.ts";
import type { Route } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { leadAgent, subscriptionOf } from "./agents.ts";
import { surveyGateway, type GatewaySurvey } from "./gateway-survey.ts";
import { lostPolicyNotes } from "./lost-policies.ts";
import { openClawNotes, policyModelNotes, routeNotes, settingsNotes, type Note } from "./notes.ts";
import { findUnresolved, resolveConfig, resolveTurn, type ResolvedConfig } from "./resolved-config.ts";
import { withShim } from "./run-shim.ts";
import { runningNotes } from "./running-notes.ts";

export interface Survey {
  allowedPlugins?: string[];
  pluginPaths: string[];
  notes: Note[];
  running?: Note[];
  unset: [key: string, variable: string][];
  routes: SurveyedRoute[];
  /** If no route runs on this plugin, the one that a first subscription would take. */
  prospective?: SurveyedRoute;
  gateway?: GatewaySurvey;
}

/** What is surveyed, and the notes that its routes have given so far. */
interface Subject extends ResolvedConfig {
  shim: Shim;
  notes: Note[];
}

interface SurveyedRoute {
  agentId: string;
  model: string;
  runtime: string;
  resolution: Resolution;
}

type Resolution =
  | { resolved: { params: Route & { thinkLevel: string; workspaceDir: string }; profiles: string[] } }
  | { declined: string }
  | { failed: string }
  | "skipped";

/** If OpenClaw lacks something that the survey itself needs, the survey has just the notes that say so. */
export async function takeSurvey(pluginRoot: string, agentIds: string[], proposed?: ResolvedConfig): Promise<Survey> {
  try {
    const resolved = proposed ?? (await resolveConfig("doctor"));
    return await withShim(pluginRoot, async (shim) => {
      const { config } = resolved;
      const survey = await surveyConfig({ shim, notes: [], ...resolved }, agentIds);
      const models = agentIds.flatMap((id) => listAgentModels(config, id));
      const routed = models.filter((model) => runtimeOf(config, model) === HARNESS_ID);
      return { ...survey, running: proposed ? [] : await runningNotes(shim, config, routed) };
    });
  } catch (error) {
    if (!(error instanceof MissingExportError)) throw error;
    const failed = { agentId: agentIds[0]!, model: "*/*", runtime: HARNESS_ID, resolution: { failed: error.message } };
    return { pluginPaths: [], unset: [], routes: [failed], notes: openClawNotes() };
  }
}

async function surveyConfig(subject: Subject, agentIds: string[]): Promise<Survey> {
  const { config, unresolved } = subject;
  const routes: SurveyedRoute[] = [];
  for (const model of agentIds.flatMap((id) => listAgentModels(config, id))) {
    routes.push(await surveyRoute(subject, model, runtimeOf(config, model)));
  }
  const subscription = subscriptionOf(leadAgent(config, agentIds));
  const isRouted = routes.some(({ runtime }) => runtime === HARNESS_ID);
  return {
    allowedPlugins: config.plugins?.allow,
    pluginPaths: config.plugins?.load?.paths ?? [],
    unset: unresolved.flatMap(({ key, variable }) => (variable ? [[key, variable]] : [])),
    routes,
    gateway: policiesOf(config).length > 0 ? await surveyGateway(config, agentIds) : undefined,
    prospective: isRouted ? undefined : await surveyRoute(subject, subscription, HARNESS_ID),
    notes: [
      ...subject.notes,
      ...(await policyModelNotes(config)),
      ...lostPolicyNotes(config, resolveStateDir()),
      ...openClawNotes(),
      ...(isRouted ? settingsNotes(sdk.getRuntimeConfigSourceSnapshot() ?? config) : []),
    ],
  };
}

/** OpenClaw's effective runtime already follows a hand-over, which would hide its reason. */
function runtimeOf(config: Config, model: AgentModel): string {
  return runtimeSetFor(config, model) === HARNESS_ID ? HARNESS_ID : runtimeFor({ cfg: config, ...model });
}

async function surveyRoute(subject: Subject, model: AgentModel, runtime: string): Promise<SurveyedRoute> {
  const route = { agentId: model.agentId, model: nameOf(model), runtime };
  if (runtime !== HARNESS_ID) return { ...route, resolution: "skipped" };
  return { ...route, resolution: await resolve(subject, model).catch((error) => ({ failed: errorText(error) })) };
}

async function resolve({ config, unresolved, shim, notes }: Subject, model: AgentModel): Promise<Resolution> {
  assertAvailable(BASICS, TURN);
  const missing = findUnresolved(unresolved, "models.providers", model.provider);
  // An unset variable has a finding of its own.
  if (missing) return missing.variable ? "skipped" : { failed: missing.reason };

  const route = await resolveTurn(config, model);
  const foreseen = forecastRoute(config, model, {
    providerOwned: Boolean(sdk.resolveOwningPluginIdsForProvider({ provider: model.provider, config })?.length),
    hasAuthProfile: Boolean(route.authProfileId),
    rewritesText: () => rewritesText(shim, config, model),
  });
  if (foreseen.outcome === "refused") return { declined: foreseen.reason };
  notes.push(...routeNotes(`${model.agentId}: ${nameOf(model)}`, foreseen));
  if (foreseen.outcome === "handed-over") return "skipped";
  const profiles = route.authProfileId && !model.authProfileId ? await profileRotation(config, route) : [];
  return { resolved: { params: { ...route, workspaceDir: os.tmpdir() }, profiles } };
}

async function profileRotation(cfg: Config, { agentDir, model }: Route): Promise<string[]> {
  const store = await ensureAuthProfileStore(agentDir, { readOnly: true, allowKeychainPrompt: false });
  return sdk.resolveAuthProfileOrder({ cfg, store, provider: model.provider });
}
