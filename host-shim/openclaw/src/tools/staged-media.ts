// Short names for the attachments that OpenClaw has copied into the workspace.
import path from "node:path";
import type { Attempt } from "../common/types.ts";

const STAGED_UPLOAD = /^media\/inbound\/openclaw-staged-[\da-f-]+\/input-(file_[^/\\]+)$/;

/** Maps an upload's name, with and without its extension, to its path. A shared name is left out. */
export function stagedMediaPaths(media: Attempt["media"] = []): Map<string, string> {
  const aliases = media.flatMap(({ staged, path: file = "" }) => {
    const name = staged ? STAGED_UPLOAD.exec(file)?.[1] : undefined;
    return name ? [name, path.posix.parse(name).name].map((alias) => [alias, file] as const) : [];
  });
  const paths = new Map(aliases);
  for (const [alias, file] of aliases) if (paths.get(alias) !== file) paths.delete(alias);
  return paths;
}
