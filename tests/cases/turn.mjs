// Cases for a turn after its prompt is sent, and for wit/doctor.wit.
import { copilot, digest, has, json, table, tagged } from "./builders.mjs";
import { admitted, event, idle, prompted, returned, script, tool, usage } from "./scripts.mjs";

const WATCHED = [
  ...["text", "retract", "message", "compaction", "notice", "call-tool", "answer-tool", "answer-permission"],
  ...["mirror", "save", "set-alarm", "cancel-compaction", "finish"],
];
const turn = (inputs, rest) => script(WATCHED, { tools: [tool("mcp.read")], inputs: [prompted, ...inputs], ...rest });
const subscription = { admitted: admitted({ route: null }) };

/** The actions after the two with which every turn begins. A string stands for an action of that kind. */
const then = (...actions) => [
  tagged("mirror", [{ key: has("copilot:chat:user:") }]),
  tagged("save", json({ cutFrom: "e0", memory: { mark: { prompts: 0 } } })),
  ...actions.map((action) => (action.tag ? action : { tag: action })),
];

const text = (messageId, deltaContent) => event("assistant.message_delta", { messageId, deltaContent });
const shown = (messageId, text) => tagged("text", { messageId, text });
const reply = (messageId, content, toolRequests = []) =>
  event("assistant.message", { messageId, content, toolRequests });
const call = { toolCallId: "c", name: `mcp_read_${digest("mcp.read", 8)}` };
const requested = (toolName = call.name) =>
  event("external_tool.requested", { requestId: "r", toolCallId: "c", toolName });
const refused = (why) =>
  tagged("answer-tool", { requestId: "r", value: json({ resultType: "failure", textResultForLlm: has(why) }) });
const callFailed = (statusCode, errorMessage = "no") => event("model.call_failure", { statusCode, errorMessage });
const overflow = callFailed(400, "context_length_exceeded");
const used = (input) => usage({ input, output: 1 });
const steered = tagged("steered", ['"more"', "more"]);
const kept = tagged("save", json({ cutFrom: null }));
const refusalSaved = tagged("save", json({ refusals: { streak: 1 } }));
const answered = (text, rest) => tagged("finish", { ending: { tag: "answered" }, text, ...rest });
const failed = (code, rest) =>
  tagged("finish", { ending: tagged("failed", { code }), compactAndRetry: false, ...rest });
const said = ["text", "message", "mirror", kept];

export default [
  ...table("chat.turn", [
    [
      "a reply that hit the output limit is continued",
      turn([
        text("m", "ab"),
        event("model.call_finished", { outcome: "success" }),
        event("model.call_start"),
        text("n", "ab"),
        reply("n", "abc"),
        idle,
      ]),
      then(shown("m", "ababc"), tagged("message", ["m", has('"ababc"')]), "mirror", kept, answered("ababc")),
    ],
    [
      "two calls under one id keep both results",
      turn([reply("m", "", [call, call]), returned("first"), returned("second")]),
      then(
        "message",
        kept,
        "answer-tool",
        "answer-tool",
        tagged("mirror", [{}, { message: has("first") }, { message: has("second") }]),
      ),
    ],
    [
      "a failure after a question cannot be replayed",
      turn([reply("m", "", [{ ...call, name: "ask_user" }]), callFailed(401)]),
      then("message", kept, "mirror", kept, tagged("finish", { hasEffects: true })),
    ],
    [
      "a plain answer",
      turn([...used(5), ...used(7), text("m", "a"), text("m", "b"), reply("m", "ab"), idle]),
      then(
        shown("m", "ab"),
        tagged("message", ["m", json({ usage: { input: 12, output: 2 } })]),
        "mirror",
        kept,
        answered("ab", { contextTokens: 8 }),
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
      then(kept, tagged("call-tool", { name: "mcp.read" }), refused("was not run")),
    ],
    ["a tool that was not declared is refused", turn([requested("exec")]), then(refused("exec"))],
    [
      "an abort closes an open call in the transcript",
      turn([reply("m", "", [call]), requested(), tagged("interrupted", { tag: "abort" })]),
      then(
        "message",
        kept,
        "call-tool",
        tagged("mirror", [{}, { message: has('"isError":true', '"toolName":"mcp.read"') }]),
        kept,
        tagged("finish", { ending: { tag: "aborted" } }),
      ),
    ],
    [
      "permission is rejected by default",
      turn([event("permission.requested", { requestId: "p", permissionRequest: { kind: "shell" } })]),
      then(tagged("answer-permission", ["p", false])),
    ],
    [
      "an overflow fails at once, and asks for a compaction and a retry",
      turn([overflow]),
      then(refusalSaved, failed("context-overflow", { compactAndRetry: true })),
    ],
    [
      "but not after a tool call",
      turn([requested(), overflow]),
      then(kept, "call-tool", refusalSaved, failed("context-overflow")),
    ],
    ["a provider's 401 fails at once", turn([callFailed(401)]), then(failed("auth-rejected"))],
    ["a subscription may renew its session once", turn([callFailed(401)], subscription), then()],
    ["a 500 is left to the runtime", turn([callFailed(500)]), then()],
    [
      "steering outlasts an idle event",
      turn([steered, reply("m", "a"), idle, event("user.message", { content: "more" }, "e1"), reply("n", "b"), idle]),
      then(...said, "set-alarm", tagged("mirror", [{ message: has('"more"') }]), kept, ...said, answered("a\n\nb")),
    ],
    [
      "a compaction that never ends costs no answer",
      turn([event("session.compaction_start"), reply("m", "a"), idle, tagged("alarm", 1)]),
      then(
        "compaction",
        tagged("set-alarm", [1, 7]),
        ...said,
        "cancel-compaction",
        tagged("notice", { kind: "compaction-failed", forUser: true }),
        "compaction",
        tagged("save", json({ memory: { compactionPause: 2 } })),
        answered("a"),
      ),
    ],
    [
      "a model that Copilot replaced is reported",
      turn(used(1), { ...subscription, model: copilot({ id: "gpt-9" }) }),
      then(tagged("notice", { kind: "model-replaced", forUser: true })),
    ],
    [
      "the user is told of steering that the model never saw",
      turn([steered, reply("m", "a"), idle, tagged("alarm", 1)]),
      then(...said, "set-alarm", tagged("notice", { kind: "steering-dropped", forUser: true }), answered("a")),
    ],
    [
      "an empty reply is only logged",
      turn([idle]),
      then(tagged("notice", { kind: "empty-reply", forUser: false }), kept, answered("")),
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
