// Heartbeats repeat one prompt at a pace that outlasts Anthropic's usual cache of five minutes. Its cache of an hour costs
// 1.6 times as much to write, and each heartbeat then reads the prompt for a twelfth of the price of writing it.
import { listJobs } from "../common/jobs.ts";
import type { Attempt } from "../common/types.ts";

const SHORT_CACHE_MINUTES = 5;
/** Less than an hour, since a heartbeat may be late. */
const LONG_CACHE_MINUTES = 58;

/** OpenClaw keeps the pace in a job of its own, with its defaults applied. */
export async function heartbeatMinutes(agentId: string): Promise<number | undefined> {
  const jobs = await listJobs("reading a heartbeat's pace");
  const job = jobs.find((job) => job.enabled && job.payload.kind === "heartbeat" && job.agentId === agentId);
  return job?.schedule.everyMs && job.schedule.everyMs / 60_000;
}

/** Another server that speaks Anthropic's API may refuse the field. */
function offersLongCache({ api, baseUrl, compat }: Attempt["model"]): boolean {
  const { supportsLongCacheRetention } = (compat ?? {}) as { supportsLongCacheRetention?: boolean };
  return (
    api === "anthropic-messages" && (supportsLongCacheRetention ?? URL.parse(baseUrl)?.host === "api.anthropic.com")
  );
}

export async function gainsByLongCache(model: Attempt["model"], agentId: string, trigger?: string): Promise<boolean> {
  if (trigger !== "heartbeat" || !offersLongCache(model)) return false;
  const minutes = (await heartbeatMinutes(agentId)) ?? 0;
  return minutes >= SHORT_CACHE_MINUTES && minutes <= LONG_CACHE_MINUTES;
}
