// Cases for `admit`, `home` and `prompt-limit` in wit/admission.wit.
import claims from "./claims.json" with { type: "json" };
import { copilot, endpoint, has, model, ok, refused, table, tagged } from "./builders.mjs";

const agent = (rest) => ({ id: "main", stateDir: "/state", ...rest });
const request = (rest) => ({ agent: agent(), model: copilot(), useLoggedInUser: false, ...rest });
const explicit = { profileId: "mine", profileVersion: "v1" };
const variable = (name, version) =>
  ok({ signIn: tagged("token", tagged("environment", name)), profileId: `env:${name}`, profileVersion: version });

const variables = { OPENCLAW_GITHUB_TOKEN: "fp1", COPILOT_GITHUB_TOKEN: "fp2", GH_TOKEN: "fp3", GITHUB_TOKEN: "fp4" };
const everything = { "explicit-token": "fpE", "resolved-key": "fpR", ...variables };

const urls = [
  ["openai-responses", "/v1/", "/v1/responses"],
  ["openai-responses", "/v1/responses", "/v1/responses"],
  [undefined, "/", "/responses"],
  [" OpenAI-Completions ", "/api/v4", "/api/v4/chat/completions"],
  ["openai-completions", "/v1/chat/completions", "/v1/chat/completions"],
  ["ollama", "/", "/v1/chat/completions"],
  ["ollama", "/v1/", "/v1/chat/completions"],
  ["ollama", "/api", "/v1/chat/completions"],
  ["anthropic-messages", "/", "/v1/messages"],
  ["anthropic-messages", "/anthropic/v1/", "/anthropic/v1/messages"],
  ["azure-openai-responses", "/", "/openai/v1/responses"],
  ["azure-openai-responses", "/openai/v1/", "/openai/v1/responses"],
  ["azure-openai-responses", "/openai", "/openai/responses", "2025-04-01-preview"],
  ["azure-openai-responses", "/openai/deployments/gpt", "/openai/responses", "2025-04-01-preview"],
  ["azure-openai-responses", "/openai/v1", "/openai/v1/responses", "preview"],
];

const limit = (field) => ok({ outputLimit: { field, tokens: 9 } });
const completions = { api: "openai-completions", maxTokens: 9 };

/** Rows whose success is only this field of the answer. */
const admits = (field, rows) =>
  table(
    "admission.admit",
    rows.map(([name, args, expect, fingerprints]) => [
      name,
      args,
      expect.tag === "ok" ? ok({ [field]: expect.val }) : expect,
      fingerprints,
    ]),
  );
const accounts = (rows) => admits("account", rows);
const routes = (rows) =>
  admits(
    "route",
    rows.map(([name, [model], expect]) => [name, [request({ model })], expect]),
  );

