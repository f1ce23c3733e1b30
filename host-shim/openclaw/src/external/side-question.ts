// Charges a `/btw` on OpenClaw's own runtime. It is no attempt, so only diagnostic events tell of it.
import type { Target } from "../common/types.ts";
import { readHistory } from "../turn/transcript.ts";
import { estimate, type PolicedTurn, type Usage } from "./policed-turn.ts";

export interface SideQuestion {
  /** Without `reported`, the call is taken to have sent the chat and the question. */
  end(reported?: Usage): Promise<void>;
}

export const followSideQuestion = (turn: PolicedTurn, chat: Target, question: string): SideQuestion => ({
  async end(reported) {
    const sent = async () => JSON.stringify(await readHistory(chat).catch(() => "")) + question;
    turn.charge(reported && reported.input + reported.cacheRead > 0 ? reported : estimate(await sent()));
    turn.end();
  },
});
