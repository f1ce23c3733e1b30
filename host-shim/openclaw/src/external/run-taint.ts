// Follows outside text through a turn on OpenClaw's own runtime, by the messages that it stores.
import { bestEffort } from "../common/log.ts";
import { textsOf } from "../common/messages.ts";
import type { Message } from "../common/types.ts";
import { isOutsideResult } from "../policy/outside.ts";
import { ChatTaint, noteQueuedReports, type Origin } from "../policy/taint.ts";
import { readEntry } from "../sdk/runtime.ts";
import type { Shim } from "../shim/shim.ts";
import { readWindow } from "../turn/transcript.ts";
import { transcriptOf } from "./route.ts";

type Chat = Parameters<typeof transcriptOf>[0];

export class RunTaint {
  readonly #ready: Promise<ChatTaint>;

  constructor(shim: Shim, chat: Chat, prompt?: Message) {
    noteQueuedReports(chat.sessionKey);
    this.#ready = open(shim, chat, prompt);
    this.#ready.catch(() => {});
    if (prompt) this.hear(prompt);
  }

  /** The turn may end without another call, and its parent must know all the same. */
  hear(message: Message): void {
    void bestEffort("following outside text", async () => {
      const taint = await this.#ready;
      taint.hear(message);
      await taint.report();
    });
  }

  /** Rejects if the shim may not know all that the model has read. */
  async beforeCall(): Promise<void> {
    await (await this.#ready).report();
  }

  /** A script gets its calls' results without their being stored, so such a call counts from its start. */
  async afterNestedCheck(name: string, args: unknown): Promise<void> {
    if (isOutsideResult({ name, args, ran: true, isMarked: false })) await (await this.#ready).report(true);
  }
}

async function open(shim: Shim, chat: Chat, prompt?: Message): Promise<ChatTaint> {
  const { agentId, sessionId, sessionKey } = chat;
  const [entry, { messages }] = await Promise.all([readEntry({ agentId, sessionKey }), readWindow(transcriptOf(chat))]);
  const { provenance: inputProvenance } = (prompt ?? {}) as { provenance?: Origin["inputProvenance"] };
  const taint = new ChatTaint(shim, { sessionId, sessionKey, spawnedBy: entry?.spawnedBy, inputProvenance });
  taint.lineage.isNew = messages.every(({ role }) => role === "user");
  taint.read(messages);
  await taint.readPrompt(textsOf(prompt).join("\n"));
  return taint;
}
