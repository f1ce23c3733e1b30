// Loads the images that a prompt names by their path. OpenClaw has already loaded those that came as attachments.
import type { AttemptContext } from "../common/attempt.ts";
import type { Attempt } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

/** Spares an ordinary turn the cost of loading OpenClaw's image code. */
const IMAGE_EXTENSION = /\.(png|jpe?g|gif|webp|bmp|tiff?|hei[cf]|avif)\b/i;

export async function loadPromptImages(attempt: Attempt, context: AttemptContext): Promise<Attempt["images"]> {
  const { config = {}, model, images, userTurnTranscriptRecorder } = attempt;
  const { agentId, sandbox } = context;
  // Only the sender's own words count. A path in a quoted message or in a hook's text loads nothing.
  const prompt = attempt.transcriptPrompt || attempt.prompt;
  if (!IMAGE_EXTENSION.test(prompt)) return images;
  const workspaceOnly = sdk.resolveAttemptFsWorkspaceOnly({ config, sessionAgentId: agentId });
  const found = await sdk.detectAndLoadAgentHarnessPromptImages({
    ...{ prompt, model, config, workspaceOnly, userTurnTranscriptRecorder },
    workspaceDir: context.workspace,
    agentWorkspaceDir: context.agentWorkspace,
    localRoots: workspaceOnly ? undefined : sdk.getAgentScopedMediaLocalRoots(config, agentId),
    sandbox: sandbox?.fsBridge && { root: sandbox.workspaceDir, bridge: sandbox.fsBridge },
  });
  const named = found.images.filter((_, index) => found.imageFactIndexes[index] === null);
  return named.length > 0 ? [...(images ?? []), ...named] : images;
}
