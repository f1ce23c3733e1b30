// Tells OpenClaw that Copilot chooses the model behind `auto`. It would otherwise look that up before every turn,
// which takes longer than all the rest of the turn's local work.
import { resolveEffectiveAgentRuntime } from "openclaw/plugin-sdk/command-auth-native";
import { HARNESS_ID, SUBSCRIPTION_PROVIDER } from "../common/ids.ts";
import type { ParamsOf } from "../common/types.ts";

/** The catalog entry for `auto`, with the values that OpenClaw's own lookup assumes. */
const AUTO = {
  provider: SUBSCRIPTION_PROVIDER,
  id: "auto",
  name: "auto",
  contextWindow: 128_000,
  reasoning: false,
  input: ["text" as const, "image" as const],
  nativeRuntime: HARNESS_ID,
};

export async function loadModelCatalog({ config, agentId }: ParamsOf<"loadModelCatalog">): Promise<(typeof AUTO)[]> {
  const runtime = resolveEffectiveAgentRuntime({ cfg: config, agentId, provider: AUTO.provider, modelId: AUTO.id });
  // OpenClaw treats a catalog entry as permission to choose this runtime, and only the config may give that.
  return runtime === HARNESS_ID ? [AUTO] : [];
}
