// Cases for `select-headers` in wit/admission.wit.
import { table } from "./builders.mjs";

const from =
  (origin) =>
  (name, value = "present") => ({ origin, name, value });
const [plain, request, auth] = ["headers", "request-headers", "request-auth"].map(from);
const selection = (rest) => ({ key: null, remove: [], send: [], ...rest });

export default table(
  "admission.select-headers",
  [
    ["with no headers, the resolved key stands", [], {}],
    ["headers of different names are all sent", [plain("a"), plain("b"), request("c")], { send: [0, 1, 2] }],
    ["a blank value is sent", [plain("a", "blank")], { send: [0] }],
    ["a null removes a header", [plain("user-agent", "null")], { remove: ["user-agent"] }],
    ["a null can remove the key's header", [request("authorization", "null")], { remove: ["authorization"] }],
    ["a configured authorization header is sent, but is not the key", [plain("authorization")], { send: [0] }],
    ["of two spellings of a name, only the later is sent", [plain("a"), plain("a")], { send: [1] }],
    ["request.headers outranks headers", [plain("a"), request("a")], { send: [1] }],
    ["request.headers outranks headers that are listed after it", [request("a"), plain("a")], { send: [0] }],
    ["a blank in request.headers outranks a value", [plain("a"), request("a", "blank")], { send: [1] }],
    [
      "a null in request.headers outranks a value",
      [plain("a"), plain("b"), request("a", "null")],
      { remove: ["a"], send: [1] },
    ],
    ["a value in request.headers outranks a null", [plain("a", "null"), request("a")], { send: [1] }],
    ["a name that is null twice is removed once", [plain("a", "null"), request("a", "null")], { remove: ["a"] }],
    [
      "request.auth is the key, and removes the other key headers",
      [auth("authorization")],
      { key: 0, remove: ["api-key", "x-api-key"], send: [0] },
    ],
    [
      "request.auth under its own name removes every key header",
      [auth("x-token")],
      { key: 0, remove: ["api-key", "authorization", "x-api-key"], send: [0] },
    ],
    [
      "request.auth outranks configured key headers, and leaves the rest",
      [plain("api-key"), plain("a"), request("authorization"), auth("x-api-key")],
      { key: 3, remove: ["api-key", "authorization"], send: [1, 3] },
    ],
    [
      "request.auth outranks a value of its name",
      [auth("x-token"), request("x-token")],
      { key: 0, remove: ["api-key", "authorization", "x-api-key"], send: [0] },
    ],
    [
      "request.auth outranks a null of its name",
      [request("authorization", "null"), auth("authorization")],
      { key: 1, remove: ["api-key", "x-api-key"], send: [1] },
    ],
    ["a blank request.auth is ignored", [plain("authorization"), auth("authorization", "blank")], { send: [0] }],
    ["a null request.auth is ignored", [auth("authorization", "null")], {}],
  ].map(([name, configured, expected]) => [name, [configured], selection(expected)]),
);
