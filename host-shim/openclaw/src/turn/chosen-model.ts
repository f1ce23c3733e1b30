// Records in the chat's session entry which model `auto` chose. `/status` has one place for a plugin's words, and this
// is it. Naming the model in the reply would make OpenClaw announce a fallback.
import { AUTO_MODEL, HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import { bestEffort } from "../common/log.ts";
import type { Attempt } from "../common/types.ts";
import { oneLine } from "../prompt/text.ts";
import { patchEntry, readEntry, type SessionEntry } from "../sdk/runtime.ts";
import type { TurnResult } from "./outcome.ts";

export function readChosenModel(entry: SessionEntry): string | undefined {
  return entry?.pluginDebugEntries?.find(({ pluginId }) => pluginId === HARNESS_ID)?.lines[0];
}

export async function recordChosenModel(
  { provider, modelId, sessionKey, trigger }: Attempt,
  agentId: string,
  { model, tokenLimit }: TurnResult,
): Promise<void> {
  if (!sessionKey || !model || trigger !== "user") return;
  const window = tokenLimit ? `, with a window of ${Math.round(tokenLimit / 1000)}k tokens` : "";
  const isAuto = provider === SUBSCRIPTION_PROVIDER && modelId === AUTO_MODEL;
  const line = isAuto ? `Copilot's auto chose ${oneLine(model)}${window}` : undefined;
  await bestEffort("recording the model that auto chose", async () => {
    if (readChosenModel(await readEntry({ agentId, sessionKey })) === line) return;
    await patchEntry({ agentId, sessionKey }, ({ pluginDebugEntries = [] }) => {
      const others = pluginDebugEntries.filter(({ pluginId }) => pluginId !== HARNESS_ID);
      return { pluginDebugEntries: line ? [...others, { pluginId: HARNESS_ID, lines: [line] }] : others };
    });
  });
}
