// Shows one tool call to the user: as events for progress drafts and gateway clients, and as `/verbose` messages.
import { emitEvent } from "../common/events.ts";
import { record, type Fields } from "../common/json.ts";
import { bestEffort } from "../common/log.ts";
import { textsOf } from "../common/messages.ts";
import type { Attempt, Tool, ToolResult } from "../common/types.ts";
import { splitDirectives } from "../reply/parse.ts";
import * as sdk from "../sdk/exports.ts";

export interface Call {
  toolCallId: string;
  parentToolCallId?: string;
  args: unknown;
}

interface Ending {
  /** Already sanitized. */
  result: ToolResult;
  /** The arguments after any hook changed them. */
  args: Fields;
  status: "completed" | "failed" | "blocked";
  error?: string;
}

/** A command reports its whole output each time that it prints. */
const COMMAND_UPDATE_INTERVAL_MS = 250;
const PLAN_TOOL = "progress_card";
const FILE_CHANGES = ["added", "modified", "deleted"];

const textOf = (result: ToolResult) =>
  textsOf(result)
    .map((text) => text.trim())
    .join("\n");

export class ToolProgress {
  /** A short description of the arguments. */
  readonly meta?: string;
  readonly startedAt = Date.now();
  readonly #attempt: Attempt;
  readonly #call;
  readonly #args: unknown;
  readonly #isCommand: boolean;
  #nextUpdateAt = 0;

  constructor(attempt: Attempt, { name, hideFromChannelProgress }: Tool, { args, ...ids }: Call) {
    this.#attempt = attempt;
    this.#call = { name, ...ids, hideFromChannelProgress };
    this.#args = sdk.sanitizeToolArgs(args);
    this.#isCommand = name === "exec";
    const flags = this.#isCommand ? ["pty", "elevated"].filter((flag) => (args as Fields | null)?.[flag] === true) : [];
    const summary = sdk.inferToolMetaFromArgs(name, args, { detailMode: attempt.toolProgressDetail ?? "explain" });
    this.meta = [summary, ...flags].filter(Boolean).join(" · ") || undefined;
  }

  start(): void {
    const attempt = this.#attempt;
    const { name, toolCallId, hideFromChannelProgress } = this.#call;
    const item = this.#item({ phase: "start" });
    attempt.onExecutionPhase?.({ phase: "tool_execution_started", tool: name, toolCallId });
    emitEvent(attempt, "item", item);
    this.#emitTool({ phase: "start", args: this.#args });
    if (name === PLAN_TOOL || hideFromChannelProgress || !attempt.shouldEmitToolResult?.()) return;
    // A command line can hold private data, so it takes `/verbose full` to show one.
    this.#say(this.#heading(attempt.verboseLevel === "full" || !item.commandBearing));
  }

