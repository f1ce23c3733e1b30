// Cases for wit/turn.wit and wit/doctor.wit.
import { copilot, has, mark, memory, model, table, tagged } from "./builders.mjs";

const setup = (rest) => ({
  runId: "run",
  sessionId: "chat",
  model: model(),
  byok: true,
  credential: "the key",
  prompt: '"hi"',
  mirror: "all",
  tools: [{ hostName: "mcp.read", wireName: "mcp_read", sequential: false }],
  policy: [],
  before: memory(),
  after: mark({ prompts: 1 }),
  compactionTimeoutMs: 7,
  ...rest,
});
const turn = (happenings, rest) => [
  setup(rest),
  [{ id: "e0", what: { tag: "user-message" } }, ...happenings.map((what) => ({ what }))],
];

/** The actions after the two with which every turn begins. A string stands for an action of that kind. */
const then = (...actions) => [
  tagged("mirror", [{ key: has("copilot:chat:user:") }]),
  tagged("save", { cutFrom: "e0", memory: { mark: { prompts: 0 } } }),
  ...actions.map((action) => (action.tag ? action : { tag: action })),
];

const text = (messageId, text) => tagged("text", { messageId, text });
const shown = (messageId, text) => tagged("show-text", { messageId, text });
const reply = (messageId, text, calls = []) => tagged("reply", { messageId, text, calls });
const call = { id: "c", name: "mcp_read", arguments: "{}" };
const requested = (name = call.name) => tagged("tool-requested", { requestId: "r", call: { ...call, name } });
const returned = (text) => tagged("tool-returned", { callId: call.id, content: JSON.stringify(text), failed: false });
const callFailed = (status, message = "no") => tagged("call-failed", { status, kind: "query", message });
const overflow = callFailed(400, "context_length_exceeded");
const usage = (input) =>
  tagged("usage", {
    model: "m",
    tokens: { input, output: 1, cacheRead: 0, cacheWrite: 0, reasoning: 0 },
    premiumRequests: 1,
  });
const idle = tagged("idle", false);
const kept = tagged("save", { cutFrom: null });
const answered = (text, rest) => tagged("finish", { ending: { tag: "answered" }, text, ...rest });
const failed = (code, rest) =>
  tagged("finish", { ending: tagged("failed", { code }), compactAndRetry: false, ...rest });
const said = ["show-text", "show-message", "mirror", kept];

