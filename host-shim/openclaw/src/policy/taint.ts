// Tells the shim when outside text reaches a chat, and between which chats and jobs it can pass.
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { listJobs } from "../common/jobs.ts";
import { record } from "../common/json.ts";
import { bestEffort } from "../common/log.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import type { BaseAttempt, Message } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Lineage } from "../shim/protocol.ts";
import type { Shim } from "../shim/shim.ts";
import { arrivalsIn } from "./arrivals.ts";
import { isOutsideText, MessageReader } from "./outside.ts";

export type Origin = Pick<BaseAttempt, "sessionId"> &
  Partial<
    Pick<
      BaseAttempt,
      "runId" | "sessionKey" | "sandboxSessionKey" | "spawnedBy" | "jobId" | "inputProvenance" | "internalEvents"
    >
  > & { ephemeral?: boolean | null };

/** Each run of a job has a key of its own, and one name for them all leaves no file behind for each. */
export const nameOfChat = (sessionKey: string): string => sessionKey.replace(/(:cron:[^:]+):run:.*/, "$1");
/** Marked if a tainted chat wrote the job's task. */
const taskOf = (job: string) => `task of job ${job}`;
/** Marked if the job's task, or anything that a run of it read, is from outside. */
const reportOf = (job: string) => `report of job ${job}`;
/** OpenClaw names the job in the key of its session, of a reminder and of a delivered report. */
export const jobIn = (key?: string | null): string | undefined => /(?:^|:)cron:([^:]+)/.exec(key ?? "")?.[1];
const reportsIn = (keys: (string | null | undefined)[]) => keys.flatMap((key) => jobIn(key) ?? []).map(reportOf);

/** OpenClaw takes a job's reminder or report off the chat's queue before the turn begins, and then names no job. */
export function noteQueuedReports(sessionKey: string): void {
  void bestEffort("reading a chat's queued events", () => {
    const keys = sdk.peekSystemEventEntries(sessionKey)?.map(({ contextKey }) => contextKey) ?? [];
    for (const report of reportsIn(keys)) arrivalsIn(sessionKey).sources.add(report);
  });
}

/** A job with `sessionTarget: "current"` gets its chat's last messages under this heading, but not the chat's name. */
const QUOTED_CHAT = "Recent conversation:";

async function chatOfJob(job: string): Promise<string | undefined> {
  const jobs = await listJobs("finding a job's chat");
  return jobs.find(({ id }) => id === job)?.sessionKey;
}

const jobOf = ({ jobId, inputProvenance, sessionKey }: Origin) => jobId ?? inputProvenance?.jobId ?? jobIn(sessionKey);

export function lineageOf(origin: Origin): Lineage {
  const { sessionId, sessionKey = sessionId, sandboxSessionKey, spawnedBy, inputProvenance, internalEvents } = origin;
  const job = jobOf(origin);
  const children = internalEvents?.map(({ childSessionKey }) => childSessionKey) ?? [];
  const names = (...keys: (string | null | undefined)[]) => keys.flatMap((key) => (key ? nameOfChat(key) : []));
  return {
    chat: nameOfChat(sessionKey),
    sources: names(spawnedBy, sandboxSessionKey, inputProvenance?.sourceSessionKey, ...children, job && taskOf(job)),
    readers: names(spawnedBy, job && reportOf(job)),
  };
}

/** One turn's account of its chat. Without a policy, it does nothing. */
export class ChatTaint {
  readonly lineage: Lineage;
  readonly #shim: Shim;
  readonly #origin: Origin;
  readonly #reader = new MessageReader();
  readonly #sources = new Set<string>();
  #isOutside = false;
  #isMarked = false;

  constructor(shim: Shim, origin: Origin) {
    this.#shim = shim;
    this.#origin = origin;
    this.lineage = lineageOf(origin);
  }

  /** Notes what a model has read or is about to. `report` tells the shim. */
  read(messages: Message[]): void {
    for (const message of messages) {
      const { idempotencyKey } = message as { idempotencyKey?: string };
      if (this.#reader.isOutside(message)) this.#isOutside = true;
      if (idempotencyKey?.startsWith("cron")) reportsIn([idempotencyKey]).forEach((it) => this.#sources.add(it));
    }
  }

  /** Notes the turn's prompt. A chat that it quotes and that cannot be found counts as outside. */
  async readPrompt(prompt: string): Promise<void> {
    this.#isOutside ||= isOutsideText(prompt);
    const job = jobOf(this.#origin);
    if (!job || !prompt.includes(QUOTED_CHAT)) return;
    const chat = await chatOfJob(job);
    if (chat?.startsWith("agent:")) this.#sources.add(nameOfChat(chat));
    else this.#isOutside = true;
  }

  /** Notes a message that joins the turn, which may be another session's. */
  hear(message: Message): void {
    const { sourceSessionKey } = record(record(message).provenance);
    if (typeof sourceSessionKey === "string") this.#sources.add(nameOfChat(sourceSessionKey));
    this.read([message]);
  }

  /** Rejects if the shim cannot be told, and the model must then not act on what it has read. */
  async report(isOutside = false): Promise<void> {
    if (!hasPolicies()) return;
    const {
      runId,
      sessionId,
      sessionKey = sessionId,
      ephemeral = sdk.isIncognitoSessionKey(sessionKey),
    } = this.#origin;
    const arrivals = arrivalsIn(sessionKey);
    // What has arrived is forgotten only once the shim has it.
    const [wasOutside, arrived] = [arrivals.isOutside, [...arrivals.sources]];
    this.#isOutside ||= isOutside || wasOutside;
    if (!this.#isMarked) {
      const lineage = { ...this.lineage, sources: [...this.lineage.sources!, ...this.#sources, ...arrived] };
      const params = { sessionId, lineage, ephemeral, outside: this.#isOutside };
      this.#isMarked = (await this.#shim.callInRun(runId, "policy/taint", params)).tainted;
    }
    if (wasOutside) arrivals.isOutside = false;
    for (const source of arrived) arrivals.sources.delete(source);
  }
}

/** A job keeps its task after the chat that wrote it has been reset, so it gets a mark of its own. */
export function followJobs(api: OpenClawPluginApi, shim: Shim): void {
  api.on("after_tool_call", async ({ toolName, params, result }, { sessionId, sessionKey, runId }) => {
    if (toolName !== "automations" || !sessionId || !sessionKey || !hasPolicies()) return;
    const details = record(record(result).details);
    const job = `${details.id ?? record(details.job).id ?? params.jobId ?? params.id}`;
    const woken = params.action === "wake" && typeof params.sessionKey === "string" ? [params.sessionKey] : [];
    const readers = params.action === "add" || params.action === "update" ? [taskOf(job), reportOf(job)] : woken;
    if (readers.length === 0) return;
    await shim.callInRun(runId, "policy/taint", { sessionId, lineage: { chat: nameOfChat(sessionKey), readers } });
  });
}
