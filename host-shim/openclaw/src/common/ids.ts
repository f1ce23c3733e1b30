// The ids by which OpenClaw knows this harness and the GitHub Copilot provider, and the markers of its context.

export const HARNESS_ID = "copilot";
export const BUILT_IN_RUNTIME = "openclaw";
export const SUBSCRIPTION_PROVIDER = "github-copilot";
/** The subscription's model for which Copilot chooses one. */
export const AUTO_MODEL = "auto";

/** These frame OpenClaw's own words in a prompt. */
export const CONTEXT_BEGIN = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>";
export const CONTEXT_END = "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>";

export const isGroupKey = (sessionKey = ""): boolean => /:(?:group|channel):/.test(sessionKey);
