// A `model` setting in OpenClaw's config, which is either a name or a name with fallbacks.

type Choice = string | { primary?: string; fallbacks?: string[] } | undefined;

export const primaryOf = (choice: Choice): string | undefined =>
  typeof choice === "string" ? choice : choice?.primary;

export const fallbacksOf = (choice: Choice): string[] => (typeof choice === "object" && choice.fallbacks) || [];
