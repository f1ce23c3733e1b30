// A household on Telegram: an owner, another adult, a child and their groups.
import { until } from "./gateway.mjs";

export const BOT = 100;
export const [OWNER, CHILD, ADULT, GROUP, BUILTIN_GROUP] = [5000, 5001, 5003, -1001, -1002];

/** The agent `main` has every chat but one group, which `builtin` has. */
export function addHousehold(config, telegram) {
  config.agents.ownership = "explicit";
  config.bindings = [
    { agentId: "builtin", match: { channel: "telegram", peer: { kind: "group", id: `${BUILTIN_GROUP}` } } },
    { agentId: "main", match: { channel: "telegram" } },
  ];
  config.session = { dmScope: "per-channel-peer", maintenance: { mode: "warn" } };
  config.commands = { ownerAllowFrom: [`telegram:${OWNER}`] };
  const allowFrom = [CHILD, OWNER, ADULT].map(String);
  const groups = { "*": { requireMention: false } };
  config.channels = { telegram: { ...telegram.channel, botToken: `${BOT}:x`, allowFrom, groups } };
}

const ENTITIES = { "&#39;": "'", "&quot;": '"', "&lt;": "<", "&gt;": ">", "&amp;": "&" };

/** What a chat has received, without Telegram's markup. */
export const textsIn = (telegram, chat) =>
  telegram.log
    .filter(({ id, body }) => id && Number(body.chat_id) === chat)
    .map(({ body }) => body.text.replace(/<\/?\w+[^>]*>/g, "").replace(/&#?\w+;/g, (it) => ENTITIES[it] ?? it));

/** Gives the first message in the chat, from then on, that matches. */
export function sayIn(telegram, chat, user, fields, awaited) {
  const since = textsIn(telegram, chat).length;
  telegram.write(BOT, chat, user, fields);
  return until(() =>
    textsIn(telegram, chat)
      .slice(since)
      .find((sent) => awaited.test(sent)),
  );
}

export async function addJob(gateway, name, message) {
  const schedule = { kind: "every", everyMs: 86_400_000 };
  const payload = { kind: "agentTurn", message };
  const job = { name, agentId: "main", schedule, sessionTarget: "isolated", payload, delivery: { mode: "none" } };
  return (await gateway.cron("add", job)).id;
}

export async function runJob(gateway, id) {
  const isItsEnd = ({ event, payload }) => event === "cron" && payload.jobId === id && payload.action === "finished";
  const earlier = gateway.events.filter(isItsEnd).length;
  await gateway.cron("run", { id, mode: "force" });
  return (await until(() => gateway.events.filter(isItsEnd)[earlier])).payload;
}
