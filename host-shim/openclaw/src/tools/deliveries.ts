// Records what tools sent, spawned or produced, so that OpenClaw delivers media and does not repeat a message.
import {
  extractMessagingToolSend,
  extractMessagingToolSendResult,
  extractMessagingToolSourceReplyPayload,
  extractToolResultMediaArtifact,
  filterToolResultMediaUrls,
  HEARTBEAT_RESPONSE_TOOL_NAME,
  isDeliveredMessageToolOnlySourceReplyResult,
  isDeliveredMessagingToolResult,
  isMessagingTool,
  normalizeHeartbeatToolResponse,
  readEmbeddedMessageDeliveryFact,
} from "openclaw/plugin-sdk/agent-harness-runtime";
import type { Attempt, AttemptResult, ToolResult } from "../common/types.ts";
import { normalizeAcceptedSessionSpawnResult } from "../sdk.ts";

type Args = Record<string, unknown>;

const strings = (...values: unknown[]) =>
  values.flat().filter((value): value is string => typeof value === "string" && value !== "");

const nothingDelivered = () => ({
  didSendViaMessagingTool: false,
  messagingToolSentTexts: [] as string[],
  messagingToolSentMediaUrls: [] as string[],
  messagingToolSentTargets: [] as AttemptResult["messagingToolSentTargets"],
});

export class Deliveries {
  readonly report: ReturnType<typeof nothingDelivered> & Partial<Omit<AttemptResult, "terminal">> = nothingDelivered();
  /** True once a tool has given the turn's final answer. */
  endsTurn = false;
  readonly #attempt: Attempt;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  record(toolName: string, args: Args, result: ToolResult, isError: boolean): void {
    const { report } = this;
    // Part of a message may have been sent even if the tool reports an error.
    if (isMessagingTool(toolName)) this.#recordMessage(toolName, args, result, isError);
    if (isError) return;

    const media = extractToolResultMediaArtifact(result);
    const urls = media ? filterToolResultMediaUrls(toolName, media.mediaUrls, result) : [];
    // An image that `read` shows to the model is not an attachment for the user.
    if (urls.length > 0 && (result.details as Args | undefined)?.media) {
      report.toolMediaUrls = [...new Set([...(report.toolMediaUrls ?? []), ...urls])];
      report.toolAudioAsVoice ||= media?.audioAsVoice;
      report.toolTrustedLocalMedia ||= media?.trustedLocalMedia;
    }
    // Only OpenClaw's own sign-in tool sets this. A server's answer cannot add a key to `details`.
    const { mcpConnect } = (result.details ?? {}) as { mcpConnect?: AttemptResult["latestMcpConnectAction"] };
    if (mcpConnect) report.latestMcpConnectAction = mcpConnect;
    const spawn = toolName === "sessions_spawn" && normalizeAcceptedSessionSpawnResult(result);
    if (spawn) (report.acceptedSessionSpawns ??= []).push(spawn);
    if ((toolName === "automations" || toolName === "cron") && args.action === "add") {
      report.successfulCronAdds = (report.successfulCronAdds ?? 0) + 1;
    }
    if (toolName === HEARTBEAT_RESPONSE_TOOL_NAME) {
      report.heartbeatToolResponse = normalizeHeartbeatToolResponse(result.details);
      this.endsTurn ||= report.heartbeatToolResponse !== undefined;
    }
  }

  #recordMessage(toolName: string, args: Args, result: ToolResult, isError: boolean) {
    const { report } = this;
    const { sourceReplyDeliveryMode, messageChannel } = this.#attempt;
    const call = { toolName, args, result, isError };
    const fact = readEmbeddedMessageDeliveryFact((result.details as Args | undefined)?.messageDelivery);
    const inlineReply = isError ? undefined : extractMessagingToolSourceReplyPayload(result);
    const delivered = fact
      ? fact.status === "settled" && (!isError || fact.partialDelivery)
      : isDeliveredMessagingToolResult(call);
    if (!delivered && !inlineReply) return;

    const answersSource = isDeliveredMessageToolOnlySourceReplyResult({ ...call, sourceReplyDeliveryMode });
    const ownsReply = sourceReplyDeliveryMode === "message_tool_only" && (answersSource || inlineReply !== undefined);
    const sourceReplyFinal = ownsReply ? args.final !== false : undefined;
    report.didSendViaMessagingTool = true;
    report.didDeliverSourceReplyViaMessageTool ||= answersSource;
    report.sourceReplyDelivered ??= fact?.sourceReplyDelivered;
    this.endsTurn ||= sourceReplyFinal === true;
    if (inlineReply)
      return void (report.messagingToolSourceReplyPayloads ??= []).push({ ...inlineReply, sourceReplyFinal });

    const [text] = strings(args.message, args.content, args.text);
    const mediaUrls = strings(args.media, args.mediaUrl, args.mediaUrls, args.path, args.filePath);
    if (text) report.messagingToolSentTexts.push(text);
    report.messagingToolSentMediaUrls.push(...mediaUrls);
    const send = extractMessagingToolSend(
      toolName,
      { channel: messageChannel, ...args },
      { ...this.#attempt, currentThreadId: this.#attempt.currentThreadTs },
    );
    if (!send) return;
    const target = extractMessagingToolSendResult(send, result);
    report.messagingToolSentTargets.push({ ...target, text, mediaUrls, sourceReplyFinal });
  }
}
