// What is known of the turns that are running. A text transform is told nothing but its text, so a turn is found by the
// trace and the span in which OpenClaw runs it.
import type { BaseAttempt, Message } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { SessionEntry } from "../sdk/runtime.ts";
import { singleton } from "../sdk/singleton.ts";
import type { BuiltInAttempt } from "./built-in-attempt.ts";
import type { RunTaint } from "./run-taint.ts";
import type { SideQuestion } from "./side-question.ts";

const MAX_TRACES = 512;

type ChatType = BaseAttempt["chatType"];

export interface Chat {
  sessionId: string;
  sessionKey: string;
}

/** A turn, over all of its attempts. */
export interface Run extends Chat {
  agentId: string;
  /** The span of the present attempt. */
  span?: string;
  attempt?: BuiltInAttempt;
  taint?: RunTaint;
  /** False while OpenClaw prepares the attempt. */
  isLooping?: boolean;
  systemPrompt?: string;
  refusal?: string;
  /** The agent's tools and the chat's stored entry. A request cannot wait, so they are read when the attempt begins. */
  tools?: string[];
  stored?: Partial<SessionEntry>;
  /** The messages of other senders that came during an earlier attempt. */
  joined: Message[];
  refusedPrompts: Message[];
}

/** What belongs to one incoming message, or one job. */
export interface Trace {
  /** The last prompt that was stored, by session key. */
  prompts: Map<string, Message>;
  /** The chat of the message that began the trace. */
  chat?: { sessionKey: string; chatType: ChatType };
  /** Sends the user a message, if the trace began with one of theirs. */
  tell?: (text: string) => void;
  /** The same, for a message that is no error. */
  notify?: (text: string) => void;
  /** A compaction outside any attempt. */
  compaction?: BuiltInAttempt;
  sideQuestion?: SideQuestion;
}

// OpenClaw evaluates this module several times in one process, and calls different copies for one turn.
export const { runs, traces } = singleton("turns", () => ({
  /** By the run's id. */
  runs: new Map<string, Run>(),
  /** The least recently used come first. */
  traces: new Map<string, Trace>(),
}));

export const currentSpan = (): string | undefined => sdk.createDiagnosticTraceContextFromActiveScope().parentSpanId;

export function currentRun(): Run | undefined {
  const span = runs.size > 0 && currentSpan();
  return span ? [...runs.values()].find((run) => run.span === span) : undefined;
}

export function currentTrace(): Trace {
  const { traceId } = sdk.createDiagnosticTraceContextFromActiveScope();
  const trace = traces.get(traceId) ?? { prompts: new Map() };
  traces.delete(traceId);
  traces.set(traceId, trace);
  for (const [id, oldest] of traces) {
    if (traces.size <= MAX_TRACES) break;
    oldest.compaction?.end();
    void oldest.sideQuestion?.end();
    traces.delete(id);
  }
  return trace;
}
