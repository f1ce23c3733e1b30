// Cases for wit/provider.wit. What it does to a real call is tested in tests/runtime.
import { copilot, has, model, ok, options, route, table, tagged } from "./builders.mjs";

const completions = model({ api: "openai-completions" });
const params = (given, rest) => options({ params: JSON.stringify(given), ...rest });
const call = (dialect, rest) => ({
  model: completions,
  route: route(dialect),
  options: options(rest),
  tools: [],
  isCompaction: false,
  nonce: "n",
});
const request = { headers: [], body: '{"messages":[]}' };
const errorEvent = 'data: {"type":"error","error":{"message":"no luck"}}\n\n';

export default [
  ...table("provider.call.request", [
    [
      "a chat's id stays text in a header",
      [call("messages", { compat: '{"sendSessionAffinityHeaders":true}', sessionId: "a\r\nb: é" }), request, 0],
      ok({ headers: [["x-session-affinity", "a__b:__"]] }),
    ],
    [
      "settings of the wrong type, or not JSON",
      [call("completions", { compat: "3", params: "{" }), request, 0],
      ok({ headers: [] }),
    ],
  ]),
  ...table("provider.call.events", [
    ["an error event is passed to the runtime", [call("completions"), errorEvent], ok({ body: has("no luck") })],
    ["but in Responses it breaks the call off", [call("responses"), errorEvent], tagged("err", has("no luck"))],
  ]),
  ...table("provider.unmet", [
    ["nothing", [completions, params({ temperature: 1, extra_body: {}, thinking: "low" })], []],
    ["a param of another dialect", [model(), params({ seed: 1 })], [{ message: has("params.seed") }]],
    ["a local service", [completions, options({ hasLocalService: true })], [{ message: has("localService") }]],
    [
      "a subscription's settings",
      [copilot(), params({ temperature: 1 }, { timeoutMs: 9000 })],
      [{ message: has("params.temperature") }, { advice: has("stallTimeoutMs") }],
    ],
  ]),
];
