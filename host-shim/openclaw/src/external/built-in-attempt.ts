// An attempt on OpenClaw's own runtime, as far as its hooks show it.
import { toCredits } from "../common/credits.ts";
import { originOf } from "../common/messages.ts";
import type { AssistantMessage, Message } from "../common/types.ts";
import { textOf } from "../reply/message.ts";
import type { Approval, ExternalRuling } from "../shim/protocol.ts";
import type { Origin } from "../turn/approval.ts";
import { isSameSender } from "../turn/senders.ts";
import { estimate, type Call, type PolicedTurn } from "./policed-turn.ts";

/** As on this plugin's own runtime. OpenClaw would let a model repeat a denied call until the turn's time is up. */
const MAX_DENIED_ROUNDS = 10;
const WITHHELD = "[A message was withheld here.]";
/** A shorter prompt may also be a part of other texts. */
const DISTINCT_CHARS = 16;

/** Has the policies admit the sender of this prompt, who begins the turn or `joins` it. */
type Admit = (prompt: Message | undefined, joins: boolean) => PolicedTurn;

interface Participant {
  prompt?: Message;
  turn: PolicedTurn;
}

export class BuiltInAttempt {
  /** The prompts that a policy refused, which no later turn may send. */
  readonly refusedPrompts: Message[] = [];
  /** Whether a model has been called, after which OpenClaw may not try the turn again. */
  hasCalled = false;

  readonly #admit: Admit;
  #prompt?: Message;
  readonly #joined: Message[];
  /** The sender who began the turn, then those who joined it. The last one pays. */
  readonly #participants: Participant[] = [];
  /** The text of the request that has not been charged yet. */
  #request = "";
  #systemPrompt = "";
  #round = 0;
  /** The rounds with a denied call since one was allowed. */
  readonly #deniedRounds = new Set<number>();

  /** `joined` has the messages of other senders in the turn's earlier attempts, and gets those of this one. */
  constructor(admit: Admit, prompt?: Message, joined: Message[] = []) {
    this.#joined = joined;
    this.#admit = admit;
    this.#prompt = prompt;
  }

  get refusal(): string | undefined {
    if (this.#deniedRounds.size >= MAX_DENIED_ROUNDS)
      return `The model made ${MAX_DENIED_ROUNDS} rounds of calls that are denied.`;
    return this.#participants.find(({ turn }) => turn.refusal)?.turn.refusal;
  }

  /** That of the sender who wrote last. */
  get origin(): Origin {
    return this.#participants.at(-1)?.turn.origin ?? {};
  }

  /** Takes the prompt, or a message that steers the turn. Gives the refusal if this one may not join. */
  hearUser(message: Message): string | undefined {
    const payer = this.#participants.at(-1);
    if (!payer) return void (this.#prompt = message);
    if (originOf(message) !== "external_user") return undefined;
    // Only text can be taken out of a request, so a refused picture ends the turn.
    const hasPicture = JSON.stringify(message).includes('"image');
    if (isSameSender(message, payer.prompt)) {
      const refusal = payer.turn.admitSteering(textOf(message));
      if (refusal) this.refusedPrompts.push(message);
      if (hasPicture) payer.turn.refusal ??= refusal;
      return refusal;
    }

    this.#joined.push(message);
    const turn = this.#admit(message, true);
    if (turn.refusal) this.refusedPrompts.push(message);
    if (!turn.refusal || hasPicture) this.#participants.push({ prompt: message, turn });
    return turn.refusal;
  }

  /** Takes each text of a request, and gives what may be sent. Nothing may, once there is a refusal. */
  send(text: string, systemPrompt = ""): string {
    this.#systemPrompt = systemPrompt;
    if (this.#participants.length === 0) {
      this.#participants.push({ prompt: this.#prompt, turn: this.#admit(this.#prompt, false) });
      if (this.refusal && this.#prompt) this.refusedPrompts.push(this.#prompt);
      for (const message of this.#joined.splice(0)) this.hearUser(message);
    }
    if (this.refusal) return text;
    this.hasCalled = true;
    this.#request += text;
    const refused = this.refusedPrompts
      .map(textOf)
      .filter((prompt) => prompt && (prompt.length >= DISTINCT_CHARS || text.endsWith(prompt)));
    return refused.reduce((rest, prompt) => rest.replaceAll(prompt, WITHHELD), text);
  }

  /** Charges the call that gave this reply. */
  hearReply({ usage, content, stopReason, errorMessage = "" }: AssistantMessage): void {
    if (!this.#request) return;
    this.#round++;
    const { input, output, cacheRead, cacheWrite, cacheWrite1h, cost } = usage;
    const written = content.filter((block) => block.type !== "text" || block.text);
    const wasRefused = stopReason === "error" && written.length === 0 && !/timed? ?out/i.test(errorMessage);
    if (input + cacheRead + cacheWrite > 0) {
      this.#request = "";
      this.#participants
        .at(-1)
        ?.turn.charge({ input, output, cacheRead, cacheWrite, cacheWrite1h, credits: toCredits(cost.total) });
    } else if (wasRefused) this.#request = "";
    else this.chargeUnreported(JSON.stringify(written));
  }

  /** Charges an estimate for a request of which no usage came. */
  chargeUnreported(reply?: string): void {
    if (!this.#request) return;
    this.#participants.at(-1)?.turn.charge(estimate(this.#systemPrompt + this.#request, reply));
    this.#request = "";
  }

  /** A call runs only if every sender in the turn may make it. */
  async check(call: Call): Promise<Omit<ExternalRuling, "refusal">> {
    const rulings: ExternalRuling[] = [];
    const amended = () => rulings.findLast(({ args }) => args)?.args;
    for (const { turn } of this.#participants)
      rulings.push(await turn.check({ ...call, args: amended() ?? call.args }));
    const questions = new Set(rulings.flatMap(({ question }) => question ?? []));
    const denial = rulings.find((ruling) => ruling.denial)?.denial;
    if (denial) this.#deniedRounds.add(this.#round);
    else this.#deniedRounds.clear();
    return { denial, question: [...questions].join("\n"), args: amended() };
  }

  /** Stops the turn, if a policy is enforced on it. */
  fail(error: unknown): void {
    for (const { turn } of this.#participants) turn.fail(error);
  }

  recordApproval(callId: string, approval: Approval): void {
    for (const { turn } of this.#participants) turn.recordApproval(callId, approval);
  }

  end(): void {
    this.chargeUnreported();
    for (const { turn } of this.#participants) turn.end();
  }
}