  readonly update = (partial: ToolResult): void => {
    const now = Date.now();
    if (now < this.#nextUpdateAt) return;
    if (this.#isCommand) this.#nextUpdateAt = now + COMMAND_UPDATE_INTERVAL_MS;
    const partialResult = sdk.sanitizeToolResult(partial) as ToolResult;
    const item = this.#item({ phase: "update" });
    const { progress } = partialResult;
    if (progress?.visibility === "channel" && progress.privacy === "public") {
      return emitEvent(this.#attempt, "item", { ...item, meta: undefined, progressText: progress.text });
    }
    emitEvent(this.#attempt, "item", item);
    this.#emitTool({ phase: "update" }, { partialResult });
    if (this.#isCommand) this.#emitCommandOutput(partialResult, { phase: "delta", status: "running" });
  };

  end({ result, args, status, error }: Ending): void {
    const attempt = this.#attempt;
    const { name } = this.#call;
    const details = record(result.details);
    const item = { ...this.#item({ phase: "result", result, status }), endedAt: Date.now(), error };
    const plan = name === PLAN_TOOL && status === "completed" ? sdk.projectProgressCardChannelUpdate(args) : undefined;
    const needsApproval = details.status === "approval-pending" || details.status === "approval-unavailable";
    // A command that went to the background goes on printing.
    this.#nextUpdateAt = Infinity;

    if (plan) emitEvent(attempt, "plan", { phase: "update", title: "Plan updated", source: "openclaw", ...plan });
    const { commandBearing } = item;
    this.#emitTool({ phase: "result", meta: this.meta, isError: status !== "completed", commandBearing }, { result });
    emitEvent(attempt, "item", item);
    if (this.#isCommand && needsApproval) this.#emitApproval(details);
    else if (this.#isCommand) {
      const { exitCode, durationMs, cwd } = details;
      this.#emitCommandOutput(result, { phase: "end", status, exitCode, durationMs, cwd });
    } else if (name === "apply_patch" && details.summary) this.#emitPatch(details.summary as Record<string, string[]>);

    // The text of a spoken reply's result only repeats what is said.
    const spoken = name === "tts" && status === "completed";
    if (!plan && !needsApproval && !spoken && attempt.shouldEmitToolOutput?.()) this.#sayOutput(result);
  }

  #item(state: Pick<Parameters<typeof sdk.projectAgentToolActivity>[0], "phase" | "result" | "status">) {
    const item = sdk.projectAgentToolActivity({ ...this.#call, ...state, args: this.#args, meta: this.meta });
    return { ...item, startedAt: this.startedAt };
  }

  /** A tool's result goes to the gateway's clients only. A channel would show it as a command's output. */
  #emitTool(fields: Fields, output?: Fields) {
    emitEvent(this.#attempt, "tool", { ...this.#call, ...fields }, output);
  }

  #emitDetail(stream: string, kind: "command" | "patch", fields: Fields) {
    const { name, toolCallId } = this.#call;
    const title = `${kind} ${this.meta ?? name}`;
    emitEvent(this.#attempt, stream, { itemId: `${kind}:${toolCallId}`, toolCallId, name, title, ...fields });
  }

  #emitCommandOutput(result: ToolResult, fields: Fields) {
    const { aggregated } = record(result.details);
    const output = sdk.formatToolProgressOutput(typeof aggregated === "string" ? aggregated : textOf(result));
    if (output || fields.phase === "end") this.#emitDetail("command_output", "command", { ...fields, output });
  }

  #emitApproval({ status, approvalId, approvalSlug, command, host, reason, warningText: message }: Fields) {
    const state =
      status === "approval-pending"
        ? { status: "pending", title: "Command approval requested", approvalId, approvalSlug }
        : { status: "unavailable", title: "Command approval unavailable", reason };
    this.#emitDetail("approval", "command", { phase: "requested", kind: "exec", ...state, command, host, message });
  }

  #emitPatch(files: Record<string, string[]>) {
    const counts = FILE_CHANGES.filter((kind) => files[kind]?.length).map((kind) => `${files[kind]!.length} ${kind}`);
    this.#emitDetail("patch", "patch", { phase: "end", ...files, summary: counts.join(", ") || "no files changed" });
  }

  #heading(withMeta: boolean) {
    const markdown = this.#attempt.toolResultFormat !== "plain";
    return sdk.formatToolAggregate(this.#call.name, withMeta && this.meta ? [this.meta] : undefined, { markdown });
  }

  #sayOutput(result: ToolResult) {
    const output = sdk.formatToolProgressOutput(textOf(result));
    if (!output) return;
    const block = this.#attempt.toolResultFormat === "plain" ? output : `\`\`\`txt\n${output}\n\`\`\``;
    this.#say(`${this.#heading(true)}\n${block}`);
  }

  /** A tag in a tool's arguments or output is not the model's instruction for delivery. */
  #say(message: string) {
    const { text } = splitDirectives(message);
    void bestEffort("showing a tool call", () => this.#attempt.onToolResult?.({ text }));
  }
}
