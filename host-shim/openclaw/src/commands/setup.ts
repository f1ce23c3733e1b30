// `openclaw copilot setup`: settles every question first, then fetches the runtime, signs in and writes the config.
import readline from "node:readline/promises";
import { AUTO_MODEL, HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { errorText } from "../common/log.ts";
import { nameOf, resolveModels, runtimeSetFor } from "../routes/agent-models.ts";
import type { AgentModel } from "../routes/forecast.ts";
import * as sdk from "../sdk/exports.ts";
import { assertAvailable, MODEL_NAMES } from "../sdk/missing.ts";
import { mutateConfigFile } from "../sdk/runtime.ts";
import { leadAgent, selectAgents } from "./agents.ts";
import { prepareHandover } from "./handover.ts";
import { resolveConfig } from "./resolved-config.ts";
import { BadUsage, runShim } from "./run-shim.ts";
import {
  applyChange,
  capChanges,
  describeChange,
  hasBudget,
  modelChange,
  routeChanges,
  type Change,
} from "./setup-changes.ts";
import { preview, type Finding, type Installation, type Preview } from "./setup-preview.ts";

export interface SetupOptions {
  model?: string;
  dailyCap?: string;
  yes?: boolean;
}

interface Plan extends Preview {
  model: AgentModel;
  changes: Change[];
}

/** The user pressed Ctrl-C or Ctrl-D at a question. */
export class Interrupted extends Error {}

const SUBSCRIPTION = `${SUBSCRIPTION_PROVIDER}/${AUTO_MODEL}`;
const UNCHANGED = "The config was not changed.";

const say = (...lines: string[]) => process.stdout.write(lines.map((line) => `${line}\n`).join(""));

function explain({ ok, code, message, remedy }: Finding): string {
  // That one's remedy is to remove a route, which has not been written yet.
  const advice = remedy && code !== "provider-declined" ? ` ${remedy}` : "";
  return `${ok ? "" : "Problem: "}${message}.${advice}`;
}

/** The terminal is held only for the question, because the shim needs it in between. */
async function ask(question: string): Promise<string> {
  const terminal = readline.createInterface({ input: process.stdin, output: process.stdout });
  const closed = new AbortController();
  terminal.once("close", () => closed.abort());
  try {
    return (await terminal.question(question, { signal: closed.signal })).trim();
  } catch {
    throw new Interrupted(`\n${UNCHANGED}`);
  } finally {
    terminal.close();
  }
}

async function confirm(question: string): Promise<boolean> {
  const answer = await ask(`${question} [Y/n] `);
  return /^(y|yes|)$/i.test(answer) || (!/^no?$/i.test(answer) && confirm(question));
}

const parseCredits = (text: string) => (/^[1-9]\d{0,8}$/.test(text) ? Number(text) : undefined);

async function askForCap(): Promise<number | undefined> {
  const answer = await ask("Daily cap for each agent, in credits (US cents), or Enter for none: ");
  if (!answer) return undefined;
  const credits = parseCredits(answer);
  if (!credits) say("Give a whole number above 0, such as 200 for two dollars.");
  return credits ?? askForCap();
}

/** The plan that makes `name` the agent's model, and runs it on this plugin. */
async function planModel(installation: Installation, agentId: string, name: string): Promise<Plan> {
  const { config } = installation;
  const present = sdk.resolveAgentEffectiveModelPrimary(config, agentId);
  const [model, presentModel] = [name, present].map((name) => resolveModels(config, agentId, [name])[0]);
  if (!model) throw new BadUsage(`--model takes provider/id, such as ${SUBSCRIPTION}`);
  // The same model under another name keeps its alias and its auth profile, unless the new name gives a profile.
  const isKept = name === present || (presentModel && nameOf(presentModel) === nameOf(model) && !name.includes("@"));
  const changes = [...routeChanges(config, model), ...(isKept ? [] : [modelChange(config, agentId, name)])];
  return { model, changes, ...(await preview(installation, model, changes)) };
}

/** A model that is set stays, unless the user names another or agrees to one. */
async function chooseModel(installation: Installation, { model, yes }: SetupOptions): Promise<Plan> {
  const { config, agentIds } = installation;
  const agentId = leadAgent(config, agentIds);
  const present = sdk.resolveAgentEffectiveModelPrimary(config, agentId);
  const plan = await planModel(installation, agentId, model ?? present ?? SUBSCRIPTION);
  const isSettled = plan.model.provider === SUBSCRIPTION_PROVIDER || runtimeSetFor(config, plan.model) === HARNESS_ID;
  if (model !== undefined || yes || isSettled) return plan;

  if (plan.obstacles.length > 0) {
    say(`Your model, ${present}, cannot run on this plugin.`, ...plan.obstacles.map(explain));
    if (!(await confirm(`Use a GitHub Copilot subscription instead, as ${SUBSCRIPTION}?`))) throw new Error(UNCHANGED);
  } else if (await confirm(`Keep ${present} on your own key? Answer no to use a GitHub Copilot subscription.`)) {
    return plan;
  }
  return planModel(installation, agentId, SUBSCRIPTION);
}

async function addCap(installation: Installation, plan: Plan, cap: number | undefined, asks: boolean): Promise<Plan> {
  const { config } = installation;
  if (cap === undefined && (!asks || hasBudget(config))) return plan;
  if (plan.isUnpriced) {
    const why = `A daily cap cannot count ${nameOf(plan.model)} until the config gives that model a \`cost\`.`;
    if (cap !== undefined) throw new Error(`${why} ${UNCHANGED}`);
    say(why);
    return plan;
  }
  cap ??= await askForCap();
  const capping = cap === undefined ? [] : capChanges(config, cap);
  if (capping.length === 0) return plan;
  // The cap is written first, so that a running gateway never has the route without it.
  const changes = [...capping, ...plan.changes];
  return { ...plan, changes, ...(await preview(installation, plan.model, changes)) };
}

function refuseObstacles({ model, obstacles }: Plan): void {
  if (obstacles.length === 0) return;
  const lines = [`${nameOf(model)} would not run on this plugin.`, ...obstacles.map(explain)];
  if (model.provider !== SUBSCRIPTION_PROVIDER)
    lines.push(`To use a GitHub Copilot subscription, add --model ${SUBSCRIPTION}.`);
  throw new Error([...lines, UNCHANGED].join("\n"));
}

function showPlan({ model, changes, lacksRuntime, signedOut, remarks }: Plan): void {
  const account =
    model.provider === SUBSCRIPTION_PROVIDER ? "your GitHub Copilot account" : `your key for ${model.provider}`;
  say(`Agent ${model.agentId} will run ${nameOf(model)} through this plugin, on ${account}.`, ...remarks.map(explain));
  if (remarks.some(({ message }) => message.includes(" uses env:"))) {
    say("A gateway sees that variable only in its own environment, or in the .env file of OpenClaw's state folder.");
  }
  if (lacksRuntime || signedOut.length > 0) say("GitHub's runtime will be downloaded, unless it is here already.");
  if (signedOut.length > 0) say(`You will sign in to GitHub for: ${signedOut.join(", ")}.`);
  if (changes.length === 0) say("The config needs no change.");
  else
    say(
      "Changes to the config, which OpenClaw backs up and rewrites without comments:",
      ...changes.map(describeChange),
    );
}

async function fetchAndSignIn(pluginRoot: string, { lacksRuntime, signedOut }: Plan): Promise<void> {
  const run = async (args: string[], handover?: object) => {
    if ((await runShim(pluginRoot, args, { handover })).exitCode === 0) return;
    throw new Error(`\`openclaw copilot ${args.join(" ")}\` failed. ${UNCHANGED}`);
  };
  // Only the full binary can sign in. It runs turns too, so one download is enough.
  // If that one fails, `login` may still find a binary of the user's, and otherwise says what it lacks.
  if (signedOut.length > 0) await runShim(pluginRoot, ["install", "--full"]);
  else if (lacksRuntime) await run(["install"]);
  for (const agent of signedOut)
    await run(["login", "--agent", agent], await prepareHandover(pluginRoot, "login", { agent }));
}

/** OpenClaw refuses a write that spans two files of an `$include`, so each change is a write of its own. */
async function write(changes: Change[]): Promise<void> {
  for (const [index, change] of changes.entries()) {
    try {
      await mutateConfigFile({ afterWrite: { mode: "auto" }, mutate: (draft) => applyChange(draft, change) });
    } catch (error) {
      const lines = [`OpenClaw cannot write the config: ${errorText(error)}`, "Make these changes by hand:"];
      throw new Error([...lines, ...changes.slice(index).map(describeChange)].join("\n"), { cause: error });
    }
  }
}

/** Throws unless the config now routes the model to this plugin. */
export async function setUp(pluginRoot: string, options: SetupOptions): Promise<void> {
  const cap = options.dailyCap === undefined ? undefined : parseCredits(options.dailyCap);
  if (options.dailyCap !== undefined && !cap) throw new BadUsage("--daily-cap takes a whole number of credits above 0");
  const hasTerminal = process.stdin.isTTY && process.stdout.isTTY;
  if (!options.yes && !hasTerminal) throw new BadUsage("there is no terminal to ask on; add --yes");

  // Without it, a model that is set would be taken for none, and replaced.
  assertAvailable(MODEL_NAMES);
  const resolved = await resolveConfig("setup");
  const installation = { pluginRoot, ...resolved, agentIds: selectAgents(resolved.config) };
  const routed = await chooseModel(installation, options);
  refuseObstacles(routed);
  const plan = await addCap(installation, routed, cap, !options.yes);
  refuseObstacles(plan);
  showPlan(plan);
  if (plan.signedOut.length > 0 && !hasTerminal) {
    throw new Error(
      "Signing in needs a terminal. Run this command in one, or first put COPILOT_GITHUB_TOKEN in the .env file " +
        `of OpenClaw's state folder. ${UNCHANGED}`,
    );
  }
  const hasWork = plan.changes.length > 0 || plan.lacksRuntime || plan.signedOut.length > 0;
  if (hasWork && !options.yes && !(await confirm("Go ahead?"))) throw new Error(UNCHANGED);

  await fetchAndSignIn(pluginRoot, plan);
  await write(plan.changes);
}
