// Tells the owner once when an outage begins, and once when it is over.
import { bestEffort } from "../common/log.ts";
import { isOwnerAlone } from "../policy/facts.ts";
import { clip, lines, oneLine } from "../prompt/text.ts";
import { nameOfTurn } from "../usage/causes.ts";
import { agentOf, jobOf, modelOf, namedModelOf, routeOf, SOMETHING_FAILED } from "./diagnosis.ts";
import { diagnose, isForAnyone, isMonthlyQuota } from "./diagnosis.ts";
import type { Call, Diagnosis, Failure } from "./diagnosis.ts";
import { enqueue, HOUR_MS, sendAlerts } from "./owner.ts";
import { changeAlerts, readAlerts, type Alerts, type Outage } from "./store.ts";

const DAY_MS = 24 * HOUR_MS;
/** A fault that may pass is an outage once it has lasted this long, or failed this often in a row. */
const [LASTING_MS, LASTING_FAILURES] = [60_000, 3];
/** A blip of one model has nothing to do with a failure of another this much later. */
const BLIP_MS = 600_000;
/** For one that comes and goes. */
const MAX_TELLINGS_IN_A_DAY = 3;
const LAST_TELLING = "This keeps coming back, so for a while only /copilot will show it.";
/** A month's quota has reset by then. */
const KEPT_MS = 40 * DAY_MS;
const [MAX_OUTAGES, MAX_SUBJECTS, MAX_CAUSE_CHARS] = [200, 100, 500];

export interface Sighting {
  cause: string;
  call?: Call;
  /** When the call began to fail, if it was retried. */
  since?: number;
  /** What the policies have told the owner in this turn. */
  told?: string[];
}

function findOpen(alerts: Alerts, key: string, subject: string): Outage | undefined {
  const now = Date.now();
  // Nothing ends the outage of a model or a job that is no longer used, and it must not hide a new one.
  const isStale = ({ key: its, subjects, lastAt, isTold }: Outage) =>
    now - lastAt > (its !== key || subjects.includes(subject) ? KEPT_MS : isTold ? DAY_MS : BLIP_MS);
  alerts.outages = alerts.outages.filter((outage) => !isStale(outage)).slice(-MAX_OUTAGES);
  alerts.told = alerts.told.filter(({ at }) => now - at < DAY_MS);
  return alerts.outages.find((outage) => outage.key === key);
}

function record(alerts: Alerts, diagnosis: Diagnosis, sighting: Sighting): boolean {
  const [{ key, title, remedy, over, mayPass }, { call, cause, since = Date.now(), told = [] }] = [diagnosis, sighting];
  const subject = diagnosis.subject ?? routeOf(call!);
  const latest = { title, remedy, over, cause: clip(oneLine(cause), MAX_CAUSE_CHARS), lastAt: Date.now() };
  const known = findOpen(alerts, key, subject);
  const outage = Object.assign(known ?? { key, subjects: [] as string[], since, failures: 0, isTold: false }, latest);
  if (!known) alerts.outages.push(outage);
  outage.subjects = [...new Set([...outage.subjects, subject])].slice(-MAX_SUBJECTS);
  outage.failures++;
  outage.isTold ||= told.some((text) => text.startsWith(cause.split(".")[0]!));

  const tellings = alerts.told.filter((earlier) => earlier.key === key).length;
  if (outage.isTold || (mayPass && !isLasting(outage)) || tellings >= MAX_TELLINGS_IN_A_DAY) return outage.isTold;
  const met = call && `First met in: ${nameOfTurn(call)}`;
  const text = lines(describeOutage(outage), met, tellings + 1 === MAX_TELLINGS_IN_A_DAY && LAST_TELLING);
  enqueue(alerts, { agentId: call?.agentId, text: `⚠️ ${text}`, brief: `⚠️ ${title}.` });
  alerts.told.push({ key, at: outage.lastAt });
  return (outage.isTold = true);
}

const isLasting = ({ since, lastAt, failures }: Outage) => lastAt - since >= LASTING_MS || failures >= LASTING_FAILURES;

export const describeOutage = ({ title, cause, remedy }: Outage): string =>
  lines(`${title}.`, `Cause: ${cause}`, remedy);

/** Those that still failed in the last day, other than a blip. */
export const currentOutages = (): Outage[] =>
  readAlerts().outages.filter((outage) => (outage.isTold || isLasting(outage)) && Date.now() - outage.lastAt < DAY_MS);

/** Gives true if the owner has heard of the outage, now or earlier. */
export async function beginOutage(diagnosis: Diagnosis, sighting: Sighting): Promise<boolean> {
  const queued = readAlerts().unsent.length;
  const isTold = changeAlerts((alerts) => record(alerts, diagnosis, sighting));
  const { unsent } = readAlerts();
  return isTold && (unsent.length > queued ? sendAlerts() : unsent.length === 0);
}

export async function endOutages(works: (subject: string) => boolean): Promise<void> {
  const isOver = ({ subjects }: Outage) => subjects.some(works);
  if (!readAlerts().outages.some(isOver)) return;
  const told = changeAlerts((alerts) => {
    const news = new Set(alerts.outages.filter((outage) => isOver(outage) && outage.isTold).map(({ over }) => over));
    alerts.outages = alerts.outages.filter((outage) => !isOver(outage));
    for (const over of news) enqueue(alerts, { text: `✅ ${over}`, brief: `✅ ${over}` });
    return news.size;
  });
  if (told > 0) await sendAlerts();
}

function reportWorking(...working: (string | undefined)[]): Promise<void> {
  return bestEffort("ending an outage", () => endOutages((subject) => working.includes(subject)));
}

/** For a turn on another runtime, of which only the policies' part is known. */
export const reportAdmitted = (call: Call): Promise<void> => reportWorking(agentOf(call), jobOf(call));

/** A turn may have begun on an earlier config, so its success says nothing of the present one. */
export const reportSuccess = (call: Call): Promise<void> =>
  reportWorking(
    agentOf(call),
    jobOf(call),
    routeOf(call),
    modelOf(call),
    namedModelOf(`${call.model.provider}/${call.model.id}`),
  );

/** Gives the sentence that the turn's readers get in place of the failure's own words, if they do. */
export function plainWords(call: Call, failure: Failure): string | undefined {
  // OpenClaw would reword GitHub's account of a spent quota, and drop its date.
  if (isOwnerAlone(call.facts) && !isMonthlyQuota(call, failure)) return undefined;
  return diagnose(call, failure)?.plain ?? (isForAnyone(failure) ? undefined : SOMETHING_FAILED);
}

/** Tells the owner if the failure begins an outage, and gives its `plainWords`. */
export async function reportFailure(
  call: Call,
  failure: Failure,
  sighting: Pick<Sighting, "since" | "told"> = {},
): Promise<string | undefined> {
  const [diagnosis, plain] = [diagnose(call, failure), plainWords(call, failure)];
  // A policy's words may quote the chat.
  const cause = failure.policy && call.ephemeral && !call.names ? "(not recorded)" : failure.message;
  const isTold =
    diagnosis && (await bestEffort("noting an outage", () => beginOutage(diagnosis, { ...sighting, call, cause })));
  return plain && isTold && !isOwnerAlone(call.facts) ? `${plain} The owner has been told.` : plain;
}
