// Cases for what the model gets of a tool's result.
import { table, tagged } from "./builders.mjs";
import { admitted, prompted, returned, script } from "./scripts.mjs";

const text = (text) => ({ type: "text", text });
const image = (data) => ({ type: "image", data, mimeType: "image/png" });
const shown = (textResultForLlm, binaryResultsForLlm = [], resultType = "success") =>
  JSON.stringify({ resultType, textResultForLlm, binaryResultsForLlm });
const [one, two] = [image("sha256:1"), image("sha256:2")];
const leftOut = "[An image was left out, because this model takes none.]";

export default table(
  "chat.turn",
  [
    ["text blocks are joined by line breaks", [returned([text("a"), text(""), text("b")]), true], shown("a\n\nb")],
    ["a string is text", [returned("a"), true], shown("a")],
    ["a string in a list is text", [returned(["a", text("b")]), true], shown("a\nb")],
    ["a block outside a list is read", [returned(text("a")), true], shown("a")],
    ["an empty list gives no text", [returned([]), true], shown("")],
    ["null gives no text", [returned(null), true], shown("")],
    ["a block of an unknown type gives its text", [returned([{ type: "note", text: "a" }]), true], shown("a")],
    ["a block without text is skipped", [returned([{ type: "audio" }, 7, text(7), text("a")]), true], shown("a")],
    ["content that is not JSON is text", [returned(null, { content: "[broken" }), true], shown("[broken")],
    ["images keep their order, apart from the text", [returned([one, text("a"), two]), true], shown("a", [one, two])],
    ["an image outside a list is read", [returned(one), true], shown("", [one])],
    ["an image loses its other fields", [returned([{ ...one, text: "a", path: "/p" }]), true], shown("", [one])],
    [
      "a model without vision gets a note in place of each image",
      [returned([one, text("a"), two]), false],
      shown(`${leftOut}\na\n${leftOut}`),
    ],
    [
      "a failed call keeps its content",
      [returned([text("a"), one], { failed: true }), true],
      shown("a", [one], "failure"),
    ],
    ["the host can end the turn", [returned("a", { terminate: true }), true], shown("a", [], "rejected")],
    [
      "a failed call can end the turn too",
      [returned("a", { failed: true, terminate: true }), true],
      shown("a", [], "rejected"),
    ],
  ].map(([name, [result, acceptsImages], value]) => [
    name,
    script(["answer-tool"], { admitted: admitted({ acceptsImages }), inputs: [prompted, result] }),
    [tagged("answer-tool", { requestId: "r", value })],
  ]),
);
