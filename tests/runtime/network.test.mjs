import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { after, test } from "node:test";
import { assertIncludes, failed, launchOf, runtimesOf, succeeded, tokensSeen } from "../support/inspect.mjs";
import { script, startModel } from "../support/model.mjs";
import { createCa, startConnectProxy } from "../support/network.mjs";
import { BYOK_KEY, GITHUB_TOKEN, worldFor } from "../support/shim.mjs";

const { caFile, tls, remove } = createCa(["model.test", "api.acme.ghe.test"]);
after(remove);

async function proxyFor(t) {
  const proxy = await startConnectProxy();
  t.after(proxy.close);
  return proxy;
}
const requestsAt = (proxy) => [...new Set(proxy.log.map(({ method, url }) => `${method} ${url}`))];

for (const [kind, hop] of [
  ["byok", "the shim's"],
  ["subscription", "the runtime's"],
]) {
  test(`${hop} hop trusts a private CA through caFile, and names that setting otherwise`, async (t) => {
    const world = await worldFor(t, {}, { tls });
    // The runtime does not tell a bad certificate from an outage, which is waited out.
    const refused = await world.shim.run(world[kind]({ maxRetries: kind === "byok" ? undefined : 0 }));
    assert.equal(refused.status, "error");
    assert.match(refused.error.message, /certificate.*caFile/i);
    assert.deepEqual(world.model.log, []);
    const shim = await world.restart({ config: { caFile } });
    assert.equal(succeeded(await shim.run(world[kind]({ prompt: script({ text: "private" }) }))).text, "private");
  });

  test(`${hop} hop trusts a private CA through NODE_EXTRA_CA_CERTS, as OpenClaw does`, async (t) => {
    const world = await worldFor(t, { env: { NODE_EXTRA_CA_CERTS: caFile } }, { tls });
    succeeded(await world.shim.run(world[kind]()));
  });
}

test("the shim's hop uses the system's trust store", async (t) => {
  const world = await worldFor(t, { env: { SSL_CERT_FILE: caFile } }, { tls });
  succeeded(await world.shim.run(world.byok()));
});

test("a provider is reached through HTTPS_PROXY, in any letter case, with the key inside the tunnel", async (t) => {
  const proxy = await proxyFor(t);
  const env = { HTTPS_PROXY: proxy.url.replace("//", "//user:pass@") };
  const world = await worldFor(t, { env, config: { caFile } }, { tls });
  proxy.routes["model.test:443"] = world.model.port;
  const attempt = world.byok({
    model: world.byokModel({ baseUrl: "https://Model.TEST/v1" }),
    prompt: script({ pieces: ["tun", "nel"], gapMs: 1 }),
  });
  assert.equal(succeeded(await world.shim.run(attempt)).text, "tunnel");
  assert.deepEqual(requestsAt(proxy), ["CONNECT model.test:443"]);
  assert.equal(proxy.log[0].headers["proxy-authorization"], `Basic ${btoa("user:pass")}`);
  assert.equal(proxy.log[0].headers.authorization, undefined);
  assert.deepEqual(
    world.model.log.map(({ headers }) => [headers.host, headers.authorization, headers["proxy-authorization"]]),
    [["model.test", `Bearer ${BYOK_KEY}`, undefined]],
  );
});

test("githubHost sends the runtime to the tenant, through HTTPS_PROXY", async (t) => {
  const proxy = await proxyFor(t);
  const runtime = { env: { COPILOT_DEBUG_GITHUB_API_URL: undefined } };
  const config = { githubHost: "acme.ghe.test", caFile, runtime };
  const world = await worldFor(t, { env: { HTTPS_PROXY: proxy.url }, config }, { tls });
  proxy.routes["api.acme.ghe.test:443"] = world.model.port;
  succeeded(await world.shim.run(world.subscription()));
  assert.deepEqual(requestsAt(proxy), ["CONNECT api.acme.ghe.test:443"]);
  const lookup = world.model.log.find(({ url }) => url === "/copilot_internal/user");
  assert.deepEqual([lookup.headers.host, tokensSeen([lookup])], ["api.acme.ghe.test", [GITHUB_TOKEN]]);
});

test("loopback stays direct when proxies are set and NO_PROXY is not", async (t) => {
  const proxy = await proxyFor(t);
  const names = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy"];
  const world = await worldFor(t, { env: Object.fromEntries(names.map((name) => [name, proxy.url])) });
  succeeded(await world.shim.run(world.byok()));
  assert.deepEqual(proxy.log, []);
});

for (const [env, exempt] of [
  [{ NO_PROXY: ".corp.test" }, ".corp.test,127.0.0.1,localhost,::1"],
  [{ no_proxy: ".corp.test" }, ".corp.test,127.0.0.1,localhost,::1"],
  [{ NO_PROXY: "*" }, "*"],
]) {
  test(`the runtime keeps the exemptions of ${JSON.stringify(env)}, loopback among them`, async (t) => {
    const proxy = await proxyFor(t);
    const world = await worldFor(t, { env: { ...env, HTTP_PROXY: proxy.url } });
    succeeded(await world.shim.run(world.byok()));
    const [{ pid }] = await runtimesOf(world.shim);
    assert.partialDeepStrictEqual(launchOf(pid).env, { NO_PROXY: exempt, no_proxy: exempt });
    assert.deepEqual(proxy.log, []);
  });
}

test("a loopback server that was not allowed is refused without a connection", async (t) => {
  let connections = 0;
  const server = net.createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const { port } = server.address();
  const world = await worldFor(t);
  for (const origin of ["http://127.0.0.1", "https://127.0.0.1", "https://localhost", "https://[::ffff:127.0.0.1]"]) {
    await t.test(origin, async () => {
      const result = await world.shim.run(world.byok({ model: world.byokModel({ baseUrl: `${origin}:${port}/v1` }) }));
      const { message } = failed(result, "ENDPOINT_REFUSED");
      assert.match(message, /loopback|https/i);
      assertIncludes(message, "byok.allowOrigins");
      assert.equal(connections, 0);
    });
  }
});

test("a redirect is not followed, even to an allowed origin", async (t) => {
  const elsewhere = await startModel();
  t.after(elsewhere.close);
  const world = await worldFor(t, ({ model }) => ({ config: { byok: { allowOrigins: [model.url, elsewhere.url] } } }));
  const prompt = script({ status: 307, headers: { location: `${elsewhere.url}/v1/chat/completions` } });
  assert.match(failed(await world.shim.run(world.byok({ prompt })), "ENDPOINT_REFUSED").message, /redirect/i);
  assert.deepEqual(elsewhere.log, []);
});
