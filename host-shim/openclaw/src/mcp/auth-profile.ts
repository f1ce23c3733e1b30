// Signs a server's requests with the OAuth token of the auth profile that its `oauth.authProfileId` names.
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { Config } from "../common/types.ts";
import * as sdk from "../sdk/exports.ts";

/** OpenClaw refreshes a token that has expired. */
export async function readProfileToken(profileId: string, cfg?: Config, agentDir?: string): Promise<string> {
  const options = { config: cfg, externalCliProfileIds: [profileId] };
  const store = sdk.loadAuthProfileStoreForSecretsRuntime(agentDir, options);
  if (store.profiles[profileId]?.type !== "oauth") throw new Error(`there is no OAuth profile "${profileId}"`);
  const { credential } = (await sdk.resolveApiKeyForProfile({ cfg, store, profileId, agentDir })) ?? {};
  if (credential?.type !== "oauth" || !credential.access)
    throw new Error(`the profile "${profileId}" must sign in again`);
  return credential.access;
}

/** The token goes only to the origin of `serverUrl`. */
export function withBearer(fetch: FetchLike, serverUrl: string, readToken: () => Promise<string>): FetchLike {
  return async (url, init) => {
    if (new URL(url).origin !== new URL(serverUrl).origin) return fetch(url, init);
    const headers = new Headers(init?.headers);
    headers.set("authorization", `Bearer ${await readToken()}`);
    return fetch(url, { ...init, headers });
  };
}
