// Doctor's notes on what would differ from OpenClaw's own runtime, as far as the config tells.
import { unavailableFeatures } from "../common/missing-exports.ts";
import type { Config } from "../common/types.ts";
import type { Forecast } from "../routes/forecast.ts";
import { builtinOnlySettings } from "./builtin-only.ts";

export interface Note {
  check: string;
  message: string;
  advice: string;
}

export function openClawNotes(): Note[] {
  const advice = "Install a release of this plugin that was built for this OpenClaw.";
  return unavailableFeatures().map((message) => ({ check: "openclaw", message, advice }));
}

export function settingsNotes(authored: Config): Note[] {
  return builtinOnlySettings(authored).map(({ key, instead }) => ({
    check: "settings",
    message: `${key} does not shape what a model on copilot reads`,
    advice: instead,
  }));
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
