// Decides whether a round of tool calls ends the turn. On OpenClaw's built-in runtime it does only if every result asks
// for that, so that the model reads the others. The shim ends the turn if any result does.
import type { AssistantMessage } from "../common/types.ts";

export class Round {
  #running = new Set<string>();
  #allTerminate = true;

  /** Starts the round of this reply's calls. */
  open({ content }: AssistantMessage): void {
    this.#running = new Set(content.flatMap((block) => (block.type === "toolCall" ? [block.id] : [])));
    this.#allTerminate = true;
  }

  /** Records a call's result. Returns true for the last result of a round that ends the turn. */
  finish(callId: string, terminate: boolean): boolean {
    this.#running.delete(callId);
    this.#allTerminate &&= terminate;
    return this.#allTerminate && this.#running.size === 0;
  }
}
