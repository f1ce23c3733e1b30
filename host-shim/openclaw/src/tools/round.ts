// Follows the tool calls of the model's replies, which the runtime hands over one by one and in any order.
import type { AssistantMessage } from "../common/types.ts";

export class Round {
  /** By call id, where each call of the turn stands among those that the model made. */
  readonly #places = new Map<string | undefined, number>();
  #made = 0;
  #running = new Set<string>();
  #allTerminate = true;

  /** Starts the round of this reply's calls. */
  open({ content }: AssistantMessage): void {
    this.#running = new Set(content.flatMap((block) => (block.type === "toolCall" ? [block.id] : [])));
    this.#allTerminate = true;
    for (const callId of this.#running) this.#places.set(callId, this.#made++);
  }

  /** Gives a call made through tool search or code mode the place of the model's own call. */
  nest(callId: string, parentId: string | undefined): void {
    this.#places.set(callId, this.placeOf(parentId));
  }

  placeOf(callId: string | undefined): number {
    return this.#places.get(callId) ?? this.#made;
  }

  /**
   * Records a call's result, and returns true for the last result of a round that ends the turn. The shim ends a turn
   * if any result asks for that. The built-in runtime does so only if all do, so that the model reads the others.
   */
  finish(callId: string, terminate: boolean): boolean {
    this.#running.delete(callId);
    this.#allTerminate &&= terminate;
    return this.#allTerminate && this.#running.size === 0;
  }
}
