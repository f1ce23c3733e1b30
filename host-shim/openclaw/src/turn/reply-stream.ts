// Shows the model's messages to the user: previews and reasoning as they arrive, and blocks once they are complete.
import { emitEvent } from "../common/events.ts";
import { callsTools } from "../common/messages.ts";
import type { AssistantMessage, BaseAttempt } from "../common/types.ts";
import { Blocks } from "../reply/blocks.ts";
import { ChannelQueue } from "../reply/channel-queue.ts";
import { continuation, LiveText } from "../reply/live-text.ts";
import { textOf, thinkingOf } from "../reply/message.ts";
import { parseReply, withoutSilentToken, type Reply } from "../reply/parse.ts";
import { beginsToRepeat, repeats } from "../reply/repeats.ts";
import { splitSpeech } from "../reply/speech.ts";
import type { Deliveries } from "../tools/deliveries.ts";

/** What the turn's tools have already told the user. */
type ToolMessages = Pick<Deliveries, "replacesReply" | "sentTexts">;

interface Draft {
  messageId: string;
  shown: string;
  /** Text that may be shown, and waits for the deltas that were read with it. */
  ready: string;
}

interface Answer extends Draft {
  filter: LiveText;
  /** How much of `shown` the channel has been given. */
  previewed: number;
}

/** Where block streaming is off, OpenClaw sends only a block with this flag, which a harness's types lack. */
const COMPLETED: object = { completed: true };

export class ReplyStream {
  reasoning = "";
  /** The answers that repeat a tool's message. OpenClaw drops these only from a final reply, so they are no blocks. */
  readonly repeated: string[] = [];
  readonly #attempt: BaseAttempt;
  readonly #tools: ToolMessages;
  readonly #holdsBack: boolean;
  readonly #channel = new ChannelQueue();
  readonly #blocks: Blocks;
  #messageOpen = false;
  #isAnnouncing = false;
  #thought?: Draft;
  #answer?: Answer;
  /** A complete answer. A block cannot be retracted, so it waits until no hook or retry can replace the answer. */
  #unsent?: Reply;
  /** The complete answers before it, where they are not sent as blocks. */
  readonly #earlier: Reply[] = [];

  /** With `holdsBack`, an answer is not shown until the turn has kept it. */
  constructor(attempt: BaseAttempt, tools: ToolMessages = { replacesReply: false, sentTexts: [] }, holdsBack = false) {
    this.#holdsBack = holdsBack;
    this.#attempt = attempt;
    this.#tools = tools;
    this.#blocks = new Blocks(attempt);
  }

  /** The text that went out as blocks. */
  get blockText(): string {
    return this.#blocks.text;
  }

