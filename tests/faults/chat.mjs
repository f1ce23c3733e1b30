// The host's side of one chat, and the invariants of what its transcript and its model hold.
//
// Each message carries a tag such as {prompt chat-0-1-7}, by which it is found in a request, a recap or a summary.
import * as see from "../support/inspect.mjs";

/** The notices that say that the model is not shown some of the chat. */
const OMISSIONS = ["history-truncated", "recap-shortened", "history-missing"];
const REPLACED_WITH_OMISSIONS = /leaves some messages out|without its earlier messages/;

export const tagsIn = (text) => text.match(/\{(?:prompt|steer|answer|call|result) [\w/.-]+\}/g) ?? [];
const turnOf = (tag) => /chat-\d+-\d+-\w+/.exec(tag)[0];

export class Chat {
  /** The transcript, by key. */
  stored = new Map();
  /** The turn that is being played. */
  turn;
  /** Set for the last turns, in which no write fails. */
  closing = false;
  /** Turns in a row that were refused though nothing was wrong with their own messages. */
  refusedInARow = 0;
  /** Whether a refusal may have gone unrecorded, so that the shim has to find its cause by trial. */
  hasUnknownPoison = false;
  #check;
  #answered = [];
  #ran = new Set();
  /** The tags that a notice has accounted for. */
  #excused = new Set();
  /** The notices that no model request has followed yet. */
  #notices = [];
  /** For each time that the user was told of an omission: the turns that it may concern, and what was shown of them. */
  #omissions = [];
  #turns = new Set();
  /** The turns that the provider refused, and those before each. */
  #suspects = new Set();
  #lastTurn;

  constructor(id, plan, check) {
    Object.assign(this, { id }, plan);
    this.#check = check;
  }

  /** A new attempt at a turn. Whatever the transcript holds now is due before the model. */
  begin(plan) {
    const history = see.asHistory([...this.stored.values()]);
    const due = tagsIn(JSON.stringify(history));
    // A message whose write failed reaches the transcript after the notice that concerned it.
    for (const tag of due) {
      if (this.#omissions.some(({ turns, shown }) => turns.has(turnOf(tag)) && !shown.includes(tag)))
        this.#excused.add(tag);
    }
    return (this.turn = { ...plan, history, due, missing: new Set(), streamed: new Map(), notices: [], calls: 0 });
  }

  noteToolCall(id) {
    this.#check(!this.#ran.has(id), `the tool call ${id} ran twice`);
    this.#ran.add(id);
  }

  /** Whether the call has run, in a turn that has said that the model no longer sees all of it. */
  isForgotten(id) {
    return this.#ran.has(id) && this.turn.notices.some(({ kind }) => kind === "history-truncated");
  }

  /** `tags` are those of one model request. */
  noteRequest(tags) {
    const seen = new Set();
    this.turn.shown = tags;
    for (const tag of tags) {
      this.#check(!seen.has(tag), `the model saw ${tag} twice`);
      this.#check(turnOf(tag).startsWith(`${this.id}-`), `a request of ${this.id} held ${tag}`);
      seen.add(tag);
    }
    for (const tag of this.turn.due) if (!seen.has(tag) && !this.#excused.has(tag)) this.turn.missing.add(tag);
  }

  /** Gives how many messages were due, and how many of those only a notice accounts for. */
  end(turn, result) {
    this.#notices.push(...turn.notices);
    if (turn.shown) this.#checkShown(turn, result, this.#notices.splice(0));
    this.#turns.add(turn.id);
    if (result.status === "ok") {
      this.#answered.push({ turn, entries: result.entries });
      this.#lastTurn = turn.id;
    } else this.#suspects.add(turn.id).add(this.#lastTurn);
    return { due: turn.due.length, excused: turn.due.filter((tag) => this.#excused.has(tag)).length };
  }

  #checkShown(turn, result, notices) {
    const { id, shown, missing } = turn;
    const kinds = notices.map(({ kind }) => kind);
    const anyIsExcused = notices.some(
      ({ kind, message }) => OMISSIONS.includes(kind) || REPLACED_WITH_OMISSIONS.test(message),
    );
    const turns = new Set(anyIsExcused ? this.#turns : kinds.includes("message-withheld") ? this.#suspects : []);
    if (turns.size > 0) this.#omissions.push({ turns, shown });
    // A summary is first shown in the turn after the one that bought it.
    this.#notices = turn.notices.filter(({ kind }) => kind === "history-truncated");
    // A process that was killed may have sent its request and not yet its notice.
    // So may a turn that was aborted as its window filled. Either way the next turn must show the message or say so.
    const cutShort = ["shim-killed", "RUNTIME_EXITED", this.window.contextWindow && "aborted"];
    const outcome = see.outcomeOf(result);
    for (const tag of missing) {
      if (turns.has(turnOf(tag))) this.#excused.add(tag);
      else
        this.#check(
          cutShort.includes(outcome),
          `${id} hid ${tag} from the model, and ended ${outcome} with the notices [${kinds}]`,
        );
    }
  }

  checkTranscript() {
    const { id, stored } = this;
    const promised = this.#answered.flatMap(({ entries }) => entries.map(({ key }) => key));
    const arrived = [...stored.keys()].filter((key) => promised.includes(key));
    this.#check(arrived.join() === promised.join(), `${id} has entries missing or out of order`);

    const messages = [...stored.values()].map(({ message }) => message);
    const tags = tagsIn(JSON.stringify(messages));
    const ofAnswered = this.#answered.flatMap(({ turn }) => [
      `{prompt ${turn.id}}`,
      `{answer ${turn.id}.0}`,
      ...turn.rounds.flat().map((call) => `{result ${call}}`),
    ]);
    for (const tag of new Set([...tags, ...ofAnswered, ...[...this.#ran].map((call) => `{call ${call}}`)])) {
      const count = tags.filter((other) => other === tag).length;
      this.#check(count === 1, `${id} holds ${tag} ${count} times`);
    }
    const called = messages.flatMap(({ content }) => [content].flat().filter(({ type }) => type === "toolCall"));
    const results = messages.filter(({ role }) => role === "toolResult");
    this.#check(called.length === results.length, `${id} has ${called.length} calls and ${results.length} results`);
  }
}
