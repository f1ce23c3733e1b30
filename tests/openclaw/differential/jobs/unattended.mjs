// Turns that no user starts: heartbeats, scheduled jobs and sub-agents.
import assert from "node:assert/strict";
import { occurrences } from "../../../support/inspect.mjs";
import { until } from "../../gateway.mjs";
import { call, conversationOf } from "../job.mjs";
import { stage } from "../stage.mjs";

export const assistants = {
  keeper: { agent: { heartbeat: { every: "24h", target: "last" } } },
  clerk: { telegram: {} },
};

export function configure(config) {
  stage.addPlugin(config, "easel");
  config.agents.defaults.mediaModels = { image: { primary: "easel/oil" } };
  config.gateway.publicOrigin ??= `http://127.0.0.1:${stage.claw.port}`;
}

async function heartbeat(chat, ...steps) {
  chat.steps.push(...steps);
  const { sessionKey, agentId } = chat;
  await stage.gateway.request("wake", { mode: "now", text: "Check the lamp.", sessionKey, agentId });
  await until(() => chat.steps.length === 0);
}

/** A report ends in a link, since the gateway has a public address. */
const INSPECT_LINK = /(?<=High water at six\.)(\nInspect: .*)?/g;

async function report(chat, steps, delivery, job) {
  chat.steps.push(...steps);
  const { id } = await stage.gateway.cron("add", {
    name: "tides",
    agentId: chat.agentId,
    schedule: { kind: "every", everyMs: 86_400_000 },
    sessionTarget: "isolated",
    payload: { kind: "agentTurn", message: "Report the tide." },
    delivery: {
      mode: "announce",
      channel: "telegram",
      accountId: chat.accountId,
      to: String(chat.room.id),
      ...delivery,
    },
    ...job,
  });
  if (!job?.schedule) await stage.gateway.cron("run", { id, mode: "force" });
  await chat.waitFor(/High water/);
  return id;
}

/** In a group, because OpenClaw files a report to a direct chat under another session unless the bot is its default. */
const hearsOfReport = (delivery) => ({
  assistant: "clerk",
  async play(chat) {
    chat.moveToGroup();
    await chat.say(`${chat.mention} hello`, { text: "Hello." });
    const id = await report(chat, [{ text: "High water at six." }], delivery);
    await until(async () => (await stage.gateway.cron("runs", { id })).entries.length > 0);
    await chat.say(`${chat.mention} is that early?`, { text: "It is." });
    return occurrences(conversationOf(chat.requests.at(-1)), "High water");
  },
  mask: [INSPECT_LINK],
  expect: { seen: ["Hello.", "High water at six.…", "It is."], value: 1 },
});

const PAINT = call("tool_call", { id: "image_generate", args: { prompt: "The tide" } });

/** `job` gives the fields in which the job differs from a daily one. */
const sendsPicture = (answer, job = () => undefined) => ({
  assistant: "clerk",
  oursOnly: "the built-in runtime sends the same, but first waits two minutes for a hand-off that its wait prevents",
  async play(chat) {
    await report(chat, [PAINT, { text: answer }, { text: "High water, in oils." }], {}, job());
    await chat.waitFor(/in oils/);
  },
  mask: [INSPECT_LINK],
  expect: {
    seen: [...(answer === "NO_REPLY" ? [] : [`${answer}…`]), { text: "High water, in oils.", media: "photo" }],
  },
});

export const jobs = {
  "a heartbeat with nothing to say is silent, and one with news is delivered": {
    assistant: "keeper",
    async play(chat) {
      await chat.say("Keep watch.", { text: "Aye." });
      await heartbeat(chat, { text: "NO_REPLY" });
      await heartbeat(chat, { text: "The lamp is out." });
      await chat.waitFor(/lamp is out/);
      return conversationOf(chat.requests.at(-1)).includes("Check the lamp.");
    },
    expect: { seen: ["Aye.", "The lamp is out."], value: true },
  },
  "a scheduled job reports to the chat": {
    assistant: "clerk",
    async play(chat) {
      await report(chat, [call("read", { path: "note.txt" }), { text: "High water at six." }]);
    },
    mask: [INSPECT_LINK],
    expect: { seen: ["High water at six.…"], results: ["the tide turns at six\n"] },
  },
  "a scheduled job's picture follows its report": sendsPicture("High water at six."),
  "a job that runs once, says nothing and is deleted still sends its picture": sendsPicture("NO_REPLY", () => ({
    schedule: { kind: "at", at: new Date(Date.now() + 2000).toISOString() },
    deleteAfterRun: true,
  })),
  "a scheduled job is told where to send a message of its own, and is then not reported twice": {
    assistant: "clerk",
    async play(chat) {
      function send(request) {
        const address = JSON.parse(/\{"channel":.*\}/.exec(conversationOf(request))[0]);
        return call("tool_call", { id: "message", args: { action: "send", message: "High water.", ...address } });
      }
      const id = await report(chat, [send, { text: "I have sent it." }]);
      await until(async () => (await stage.gateway.cron("runs", { id })).entries.length > 0);
      return /instead of sending it yourself/.test(conversationOf(chat.requests[0]));
    },
    mask: [/(message|chat)Id\W+\d+/gi],
    expect: { seen: ["High water."], value: false },
  },
  "the chat's model hears of a scheduled job's report": hearsOfReport({}),
  // OpenClaw queues no system event for such a report, and only writes it to the transcript.
  "the chat's model hears of a report with best-effort delivery": hearsOfReport({ bestEffort: true }),
  "a sub-agent does a task, and its result is passed on": {
    assistant: "clerk",
    async play(chat) {
      const parentAnswered = Promise.withResolvers();
      const isChild = (body) => conversationOf(body).includes("[Subagent Context]");
      chat.intercept = (body) => (isChild(body) ? parentAnswered.promise : undefined);
      const spawn = call("tool_call", { id: "sessions_spawn", args: { task: "Count the gulls." } });
      await chat.say("Delegate it.", spawn, { text: "Asked." });
      chat.steps.push(call("message", { action: "send", message: "There are twelve." }));
      parentAnswered.resolve({ text: "GULLS=12" });
      await chat.waitFor(/twelve/);
      return conversationOf(chat.requests[3]).includes("GULLS=12");
    },
    mask: [/[0-9a-f]{8}-[0-9a-f-]{27}/g],
    check: ({ seen, value }) => assert.deepEqual([seen, value], [["Asked.", "There are twelve."], true]),
  },
};
