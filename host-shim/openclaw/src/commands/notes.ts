// Doctor's notes on what would differ from OpenClaw's own runtime, as far as the config tells.
import type { Config } from "../common/types.ts";
import { declinedMcpSettings } from "../mcp/settings.ts";
import { canUse, listNamedModels, NO_SUCH_MODEL } from "../policy/named-models.ts";
import type { Forecast } from "../routes/forecast.ts";
import { HOST_VERSION, TESTED_VERSION } from "../sdk/host.ts";
import { listMissing, POLICING } from "../sdk/missing.ts";
import { builtinOnlySettings } from "./builtin-only.ts";

export interface Note {
  check: string;
  message: string;
  /** Without it, the note only reports that all is well. */
  advice?: string;
  /** The code of a failure. */
  problem?: string;
  rawError?: string;
}

export function openClawNotes(): Note[] {
  const update = "Install a release of this plugin that was built for this OpenClaw.";
  const missing = listMissing().map(({ message, need }) => ({
    message,
    advice: POLICING.includes(need) ? `While a policy is enforced, every turn is refused. ${update}` : update,
  }));
  const untested = {
    message: `this is OpenClaw ${HOST_VERSION}, and this release was tested with OpenClaw ${TESTED_VERSION}`,
    advice: missing.length > 0 ? update : "Nothing that doctor can look for is missing.",
  };
  const tested = { message: `OpenClaw ${HOST_VERSION}, which this release was tested with` };
  const version = HOST_VERSION === TESTED_VERSION ? tested : untested;
  return [version, ...missing].map((note) => ({ check: "openclaw", ...note }));
}

export function settingsNotes(authored: Config): Note[] {
  const advice = "Keep an agent that needs it on OpenClaw's built-in runtime.";
  return [
    ...declinedMcpSettings(authored).map((message) => ({ check: "tools", message, advice })),
    ...builtinOnlySettings(authored).map(({ key, instead }) => ({
      check: "settings",
      message: `${key} does not apply to a thread on copilot`,
      advice: instead,
    })),
  ];
}

export async function policyModelNotes(config: Config): Promise<Note[]> {
  const notes: Note[] = [];
  for (const name of listNamedModels(config)) {
    const message = `a policy gives turns to ${name}, and ${NO_SUCH_MODEL}`;
    if (!(await canUse(config, name)))
      notes.push({ check: "policy", message, advice: "Correct the name.", problem: "unknown-model" });
  }
  return notes;
}

export function routeNotes(route: string, forecast: Forecast): Note[] {
  if (forecast.outcome !== "runs") {
    const message = `${route} is handed over to OpenClaw's built-in runtime: ${forecast.reason}`;
    return [{ check: "route", message, advice: "To run it on copilot, remove that setting." }];
  }
  // The component reports the params and the timeout.
  const unmet = forecast.unmet.filter((setting) => !/^(params\.|timeoutSeconds$)/.test(setting));
  const message = `${route}: ${unmet.join(", ")}: not applied on a subscription`;
  const advice = "To control a request, run the model on a key of your own.";
  return unmet.length > 0 ? [{ check: "settings", message, advice }] : [];
}
