// What doctor would say of a config that is not written yet, so that `setup` does not write a route that fails.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { pluginConfigOf } from "../common/plugin-config.ts";
import { nameOf } from "../routes/agent-models.ts";
import type { AgentModel } from "../routes/forecast.ts";
import type { Config as PluginConfig, Model } from "../shim/protocol.ts";
import type { ResolvedConfig } from "./resolved-config.ts";
import { handoverOf, runShim } from "./run-shim.ts";
import { applyChange, type Change } from "./setup-changes.ts";
import { takeSurvey, type Survey } from "./survey.ts";

/** A finding of `doctor --json`. */
export interface Finding {
  check: string;
  ok: boolean;
  code: string | null;
  message: string;
  remedy: string | null;
}

export interface Preview {
  lacksRuntime: boolean;
  /** The agents that would run the model with no GitHub credential. */
  signedOut: string[];
  /** Why the model would not run on this plugin. */
  obstacles: Finding[];
  /** The credential that the model would use, and what would fail elsewhere. */
  remarks: Finding[];
  /** The model's calls have no price, so a cap cannot count them. */
  isUnpriced: boolean;
}

export interface Installation extends ResolvedConfig {
  pluginRoot: string;
  agentIds: string[];
}

/** A finding on a route begins with `agent: provider/id`. */
const isAbout = ({ message }: Finding, model: AgentModel) =>
  message.split(/:? /, 2).join(" ") === `${model.agentId} ${nameOf(model)}`;

const failsEveryRoute = ({ check, code }: Finding) => check === "runtime" || code === "bad-config";

const hasPrice = ({ cost }: Model) =>
  [cost, ...(cost?.tieredPricing ?? [])].some((rates) => rates?.input || rates?.output);

function resolvedModel({ routes }: Survey, model: AgentModel): Model | undefined {
  const { resolution } = routes.find((it) => it.agentId === model.agentId && it.model === nameOf(model)) ?? {};
  return typeof resolution === "object" && "resolved" in resolution ? resolution.resolved.params.model : undefined;
}

async function diagnose(pluginRoot: string, handover: object): Promise<Finding[]> {
  const { stdout } = await runShim(pluginRoot, ["doctor", "--json"], { handover, capture: true });
  if (!stdout) throw new Error("Doctor could not check the config, which was not changed.");
  return (JSON.parse(stdout) as { findings: Finding[] }).findings;
}

export async function preview(installation: Installation, model: AgentModel, changes: Change[]): Promise<Preview> {
  const { pluginRoot, agentIds, unresolved } = installation;
  const config = structuredClone(installation.config);
  for (const change of changes) applyChange(config, change);
  const survey = await takeSurvey(pluginRoot, agentIds, { config, unresolved });
  const findings = await diagnose(pluginRoot, handoverOf(pluginRoot, config, survey));

  // A download does not mend a `runtime.path` that is wrong.
  const { runtime } = (pluginConfigOf(config) ?? {}) as PluginConfig;
  const download = runtime?.path ? undefined : findings.find(({ code }) => code === "COPILOT_SDK_MISSING");
  const logins = findings.filter(({ code }) => code === "no-auth-source");
  const signedOut = agentIds.filter((agentId) => logins.some((finding) => isAbout(finding, { ...model, agentId })));
  const isMended = (finding: Finding) =>
    finding === download || (logins.includes(finding) && signedOut.some((id) => finding.message.startsWith(`${id}: `)));
  const failures = findings.filter((finding) => !finding.ok && !isMended(finding));

  // A model that is handed over has only a note, and one whose provider lacks a variable has no finding of its own.
  const resolved = resolvedModel(survey, model);
  const ours = findings.filter((finding) => isAbout(finding, model));
  const isObstacle = (finding: Finding) =>
    (failures.includes(finding) && (ours.includes(finding) || failsEveryRoute(finding))) ||
    (!resolved && (ours.includes(finding) ? finding.remedy : finding.code === "unset-variable"));
  return {
    lacksRuntime: download !== undefined,
    signedOut,
    obstacles: findings.filter(isObstacle),
    remarks: [...ours.filter(({ ok, check }) => ok && check === "auth"), ...failures],
    isUnpriced: model.provider !== SUBSCRIPTION_PROVIDER && !(resolved && hasPrice(resolved)),
  };
}
