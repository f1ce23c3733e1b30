// Stands in for Docker. It runs commands on this machine, with only the variables that OpenClaw sends to a sandbox.
import { spawnSync } from "node:child_process";
import { registerSandboxBackend } from "openclaw/plugin-sdk/sandbox";

const ID = "stand-in-sandbox";

const backend = async ({ workspaceDir }) => ({
  id: ID,
  runtimeId: ID,
  runtimeLabel: ID,
  workdir: workspaceDir,
  buildExecSpec: async ({ command, env }) => ({
    argv: ["/bin/sh", "-c", command],
    env: { ...env, INSIDE: "sandbox" },
    cwd: workspaceDir,
    stdinMode: "pipe-closed",
  }),
  async runShellCommand({ script, args = [], stdin }) {
    const { stdout, stderr, status } = spawnSync("/bin/sh", ["-c", script, "sh", ...args], { input: stdin });
    return { stdout, stderr, code: status };
  },
});

export default {
  id: ID,
  register(api) {
    if (api.registrationMode === "full") api.lifecycle.onDispose(registerSandboxBackend(ID, backend));
  },
};
