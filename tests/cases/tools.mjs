// Cases for which tools the model is offered, and for the answers to its permission requests and questions.
import { digest, has, table, tagged } from "./builders.mjs";
import { event, prompted, script } from "./scripts.mjs";

const schema = { type: "object", properties: { type: { type: ["string", "null"] } }, required: ["type"] };
const tool = (name, parameters = schema) => ({
  name,
  description: "d",
  parameters: JSON.stringify(parameters),
  sequential: false,
});
const offering = (...tools) => ({ tools });
const named = (hostName, wireName = hostName) => ({ hostName, wireName });
const suffix = (name) => digest(name, 8);
const long = "n".repeat(65);

const text = { type: "string" };
const needing = (properties) => ({ properties, required: Object.keys(properties) });
const [on, off] = [{ const: "on" }, { const: "off" }];
const $defs = { room: needing({ room: text }) };
const combinations = [
  [
    "a union's fields stand side by side, and those that each variant needs are required",
    { oneOf: [needing({ action: on, level: text, room: text }), needing({ action: off, room: text })] },
    { properties: { action: { anyOf: [on, off] }, level: text, room: text }, required: ["action", "room"] },
  ],
  [
    "a choice of required fields is left to the host",
    { properties: { id: text, name: text }, anyOf: [{ required: ["id"] }, { required: ["name"] }] },
    { properties: { id: text, name: text } },
  ],
  [
    "an intersection needs the fields of all its parts, also of one that it refers to",
    { $defs, allOf: [{ $ref: "#/$defs/room" }, needing({ action: on })] },
    { $defs, ...needing({ action: on, room: text }) },
  ],
];

const badSchemas = [
  [],
  "text",
  { type: "string" },
  { properties: [] },
  { properties: { a: { type: "strng" } } },
  { properties: { a: 1 } },
  { required: "a" },
];

const question = (allowFreeform, choices = ["Red", "Green"]) => ({ text: "?", choices, allowFreeform });
const choice = (text) => [text, false];
const freely = (text) => [text, true];

const offers = (rows) =>
  rows.map(([name, setup, { notices = [], ...offer }]) => [
    name,
    script(["connect", "notice"], setup),
    [tagged("connect", offer), ...notices.map((notice) => tagged("notice", notice))],
  ]);
const permissions = (rows) =>
  rows.map(([name, [rules, kind], granted]) => [
    name,
    script(["answer-permission"], {
      prompt: { permissions: Object.entries(rules) },
      inputs: [prompted, event("permission.requested", { requestId: "p", permissionRequest: { kind } })],
    }),
    [tagged("answer-permission", ["p", granted])],
  ]);
const answers = (rows) =>
  rows.map(([name, [asked, reply], answer]) => [
    name,
    script(["answer-question"], { inputs: [prompted, tagged("question", [1, asked]), tagged("reply", [1, reply])] }),
    [tagged("answer-question", [1, ...answer])],
  ]);

export default table("chat.turn", [
  ...offers([
    [
      "a plain tool is untouched",
      offering(tool("read")),
      { declarations: [{ ...named("read"), parameters: JSON.stringify(schema) }], askUser: true, notices: [] },
    ],
    [
      "odd names get safe, distinct ones",
      offering(tool("a.b"), tool("a/b"), tool("a_b"), tool(long)),
      {
        declarations: [
          named("a.b", `a_b_${suffix("a.b")}`),
          named("a/b", `a_b_${suffix("a/b")}`),
          named("a_b"),
          named(long, `${"n".repeat(55)}_${suffix(long)}`),
        ],
      },
    ],
    [
      "a name is declared once",
      offering(tool("a"), tool("a")),
      { declarations: [named("a")], notices: [{ kind: "tool-set-aside", forUser: false }] },
    ],
    [
      "an empty schema becomes an object",
      offering(tool("a", {})),
      { declarations: [{ parameters: '{"type":"object","properties":{}}' }] },
    ],
    [
      "an array gets the items that OpenAI insists on",
      offering(tool("a", { properties: { list: { type: "array" } } })),
      { declarations: [{ parameters: has('{"type":"array","items":{}}') }] },
    ],
    ...combinations.map(([name, written, merged]) => [
      `at the top of a schema, ${name}`,
      offering(tool("a", { type: "object", ...written })),
      { declarations: [{ parameters: JSON.stringify({ type: "object", ...merged }) }] },
    ]),
    ...badSchemas.map((bad) => [
      `schema ${JSON.stringify(bad)} is set aside`,
      offering(tool("bad", bad), tool("good")),
      { declarations: [named("good")], notices: [{ message: has('"bad"') }] },
    ]),
    [
      "the host's ask_user replaces the runtime's",
      offering(tool("ask_user")),
      { declarations: [named("ask_user")], askUser: false },
    ],
    ["nobody to ask", { tools: [], canAsk: false }, { askUser: false }],
  ]),

  ...permissions([
    ...["shell", "write", "read", "url", "mcp", "memory", "hook"].flatMap((kind) => [
      [`${kind} is rejected by default`, [{}, kind], false],
      [`${kind} can be allowed`, [{ [kind]: true }, kind], true],
    ]),
    ["one kind does not open another", [{ read: true }, "write"], false],
    ["a kind's rule outranks the general one", [{ "*": true, shell: false }, "shell"], false],
    ["an unknown kind is always rejected", [{ "*": true, teleport: true }, "teleport"], false],
  ]),

  ...answers([
    ["by number", [question(false), " 2. "], choice("Green")],
    ["by label in any case", [question(true), "rED"], choice("Red")],
    ["a label outranks a number", [question(false, ["4", "2", "1"]), "1"], choice("1")],
    ["freely where allowed", [question(true), "3"], freely("3")],
    ["freely where there are no choices", [question(false, []), "blue"], freely("blue")],
    ["not freely elsewhere", [question(false), "0"], freely(has("picked none of the choices"))],
    ["a blank is no answer", [question(true), " "], freely(has("gave no answer"))],
  ]),
]);
