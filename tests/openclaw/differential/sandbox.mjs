// A sandboxed assistant, and its sandbox.
import fs from "node:fs";
import path from "node:path";

const ID = "stand-in-sandbox";

/** The assistant that topics share under the name "boxed". OpenClaw copies its skills for each chat, so it has few. */
export const boxed = {
  agent: {
    sandbox: { mode: "all", backend: ID, workspaceAccess: "none" },
    skills: ["tides-openclaw", "tides-copilot"],
  },
};

export function installSandbox({ plugins }, stage) {
  if (plugins.entries[ID]) return;
  const folder = path.join(stage.claw.root, ID);
  fs.cpSync(path.join(import.meta.dirname, "fixtures/sandbox-plugin"), folder, { recursive: true });
  plugins.load = { paths: [...(plugins.load?.paths ?? []), folder] };
  plugins.entries[ID] = { enabled: true };
}
