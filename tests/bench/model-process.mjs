// The scripted model, in a process of its own so that its work is nobody's CPU time. It adds paced replies.
import { setTimeout as sleep } from "node:timers/promises";
import { textOf } from "../support/inspect.mjs";
import { chunksOf, startModel } from "../support/model.mjs";
import { now, TOKEN_GAP_MS } from "./workload.mjs";

async function pace(tokens, model, res) {
  const chunk = chunksOf({ id: "paced", object: "chat.completion.chunk", created: 1, model });
  res.writeHead(200, { "content-type": "text/event-stream" });
  res.write(chunk({ role: "assistant", content: "" }));
  const start = now();
  for (let sent = 1; sent <= tokens; sent++) {
    res.write(chunk({ content: `${now()} ` }));
    await sleep(Math.max(0, start + sent * TOKEN_GAP_MS - now()));
  }
  res.write(chunk({}, "stop"));
  res.end("data: [DONE]\n\n");
}

const server = await startModel({ record: false, strict: false });
server.intercept = async ({ messages, model }, _, res) => {
  const tokens = /paced:(\d+)/.exec(textOf(messages.at(-1).content))?.[1];
  if (!tokens) return undefined;
  await pace(Number(tokens), model, res);
  return true;
};
process.on("disconnect", () => process.exit());
process.send(server.url);
