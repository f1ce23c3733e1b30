// Doctor's notes on what would differ from OpenClaw's own runtime, as far as the config tells.
import { unavailableFeatures } from "../common/missing-exports.ts";
import type { Config } from "../common/types.ts";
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
