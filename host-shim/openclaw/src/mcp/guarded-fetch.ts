// HTTP for MCP servers, through OpenClaw's guard: a server may be private, but may not redirect to another private one.
import { readFile } from "node:fs/promises";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { loadFetchGuard } from "../sdk/exports.ts";
import type { HttpEndpoint } from "./settings.ts";

type Guard = ReturnType<typeof loadFetchGuard>;

const MAX_REDIRECTS = 20;

async function readTlsOptions({ sslVerify, clientCert, clientKey }: HttpEndpoint) {
  if (sslVerify && !clientCert && !clientKey) return undefined;
  return {
    ...(!sslVerify && { rejectUnauthorized: false }),
    ...(clientCert && { cert: await readFile(clientCert, "utf8") }),
    ...(clientKey && { key: await readFile(clientKey, "utf8") }),
  };
}

export function createGuardedFetch(guard: Guard, endpoint: HttpEndpoint): FetchLike {
  const { origin } = new URL(endpoint.url);
  return async (url, { signal, ...init } = {}) => {
    const connect = await readTlsOptions(endpoint);
    const { response, release } = await guard.fetchWithSsrFGuard({
      url: String(url),
      init,
      signal: signal ?? undefined,
      policy: guard.ssrfPolicyFromHttpBaseUrlAllowedOrigin(endpoint.url),
      mode: "trusted_env_proxy",
      maxRedirects: MAX_REDIRECTS,
      auditContext: "mcp-http",
      resolveDispatcherPolicy: connect && ((hop) => (hop.origin === origin ? { mode: "direct", connect } : undefined)),
    });
    if (!response.body) {
      await release();
      return new Response(null, response);
    }
    // The guard holds a socket until it is released, however the body ends.
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
    void response.body
      .pipeTo(writable, { signal: signal ?? undefined })
      .finally(release)
      .catch(() => {});
    return new Response(readable, response);
  };
}
