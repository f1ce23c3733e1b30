// Has the shim that COPILOT_HARNESS_BIN names write each chat, and then take it up in another folder. Records both.
import fs from "node:fs";
import path from "node:path";
import { CHATS } from "./chats.mjs";
import { Host, startDesk, takeUp } from "./desk.mjs";

async function atDesk(config, work) {
  const desk = await startDesk(config);
  return work(desk).finally(desk.close);
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHATS);
for (const name of names) {
  const { config, fields, past = (host) => host.say("FIRST") } = CHATS[name];
  const left = await atDesk(config, async (desk) => {
    const host = new Host(desk, name, fields);
    await past(host);
    await host.shim.stop();
    // A thread resumes from its events alone.
    const events = Object.entries(desk.filesIn("session-state")).filter(([file]) => file.endsWith("events.jsonl"));
    const files = { ...desk.filesIn("harness/chats"), ...Object.fromEntries(events) };
    return { files, accounts: config && desk.filesIn(".openclaw", "harness/usage"), transcript: host.transcript };
  });
  const outcome = await atDesk(config, (desk) => takeUp(desk, name, CHATS[name], left));
  const file = path.join(import.meta.dirname, `recordings/${name}.json`);
  fs.writeFileSync(file, `${JSON.stringify({ ...left, outcome }, null, 2)}\n`);
}
