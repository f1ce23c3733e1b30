// The keys and variables of skills.
//
// The built-in runtime puts them in the gateway's environment, where this runtime's commands would inherit them. So
// each runtime has its own skill, whose variables begin with the runtime's name.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { writeFile } from "../../../support/inspect.mjs";
import { Chat } from "../chat.mjs";
import { call, systemPromptOf, toolResultsOf } from "../job.mjs";
import { boxed, SANDBOX } from "../sandbox.mjs";
import { RUNTIMES, stage } from "../stage.mjs";

const KEY = "planted-skill-key";
const REFERENCED_KEY = "planted-referenced-key";

const prefixOf = (runtime) => `SKILL_${runtime.toUpperCase()}`;

export const assistants = {
  "skills-keyed": {},
  coder: { agent: { tools: { codeMode: true } } },
  boxed,
};

export function configure(config) {
  stage.addPlugin(config, SANDBOX);
  stage.addPlugin(config, "foreman");
  stage.claw.env.SKILLS_SECRET_SOURCE = REFERENCED_KEY;
  const entries = ((config.skills ??= {}).entries ??= {});
  for (const runtime of RUNTIMES) {
    const prefix = prefixOf(runtime);
    stage.claw.env[`${prefix}_PRESET`] = "gateway";
    const addSkill = (name, metadata, entry, owners) => {
      const skill = `${name}-${runtime}`;
      const text = `---\nname: ${skill}\ndescription: Looks up ${name}.\nmetadata: ${JSON.stringify({ openclaw: metadata })}\n---\n`;
      for (const owner of owners)
        writeFile(path.join(stage.assistants[owner][runtime].workspace, `skills/${skill}/SKILL.md`), text);
      entries[skill] = entry;
    };
    const env = {
      [`${prefix}_PORT`]: "Dover",
      [`${prefix}_PRESET`]: "skill",
      [`${prefix}_DECLARED_TOKEN`]: "declared",
      [`${prefix}_UNDECLARED_TOKEN`]: "undeclared",
      [`LD_${prefix}`]: "dangerous",
      GH_TOKEN: "reserved",
    };
    const needs = { primaryEnv: `${prefix}_API_KEY`, requires: { env: [`${prefix}_DECLARED_TOKEN`, "GH_TOKEN"] } };
    addSkill("tides", needs, { apiKey: KEY, env }, Object.keys(assistants));
    const apiKey = { source: "env", provider: "default", id: "SKILLS_SECRET_SOURCE" };
    addSkill("winds", { primaryEnv: `${prefix}_WINDS_TOKEN` }, { apiKey }, ["skills-keyed"]);
    addSkill("stars", {}, { enabled: false, env: { [`${prefix}_DISABLED`]: "disabled" } }, ["skills-keyed"]);
    addSkill("moons", {}, { env: { [`${prefix}_MOON`]: "full" } }, ["coder"]);
  }
}

