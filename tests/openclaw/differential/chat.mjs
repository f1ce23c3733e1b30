// One user's chat with one assistant, and the scripted model behind it.
import { usernameOf } from "../../support/telegram.mjs";
import { until } from "../gateway.mjs";
import { stage } from "./stage.mjs";

/** The status reactions with which OpenClaw ends a turn that went well or badly. */
const END_REACTIONS = ["👍", "😱"];

/** What a reader sees of a message: its text, or an object if there is more to it. */
function appearanceOf(method, body) {
  const media = /^send(?!Message$)(\w+)/.exec(method)?.[1].toLowerCase();
  const markup = typeof body.reply_markup === "string" ? JSON.parse(body.reply_markup) : body.reply_markup;
  const buttons = markup?.inline_keyboard?.flat().map((button) => button.text);
  const isReply = Boolean(body.reply_to_message_id ?? body.reply_parameters);
  const text = body.text ?? body.caption ?? "";
  if (!media && !buttons?.length && !isReply) return text;
  return { text, ...(media && { media }), ...(buttons?.length && { buttons }), ...(isReply && { isReply }) };
}

export class Chat {
  /** The bodies of the model's requests so far. Each has its `headers` as a hidden property. */
  requests = [];
  /**
   * The model's next replies, as steps of tests/support/model.mjs. A step may be a function of the request's body, and
   * may be asynchronous.
   */
  steps = [];
  /** Answers a request ahead of `steps`, if it returns a step. */
  intercept;
  #logStart = stage.telegram.log.length;

  /** The assistant's `agentId`, `accountId`, `provider`, `bot` and `workspace` become fields of the chat. */
  constructor(runtime, assistant, userId) {
    Object.assign(this, assistant);
    this.runtime = runtime;
    this.user = { id: userId, is_bot: false, first_name: "Ada" };
    this.room = { id: userId, type: "private", first_name: "Ada" };
    this.sessionKey = `agent:${this.agentId}:telegram:direct:${userId}`;
    this.mention = `@${usernameOf(this.bot)}`;
  }

  /** From now on the user writes in a group. */
  moveToGroup() {
    this.room = { id: -1_000_000 - this.user.id, type: "supergroup", title: "Harbour" };
    this.sessionKey = `agent:${this.agentId}:telegram:group:${this.room.id}`;
  }

  async answer(body, { headers }) {
    this.requests.push(Object.defineProperty(body, "headers", { value: headers }));
    const step = (await this.intercept?.(body)) ?? this.steps.shift() ?? { text: "UNSCRIPTED" };
    return typeof step === "function" ? step(body) : step;
  }

  /** Sends text, or the fields of a Telegram message, without waiting. `steps` are the model's replies. */
  send(message, ...steps) {
    this.steps.push(...steps);
    const fields = typeof message === "string" ? { text: message } : message;
    return stage.telegram.send(this.bot, { from: this.user, chat: this.room, ...fields });
  }

  /** Waits until OpenClaw has finished with a message that `send` returned. */
  finished({ message_id: id }) {
    const isEnd = ({ body }) => body.message_id === id && END_REACTIONS.includes(body.reaction?.[0]?.emoji);
    return until(() => this.calls.some(isEnd));
  }

  /** A whole turn. */
  async say(message, ...steps) {
    await this.finished(this.send(message, ...steps));
  }

  /** A whole turn from the web UI, which takes long messages and is quicker. Gives `{runId, state, text, error}`. */
  sayOnWeb(text, ...steps) {
    this.steps.push(...steps);
    return stage.gateway.chat(this.sessionKey, text);
  }

  /** A request to OpenClaw's HTTP API. Gives its `status` and its `parts`: the JSON, or the events of a stream. */
  async post(route, fields, ...steps) {
    this.steps.push(...steps);
    const response = await fetch(`http://127.0.0.1:${stage.claw.port}/v1/${route}`, {
      method: "POST",
      headers: { authorization: `Bearer ${stage.claw.token}`, "content-type": "application/json" },
      body: JSON.stringify({ model: `openclaw/${this.agentId}`, ...fields }),
    });
    const text = await response.text();
    const parts = fields.stream ? [...text.matchAll(/^data: (\{.*)$/gm)].map(([, json]) => json) : [text];
    return { status: response.status, parts: parts.map((json) => JSON.parse(json)) };
  }

  /** Sends a slash command, and gives the message that answers it. */
  async command(text, ...steps) {
    const before = this.seen.length;
    this.send(text, ...steps);
    return until(() => this.seen[before]);
  }

  /** Waits for a message whose text matches, and gives it. */
  waitFor(pattern) {
    return until(() => this.seen.find((message) => pattern.test(message.text ?? message)));
  }

  /** The bot's calls to Telegram about this chat, as `{method, body, id}`. */
  get calls() {
    const isHere = ({ bot, body }) => bot === this.bot && Number(body.chat_id) === this.room.id;
    return stage.telegram.log.slice(this.#logStart).filter(isHere);
  }

  /** The bot's messages as they stand now, after its edits and deletions. */
  get seen() {
    const messages = new Map();
    for (const { method, body, id } of this.calls) {
      if (method === "deleteMessage") messages.delete(body.message_id);
      else if (id) messages.set(id, { method, ...messages.get(id), body: { ...messages.get(id)?.body, ...body } });
    }
    return [...messages.values()].map(({ method, body }) => appearanceOf(method, body));
  }

  /** Every text that the bot has shown, previews included. */
  get shown() {
    return this.calls.flatMap(({ id, body }) => (id && (body.text ?? body.caption)) || []);
  }
}
