// Cases for wit/shaping.wit and for `causes`. What the rules do to a real call is tested in tests/runtime.
import { copilot, has, model, table } from "./builders.mjs";

const facts = (named) => Object.entries(named).map(([name, value]) => [name, JSON.stringify(value)]);
const route = (dialect) => ({ dialect, url: "https://a.example/v1", keyHeader: "bearer" });
const completions = model({ api: "openai-completions" });
const affinity = { compat: { sendSessionAffinityHeaders: true } };

export default [
  ...table("shaping.shape", [
    ["no timeout", [completions, route("completions"), []], { timeoutMs: null, errors: { endTurn: false } }],
    ["a timeout", [completions, route("completions"), facts({ timeoutSeconds: 1.5 })], { timeoutMs: 1500 }],
    ["an error event in Responses", [model(), route("responses"), []], { errors: { endTurn: true } }],
    [
      "a chat's id stays text in a header",
      [model({ api: "anthropic-messages" }), route("messages"), facts({ ...affinity, sessionId: "a\r\nb: é" })],
      { request: { addHeaders: [["x-session-affinity", "a__b:__"]] } },
    ],
    [
      "facts of the wrong type, or not JSON",
      [completions, route("completions"), [...facts({ compat: 3, timeoutSeconds: "soon" }), ["params", "{"]]],
      { timeoutMs: null },
    ],
  ]),
  ...table("shaping.unmet", [
    ["nothing", [completions, facts({ params: { temperature: 1, extra_body: {}, thinking: "low" } })], []],
    ["a param of another dialect", [model(), facts({ params: { seed: 1 } })], [{ message: has("params.seed") }]],
    ["a local service", [completions, facts({ localService: true })], [{ message: has("localService") }]],
    [
      "a subscription's settings",
      [copilot(), facts({ params: { temperature: 1 }, timeoutSeconds: 9 })],
      [{ message: has("params.temperature") }, { advice: has("stallTimeoutMs") }],
    ],
  ]),
  ...table(
    "shaping.written-calls",
    [
      [
        '[read]\n{"a":1}\n[/read]\n[tool:read] {}',
        [
          ["read", '{"a":1}'],
          ["read", "{}"],
        ],
      ],
      ['analysis to=read code {"a":"}"}', [["read", '{"a":"}"}']]],
      ["[tool:read]<parameter=a>\n1\n</parameter>", [["read", '{"a":"1"}']]],
      [
        '<|DSML|tool_calls><|DSML|invoke name="read"><|DSML|parameter name="a" string="false">[1]</|DSML|parameter></|DSML|invoke></|DSML|tool_calls>',
        [["read", '{"a":[1]}']],
      ],
      ['[read]\n{"a":1}', []],
      ["[tool:read] {} and more", []],
      ["[tool:read] {}\n[tool:exec] {}", []],
      ["<think>[tool:read] {}</think>", []],
    ].map(([text, calls]) => [text, [text, ["read"]], calls]),
  ),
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
