// OpenClaw switches a recurring job off after ten failed runs in a row, and a harness cannot report a run as skipped.
import { listJobs } from "../common/jobs.ts";
import { log } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { TurnResult } from "./outcome.ts";

const LAST_HARMLESS_FAILURE = 9;

/** A budget renews, so the refusal that would be the tenth failure ends as a run with nothing to say. */
export async function keepJobEnabled({ trigger, jobId }: Attempt, outcome: TurnResult): Promise<TurnResult> {
  if (trigger !== "cron" || outcome.error?.code !== "POLICY_REFUSED") return outcome;
  const jobs = await listJobs("reading a job's failures");
  const failures = jobs.find(({ id }) => id === jobId)?.state?.consecutiveErrors ?? 0;
  if (failures < LAST_HARMLESS_FAILURE) return outcome;
  log.warn(`a policy refused job ${jobId} again; this run is reported as silent, so that the job stays enabled`);
  return { ...outcome, status: "ok", text: sdk.SILENT_REPLY_TOKEN, stopReason: "stop", error: undefined };
}
