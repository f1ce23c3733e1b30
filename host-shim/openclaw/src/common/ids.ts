// The ids by which OpenClaw knows this harness and the GitHub Copilot provider.

export const HARNESS_ID = "copilot";
export const SUBSCRIPTION_PROVIDER = "github-copilot";
