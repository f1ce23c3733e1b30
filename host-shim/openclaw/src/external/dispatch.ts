// Polices a chat's message before OpenClaw acts on it, where no later hook could: a `/btw` on OpenClaw's own runtime,
// and any turn on a third one.
import { randomUUID } from "node:crypto";
import type { PluginHookReplyDispatchContext, PluginHookReplyDispatchResult } from "openclaw/plugin-sdk/core";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { resolveAgentId } from "../common/attempt.ts";
import { BUILT_IN_RUNTIME, HARNESS_ID } from "../common/ids.ts";
import { bestEffort, errorText } from "../common/log.ts";
import { isBtwRequestText } from "../sdk/exports.ts";
import { currentConfig, resolveCommandAuthorization } from "../sdk/successors.ts";
import { policyFacts } from "../turn/policy-facts.ts";
import { awaitWithdrawals } from "../turn/withdraw.ts";
import { hasPolicies, type Gate } from "./gate.ts";
import { cannotAsk } from "./policed-turn.ts";
import { predictRoute, toolNames, transcriptOf } from "./route.ts";
import { followSideQuestion } from "./side-question.ts";
import { currentTrace } from "./tracking.ts";

/** OpenClaw does not know which model an ACP agent uses. */
export const ACP_MODEL = { provider: "acp", modelId: "agent" };

/** The plugin that runs ACP agents claims their messages in this hook too. */
export const DISPATCH_FIRST = { priority: 1000 };

/** Ends OpenClaw's handling of a message. `queuedFinal` says whether the user has been sent the reason. */
export function refuseMessage(
  host: PluginHookReplyDispatchContext,
  queuedFinal: boolean,
): PluginHookReplyDispatchResult {
  host.recordProcessed("completed", { reason: "policy_refused" });
  host.markIdle("message_completed");
  return { handled: true, queuedFinal, counts: host.dispatcher.getQueuedCounts() };
}

export function policeDispatch(api: OpenClawPluginApi, gate: Gate): void {
  api.on(
    "reply_dispatch",
    async ({ ctx, sessionKey = ctx.SessionKey, runId = randomUUID(), sendPolicy, suppressUserDelivery }, host) => {
      if (!hasPolicies() || !sessionKey) return undefined;
      const { cfg, dispatcher } = host;
      const send = (text: string, isError = false) =>
        sendPolicy === "allow" && !suppressUserDelivery && dispatcher.sendFinalReply({ text: `⚠️ ${text}`, isError });
      // Beside a turn that has begun, web chat shows only an error.
      const trace = Object.assign(currentTrace(), { tell: (text: string) => send(text, true) });
      const chatType = (["direct", "group", "channel"] as const).find((type) => type === ctx.ChatType);
      trace.chat = { sessionKey, chatType };

      const judge = async () => {
        await awaitWithdrawals(sessionKey);
        const prompt = ctx.commandText ?? ctx.Body ?? "";
        const isSideQuestion = isBtwRequestText(prompt, { botUsername: ctx.BotUsername });
        // Other commands call no model, and they are the way to another one.
        if (prompt.trimStart().startsWith("/") && !isSideQuestion) return undefined;
        const chat = { sessionKey: ctx.CommandTargetSessionKey ?? sessionKey };
        const agentId = resolveAgentId({ config: cfg, ...chat });
        const channel = ctx.OriginatingChannel ?? ctx.Provider;
        const route = await predictRoute(
          api.runtime,
          cfg,
          { agentId, ...chat },
          {
            channel,
            groupChatType: ctx.ChatType,
            groupChannel: ctx.GroupChannel,
            groupSubject: ctx.GroupSubject,
            parentSessionKey: ctx.ParentSessionKey,
            directUserIds: [ctx.OriginatingTo, ctx.From, ctx.SenderId],
          },
        );
        if (host.dispatchKind === "acp") Object.assign(route, ACP_MODEL, { runtime: "acp" });
        const hooks = route.runtime === BUILT_IN_RUNTIME;
        if (route.runtime === HARNESS_ID) return undefined;
        // The gate admits this turn later, when it cannot wait for the list.
        if (hooks && !isSideQuestion)
          return void (await bestEffort("listing an agent's tools", () => toolNames(currentConfig(), agentId)));

        const { senderIsOwner } = await resolveCommandAuthorization({
          ctx,
          cfg,
          commandAuthorized: ctx.CommandAuthorized,
        });
        const facts = policyFacts({
          trigger: "user",
          messageChannel: channel,
          chatType,
          senderId: ctx.SenderId,
          senderIsOwner,
        });
        const turn = gate.admit(route, { ...route, ...chat }, { runId, prompt, facts, hooks });
        if (hooks && !turn.refusal)
          trace.sideQuestion = followSideQuestion(turn, transcriptOf(api.runtime, { ...route, ...chat }), prompt);
        else turn.end();
        return turn.refusal;
      };

      // OpenClaw would log an error in this hook, and go on.
      const refusal = await judge().catch((error) => cannotAsk(errorText(error)));
      if (!refusal) return undefined;
      return refuseMessage(host, send(refusal));
    },
    DISPATCH_FIRST,
  );
}