export default [
  ...table(
    "errors.classify",
    [
      [401, "query", '{"message":"bad key"}', "auth-rejected"],
      [undefined, undefined, "Failed to fetch Copilot user info: 401 Unauthorized", "auth-rejected"],
      [undefined, undefined, "Failed to fetch Copilot user info: 500 Internal Server Error", "provider-error"],
      [undefined, undefined, "Failed to load session events: Session not found: x", "runtime-error"],
      [429, "query", "too many tokens per minute", "rate-limited"],
      [undefined, "query", "rate_limit_error: slow down", "rate-limited"],
      [undefined, "query", "Incorrect API key provided", "auth-rejected"],
      [402, "quota", "no quota", "rate-limited"],
      [400, "query", "This model's maximum context length is 8192 tokens", "context-overflow"],
      [400, "query", "prompt is too long: 210000 tokens", "context-overflow"],
      [400, "query", "unknown field", "provider-error"],
    ].map(([status, kind, message, code]) => [
      message,
      [{ status, kind, message }, "env:GH_TOKEN"],
      { code, ...(code === "auth-rejected" && { message: has("env:GH_TOKEN") }) },
    ]),
  ),

  ...table(
    "errors.blames-thread",
    [
      ["runtime-error", "Failed to load session events: Session not found: x", true],
      ["runtime-error", "words that we do not know", false],
      ["runtime-exited", "", true],
      ["auth-rejected", "", false],
      ["provider-error", "", false],
      ["stalled", "", false],
    ].map(([code, message, blamed]) => [`${code} ${message}`, [{ code, message }], blamed]),
  ),

  ...table("turn.step", [
    [
      "a reply that hit the output limit is continued",
      turn([
        text("m", "ab"),
        { tag: "call-completed" },
        { tag: "call-started" },
        text("n", "ab"),
        reply("n", "abc"),
        idle,
      ]),
      then(shown("m", "ababc"), tagged("show-message", ["m", has('"ababc"')]), "mirror", kept, answered("ababc")),
    ],
    [
      "two calls under one id keep both results",
      turn([reply("m", "", [call, call]), returned("first"), returned("second")]),
      then("show-message", kept, tagged("mirror", [{}, { message: has("first") }, { message: has("second") }])),
    ],
    [
      "a failure after a question cannot be replayed",
      turn([reply("m", "", [{ ...call, name: "ask_user" }]), callFailed(401)]),
      then("show-message", kept, "mirror", kept, tagged("finish", { hasEffects: true })),
    ],
    [
      "a plain answer",
      turn([usage(5), usage(7), text("m", "a"), text("m", "b"), reply("m", "ab"), idle]),
      then(
        shown("m", "ab"),
        "show-message",
        "mirror",
        kept,
        answered("ab", { tokens: { input: 12, output: 2 }, contextTokens: 8, premiumRequests: 2 }),
      ),
    ],
    [
      "a retry that says the same goes on unseen",
      turn([text("m", "ab"), text("n", "a"), text("n", "bc")]),
      then(shown("m", "abc")),
    ],
    [
      "a retry that says otherwise retracts",
      turn([text("m", "ab"), text("n", "ax")]),
      then(shown("m", "ab"), tagged("retract", "m"), shown("n", "ax")),
    ],
    [
      "a tool runs once, under the host's name",
      turn([requested(), requested()]),
      then(kept, tagged("call-tool", { call: { name: "mcp.read" } })),
    ],
    [
      "a tool that was not declared is refused",
      turn([requested("exec")]),
      then(tagged("refuse-tool", ["r", has("exec")])),
    ],
    [
      "an abort closes an open call in the transcript",
      turn([reply("m", "", [call]), requested(), tagged("interrupted", { tag: "abort" })]),
      then(
        "show-message",
        kept,
        "call-tool",
        tagged("mirror", [{}, { message: has('"isError":true', '"toolName":"mcp.read"') }]),
        kept,
        tagged("finish", { ending: { tag: "aborted" } }),
      ),
    ],
    [
      "permission is rejected by default",
      turn([tagged("permission-requested", ["p", "shell"])]),
      then(tagged("answer-permission", ["p", false])),
    ],
    [
      "an overflow fails at once, and asks for a compaction and a retry",
      turn([overflow]),
      then(failed("context-overflow", { compactAndRetry: true })),
    ],
    ["but not after a tool call", turn([requested(), overflow]), then(kept, "call-tool", failed("context-overflow"))],
    ["a provider's 401 fails at once", turn([callFailed(401)]), then(failed("auth-rejected"))],
    ["a subscription may renew its session once", turn([callFailed(401)], { byok: false }), then()],
    ["a 500 is left to the runtime", turn([callFailed(500)]), then()],
    [
      "steering outlasts an idle event",
      turn([tagged("steered", '"more"'), reply("m", "a"), idle, { tag: "user-message" }, reply("n", "b"), idle]),
      then(...said, "set-alarm", tagged("mirror", [{ message: has('"more"') }]), kept, ...said, answered("a\n\nb")),
    ],
    [
      "a compaction that never ends costs no answer",
      turn([{ tag: "compaction-started" }, reply("m", "a"), idle, tagged("alarm", 1)]),
      then(
        "show-compaction",
        tagged("set-alarm", [1, 7]),
        ...said,
        "cancel-compaction",
        tagged("notify", { kind: "compaction-failed", forUser: true }),
        "show-compaction",
        tagged("save", { memory: { compactionPause: 2 } }),
        answered("a"),
      ),
    ],
    [
      "a model that Copilot replaced is reported",
      turn([usage(1)], { model: copilot({ id: "gpt-9" }), byok: false }),
      then(tagged("notify", { kind: "model-replaced", forUser: true })),
    ],
    [
      "the user is told of steering that the model never saw",
      turn([tagged("steered", '"more"'), reply("m", "a"), idle, tagged("alarm", 1)]),
      then(...said, "set-alarm", tagged("notify", { kind: "steering-dropped", forUser: true }), answered("a")),
    ],
    [
      "an empty reply is only logged",
      turn([idle]),
      then(tagged("notify", { kind: "empty-reply", forUser: false }), kept, answered("")),
    ],
  ]),

  ...table("doctor.judge", [
    ["a runtime that answers", [tagged("runtime", tagged("answered", ["/r", "1.0"]))], [{ problem: null }]],
    [
      "one without a version",
      [tagged("runtime", tagged("answered", ["/r", ""]))],
      [{ problem: "empty-version", remedy: has("install") }],
    ],
    [
      "an unwritable home",
      [tagged("home", { path: "/h", writeError: "denied", hasHooks: false })],
      [{ problem: "copilothome-not-writable", rawError: "denied" }],
    ],
    [
      "the package's name in plugins.allow",
      [tagged("allow-list", ["@openclaw/copilot"])],
      [{ problem: "package-name-in-allow" }],
    ],
  ]),
];
