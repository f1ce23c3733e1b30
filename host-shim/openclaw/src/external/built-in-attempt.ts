// An attempt on OpenClaw's own runtime, as far as its hooks show it.
import type { AssistantMessage, Message } from "../common/types.ts";
import { isSameSender, senderOf } from "../turn/senders.ts";
import type { Call, PolicedTurn } from "./policed-turn.ts";

const CHARS_PER_TOKEN = 4;
const WITHHELD = "[A message was withheld here.]";

/** Has the policies admit the sender of this prompt. */
type Admit = (prompt: Message | undefined) => PolicedTurn;

interface Participant {
  prompt?: Message;
  turn: PolicedTurn;
}

export function promptText(message?: Message): string {
  const { content = "" } = (message ?? {}) as { content?: string | { text?: string }[] };
  return typeof content === "string" ? content : content.map(({ text = "" }) => text).join("");
}

export class BuiltInAttempt {
  /** The prompts that a policy refused, which no later turn may send. */
  readonly refusedPrompts: Message[] = [];
  /** Whether a model has been called, after which OpenClaw may not try the turn again. */
  hasCalled = false;

  readonly #admit: Admit;
  #prompt?: Message;
  /** The sender who began the turn, then those who joined it. The last one pays. */
  readonly #participants: Participant[] = [];
  /** The size of the request that has not been charged yet. */
  #requestChars = 0;

  constructor(admit: Admit, prompt?: Message) {
    this.#admit = admit;
    this.#prompt = prompt;
  }

  get refusal(): string | undefined {
    return this.#participants.find(({ turn }) => turn.refusal)?.turn.refusal;
  }

  /** Takes the prompt, or a message that steers the turn. Gives the refusal if this one may not join. */
  hearUser(message: Message): string | undefined {
    const payer = this.#participants.at(-1);
    if (!payer) return void (this.#prompt = message);
    const isNotice = (message as { provenance?: { kind: string } }).provenance?.kind.startsWith("inter");
    if (isNotice || isSameSender(senderOf(message), senderOf(payer.prompt))) return undefined;

    const turn = this.#admit(message);
    if (turn.refusal) this.refusedPrompts.push(message);
    // Only text can be taken out of a request, so a refused picture ends the turn.
    if (!turn.refusal || JSON.stringify(message).includes('"image')) this.#participants.push({ prompt: message, turn });
    return turn.refusal;
  }

  /** Takes each text of a request, and gives what may be sent. Nothing may, once there is a refusal. */
  send(text: string): string {
    if (this.#participants.length === 0) {
      this.#participants.push({ prompt: this.#prompt, turn: this.#admit(this.#prompt) });
      if (this.refusal && this.#prompt) this.refusedPrompts.push(this.#prompt);
    }
    if (this.refusal) return text;
    this.hasCalled = true;
    this.#requestChars += text.length;
    const refused = this.refusedPrompts.map(promptText).filter(Boolean);
    return refused.reduce((rest, prompt) => rest.replaceAll(prompt, WITHHELD), text);
  }

  /** Charges the call that gave this reply. `fixedChars` is what every request holds besides its messages. */
  hearReply({ usage, content, stopReason, errorMessage = "" }: AssistantMessage, fixedChars: number): void {
    if (this.#requestChars === 0) return;
    const { input, output, cacheRead, cacheWrite, cost } = usage;
    const written = content.filter((block) => block.type !== "text" || block.text);
    const wasRefused = stopReason === "error" && written.length === 0 && !/timed? ?out/i.test(errorMessage);
    if (input + cacheRead + cacheWrite > 0) {
      this.#requestChars = 0;
      this.#participants.at(-1)?.turn.charge({ input, output, cacheRead, cacheWrite, credits: cost.total * 100 });
    } else if (wasRefused) this.#requestChars = 0;
    else this.chargeUnreported(fixedChars, JSON.stringify(written).length);
  }

  /** Charges an estimate for a request of which no usage came. */
  chargeUnreported(fixedChars = 0, replyChars = 0): void {
    if (this.#requestChars === 0) return;
    const [input, output] = [fixedChars + this.#requestChars, replyChars].map((chars) =>
      Math.ceil(chars / CHARS_PER_TOKEN),
    );
    this.#requestChars = 0;
    this.#participants
      .at(-1)
      ?.turn.charge({ input: input!, output: output!, cacheRead: 0, cacheWrite: 0, estimated: true });
  }

  /** A call runs only if every sender in the turn may make it. */
  async check(call: Call): Promise<{ denial?: string; question?: string }> {
    const rulings = await Promise.all(this.#participants.map(({ turn }) => turn.check(call)));
    const questions = new Set(rulings.flatMap(({ question }) => question ?? []));
    return { denial: rulings.find(({ denial }) => denial)?.denial, question: [...questions].join("\n") };
  }

  recordApproval(callId: string, approved: boolean): void {
    for (const { turn } of this.#participants) turn.recordApproval(callId, approved);
  }

  end(fixedChars: number): void {
    this.chargeUnreported(fixedChars);
    for (const { turn } of this.#participants) turn.end();
  }
}
