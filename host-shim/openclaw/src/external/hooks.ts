// Attaches the gate to OpenClaw's hooks and events. None of these needs a grant from the operator.
import { randomUUID } from "node:crypto";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { toCredits } from "../common/credits.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import { followJobs } from "../policy/taint.ts";
import * as sdk from "../sdk/exports.ts";
import { GATE, POLICING, standIn, unmet } from "../sdk/missing.ts";
import type { Shim } from "../shim/shim.ts";
import { SEARCH_CONTROLS } from "../tools/catalog.ts";
import { describeApproval, toApproval } from "../turn/approval.ts";
import { closeGate } from "./closed-gate.ts";
import { policeDispatch } from "./dispatch.ts";
import { Gate } from "./gate.ts";
import type { SideQuestion } from "./side-question.ts";
import { currentTrace, runs } from "./tracking.ts";

const RUN_EVENTS = ["harness.run.started", "harness.run.completed", "harness.run.error"] as const;

/** How OpenClaw begins the id of a call that tool search or a script makes. */
const NESTED_CALL = "tool_search_code:";

/** OpenClaw drops the detail of a hook's approval. */
const REST_UNSEEN = "The rest cannot be shown, so deny it if in doubt.";

/** Whether a call starts work that runs later or elsewhere, without this turn's sender. */
const delegates = (name: string, { action }: Record<string, unknown>) =>
  ["sessions_spawn", "sessions_send"].includes(name) ||
  (name === "automations" && ["add", "update"].includes(`${action}`));

function policeCalls(api: OpenClawPluginApi) {
  api.on("before_tool_call", async ({ toolName: name, toolKind, params: args, toolCallId }, { runId = "" }) => {
    const { attempt, taint, refusal } = runs.get(runId) ?? {};
    if (!attempt) return refusal ? { block: true, blockReason: refusal } : undefined;
    // The calls that these make come here too, under their own names.
    if (toolKind === "code_mode_exec" || name === "wait" || SEARCH_CONTROLS.includes(name)) return undefined;
    const callId = toolCallId ?? randomUUID();
    await taint?.beforeCall().catch((error) => attempt.fail(error));
    const {
      denial,
      question,
      args: amended,
    } = await attempt.check({ callId, name, args, delegates: delegates(name, args) });
    if (denial) return { block: true, blockReason: denial };
    if (callId.startsWith(NESTED_CALL)) await taint?.afterNestedCheck(name, args).catch((error) => attempt.fail(error));
    const params = amended as typeof args | undefined;
    if (!question) return params && { params };
    const onResolution = async (decision: string) => attempt.recordApproval(callId, await toApproval(decision, callId));
    return {
      params,
      requireApproval: {
        ...describeApproval(name, params ?? args, question, attempt.origin, REST_UNSEEN),
        onResolution,
      },
    };
  });
}

/** Every copy of the plugin hears each event, and only the first may charge for it. */
function takeSideQuestion(): SideQuestion | undefined {
  const trace = currentTrace();
  const { sideQuestion } = trace;
  trace.sideQuestion = undefined;
  return sideQuestion;
}

function transformRequests(api: OpenClawPluginApi, transform: (text: string) => string) {
  // OpenClaw hands `to` to String.replace, which takes a function as well as the string that OpenClaw's type names.
  api.registerTextTransforms?.({ input: [{ from: /^.+$/s, to: transform as unknown as string }] });
}

/** Returns the function that stops listening. */
export function policeOtherRuntimes(api: OpenClawPluginApi, shim: Shim): () => void {
  if (!api.registerTextTransforms) standIn(GATE, "has no api.registerTextTransforms");
  const lack = unmet(...POLICING);
  if (lack) {
    transformRequests(api, closeGate(api, lack));
    return () => {};
  }
  const gate = new Gate(shim);
  policeDispatch(api, gate);
  policeCalls(api);
  followJobs(api, shim);
  transformRequests(api, (text) => gate.transform(text));
  api.on("before_message_write", ({ message }, { sessionKey }) => gate.messageStored(message, sessionKey));
  api.on("before_compaction", (_, { sessionId = "", sessionKey = "" }) =>
    gate.compactionStarted({ sessionId, sessionKey }),
  );
  api.on("after_compaction", () => gate.compactionEnded());

  const stopDiagnostics = sdk.onInternalDiagnosticEvent(
    (event) => {
      if (event.type === "harness.run.started") {
        const { sessionId = "", sessionKey = sessionId, provider = "", model = "" } = event;
        gate.attemptStarted({ ...event, sessionId, sessionKey, provider, model });
      } else if (event.type === "harness.run.completed" || event.type === "harness.run.error") {
        gate.attemptEnded(event.runId, event.trace?.spanId);
      } else if (event.type === "model.usage" && hasPolicies()) {
        const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } = event.usage;
        void takeSideQuestion()?.end({ input, output, cacheRead, cacheWrite, credits: toCredits(event.costUsd ?? 0) });
      } else if (hasPolicies()) void takeSideQuestion()?.end();
    },
    { include: [...RUN_EVENTS, "model.usage", "message.processed"] },
  );
  const stopEvents = sdk.onAgentEvent(
    ({ stream, data: { phase }, runId, agentId, sessionId = "", sessionKey = sessionId }) => {
      if (stream !== "lifecycle") return;
      if (phase === "start") gate.loopStarted(runId, { sessionId, sessionKey }, agentId);
      if (phase === "end" || phase === "error") gate.runEnded(runId);
    },
  );
  return () => {
    stopDiagnostics();
    stopEvents();
  };
}
