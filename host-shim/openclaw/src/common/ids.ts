// The ids by which OpenClaw knows this harness and the GitHub Copilot provider.

export const HARNESS_ID = "copilot";
export const BUILT_IN_RUNTIME = "openclaw";
export const SUBSCRIPTION_PROVIDER = "github-copilot";
/** The subscription's model for which Copilot chooses one. */
export const AUTO_MODEL = "auto";
