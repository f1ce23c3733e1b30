// A shim whose keys are the same on every machine, and a host for one chat on it.
//
// A thread's key is a digest of the home, the workspace and the endpoint. Both folders are therefore named through
// /proc/self/cwd, which is the temp folder to the shim and to the runtime, and the endpoint is a name that a proxy on
// loopback resolves.
import fs from "node:fs";
import path from "node:path";
import { asHistory, filesUnder, lastCall, noticeKinds, PNG, writeFile } from "../../support/inspect.mjs";
import { catalogEntry } from "../../support/model.mjs";
import { createCa, startConnectProxy } from "../../support/network.mjs";
import { BYOK_KEY, sha256, startWorld, textResult, tool } from "../../support/shim.mjs";

const HERE = "/proc/self/cwd";
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
/** The words by which a request shows which earlier messages it holds. */
const LANDMARKS = /STANDING|PROJECTED|FIRST|SECOND|POISON|SUMMARY|NEXT/g;

export const IMAGE = { type: "image", mimeType: "image/png", data: PNG };
export const acme = (fields) => ({
  provider: "acme",
  id: "acme-1",
  api: "openai-completions",
  baseUrl: "https://model.test/v1",
  ...fields,
});

export async function startDesk(config) {
  const ca = createCa(["model.test"]);
  const proxy = await startConnectProxy();
  const options = { env: { HTTPS_PROXY: proxy.url }, config: { caFile: ca.caFile, ...config } };
  const world = await startWorld(options, { tls: ca.tls });
  proxy.routes["model.test:443"] = world.model.port;
  world.model.routes["/models"] = () => ({ data: ["gpt-4.1", "gpt-5-mini"].map(catalogEntry) });
  // The runtime works in the agent's home, so that must be the shim's own folder.
  fs.symlinkSync(".", path.join(world.home, "copilot"));
  const user = { host: "https://github.com", login: "tester" };
  const login = {
    lastLoggedInUser: user,
    loggedInUsers: [user],
    copilotTokens: { "https://github.com:tester": "gho_x" },
  };
  writeFile(path.join(world.home, "config.json"), JSON.stringify(login));

  const read = (file) => [path.relative(world.home, file), fs.readFileSync(file, "utf8")];
  return {
    world,
    /** The text of each file under these folders, by its path in the home. */
    filesIn: (...folders) =>
      Object.fromEntries(folders.flatMap((folder) => filesUnder(path.join(world.home, folder)).sort().map(read))),
    restore: (files) => Object.entries(files).forEach(([name, text]) => writeFile(path.join(world.home, name), text)),
    close: () => world.close().finally(() => [proxy.close(), ca.remove()]),
  };
}

export class Host {
  constructor(desk, sessionId, fields, transcript = []) {
    Object.assign(this, { desk, sessionId, fields, transcript: [...transcript], historyReads: 0 });
    this.shim = desk.world.shim;
    this.folder = `harness/chats/${sha256(sessionId)}`;
    Object.assign(this.shim.handlers, {
      "transcript/append": ({ entries }) => void this.transcript.push(...entries),
      "history/read": () => (this.historyReads++, { messages: asHistory(this.transcript) }),
      "tool/call": ({ name }) => (name === "look" ? { content: [IMAGE] } : textResult("done")),
    });
  }

  /** The model plays `steps`, and then says "ok". */
  call(method, steps, fields) {
    const left = [...steps];
    this.desk.world.model.intercept = () => left.shift() ?? { text: "ok" };
    return this.shim.call(method, {
      agentId: "main",
      agentDir: HERE,
      workspaceDir: `${HERE}/workspace`,
      sessionId: this.sessionId,
      sessionKey: `agent:main:${this.sessionId}`,
      target: { store: "sessions.json" },
      systemPrompt: "You are under test.",
      tools: [tool("act"), tool("look")],
      model: acme(),
      resolvedApiKey: BYOK_KEY,
      historyCursor: this.transcript.at(-1)?.key ?? "",
      ...this.fields,
      ...fields,
    });
  }

  say(prompt, steps = [], fields = {}) {
    return this.call("attempt/run", steps, { runId: `run of ${prompt}`, prompt, ...fields });
  }
}

/** Takes up a recorded chat, and gives all that must be the same in every release. Ids made since then read "new". */
export async function takeUp(desk, name, { fields, next = (host) => host.say("NEXT") }, { files, transcript }) {
  desk.restore(files);
  const host = new Host(desk, name, fields, transcript);
  const result = await next(host);
  const { [`${host.folder}/binding.json`]: binding, ...others } = desk.filesIn(host.folder);
  const stored = JSON.stringify(files);
  const outcome = JSON.stringify({
    status: result.error?.code ?? result.status,
    thread: { ...result.thread, reason: result.thread?.reason?.split(":")[0] },
    notices: noticeKinds(result),
    historyReads: host.historyReads,
    modelRead: JSON.stringify(lastCall(desk.world)?.body ?? "").match(LANDMARKS),
    keys: host.transcript.slice(transcript.length).map(({ key }) => key),
    // The count is the runtime's.
    binding: JSON.parse(binding, (key, value) => (key === "tokens" ? typeof value : value)),
    otherFiles: Object.keys(others).map((file) => path.relative(host.folder, file)),
  });
  const masked = JSON.parse(outcome.replace(UUID, (id) => (stored.includes(id) ? id : "new")));
  return { ...masked, otherFiles: masked.otherFiles.sort() };
}