/** A command that prints the length of each variable, so that no key is in a result. `*` stands for the prefix. */
const measure = (chat, ...names) => ({
  command: `echo ${names.map((name) => `\${#${name.replace("*", prefixOf(chat.runtime))}}`).join(" ")}`,
});

async function turn(chat, ...steps) {
  assert.equal((await chat.sayOnWeb("Look up the tides.", ...steps, { text: "Done." })).text, "Done.");
}

/** A run that a plugin starts without a list of skills. Gives the place where the model is told to find one. */
async function phone(chat, ...steps) {
  chat.steps.push(...steps, { text: "Done." });
  const { agentId, sessionKey, provider, workspace: workspaceDir } = chat;
  const run = { agentId, sessionKey, workspaceDir, provider, model: "m1", prompt: "Look up the tides." };
  await stage.gateway.request("foreman.call", run);
  const prompt = systemPromptOf(chat.requests[0]).replaceAll(`-${chat.runtime}/SKILL`, "/SKILL");
  return Array.from(prompt.matchAll(/<location>(.*(?:tides|winds|stars).*)<\/location>/g), ([, file]) => file);
}

/** The texts of the files under `folder` that can be read. The runtime adds and removes files as it runs. */
function textsUnder(folder) {
  return fs.globSync("**", { cwd: folder }).flatMap((file) => {
    try {
      return fs.readFileSync(path.join(folder, file), "latin1");
    } catch {
      return [];
    }
  });
}

export const jobs = {
  "a command gets its skills' keys and variables, which are written nowhere": {
    assistant: "skills-keyed",
    async play(chat) {
      await turn(chat, call("exec", measure(chat, "*_API_KEY", "*_WINDS_TOKEN", "*_PORT", "*_DECLARED_TOKEN")));
      const places = {
        requests: chat.requests,
        transcript: await stage.gateway.history(chat.sessionKey),
        events: stage.gateway.events,
        log: stage.claw.log(),
        files: textsUnder(path.join(stage.claw.stateDir, "agents", chat.agentId)),
      };
      return Object.keys(places).filter((place) =>
        /planted-(skill|referenced)-key/.test(JSON.stringify(places[place])),
      );
    },
    expect: { results: [`${KEY.length} ${REFERENCED_KEY.length} 5 8`], value: [] },
  },
  "a skill sets no dangerous, undeclared or existing variable, and a disabled skill sets none": {
    assistant: "skills-keyed",
    play: (chat) => turn(chat, call("exec", measure(chat, "LD_*", "*_UNDECLARED_TOKEN", "*_PRESET", "*_DISABLED"))),
    expect: { results: [`0 0 ${"gateway".length} 0`] },
    check() {
      assert.match(
        stage.claw.log(),
        /tides-copilot may not set SKILL_COPILOT_UNDECLARED_TOKEN, LD_SKILL_\w+, GH_TOKEN/,
      );
      assert.match(stage.claw.log(), /tides-copilot does not set SKILL_COPILOT_PRESET/);
    },
  },
  "the variables reach a command that tool search runs, whose approval shows no key": {
    assistant: "skills-keyed",
    async play(chat) {
      const { gateway } = stage;
      await gateway.request("sessions.patch", { key: chat.sessionKey, permissionMode: "guarded" });
      const approve = async () => {
        const isOurs = ({ request }) => request.sessionKey === chat.sessionKey;
        const approval = await gateway.payloadOf("exec.approval.requested", isOurs);
        await gateway.request("exec.approval.resolve", { id: approval.id, decision: "allow-once" });
        return JSON.stringify(approval);
      };
      const args = { command: `printenv ${prefixOf(chat.runtime)}_PORT` };
      const [approval] = await Promise.all([approve(), turn(chat, call("tool_call", { id: "exec", args }))]);
      const { result } = JSON.parse(toolResultsOf(chat.requests.pop())[0]);
      return { printed: result.details.aggregated, showsKey: approval.includes(KEY) };
    },
    expect: { value: { printed: "Dover", showsKey: false } },
  },
  "the keys reach a command that code mode runs": {
    assistant: "coder",
    async play(chat) {
      const code = `return (await exec(${JSON.stringify(measure(chat, "*_API_KEY"))})).aggregated;`;
      await turn(chat, call("exec", { code, title: "Measure the key" }));
      const value = JSON.parse(toolResultsOf(chat.requests.pop())[0]).value;
      return { value, listed: systemPromptOf(chat.requests[0]).includes(`<name>tides-${chat.runtime}</name>`) };
    },
    expect: { value: { value: String(KEY.length), listed: true } },
  },
  "a run that is started without a list of skills has the workspace's, and their keys": {
    assistant: "skills-keyed",
    play: (chat) => phone(chat, call("exec", measure(chat, "*_API_KEY", "*_DECLARED_TOKEN", "*_UNDECLARED_TOKEN"))),
    check: ({ value, results }) => assert.deepEqual([value.length, results], [2, [`${KEY.length} 8 0`]]),
  },
  "such a run in a sandbox is shown the sandbox's copies": {
    assistant: "boxed",
    play: phone,
    mask: [/(?<=sandboxes\/workspace-)\w+/g],
    check: ({ value }) => assert.equal(value.length, 1),
  },
  "the keys do not enter a sandbox": {
    assistant: "boxed",
    async play(chat) {
      await turn(chat, call("exec", measure(chat, "INSIDE", "*_API_KEY", "*_PORT")));
      return systemPromptOf(chat.requests[0]).includes(`<name>tides-${chat.runtime}</name>`);
    },
    expect: { results: [`${"sandbox".length} 0 0`], value: true },
  },
  "another agent's command sees nothing of a skill, during its run or after it": {
    assistant: "coder",
    async play(chat) {
      const other = new Chat(chat.runtime, stage.assistants["skills-keyed"][chat.runtime], chat.user.id);
      stage.playing.set(other.provider, other);
      const look = async () => {
        await turn(other, call("exec", measure(chat, "*_MOON")));
        return toolResultsOf(other.requests.at(-1)).at(-1);
      };
      let during;
      await chat.sayOnWeb("Look up the moons.", async () => ((during = await look()), { text: "Done." }));
      return { during, after: await look() };
    },
    differs: { value: "the built-in runtime shows a skill's variables to every run that overlaps with its own" },
    expect: { value: { during: "0", after: "0" } },
  },
};
