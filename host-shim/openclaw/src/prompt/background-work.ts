// Describes a chat's background work: running commands, sub-agents and media generation.
import type { BindTasks } from "../sdk/runtime.ts";
import { clip, lines } from "./text.ts";

type Task = Awaited<ReturnType<ReturnType<BindTasks>["list"]>>[number];

const MAX_TASKS_OF_A_KIND = 16;
const MAX_TITLE_CHARS = 120;
const MAX_RESULT_CHARS = 2000;
const RECENT_MS = 30 * 60_000;

const quote = (text: string, maxChars = MAX_TITLE_CHARS) => JSON.stringify(clip(text, maxChars));

const isActive = ({ status }: Task) => status === "queued" || status === "running";
const isChild = ({ runtime }: Task) => runtime === "subagent" || runtime === "acp";
const isCommand = ({ runId }: Task) => runId?.startsWith("exec:") === true;
const mediaToolOf = ({ runId }: Task) => runId?.match(/^tool:(\w+_generate):/)?.[1];

function describeChild({ id, childSessionKey, runId, status, label, title }: Task): string {
  const named = label ? ` label=${quote(label)}` : "";
  return `taskId=${id} session=${childSessionKey} run=${runId} ${status}${named} task=${quote(title)}`;
}

function describeEndedChild(task: Task): string {
  const result = task.error ?? task.terminalSummary ?? task.progressSummary;
  return `${describeChild(task)}${result ? ` result=${quote(result, MAX_RESULT_CHARS)}` : ""}`;
}

function describeMedia(task: Task): string {
  const progress = task.progressSummary ? ` progress=${quote(task.progressSummary)}` : "";
  return `${mediaToolOf(task)} taskId=${task.id} ${task.status}${progress}`;
}

function list(title: string, tasks: Task[], describe: (task: Task) => string): string {
  const unlisted = tasks.length - MAX_TASKS_OF_A_KIND;
  return lines(
    tasks.length > 0 && `${title}:`,
    ...tasks.slice(0, MAX_TASKS_OF_A_KIND).map((task) => `- ${describe(task)}`),
    unlisted > 0 && `- and ${unlisted} more`,
  );
}

/** Returns nothing if there is no such work, or the model lacks the tool that it belongs to. */
export function describeBackgroundWork(tasks: Task[], callable: string[], now: number): string {
  const active = tasks.filter(isActive);
  // A report that was delivered is in the thread already.
  const unreported = tasks.filter(
    (task) =>
      isChild(task) &&
      !isActive(task) &&
      now - (task.endedAt ?? 0) < RECENT_MS &&
      !["delivered", "dismissed"].includes(task.deliveryStatus),
  );
  return lines(
    callable.includes("process") &&
      list("Running commands", active.filter(isCommand), (task) => `sessionId=${task.sourceId} ${quote(task.title)}`),
    callable.includes("sessions_spawn") && list("Running sub-agents", active.filter(isChild), describeChild),
    list("Sub-agents that ended and have not reported yet", unreported, describeEndedChild),
    list(
      "Media being generated",
      active.filter((task) => callable.includes(mediaToolOf(task) ?? "")),
      describeMedia,
    ),
  );
}
