// The changes that `setup` makes to OpenClaw's config. Each touches one key, so that all beside it stays as written.
import { HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { pluginConfigOf, policiesOf } from "../common/plugin-config.ts";
import type { Config } from "../common/types.ts";
import { nameOf, runtimeSetFor } from "../routes/agent-models.ts";
import type { AgentModel } from "../routes/forecast.ts";
import type { PolicyEntry } from "../shim/protocol.ts";

export interface Change {
  key: string[];
  value: unknown;
  /** The key is a list, and the value joins it. */
  appends?: boolean;
  /** The value that it replaces. It is shown, so it must be no secret. */
  was?: string | number;
}

export function applyChange(config: Config, { key, value, appends }: Change): void {
  let section = config as Record<string, unknown>;
  for (const name of key.slice(0, -1)) section = (section[name] ??= {}) as Record<string, unknown>;
  const last = key.at(-1)!;
  section[last] = appends ? [...((section[last] as unknown[]) ?? []), value] : value;
}

export function describeChange({ key, value, appends, was }: Change): string {
  const path = key.map((name) =>
    /^[a-z]\w*$/i.test(name) ? `.${name}` : `[${/^\d+$/.test(name) ? name : `"${name}"`}]`,
  );
  const before = was === undefined ? "" : `, in place of ${JSON.stringify(was)}`;
  return `  ${path.join("").slice(1)}: ${appends ? "add " : ""}${JSON.stringify(value)}${before}`;
}

/** The sections that can hold an agent's setting, the strongest first. */
function scopesOf({ agents }: Config, agentId: string) {
  const own = Object.entries(agents?.entries ?? {}).filter(([id]) => id.toLowerCase() === agentId);
  return [
    ...own.map(([id, settings]) => ({ key: ["agents", "entries", id], settings })),
    { key: ["agents", "defaults"], settings: agents?.defaults },
  ];
}

/** Makes `name` the agent's model, where its present one is set. The fallbacks stay. */
export function modelChange(config: Config, agentId: string, name: string): Change {
  const scopes = scopesOf(config, agentId);
  const { key, settings } = scopes.find(({ settings }) => settings?.model) ?? scopes.at(-1)!;
  const model = settings?.model;
  return typeof model === "object"
    ? { key: [...key, "model", "primary"], value: name, was: model.primary }
    : { key: [...key, "model"], value: name, was: model };
}

export function routeChanges(config: Config, model: AgentModel): Change[] {
  const runtime = runtimeSetFor(config, model);
  if (runtime === HARNESS_ID) return [];
  // The wildcard lets `/models` offer all of the account's models, but only an exact name outranks another setting.
  const name = model.provider === SUBSCRIPTION_PROVIDER && !runtime ? `${model.provider}/*` : nameOf(model);
  const scopes = scopesOf(config, model.agentId);
  const { key } = scopes.find(({ settings }) => settings?.models?.[name]?.agentRuntime) ?? scopes.at(-1)!;
  return [{ key: [...key, "models", name, "agentRuntime", "id"], value: HARNESS_ID, was: runtime }];
}

const entriesOf = (config: Config) => policiesOf(config) as PolicyEntry[];

export const hasBudget = (config: Config): boolean => entriesOf(config).some(({ use }) => use === "budget");

/** Whether an entry is a budget that stops every agent, on every model. */
const isGeneralBudget = ({ use, agents, exceptModels, mode, settings }: PolicyEntry) =>
  use === "budget" &&
  !agents?.length &&
  !exceptModels?.length &&
  mode !== "monitor" &&
  (settings?.by ?? "agent") === "agent";

export function capChanges(config: Config, creditsPerDay: number): Change[] {
  // OpenClaw accepts other spellings of the id, and a second entry would hide the rules in the first.
  const [settings, plugins] = [pluginConfigOf(config), Object.entries(config.plugins?.entries ?? {})];
  const id = plugins.find(([, entry]) => settings && entry.config === settings)?.[0] ?? HARNESS_ID;
  const key = ["plugins", "entries", id, "config", "policies"];

  const entries = entriesOf(config);
  const general = entries.filter(isGeneralBudget);
  const budget = general.find(({ settings }) => settings?.creditsPerDay !== undefined) ?? general[0];
  if (!budget) {
    // An entry's name, which defaults to its `use`, must be unique.
    const name = hasBudget(config) ? { name: "daily-cap" } : {};
    return [{ key, appends: true, value: { use: "budget", ...name, settings: { creditsPerDay } } }];
  }
  const was = budget.settings?.creditsPerDay as number | undefined;
  const limit = [...key, String(entries.indexOf(budget)), "settings", "creditsPerDay"];
  return was === creditsPerDay ? [] : [{ key: limit, value: creditsPerDay, was }];
}
