// Reads OpenClaw's scheduled jobs.
import * as sdk from "../sdk/exports.ts";
import { bestEffort } from "./log.ts";

/** Gives none if the store cannot be read. `purpose` names the work in the log. */
export async function listJobs(purpose: string) {
  const store = await bestEffort(purpose, () => sdk.loadCronStore(sdk.resolveCronStorePath()));
  return store?.jobs ?? [];
}
