// A sandboxed assistant, and its sandbox.

/** The plugin in fixtures/ that provides the backend. */
export const SANDBOX = "stand-in-sandbox";

/** The assistant that topics share under the name "boxed". OpenClaw copies its skills for each chat, so it has few. */
export const boxed = {
  agent: {
    sandbox: { mode: "all", backend: SANDBOX, workspaceAccess: "none" },
    skills: ["tides-openclaw", "tides-copilot"],
  },
};
