// Splits answers into the messages of block streaming.
import { errorText, log } from "../common/log.ts";
import type { BaseAttempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";
import type { Reply } from "./parse.ts";

type Payload = Parameters<NonNullable<BaseAttempt["onBlockReply"]>>[0];

export const withoutSpaces = (text: string): string => text.replace(/\s+/g, "");

/** The blocks of one attempt. */
export class Blocks {
  readonly #attempt: BaseAttempt;
  readonly #texts = new Set<string>();

  constructor(attempt: BaseAttempt) {
    this.#attempt = attempt;
  }

  /** OpenClaw offers `onBlockReply` in every chat, but these settings only where block streaming is on. */
  get enabled(): boolean {
    const { onBlockReply, onBlockReplyFlush, blockReplyChunking } = this.#attempt;
    return Boolean(onBlockReply && (onBlockReplyFlush || blockReplyChunking));
  }

  /** The text of all blocks so far. */
  get text(): string {
    return [...this.#texts].join("\n\n");
  }

  /** The first block answers the message that the reply names, and the last one carries its attachments. */
  split({ text, mediaUrls, directives }: Reply): Payload[] {
    const { audioAsVoice, replyToId, replyToCurrent } = directives;
    const payloads: Payload[] = this.#withoutRepeats(this.#chunk(text)).map((text) => ({ text }));
    const [first, last] = [payloads[0], payloads.at(-1)];
    if (first && (replyToId || replyToCurrent)) Object.assign(first, { replyToId, replyToCurrent, replyToTag: true });
    if (last && mediaUrls.length > 0) Object.assign(last, { mediaUrls, audioAsVoice });
    return payloads;
  }

  #chunk(text: string): string[] {
    const { blockReplyChunking, blockReplyBreak = "text_end" } = this.#attempt;
    const chunks: string[] = [];
    const emit = (chunk: string) => void chunks.push(chunk.trimEnd());
    try {
      const chunker = new sdk.EmbeddedBlockChunker(blockReplyChunking);
      chunker.append(text);
      if (blockReplyBreak === "text_end") chunker.drain({ force: false, emit });
      chunker.drain({ force: true, emit });
      return chunks;
    } catch (error) {
      log.warn(`a reply is sent as one block, because splitting it failed: ${errorText(error)}`);
      return [text];
    }
  }

  /** OpenClaw drops a harness's block that equals an earlier one, so such a chunk is joined to a neighbour. */
  #withoutRepeats(chunks: string[]): string[] {
    const blocks: string[] = [];
    const seen = new Set(this.#texts);
    let joinsNext = false;
    for (const chunk of chunks.filter(Boolean)) {
      const repeats = seen.has(chunk);
      if (blocks.length > 0 && (repeats || joinsNext)) {
        blocks[blocks.length - 1] += `\n\n${chunk}`;
        joinsNext = false;
      } else {
        blocks.push(chunk);
        joinsNext = repeats;
      }
      seen.add(chunk);
    }
    for (const block of blocks) this.#texts.add(block);
    return blocks;
  }
}