  add(kind: "text" | "reasoning", messageId: string, delta: string): void {
    this.#openMessage();
    const draft = kind === "text" ? this.#openAnswer(messageId) : this.#openThought(messageId);
    if (kind === "reasoning") this.reasoning += delta;
    if (this.#muted) return;
    // Each update costs OpenClaw a pass over the whole text, so deltas that were read together are shown together.
    if (!draft.ready) queueMicrotask(() => this.#flush());
    if (kind === "reasoning") draft.ready += delta;
    else if (this.#previews) draft.ready += this.#answer!.filter.push(delta);
  }

  /** Shows the rest of a complete message. */
  complete(messageId: string, message: AssistantMessage): void {
    this.#openMessage();
    this.#openAnswer(messageId);
    this.#flush();
    this.#messageOpen = false;
    if (this.#muted) return;
    const parsed = parseReply(textOf(message));
    const reply = { ...parsed, text: withoutSilentToken(parsed.text) };
    this.#sendReasoning(thinkingOf(message).trim());
    // Only blocks keep their speech tags, because OpenClaw reads them from there.
    const { text } = splitSpeech(reply.text);
    if (callsTools(message) ? this.#previews : !this.#holdsBack) this.#showWhole(text, reply.mediaUrls);
    if (callsTools(message)) this.#showHeadline(messageId, text);
    else this.#unsent = reply;
  }

  retract(messageId: string): void {
    const answer = this.#answer;
    if (answer?.messageId !== messageId) return;
    this.#answer = this.#unsent = undefined;
    if (answer.shown) emitEvent(this.#attempt, "assistant", { itemId: messageId, text: "", delta: "", replace: true });
  }

  /** Retracts the last answer, before OpenClaw tries again. */
  retractLast(): void {
    if (this.#answer) this.retract(this.#answer.messageId);
  }

  /** Tells a user at once why the answer is late. A scheduled or silent turn stays silent. */
  announce(text: string): void {
    const { trigger, messageChannel, messageProvider, onBlockReply } = this.#attempt;
    if (this.#muted || (trigger && trigger !== "user")) return;
    // A channel that shows progress drops blocks, and before a tool runs it shows only a plan.
    this.#isAnnouncing = true;
    emitEvent(this.#attempt, "plan", { phase: "update", explanation: text });
    // The web chat would show a block only after the answer.
    if ((messageChannel ?? messageProvider) === "webchat") return;
    const notice = { text, isStatusNotice: true };
    this.#channel.add(() => onBlockReply?.(notice, COMPLETED));
  }

  /** Delivers what a steered turn had answered before it failed, since OpenClaw will send only the error. */
  sendAnswers(): void {
    this.#sendBlocks();
    for (const reply of this.#earlier.splice(0)) {
      if (repeats(reply.text, this.#tools.sentTexts)) continue;
      for (const payload of this.#blocks.split(reply)) {
        this.#channel.add(() => this.#attempt.onBlockReply?.(payload, COMPLETED));
      }
    }
  }

  endAnnouncement(): void {
    if (this.#isAnnouncing) emitEvent(this.#attempt, "plan", { phase: "update" });
    this.#isAnnouncing = false;
  }

  /** Resolves when everything so far has reached the channel, or the turn is aborted. */
  settle(): Promise<void> {
    this.#closeThought();
    this.#flush();
    return this.#channel.drain(this.#attempt.abortSignal);
  }

  /** Delivers what came before a tool's call, so that the tool's own messages follow it. */
  beforeTool(): Promise<void> {
    // The index is of no use to a harness, whose blocks carry none.
    this.#channel.add(() => this.#attempt.onBlockReplyFlush?.({ reason: "tool_start", assistantMessageIndex: 0 }));
    return this.settle();
  }

  /** Sends the blocks of the turn's last answer, and then a note of the plugin's own if there is one. */
  finish(note?: string): Promise<void> {
    const attempt = this.#attempt;
    this.#sendBlocks();
    if (note) emitEvent(attempt, "assistant", { itemId: `notices:${attempt.runId}`, text: note, delta: note });
    if (note && this.blockText) this.#sendBlocks(parseReply(note));
    this.#channel.add(() => attempt.onBlockReplyFlush?.({ reason: "terminal" }));
    return this.settle();
  }

  get #muted() {
    return this.#attempt.silentExpected === true || this.#tools.replacesReply;
  }

  /** The component removes `<final>` tags, so where only their content may be previewed, nothing is. */
  get #previews() {
    return !this.#holdsBack && !this.#attempt.suppressLiveStreamOutput && !this.#attempt.enforceFinalTag;
  }

  #openMessage() {
    if (this.#messageOpen) return;
    this.#messageOpen = true;
    this.#sendBlocks();
    if (!this.#muted) this.#channel.add(() => this.#attempt.onAssistantMessageStart?.());
  }

  #openAnswer(messageId: string): Answer {
    this.#closeThought();
    if (this.#answer?.messageId === messageId) return this.#answer;
    this.#flush();
    return (this.#answer = { messageId, shown: "", ready: "", filter: new LiveText(), previewed: 0 });
  }

  #openThought(messageId: string): Draft {
    if (this.#thought?.messageId === messageId) return this.#thought;
    this.#closeThought();
    this.#flush();
    return (this.#thought = { messageId, shown: "", ready: "" });
  }

  #closeThought() {
    if (!this.#thought) return;
    this.#flush();
    this.#thought = undefined;
    if (!this.#muted) this.#channel.add(() => this.#attempt.onReasoningEnd?.());
  }

  #flush() {
    if (this.#thought?.ready) this.#showThought(this.#thought);
    const answer = this.#answer;
    if (!answer?.ready) return;
    emitEvent(this.#attempt, "assistant", { itemId: answer.messageId, ...takeReady(answer) });
    this.#preview();
  }

  #preview() {
    const answer = this.#answer!;
    const text = answer.shown;
    if (beginsToRepeat(text, this.#tools.sentTexts)) return;
    this.#channel.update(answer.messageId, () => {
      const delta = text.slice(answer.previewed);
      answer.previewed = text.length;
      return this.#attempt.onPartialReply?.({ text, delta });
    });
  }

  #showThought(thought: Draft) {
    const { reasoningLevel, thinkLevel, streamReasoningInNonStreamModes, onReasoningStream } = this.#attempt;
    const { text, delta } = takeReady(thought);
    emitEvent(this.#attempt, "thinking", { text, delta });
    const asked = reasoningLevel === "stream";
    if (thinkLevel === "off" || reasoningLevel === "on" || !(asked || streamReasoningInNonStreamModes)) return;
    this.#channel.update("reasoning", () =>
      onReasoningStream?.({ text: text.trim(), requiresReasoningProgressOptIn: !asked }),
    );
  }

  #showWhole(text: string, mediaUrls: string[]) {
    const answer = this.#answer!;
    const rest = continuation(answer.shown, text);
    if (rest === "" && mediaUrls.length === 0) return;
    answer.shown = rest === undefined ? text : answer.shown + rest;
    emitEvent(this.#attempt, "assistant", {
      itemId: answer.messageId,
      text: answer.shown,
      delta: rest ?? "",
      ...(rest === undefined && { replace: true }),
      ...(mediaUrls.length > 0 && { mediaUrls }),
    });
    if (rest && this.#previews) this.#preview();
  }

  /** What the model says before it calls tools is no answer. Channels show it above the tools' progress. */
  #showHeadline(itemId: string, text: string) {
    const progressText = text.replace(/\s+/g, " ").trim();
    if (!progressText) return;
    const item = { itemId, kind: "preamble", title: "Preamble", phase: "end", progressText };
    this.#channel.add(() => emitEvent(this.#attempt, "item", item));
  }

  #sendReasoning(text: string) {
    const { reasoningLevel, thinkLevel, onBlockReply } = this.#attempt;
    if (!text || reasoningLevel !== "on" || thinkLevel === "off") return;
    this.#channel.add(() => onBlockReply?.({ text, isReasoning: true }));
  }

  #sendBlocks(reply = this.#unsent) {
    if (!reply) return;
    if (this.#holdsBack && reply === this.#unsent) this.#showWhole(splitSpeech(reply.text).text, reply.mediaUrls);
    this.#unsent = undefined;
    if (!this.#blocks.enabled) return void this.#earlier.push(reply);
    if (repeats(reply.text, this.#tools.sentTexts)) return void this.repeated.push(reply.text);
    for (const payload of this.#blocks.split(reply)) this.#channel.add(() => this.#attempt.onBlockReply?.(payload));
  }
}

function takeReady(draft: Draft) {
  const delta = draft.ready;
  draft.shown += delta;
  draft.ready = "";
  return { text: draft.shown, delta };
}
