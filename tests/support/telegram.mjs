// A mock of Telegram's Bot API on loopback. A bot's token is "<botId>:x".
import { once } from "node:events";
import http from "node:http";

const SET_UP_METHODS = /Commands|Webhook|Menu/;
const MESSAGE_METHODS = /^(send(?!ChatAction)|editMessage)/;

const chatOf = (id) => ({ id: Number(id), type: id < 0 ? "supergroup" : "private" });
const now = () => Math.floor(Date.now() / 1000);
export const usernameOf = (bot) => `claw${bot}_bot`;

/** An upload comes as a form, whose file is kept as text in `upload`. */
function bodyOf(request, raw) {
  if (!request.headers["content-type"]?.startsWith("multipart/")) return raw.length ? JSON.parse(raw) : {};
  const fields = raw.toString().matchAll(/name="?(\w+)"?\r\n\r\n([^\r]*)/g);
  const upload = /filename=.*?\r\n\r\n(.*?)\r\n--/s.exec(raw.toString())?.[1];
  return { ...Object.fromEntries(fields.map(([, name, value]) => [name, value])), upload };
}

/** Telegram marks a command or a mention at the start of a message. */
function entitiesOf(text = "") {
  const type = { "/": "bot_command", "@": "mention" }[text[0]];
  return type && [{ type, offset: 0, length: text.split(" ")[0].length }];
}

/** `log` holds what the bots sent, as `{bot, method, body, id}`. `files` holds what they may download, by file id. */
export async function startTelegram() {
  const log = [];
  const files = new Map();
  const inboxes = new Map();
  const inboxOf = (bot) => inboxes.get(bot) ?? inboxes.set(bot, { updates: [] }).get(bot);
  let serial = 1000;

  async function getUpdates(bot, { offset = 0, timeout }) {
    const inbox = inboxOf(bot);
    inbox.updates = inbox.updates.filter(({ update_id }) => update_id >= offset);
    if (timeout && inbox.updates.length === 0) {
      await new Promise((wake) => {
        inbox.wake = wake;
        setTimeout(wake, 20_000).unref();
      });
    }
    return inbox.updates;
  }

  function call(bot, method, body) {
    const me = { id: bot, is_bot: true, first_name: "Claw", username: usernameOf(bot) };
    if (method === "getUpdates") return getUpdates(bot, body);
    if (method === "getMe") return { ...me, can_read_all_group_messages: true };
    if (method === "getWebhookInfo") return { url: "" };
    if (method === "getChat") return chatOf(body.chat_id);
    if (method === "getFile") return { file_id: body.file_id, file_path: `files/${body.file_id}` };
    if (SET_UP_METHODS.test(method)) return true;
    const id = MESSAGE_METHODS.test(method) ? Number(body.message_id ?? serial++) : undefined;
    log.push({ bot, method, body, id });
    return id ? { message_id: id, date: now(), from: me, chat: chatOf(body.chat_id), text: body.text } : true;
  }

  const server = http.createServer(async (request, response) => {
    const raw = Buffer.concat(await request.toArray().catch(() => []));
    if (request.url.startsWith("/file/")) return response.end(files.get(request.url.split("/").at(-1)));
    const [, bot, method] = /^\/bot(\d+)[^/]*\/(\w+)/.exec(request.url);
    const result = await call(Number(bot), method, bodyOf(request, raw));
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ ok: true, result }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function push(bot, update) {
    const inbox = inboxOf(bot);
    inbox.updates.push({ update_id: serial++, ...update });
    inbox.wake?.();
  }

  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    url,
    /** What every config of OpenClaw's channel has in common. */
    channel: {
      enabled: true,
      apiRoot: url,
      network: { dangerouslyAllowPrivateNetwork: true },
      dmPolicy: "allowlist",
      groupPolicy: "open",
      // A preview comes and goes with the machine's speed, so only the tests about previews have one.
      streaming: { mode: "off" },
    },
    log,
    files,
    /** How many bots have begun to poll. */
    listeners: () => [...inboxes.values()].filter(({ wake }) => wake).length,
    /** Gives the bot any update, such as a `callback_query`. */
    push,
    /** Gives the bot a message. `fields` are those of Telegram's Message, with at least `from` and `chat`. */
    send(bot, fields) {
      const message = { message_id: serial++, date: now(), entities: entitiesOf(fields.text), ...fields };
      push(bot, { message });
      return message;
    },
    /** A user writes in a group, or in their own chat. Gives a function that lists what the bot has written there since. */
    write(bot, chat, user, fields) {
      const since = log.length;
      const from = { id: user, is_bot: false, first_name: `User${user}` };
      this.send(bot, { from, chat: { ...chatOf(chat), ...(chat < 0 && { title: "Family" }) }, ...fields });
      const sent = () => log.slice(since).filter(({ id, body }) => id && Number(body.chat_id) === chat);
      return () => sent().map(({ body }) => body.text);
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
