// Polices a chat's message before OpenClaw acts on it, where no later hook could: a `/btw` on OpenClaw's own runtime,
// and any turn on a third one.
import { randomUUID } from "node:crypto";
import type {
  PluginHookReplyDispatchContext as Host,
  PluginHookReplyDispatchEvent as Event,
  PluginHookReplyDispatchResult,
} from "openclaw/plugin-sdk/core";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { BUILT_IN_RUNTIME, HARNESS_ID } from "../common/ids.ts";
import { bestEffort, errorText, log } from "../common/log.ts";
import { hasPolicies } from "../common/plugin-config.ts";
import { noteArrival } from "../policy/arrivals.ts";
import { policyFacts } from "../policy/facts.ts";
import { noteQueuedReports } from "../policy/taint.ts";
import * as sdk from "../sdk/exports.ts";
import { currentConfig, resolveCommandAuthorization } from "../sdk/successors.ts";
import { awaitWithdrawals } from "../turn/withdraw.ts";
import type { Gate } from "./gate.ts";
import { cannotAsk } from "./policed-turn.ts";
import { predictRoute, toolNames, transcriptOf } from "./route.ts";
import { followSideQuestion } from "./side-question.ts";
import { currentTrace, type Trace } from "./tracking.ts";

/** OpenClaw does not know which model an ACP agent uses. */
export const ACP_MODEL = { provider: "acp", modelId: "agent" };

/** The plugin that runs ACP agents claims their messages in this hook too. */
export const DISPATCH_FIRST = { priority: 1000 };

export const promptOf = ({ ctx }: Event): string => ctx.commandText ?? ctx.Body ?? "";

const chatTypeOf = ({ ctx }: Event) => (["direct", "group", "channel"] as const).find((type) => type === ctx.ChatType);

/** Returns whether the user is sent the text. */
const tell = ({ sendPolicy, suppressUserDelivery }: Event, { dispatcher }: Host, text: string, isError = false) =>
  sendPolicy === "allow" && !suppressUserDelivery && dispatcher.sendFinalReply({ text: `⚠️ ${text}`, isError });

/** Ends OpenClaw's handling of a message, and gives the user the reason. */
export function refuseMessage(event: Event, host: Host, reason: string): PluginHookReplyDispatchResult {
  const queuedFinal = tell(event, host, reason);
  host.recordProcessed("completed", { reason: "policy_refused" });
  host.markIdle("message_completed");
  return { handled: true, queuedFinal, counts: host.dispatcher.getQueuedCounts() };
}

export function policeDispatch(api: OpenClawPluginApi, gate: Gate): void {
  /** Gives the refusal, if there is one. */
  async function judge(event: Event, { cfg, dispatchKind }: Host, chatKey: string, trace: Trace) {
    const { ctx, runId = randomUUID() } = event;
    await awaitWithdrawals(chatKey);
    const prompt = promptOf(event);
    const authorize = () => resolveCommandAuthorization({ ctx, cfg, commandAuthorized: ctx.CommandAuthorized });
    const { senderIsOwner = false } = (await bestEffort("telling whether a sender is an owner", authorize)) ?? {};
    const isOwners = senderIsOwner && (ctx.InputProvenance?.kind ?? "external_user") === "external_user";
    noteArrival(chatKey, {
      text: prompt,
      agentText: ctx.BodyForAgent,
      isForwarded: Boolean(ctx.ForwardedFrom),
      isOwners,
    });
    noteQueuedReports(chatKey);
    const isSideQuestion = sdk.isBtwRequestText(prompt, { botUsername: ctx.BotUsername });
    // Other commands call no model, and they are the way to another one.
    if (prompt.trimStart().startsWith("/") && !isSideQuestion) return undefined;
    const sessionKey = ctx.CommandTargetSessionKey ?? chatKey;
    const agentId = sdk.resolveAgentId({ config: cfg, sessionKey });
    const channel = ctx.OriginatingChannel ?? ctx.Provider;
    const place = {
      channel,
      groupChatType: ctx.ChatType,
      groupChannel: ctx.GroupChannel,
      groupSubject: ctx.GroupSubject,
      parentSessionKey: ctx.ParentSessionKey,
      directUserIds: [ctx.OriginatingTo, ctx.From, ctx.SenderId],
    };
    const route = await predictRoute(cfg, { agentId, sessionKey }, place);
    if (dispatchKind === "acp") Object.assign(route, ACP_MODEL, { runtime: "acp" });
    if (route.runtime === HARNESS_ID) return undefined;
    const hooks = route.runtime === BUILT_IN_RUNTIME;
    // The gate admits this turn later, when it cannot wait for the list.
    if (hooks && !isSideQuestion)
      return void (await bestEffort("listing an agent's tools", () => toolNames(currentConfig(), agentId)));

    const sender = { senderId: ctx.SenderId, senderIsOwner };
    const facts = policyFacts({
      ...sender,
      sessionKey,
      trigger: "user",
      messageChannel: channel,
      chatType: chatTypeOf(event),
    });
    const chat = { ...route, sessionKey };
    const turn = gate.admit(route, chat, { runId, prompt, facts, hooks });
    if (hooks && !turn.refusal) trace.sideQuestion = followSideQuestion(turn, transcriptOf(chat), prompt);
    else turn.end();
    return turn.refusal;
  }

  async function onDispatch(event: Event, host: Host) {
    const { sessionKey = event.ctx.SessionKey } = event;
    if (!hasPolicies() || !sessionKey) return undefined;
    const trace = currentTrace();
    trace.chat = { sessionKey, chatType: chatTypeOf(event) };
    // Beside a turn that has begun, web chat shows only an error.
    trace.tell = (text) => tell(event, host, text, true);
    trace.notify = (text) => tell(event, host, text);
    // OpenClaw would log an error in this hook, and go on.
    const refusal = await judge(event, host, sessionKey, trace).catch((error) => {
      log.warn(`a message could not be shown to the policies: ${errorText(error)}`);
      return cannotAsk("the gateway's log says why");
    });
    return refusal ? refuseMessage(event, host, refusal) : undefined;
  }

  api.on("reply_dispatch", onDispatch, DISPATCH_FIRST);
}
