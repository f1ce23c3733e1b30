// Gives the keys and variables of a run's skills to that run's commands.
//
// The built-in runtime puts them in process.env, where every concurrent run sees them. Here they go through exec's
// `resolve_exec_env` hook, so they are in no tool's arguments, and exec itself removes the names that could take over a
// process, such as LD_PRELOAD and PATH.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { log, warnOnce } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import { isReservedVariable } from "../common/unsafe-env.ts";
import * as sdk from "../sdk/exports.ts";
import { singleton } from "../sdk/singleton.ts";

type Env = Record<string, string>;
type Skill = NonNullable<Attempt["skillsSnapshot"]>["skills"][number];
type Run = { agentId: string; resolveEnv(): Env };

// The hook may be called on another copy of this module than the one that runs the turn.
const runsBySession = singleton("skill-env", () => new Map<string, Run>());

function envOfSkill({ name, skillKey = name, primaryEnv, requiredEnv = [] }: Skill, attempt: Attempt): Env {
  // A gateway's snapshot has the secret references resolved. A one-shot command resolves them in the attempt's config.
  const entries = [sdk.getRuntimeConfigSnapshot(), attempt.config].flatMap((config) =>
    config ? [config.skills?.entries?.[skillKey]] : [],
  );
  const entry = entries.find((candidate) => typeof candidate?.apiKey !== "object");
  if (!entry && entries.some(Boolean)) log.warn(`skill ${skillKey} gets no variables: its apiKey is not available`);
  if (!entry || entry.enabled === false) return {};

  const wanted: Env = {};
  if (primaryEnv && typeof entry.apiKey === "string") wanted[primaryEnv] = entry.apiKey.trim();
  for (const [variable, value] of Object.entries(entry.env ?? {})) if (value) wanted[variable.trim()] = value;
  if (Object.keys(wanted).length === 0) return {};

  // A name that looks like a credential's is allowed only if the skill declares that it needs it.
  const { blocked } = sdk.sanitizeEnvVars(wanted);
  const declared = [primaryEnv, ...requiredEnv];
  const undeclared = blocked.filter((variable) => !declared.includes(variable) || wanted[variable]?.includes("\0"));
  const refused = Object.keys(wanted).filter(
    (variable) => undeclared.includes(variable) || isReservedVariable(variable),
  );
  if (refused.length > 0) log.warn(`skill ${skillKey} may not set ${refused.join(", ")}`);
  return Object.fromEntries(Object.entries(wanted).filter(([variable, value]) => value && !refused.includes(variable)));
}

function envOfRun(attempt: Attempt): Env {
  const env: Env = {};
  // As in OpenClaw, the first skill to set a variable wins, and the gateway's own environment wins over all.
  for (const skill of attempt.skillsSnapshot?.skills ?? []) {
    for (const [variable, value] of Object.entries(envOfSkill(skill, attempt))) {
      if ((process.env[variable] ?? env[variable] ?? value) === value) env[variable] = value;
      else warnOnce(`skill ${skill.name} does not set ${variable}: the gateway or an earlier skill has set it`);
    }
  }
  return env;
}

/** Offers the variables to the attempt's commands until `signal` fires. Nothing is read until a command runs. */
export function provideSkillEnv(attempt: Attempt, agentId: string, signal: AbortSignal): void {
  const { sessionId, toolExecutionAllow } = attempt;
  // A run that may not read its skills does not get their keys either.
  if (signal.aborted || toolExecutionAllow?.includes("read") === false) return;
  let env: Env | undefined;
  const run: Run = { agentId, resolveEnv: () => (env ??= envOfRun(attempt)) };
  runsBySession.set(sessionId, run);
  const withdraw = () => runsBySession.get(sessionId) === run && runsBySession.delete(sessionId);
  signal.addEventListener("abort", withdraw, { once: true });
}

export function registerSkillEnv(api: OpenClawPluginApi): void {
  api.on("resolve_exec_env", async ({ host }, { sessionId = "", agentId }) => {
    const run = runsBySession.get(sessionId);
    // The built-in runtime's variables reach neither a sandbox nor a node.
    return host === "gateway" && run && run.agentId === agentId ? run.resolveEnv() : undefined;
  });
}
