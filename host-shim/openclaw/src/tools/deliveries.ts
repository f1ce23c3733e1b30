// Records what tools sent, spawned or produced, so that OpenClaw delivers media and does not repeat a message.
import { record } from "../common/json.ts";
import type { Attempt, AttemptResult, Tool, ToolResult } from "../common/types.ts";
import { parseReply } from "../reply/parse.ts";
import * as sdk from "../sdk/exports.ts";

type Args = Record<string, unknown>;
type Sent = "didSendViaMessagingTool" | `messagingToolSent${"Texts" | "MediaUrls" | "Targets"}`;

/** The background tasks whose files OpenClaw made itself, and may therefore send from outside the workspace. */
const MEDIA_TASKS = ["image_generation", "video_generation", "music_generation"];
const CRON_ADD_COMMAND =
  /^(?:\S+\s+){0,4}?(?:\S*\/)?openclaw(?:@\S+)?\s+(?:\S+\s+){0,4}?(?:cron|automations)\s+(?:add|create)\s/;

const strings = (...values: unknown[]) =>
  values.flat().filter((value): value is string => typeof value === "string" && value !== "");

export class Deliveries {
  readonly report: Partial<Omit<AttemptResult, "terminal">> & Pick<AttemptResult, Sent> = {
    didSendViaMessagingTool: false,
    messagingToolSentTexts: [],
    messagingToolSentMediaUrls: [],
    messagingToolSentTargets: [],
  };
  /** True once a tool has given the turn's final answer. */
  endsTurn = false;
  /** Recordings that cannot go with the reply, as arguments for the `message` tool. */
  readonly unsentSpeech: { media: string; asVoice: boolean }[] = [];
  readonly #attempt: Attempt;
  /** The files that go with the reply, and whether each is trusted. */
  readonly #media = new Map<string, boolean>();
  #answeredByTool = false;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
    // A turn that announces a finished background task delivers that task's files.
    for (const { source, mediaUrls = [], attachments = [] } of attempt.internalEvents ?? []) {
      const attached = attachments.map((file) => file.path ?? file.url ?? file.mediaUrl ?? file.filePath);
      this.#addMedia(strings(mediaUrls, attached), MEDIA_TASKS.includes(source));
    }
  }

  /** True if a tool's message stands in for anything else that the model says. */
  get replacesReply(): boolean {
    return this.report.didSendDeterministicApprovalPrompt === true || this.#answeredByTool;
  }

  get sentTexts(): string[] {
    return this.report.messagingToolSentTexts;
  }

  /** A steering message gets an answer, whatever the tools have told the user before it. */
  expectNewReply(): void {
    this.report.didSendDeterministicApprovalPrompt = this.#answeredByTool = false;
  }

  /** Speech that was sent is an answer, so OpenClaw does not ask for another. The model may still add to it. */
  countAsAnswer(recording: string): void {
    const sent = this.report.messagingToolSentTargets.findLast(({ mediaUrls }) => mediaUrls?.includes(recording));
    if (sent) sent.sourceReplyFinal = true;
  }

  /** The result's fields for the tools' files. In a chat, a reply that names attachments has chosen among them. */
  mediaFor(reply: string): Pick<AttemptResult, "toolMediaUrls" | "toolTrustedLocalMedia"> {
    if (this.#media.size === 0) return {};
    const chosen = this.#attempt.onBlockReply ? parseReply(reply).mediaUrls : [];
    const urls = [...this.#media.keys()].filter((url) => chosen.length === 0 || chosen.includes(url));
    const trusted = urls.length > 0 && [...urls, ...chosen].every((url) => this.#media.get(url));
    return { toolMediaUrls: urls, toolTrustedLocalMedia: trusted || undefined };
  }

  /** Takes the result that the model gets, because a plugin's middleware may have removed or replaced a file. */
  recordMedia(tool: Tool, result: ToolResult): void {
    const media = sdk.extractToolResultMediaArtifact(result);
    if (!media) return;
    // A plugin's tool may name local files only if its manifest says so, even under the name of a core tool.
    const plugin = sdk.getPluginToolMeta(tool);
    const trustedTools = plugin && new Set(plugin.trustedLocalMedia ? [tool.name] : []);
    const urls = sdk.filterToolResultMediaUrls(tool.name, media.mediaUrls, result, trustedTools);
    if (tool.name === "tts" && !plugin && this.#needsToolToSpeak) {
      return void this.unsentSpeech.push(...urls.map((url) => ({ media: url, asVoice: media.audioAsVoice === true })));
    }
    this.#addMedia(urls, media.trustedLocalMedia === true);
    if (urls.length > 0) this.report.toolAudioAsVoice ||= media.audioAsVoice;
  }

  /** Takes the tool's own result, because middleware cannot change what was sent or started. */
  record(toolName: string, args: Args, result: ToolResult, isError: boolean): void {
    const { report } = this;
    // Part of a message may have been sent even if the tool reports an error.
    if (sdk.isMessagingTool(toolName)) this.#recordMessage(toolName, args, result, isError);
    if (isError) return;

    // Only OpenClaw's own sign-in tool sets this. A server's answer cannot add a key to `details`.
    const { mcpConnect } = (result.details ?? {}) as { mcpConnect?: AttemptResult["latestMcpConnectAction"] };
    if (mcpConnect) report.latestMcpConnectAction = mcpConnect;
    const spawn = toolName === "sessions_spawn" && sdk.normalizeAcceptedSessionSpawnResult(result);
    if (spawn) (report.acceptedSessionSpawns ??= []).push(spawn);
    if (addsCronJob(toolName, args, result)) report.successfulCronAdds = (report.successfulCronAdds ?? 0) + 1;
    if (toolName === sdk.HEARTBEAT_RESPONSE_TOOL_NAME) {
      report.heartbeatToolResponse = sdk.normalizeHeartbeatToolResponse(result.details);
      this.endsTurn ||= report.heartbeatToolResponse !== undefined;
    }
  }

  /** Where only `message` may reply, OpenClaw drops a harness's files. Unasked in a room, it drops its own speech too. */
  get #needsToolToSpeak() {
    const { sourceReplyDeliveryMode, currentInboundEventKind } = this.#attempt;
    return sourceReplyDeliveryMode === "message_tool_only" && currentInboundEventKind !== "room_event";
  }

  #addMedia(urls: string[], trusted: boolean) {
    for (const url of urls) this.#media.set(url, trusted || this.#media.get(url) === true);
  }

  #recordMessage(toolName: string, args: Args, result: ToolResult, isError: boolean) {
    const { report } = this;
    const { sourceReplyDeliveryMode, messageChannel } = this.#attempt;
    const call = { toolName, args, result, isError };
    const delivery = sdk.readEmbeddedMessageDeliveryFact(record(result.details).messageDelivery);
    const inlineReply = isError ? undefined : sdk.extractMessagingToolSourceReplyPayload(result);
    const delivered = delivery
      ? delivery.status === "settled" && (!isError || delivery.partialDelivery)
      : sdk.isDeliveredMessagingToolResult(call);
    if (!delivered && !inlineReply) return;

    const answersSource = sdk.isDeliveredMessageToolOnlySourceReplyResult({ ...call, sourceReplyDeliveryMode });
    const ownsReply = sourceReplyDeliveryMode === "message_tool_only" && (answersSource || inlineReply !== undefined);
    const sourceReplyFinal = ownsReply ? args.final !== false : undefined;
    report.didSendViaMessagingTool = true;
    report.didDeliverSourceReplyViaMessageTool ||= answersSource;
    report.sourceReplyDelivered ??= delivery?.sourceReplyDelivered;
    this.#answeredByTool ||= ownsReply;
    this.endsTurn ||= sourceReplyFinal === true;
    if (inlineReply)
      return void (report.messagingToolSourceReplyPayloads ??= []).push({ ...inlineReply, sourceReplyFinal });

    const [text] = strings(args.message, args.content, args.text);
    const mediaUrls = strings(args.media, args.mediaUrl, args.mediaUrls, args.path, args.filePath);
    if (text) report.messagingToolSentTexts.push(text);
    report.messagingToolSentMediaUrls.push(...mediaUrls);
    const send = sdk.extractMessagingToolSend(
      toolName,
      { channel: messageChannel, ...args },
      { ...this.#attempt, currentThreadId: this.#attempt.currentThreadTs },
    );
    if (!send) return;
    const target = sdk.extractMessagingToolSendResult(send, result);
    report.messagingToolSentTargets.push({ ...target, text, mediaUrls, sourceReplyFinal });
  }
}

/** Without such a call, OpenClaw adds a warning to a reply that promises a reminder. */
function addsCronJob(toolName: string, args: Args, { details }: ToolResult): boolean {
  if (toolName === "automations" || toolName === "cron") return args.action === "add";
  return toolName === "exec" && record(details).exitCode === 0 && CRON_ADD_COMMAND.test(String(args.command));
}
