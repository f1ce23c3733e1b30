// What a failed turn means: whether it is part of an outage, what the owner should do, and what anyone else may read.
import { SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { splitModelName } from "../common/model-choice.ts";
import { clip, oneLine } from "../prompt/text.ts";
import type { AttemptError, Model, RunParams } from "../shim/protocol.ts";
import { CANNOT_START } from "../shim/shim.ts";
import type { Outage } from "./store.ts";

export type Failure = Pick<AttemptError, "code" | "message" | "status" | "policy" | "policyFailed"> & {
  replaySafe?: boolean;
};

export interface Call extends Pick<RunParams, "agentId" | "authProfileId" | "facts" | "names" | "ephemeral"> {
  model: Pick<Model, "provider" | "id">;
}

export interface Diagnosis extends Pick<Outage, "key" | "title" | "remedy" | "over"> {
  /** What has failed, if that is not the call's route. */
  subject?: string;
  /** Whether it may be a blip, of which the owner hears only if it lasts. */
  mayPass?: boolean;
  /** What anyone but the owner reads. OpenClaw would replace a sentence that it took for a provider's error. */
  plain?: string;
}

/** The subjects that begin with this are watched, since an edit of the config may end their outage. */
export const CONFIG = "config";
export const SOMETHING_FAILED = "The assistant has run into a fault, and could not answer.";
const BADLY_SET_UP = "The assistant has a fault in its set-up, and cannot answer until that is mended.";
const NO_SUCH_MODEL = "The assistant cannot use this chat's model as it is set up.";
const DOCTOR = "`openclaw copilot doctor` says more.";
const FALLBACK = "add a fallback model on another provider";

const SETUP_FAULTS = [
  "COPILOT_SDK_MISSING",
  "ENDPOINT_REFUSED",
  "HOME_UNUSABLE",
  "RUNTIME_INCOMPATIBLE",
  "UNSUPPORTED_PROVIDER",
];
const CRASHES = ["COMPONENT_FAULT", "HOST_ERROR", "RUNTIME_ERROR", "RUNTIME_EXITED", "SHIM_EXITED"];
/** These are about the message or the chat, and name nothing of the machine or the account. */
const FOR_ANYONE = ["CONTENT_FILTERED", "CONTEXT_OVERFLOW", "LIMIT_EXCEEDED", "POLICY_REFUSED", "TIMED_OUT"];

/** When a limit ends, as in "on 2027-02-01" or "in 2h". */
export const resetTime = (message: string): string | undefined =>
  [...message.matchAll(/(?:try again|retry|resets?) ((?:in|after|on|at) (?:[^.()[]|\.\d){1,60})/gi)]
    .at(-1)?.[1]!
    .trim();

/** GitHub answers 402 once the month's quota is spent, whatever its words are. */
export const isMonthlyQuota = ({ model }: Call, { status, message }: Failure): boolean =>
  model.provider === SUBSCRIPTION_PROVIDER && status === 402 && /quota/i.test(message);

/** OpenClaw words a provider's refusal of a request itself, as on its own runtime, unless the turn cannot be replayed. */
export const isForAnyone = ({ code, replaySafe }: Failure): boolean =>
  FOR_ANYONE.includes(code) || (code === "PROVIDER_ERROR" && replaySafe === true);

export const agentOf = ({ agentId }: Call): string => `agent ${agentId}`;

export const modelOf = ({ model }: Call): string => `model ${model.provider}/${model.id}`;

export const routeOf = ({ agentId, model, authProfileId = "" }: Call): string =>
  `${agentId} ${model.provider}/${model.id} ${authProfileId}`;

export const jobOf = ({ facts }: Call): string | undefined =>
  facts?.trigger === "cron" && facts.job ? `job ${facts.job}` : undefined;

/** The message is part of the key, so that the owner hears if a correction brings another mistake to light. */
export const ofConfig = (message: string): Diagnosis => ({
  key: `${CONFIG} ${message}`,
  subject: CONFIG,
  title: "The copilot plugin cannot start, so its turns are refused",
  remedy: "Correct that. `openclaw copilot doctor --config FILE` checks a copy of the config first.",
  over: "The copilot plugin runs again.",
  plain: BADLY_SET_UP,
});

export const ofPolicyFile = (policy: string): Diagnosis => ({
  key: `file ${policy}`,
  subject: `${CONFIG} file ${policy}`,
  title: `The new file of policy ${policy} does not load, so its old code still decides`,
  remedy: "Replace the file. After a restart or an edit of the config, no turn would run without it.",
  over: `The file of policy ${policy} is no longer refused.`,
});

export function namedModelOf(name: string): string {
  const { provider, modelId } = splitModelName(name);
  return `${CONFIG} model ${provider}/${modelId}`;
}

export const ofPolicyModel = (model: string): Diagnosis => ({
  key: namedModelOf(model),
  subject: namedModelOf(model),
  title: `A policy gives turns to ${model}, which cannot be used`,
  remedy: "Correct the name, or give its provider a key.",
  over: `Turns are no longer refused for lack of ${model}.`,
});

function ofPolicy(call: Call, { policy, policyFailed }: Failure): Diagnosis | undefined {
  if (policyFailed) {
    return {
      key: `policy ${policy}`,
      subject: agentOf(call),
      title: `Policy ${policy} broke down, which ends a turn`,
      remedy: "Mend or replace it. /copilot why lists the turns.",
      over: `Policy ${policy} works again.`,
      plain: "One of the assistant's rules could not be checked, so it did not go on.",
    };
  }
  const job = jobOf(call);
  if (!job) return undefined;
  const name = clip(oneLine(call.names?.jobName ?? call.facts!.job!), 60);
  return {
    key: job,
    subject: job,
    title: `Policy ${policy} refused job ${name}`,
    remedy: "Change the policy or the job's schedule, or switch the job off. /copilot why names the rule.",
    over: `Job ${name} runs again.`,
  };
}

function renewal({ model: { provider }, authProfileId }: Call, { message }: Failure): string {
  const restart = "A change to the environment or to .env needs `openclaw gateway restart`.";
  if (provider !== SUBSCRIPTION_PROVIDER) {
    return authProfileId
      ? `Replace the key of auth profile ${authProfileId}.`
      : `Give ${provider} a key that works. ${restart}`;
  }
  if (message.includes("the logged-in user")) return "Run `openclaw copilot login`.";
  const isProfile = authProfileId && message.includes("auth profile");
  return isProfile ? "Run `openclaw models auth login-github-copilot`." : `Replace that token. ${restart}`;
}

function ofAccount(call: Call, failure: Failure, service: string): Diagnosis | undefined {
  const { code, message, status } = failure;
  const account = `${call.model.provider} ${call.authProfileId ?? ""}`;
  const [reset, isMonthly] = [resetTime(message), isMonthlyQuota(call, failure)];
  if (code === "AUTH_REJECTED") {
    return {
      key: `credential ${account}`,
      title: `${service} rejects the credential`,
      remedy: renewal(call, failure),
      over: `${service} accepts the credential again.`,
      plain: "The assistant cannot sign in to its AI service, so it cannot answer for now.",
    };
  }
  const isLong = status === 402 || /daily|weekly|monthly|per.(?:day|week|month)|usage limit/i.test(message);
  if (isMonthly || (code === "RATE_LIMITED" && isLong)) {
    const quota = isMonthly ? "monthly quota" : "quota";
    return {
      key: `quota ${account}`,
      title: `The ${quota} at ${service} is used up`,
      remedy: `Wait for it to reset${reset ? ` ${reset}` : ""}, allow more in the account's settings, or ${FALLBACK}.`,
      over: `${service} has quota again.`,
      plain: `The assistant's ${quota} is used up.${reset ? ` It resets ${reset}.` : ""}`,
    };
  }
  if (code !== "BILLING") return undefined;
  return {
    key: `billing ${account}`,
    title: `The account at ${service} is out of money`,
    remedy: `Add to it, or ${FALLBACK}.`,
    over: `${service} takes calls again.`,
    plain: "The assistant's account with its AI service has no funds, so it cannot answer for now.",
  };
}

function ofProvider(call: Call, { code, message, status }: Failure, service: string): Diagnosis | undefined {
  const isUnreachable =
    /connect|cannot be reached|cannot resolve|certificate|stream ended|overloaded|unavailable/i.test(message);
  const isDown = code === "PROVIDER_ERROR" && (status ? status >= 500 || [404, 408].includes(status) : isUnreachable);
  if (!isDown && code !== "STALLED" && code !== "RATE_LIMITED") return undefined;
  const state = code === "RATE_LIMITED" ? "is getting more requests than it allows" : "is not answering";
  return {
    key: `provider ${call.model.provider}`,
    subject: modelOf(call),
    title: `Calls to ${service} keep failing`,
    remedy: `Check its status and this machine's network, or ${FALLBACK}.`,
    over: `${service} answers again.`,
    plain: `The assistant's AI service ${state}. Please write again ${resetTime(message) ?? "later"}.`,
    mayPass: true,
  };
}

function ofPlugin(call: Call, { code, message }: Failure): Diagnosis | undefined {
  if (CANNOT_START.includes(code)) return ofConfig(message);
  const common = {
    key: `plugin ${code}`,
    title: `Turns fail with ${code}`,
    remedy: DOCTOR,
    over: `Turns no longer fail with ${code}.`,
  };
  if (SETUP_FAULTS.includes(code)) return { ...common, plain: BADLY_SET_UP };
  // It may be no more than one chat's choice of a model.
  if (code === "INVALID_REQUEST")
    return { ...common, key: `request ${routeOf(call)}`, plain: NO_SUCH_MODEL, mayPass: true };
  const isOfTheMachine = code === "LIMIT_EXCEEDED" && /ulimit|limit of the system|\bpool\b/.test(message);
  if (!CRASHES.includes(code) && !isOfTheMachine) return undefined;
  return { ...common, subject: agentOf(call), plain: SOMETHING_FAILED, mayPass: true };
}

/** Gives nothing for a failure that is the turn's own affair. */
export function diagnose(call: Call, failure: Failure): Diagnosis | undefined {
  if (failure.code === "POLICY_REFUSED") return ofPolicy(call, failure);
  const service = call.model.provider === SUBSCRIPTION_PROVIDER ? "GitHub" : call.model.provider;
  return ofAccount(call, failure, service) ?? ofProvider(call, failure, service) ?? ofPlugin(call, failure);
}