export default [
  ...table(
    "admission.admit",
    claims.map(({ name, provider, api, baseUrl, owned = false, claimed }) => [
      name,
      [request({ model: model({ provider, api, owned, endpoint: baseUrl?.trim() ? endpoint() : undefined }) })],
      claimed ? { tag: "ok" } : refused("unsupported-provider"),
    ]),
  ),

  ...table("admission.home", [
    ["an explicit home wins", [agent({ dir: "/a", explicitHome: "/h" })], ok("/h")],
    ["then the agent's folder", [agent({ dir: "/a" })], ok("/a/copilot")],
    ["then its id, normalised", [agent({ id: " Ops_2 " })], ok("/state/agents/ops_2/copilot")],
    ...["", "../x", "a/b", "-a", "é", "a".repeat(65)].map((id) => [
      `id "${id}" is an error`,
      [agent({ id })],
      refused("invalid-request", "agent id"),
    ]),
  ]),

  ...table("admission.prompt-limit", [
    ["none without a window", [model()], null],
    ["the window less the output limit", [model({ contextWindow: 100, maxTokens: 30 })], 70],
  ]),

  ...accounts([
    [
      "1: useLoggedInUser hides everything",
      [request({ useLoggedInUser: true, ...explicit })],
      ok({
        signIn: { tag: "logged-in" },
        profileId: null,
        hidden: ["auth.gitHubToken", has("resolvedApiKey"), ...Object.keys(variables).map((name) => `env:${name}`)],
      }),
      everything,
    ],
    [
      "2: the explicit token",
      [request(explicit)],
      ok({ signIn: tagged("token", { tag: "explicit-token" }), profileId: "mine", profileVersion: "v1+fpE" }),
      everything,
    ],
    [
      "2 needs its profile",
      [request({ profileId: "mine", profileVersion: " " })],
      refused("invalid-request", "profileVersion"),
      everything,
    ],
    [
      "3: the host's profile",
      [request({ resolvedProfileId: "github-copilot:work" })],
      ok({ signIn: tagged("token", { tag: "resolved-key" }), profileId: "github-copilot:work", profileVersion: "fpR" }),
      { "resolved-key": "fpR", ...variables },
    ],
    [
      "3 without a profile",
      [request()],
      ok({ signIn: tagged("token", { tag: "resolved-key" }) }),
      { "resolved-key": "fpR", ...variables },
    ],
    [
      "a key that only repeats COPILOT_GITHUB_TOKEN is step 4",
      [request()],
      variable("OPENCLAW_GITHUB_TOKEN", "fp1"),
      { "resolved-key": "fp2", ...variables },
    ],
    [
      "unless it is a profile's",
      [request({ resolvedProfileId: "p" })],
      ok({ profileId: "p" }),
      { "resolved-key": "fp2", ...variables },
    ],
    ...Object.entries(variables).map(([name, print], at, all) => [
      `4: ${name}`,
      [request()],
      variable(name, print),
      Object.fromEntries(all.slice(at)),
    ]),
    ["5: the logged-in user", [request()], ok({ signIn: { tag: "logged-in" }, hidden: [] })],
    [
      "the pool key",
      [request({ githubHost: "x.ghe.com" })],
      ok({
        poolKey: JSON.stringify([
          "main",
          "/state/agents/main/copilot",
          "gitHubToken",
          "env:GH_TOKEN",
          "fp3",
          "x.ghe.com",
        ]),
      }),
      { GH_TOKEN: "fp3" },
    ],
    [
      "BYOK takes the provider's key alone",
      [request({ model: model(), useLoggedInUser: true })],
      ok({ signIn: tagged("byok", { tag: "resolved-key" }), profileId: "byok:acme" }),
      everything,
    ],
    [
      "BYOK without a key takes no token",
      [request({ model: model() })],
      ok({ signIn: tagged("byok", null) }),
      variables,
    ],
    [
      "an owned provider is declined",
      [request({ model: model({ provider: "openai" }) })],
      refused("unsupported-provider", "owned"),
    ],
  ]),

  ...routes([
    ...urls.map(([api, typed, path, apiVersion]) => [
      `${api} at ${typed}`,
      [model({ api, endpoint: endpoint(typed, { apiVersion }) })],
      ok({ url: `https://a.example${path}` }),
    ]),
    [
      "Anthropic's key header",
      [model({ api: "anthropic-messages" })],
      ok({ dialect: "messages", keyHeader: "x-api-key" }),
    ],
    [
      "Azure's key header",
      [model({ api: "azure-openai-responses" })],
      ok({ dialect: "responses", keyHeader: "api-key" }),
    ],
    ["authHeader makes it a bearer", [model({ api: "anthropic-messages", bearer: true })], ok({ keyHeader: "bearer" })],
    [
      "contextTokens outranks the window",
      [model({ contextWindow: 9, contextTokens: 5 })],
      ok({ promptLimit: 5, outputLimit: null }),
    ],
    [
      "the output limit is set aside from the window",
      [model({ contextWindow: 100, maxTokens: 30 })],
      ok({ promptLimit: 70 }),
    ],
    [
      "a limit as large as the window is not sent",
      [model({ contextWindow: 9, maxTokens: 9 })],
      ok({ promptLimit: 9, outputLimit: null }),
    ],
    ["the limit for responses", [model({ maxTokens: 9 })], limit("max_output_tokens")],
    ["the limit for a compatible server", [model(completions)], limit("max_tokens")],
    [
      "the limit for OpenAI",
      [model({ ...completions, endpoint: endpoint("/v1", { origin: "https://api.openai.com" }) })],
      limit("max_completion_tokens"),
    ],
    [
      "the limit as the user named it",
      [model({ ...completions, maxTokensField: "max_completion_tokens" })],
      limit("max_completion_tokens"),
    ],
  ]),

  ...admits(
    "acceptsImages",
    [
      ["a model whose input kinds are unknown takes images", null, true],
      ["so does one that lists them", ["text", "image"], true],
      ["one that lists only text does not", ["text"], false],
      ["nor does one with an empty list", [], false],
      ["the kind must match exactly", ["Image", "images"], false],
    ].map(([name, inputKinds, accepts]) => [name, [request({ model: model(), inputKinds })], ok(accepts)]),
  ),
];
