// Doctor's findings on the running gateway: its outages, its last failures, and credentials that differ from doctor's.
import { HOUR_MS } from "../alerts/owner.ts";
import { errorText } from "../common/log.ts";
import type { Config } from "../common/types.ts";
import type { AgentModel } from "../routes/forecast.ts";
import type { Account } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { callGateway, readAccounts, type GatewayStatus } from "./gateway-methods.ts";
import type { Note } from "./notes.ts";
import { oneLine } from "./status-text.ts";

const LAST_FAILURES = 5;
const OPTIONS = { json: true };
const RESTART = "Run `openclaw gateway restart`, since a gateway reads its environment and .env only as it starts.";

type Finding = Omit<Note, "check">;

const timeOf = (at: number) => new Date(at).toISOString().replace(/\.\d+/, "");

function ofFailures({ outages, recentErrors, startedAt }: GatewayStatus): Finding[] {
  // Only a turn ends an outage, so one from before a restart, or with no failure for an hour, may have been mended.
  const isLive = (lastAt: number) => lastAt > Math.max(startedAt, Date.now() - HOUR_MS);
  const failures = recentErrors.filter(({ code }) => code !== "POLICY_REFUSED").slice(-LAST_FAILURES);
  return [
    ...outages.map(({ key, title, cause, remedy, lastAt }) => ({
      message: `${title}, last at ${timeOf(lastAt)}`,
      rawError: cause,
      advice: `${remedy} The next turn that works clears this.`,
      // A rule that refuses a job may be meant to.
      problem: isLive(lastAt) && !key.startsWith("job ") ? "outage" : undefined,
    })),
    ...failures.map(({ at, agentId, code, message }) => ({
      message: `${agentId}: a turn failed at ${timeOf(at)} with ${code}`,
      rawError: oneLine(message),
      advice: "`openclaw copilot status` lists the last 20.",
    })),
  ];
}

function ofAccount({ agentId, provider }: AgentModel, ours: Account | null, theirs: Account | null): Finding[] {
  if (!ours || !theirs || ours.version === theirs.version) return [];
  const subject = `${agentId}: ${provider}: the gateway`;
  if (ours.label === theirs.label) {
    const message = `${subject} holds another value of ${ours.label} than doctor sees`;
    return [{ message, advice: RESTART, problem: "credential-differs" }];
  }
  // A shell often has a token of its own, such as gh's.
  const message = `${subject} uses ${theirs.label}, and doctor has checked ${ours.label}`;
  return [{ message, advice: `If it should use that one: ${RESTART}` }];
}

async function ask(shim: Shim, config: Config, routed: AgentModel[]): Promise<Finding[]> {
  const status = await callGateway<GatewayStatus>("copilot.status", {}, OPTIONS);
  const models = [...new Map(routed.map((model) => [`${model.agentId} ${model.provider}`, model])).values()];
  const [ours, theirs] = await Promise.all([
    readAccounts(shim, config, models),
    callGateway<(Account | null)[]>("copilot.accounts", { models }, OPTIONS),
  ]);
  const findings = [...ofFailures(status), ...models.flatMap((model, at) => ofAccount(model, ours[at]!, theirs[at]!))];
  return findings.length > 0 ? findings : [{ message: "it has no recent failure, and the same credentials as doctor" }];
}

export async function runningNotes(shim: Shim, config: Config, routed: AgentModel[]): Promise<Note[]> {
  const findings = await ask(shim, config, routed).catch((error): Finding[] => [
    errorText(error).includes("unknown method")
      ? { message: "the running gateway has not loaded this release of the plugin", advice: "Restart it." }
      : { message: `none was asked about its failures: ${oneLine(errorText(error).split("\n")[0]!)}` },
  ]);
  return findings.map((finding) => ({ check: "gateway", ...finding }));
}
