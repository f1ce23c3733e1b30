// Cases for `provider.unmet` and for `causes`. `provider.call` is tested in the guest and in tests/runtime.
import { copilot, has, model, table } from "./builders.mjs";

const options = ({ params, ...rest }) => ({
  params: JSON.stringify(params),
  hasLocalService: false,
  sessionId: "chat",
  stopsAtOutputLimit: false,
  ...rest,
});
const completions = model({ api: "openai-completions" });

export default [
  ...table("provider.unmet", [
    ["nothing", [completions, options({ params: { temperature: 1, extra_body: {}, thinking: "low" } })], []],
    ["a param of another dialect", [model(), options({ params: { seed: 1 } })], [{ message: has("params.seed") }]],
    ["a local service", [completions, options({ hasLocalService: true })], [{ message: has("localService") }]],
    [
      "a subscription's settings",
      [copilot(), options({ params: { temperature: 1 }, timeoutMs: 9000 })],
      [{ message: has("params.temperature") }, { advice: has("stallTimeoutMs") }],
    ],
  ]),
  ...table(
    "causes.name",
    [
      ["rate-limited", 402, "Insufficient Balance", "BILLING"],
      ["rate-limited", 402, "Your weekly usage limit is reached", null],
      ["rate-limited", 429, "slow down", null],
      ["provider-error", 400, "blocked by the content filter", "CONTENT_FILTERED"],
      ["runtime-error", undefined, "insufficient credit", null],
    ].map(([code, status, message, name]) => [message, [{ code, status, message }], name]),
  ),
];
