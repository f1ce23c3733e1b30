// `openclaw doctor --fix` deletes this plugin's settings if the official plugin has taken its place. The policies' files
// stay, and are then the only sign that there were rules.
import fs from "node:fs";
import path from "node:path";
import { policiesOf } from "../common/plugin-config.ts";
import type { Config } from "../common/types.ts";
import type { Note } from "./notes.ts";

export function lostPolicyNotes(config: Config, stateDir: string): Note[] {
  if (policiesOf(config).length > 0) return [];
  const folder = path.join(stateDir, "copilot/policies");
  const files = fs.globSync("*.{audit,counters}.jsonl", { cwd: folder });
  const names = [...new Set(files.map((file) => file.replace(/\.\w+\.jsonl$/, "")))].sort();
  if (names.length === 0) return [];
  const message = `the config has no policies, but these ran here before: ${names.join(", ")}`;
  const advice = `If you did not remove them, copy them back from an openclaw.json.bak* file. Otherwise delete ${folder}.`;
  return [{ check: "policy", message, advice }];
}
